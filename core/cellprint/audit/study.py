"""The whole audit, from a feed to its result.

The feed is read once for a census, once for the sample's events, and once more for the profiles. Memory holds every
profile of one period and the events of the sample, never the whole feed.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cellprint.audit.attack import Attack, profiles_of
from cellprint.audit.census import Census, Feed, Period, between, take_census
from cellprint.audit.finding import AS_GIVEN, Finding, decide
from cellprint.audit.linking import Linking, measure, trace_limit
from cellprint.audit.moves import Moves
from cellprint.audit.paper import Paper, PaperStudy
from cellprint.audit.settings import MODELS, ROTATIONS_S, AuditSettings
from cellprint.audit.traces import Traces
from cellprint.audit.unicity import Unicity, UnicityCount
from cellprint.audit.whatif import WhatIfs, what_ifs
from cellprint.errors import InputError
from cellprint.feed.span import vouched_last
from cellprint.profiles.builder import ProfileBuilder
from cellprint.profiles.profiles import Profiles
from cellprint.settings import LIVE_MODELS
from cellprint.times import DAY_S, format_duration, format_instant
from cellprint.tracking.tally import END

WHAT_IF_HORIZONS = ("1h", "1d", "1w", END)
NEARLY = 0.9
"""A rotation is tried if the period is at least this share of it, so that February serves for 30 days."""


@dataclass(frozen=True)
class SplitResult:
    """The traces of the `later` period against the profiles of the `earlier` one.

    `accuracy` is by model and horizon, for the sample's traces against every profile. `what_ifs` and `paper` use the
    sample's own profiles only, and are None if it has fewer than two.
    """

    earlier: Period
    later: Period
    accuracy: dict[str, dict[str, Linking]]
    unicity: list[Unicity]
    what_ifs: WhatIfs | None
    paper: Paper | None


@dataclass(frozen=True)
class Audit:
    """Everything that an audit found. It holds no id of a device, a pseudonym or a cell.

    Of `devices`, `sampled` had their traces scored. Of the `events`, the `unlabelled` have no device, and those
    `outside` lie before `since_s` or from `until_s` on; neither are used.
    """

    settings: AuditSettings
    finding: Finding
    devices: int
    sampled: int
    events: int
    unlabelled: int
    outside: int
    splits: list[SplitResult]

    @property
    def accuracy(self) -> dict[str, Linking]:
        """The chosen model's results after the last split, by horizon."""
        return self.splits[-1].accuracy[self.settings.model]


def run_audit(
    feed: Feed,
    settings: AuditSettings,
    plan: Mapping[str, tuple[float, float]] | None = None,
    advance: Callable[[float], None] = lambda share: None,
) -> Audit:
    """Audit a feed. `plan` gives cells' latitudes and longitudes, and `advance` is told each share of the work done.

    Protects: nothing by itself; the result holds exact counts and rates, and is for the holder of the feed.
    Assumes: a device id stands for the same subscriber throughout.
    Leaves exposed: with few devices, a rate may say how one of them fared, though not which.
    """
    census = take_census(feed, settings)
    advance(0.1)
    moves = Moves.collect(between(feed(), census.periods[0].from_s, census.periods[-1].until_s), census.sample)
    advance(0.1)
    study = _Study(feed, settings, plan or {}, census, lambda share: advance(0.8 * share / (len(census.periods) - 1)))
    splits = [study.split(moves, earlier, later) for earlier, later in pairwise(census.periods)]
    finding = decide([split.accuracy[settings.model] for split in splits], splits[-1].what_ifs, settings.target)
    events = census.unlabelled + census.outside + sum(period.events for period in census.periods)
    counts = (census.devices, len(census.sample), events, census.unlabelled, census.outside)
    return Audit(settings, finding, *counts, splits)


