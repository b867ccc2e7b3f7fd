"""What changes if the feed is coarser or thinner, or if the attacker knows more or less.

All of it is measured within the sample: its traces against its own profiles. Every variant starts from the traces that
count in the unchanged feed. One that it leaves in a single cell is still attacked, and one that it empties is gone.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from cellprint.audit.attack import NOBODY, Attack, profiles_of
from cellprint.audit.coarsening import coarsenings
from cellprint.audit.linking import reliability_of, trace_limit
from cellprint.audit.moves import Moves
from cellprint.audit.statistics import Rate, Reliability, rate
from cellprint.audit.traces import Traces

KEPT_SHARES = (0.5, 0.1, 0.01)
REMOVED_SHARE = 0.2


@dataclass(frozen=True)
class Variant:
    """The top-1 rate by horizon after one change. `kind` is none, coarser, thinner or assignment."""

    kind: str
    name: str
    top1: dict[str, Rate | None]


@dataclass(frozen=True)
class WhatIfs:
    """`reliability` is that of the probabilities, by horizon, with a random fifth of the `profiles` removed."""

    profiles: int
    variants: list[Variant]
    reliability: dict[str, Reliability | None]


def what_ifs(
    attack: Attack,
    earlier: Moves,
    horizons: Mapping[str, Traces],
    plan: Mapping[str, tuple[float, float]],
    rng: np.random.Generator,
) -> WhatIfs:
    """Try each change on the `earlier` events, from which `attack` was built, and on the traces alike."""
    limit = trace_limit(len(attack)) // 2
    moving = {name: traces[traces.moving].sample_windows(limit, rng) for name, traces in horizons.items()}
    counted = {name: traces[attack.owners(traces) != NOBODY] for name, traces in moving.items()}
    variants = [
        Variant("none", "no change", _top1(attack, counted)),
        *_coarser(attack.model, earlier, counted, plan),
        *_thinner(attack.model, earlier, counted, rng),
        Variant("assignment", "one-to-one assignment", {name: assigned(attack, t) for name, t in counted.items()}),
    ]
    kept = rng.permutation(len(earlier.devices)) >= round(REMOVED_SHARE * len(earlier.devices))
    fewer = Attack(attack.model, profiles_of(earlier[kept[earlier.device]]))
    checked = {name: reliability_of(traces, fewer.rank(traces, deep=False)) for name, traces in moving.items()}
    return WhatIfs(len(attack), variants, checked)


def assigned(attack: Attack, traces: Traces) -> Rate | None:
    """Return the share linked when each window's traces go to distinct profiles, with the greatest total score.

    This attacker also knows which traces have a profile at all. A trace that tells no profiles apart is a miss.
    """
    order = np.argsort(traces.window, kind="stable")
    scores_of, owners = attack.scores(traces), attack.owners(traces)
    hit = np.zeros(len(traces), np.bool_)
    for rows in np.split(order, np.flatnonzero(np.diff(traces.window[order])) + 1) if len(traces) else []:
        scores = scores_of(rows)
        telling = np.ptp(scores, axis=1) > 0
        trace, profile = linear_sum_assignment(scores[telling], maximize=True)
        hit[rows[telling][trace]] = owners[rows[telling][trace]] == profile
    return rate(hit, traces.device)


def _top1(attack: Attack, horizons: Mapping[str, Traces]) -> dict[str, Rate | None]:
    return {name: rate(attack.rank(traces, deep=False).right, traces.device) for name, traces in horizons.items()}


def _coarser(
    model: str, earlier: Moves, horizons: Mapping[str, Traces], plan: Mapping[str, tuple[float, float]]
) -> Iterator[Variant]:
    for coarsening in coarsenings(earlier, plan):
        attack = Attack(model, profiles_of(replace(earlier, cell=coarsening.area[earlier.cell])))
        changed = {
            name: replace(traces, moves=replace(traces.moves, cell=coarsening.area[traces.moves.cell]))
            for name, traces in horizons.items()
        }
        yield Variant("coarser", coarsening.name, _top1(attack, changed))


def _thinner(model: str, earlier: Moves, horizons: Mapping[str, Traces], rng: np.random.Generator) -> Iterator[Variant]:
    later = next(iter(horizons.values())).moves
    earlier_lot, later_lot = rng.random(len(earlier)), rng.random(len(later))
    for share in KEPT_SHARES:
        attack = Attack(model, profiles_of(earlier[earlier_lot < share]))
        changed = {name: traces.keeping(later_lot < share) for name, traces in horizons.items()}
        yield Variant("thinner", f"1 event in {round(1 / share)} kept", _top1(attack, changed))