class _Study:
    def __init__(
        self,
        feed: Feed,
        settings: AuditSettings,
        plan: Mapping[str, tuple[float, float]],
        census: Census,
        advance: Callable[[float], None],
    ) -> None:
        self._feed, self._settings, self._plan, self._advance = feed, settings, plan, advance
        self._sampled = len(census.sample) < census.devices
        self._rng = np.random.default_rng(settings.seed)
        self._paper = PaperStudy()

    def split(self, moves: Moves, earlier: Period, later: Period) -> SplitResult:
        before, after = (moves.between(period.from_s, period.until_s) for period in (earlier, later))
        self._refuse_if_nothing_counts(before, after, earlier)
        profiles, unicity = self._profiles(before, earlier)
        self._advance(0.25)
        accuracy = self._accuracy(profiles, after, later)
        self._advance(0.35)
        profiles = profiles_of(before) if self._sampled else profiles
        changed, paper = self._within_sample(profiles, before, after, later) if len(profiles) > 1 else (None, None)
        self._advance(0.4)
        return SplitResult(earlier, later, accuracy, unicity, changed, paper)

    def _refuse_if_nothing_counts(self, before: Moves, after: Moves, earlier: Period) -> None:
        split, traces = format_instant(earlier.until_s), Traces.whole(after)
        known = np.isin(traces.device, before.device)
        who = "sampled device" if self._sampled else "device"
        if earlier.devices < 2:
            raise InputError(f"only one device has events before {split}; an audit needs two or more to tell apart")
        if not known.any():
            raise InputError(f"no {who} has events on both sides of {split}; the device column must hold a lasting id")
        if not (known & traces.moving).any():
            raise InputError(f"no {who} with a profile changes cell after {split}, so there is no trace to link")

    def _profiles(self, before: Moves, period: Period) -> tuple[Profiles, list[Unicity]]:
        builder, unicity = ProfileBuilder(), UnicityCount(before, self._rng)
        for batch in between(self._feed(), period.from_s, period.until_s):
            builder.update(batch)
            unicity.update(batch)
        return builder.profiles(), unicity.result()

    def _accuracy(self, profiles: Profiles, after: Moves, period: Period) -> dict[str, dict[str, Linking]]:
        models = dict.fromkeys((self._settings.model, *LIVE_MODELS))
        attacks = {model: Attack(model, profiles) for model in models}
        accuracy: dict[str, dict[str, Linking]] = {model: {} for model in models}
        for horizon, available in self._horizons(after, period):
            traces = available.sample(trace_limit(len(profiles)), self._rng)
            for model, attack in attacks.items():
                accuracy[model][horizon] = measure(attack, traces, self._settings.top_k, len(available))
        return accuracy

    def _within_sample(self, profiles: Profiles, before: Moves, after: Moves, period: Period) -> tuple[WhatIfs, Paper]:
        attacks = {model: Attack(model, profiles) for model in reversed(MODELS)}
        horizons = {name: traces for name, traces in self._horizons(after, period) if name in WHAT_IF_HORIZONS}
        changed = what_ifs(attacks[self._settings.model], before, horizons, self._plan, self._rng)
        return changed, self._paper.study(profiles, attacks, horizons[END])

    def _horizons(self, moves: Moves, period: Period) -> Iterator[tuple[str, Traces]]:
        length_s = _observed_s(moves, period)
        for rotation_s in sorted({*ROTATIONS_S, *self._settings.rotations_s}):
            if NEARLY * rotation_s <= length_s:
                yield format_duration(rotation_s), Traces.rotating(moves, period.from_s, length_s, rotation_s)
        yield END, Traces.whole(moves)
        if len(own := Traces.as_given(moves)):
            yield AS_GIVEN, own


def _observed_s(moves: Moves, period: Period) -> int:
    """Return how long the period really lasts: a lone device with a wrong clock does not lengthen it."""
    last_ms = np.zeros(len(moves.devices), np.int64)
    np.maximum.at(last_ms, moves.device, moves.ts_ms)
    until_s = vouched_last(last_ms[last_ms > 0], DAY_S * 1000) // 1000 + 1
    return (period.until_s if period.until_s - until_s <= DAY_S else until_s) - period.from_s
