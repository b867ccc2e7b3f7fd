"""The decision that the figures lead to, in plain words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from cellprint.audit.linking import Linking
from cellprint.audit.whatif import Variant, WhatIfs
from cellprint.times import DAY_S, HOUR_S, MINUTE_S, WEEK_S, parse_duration
from cellprint.tracking.tally import END

AS_GIVEN = "pseudonyms"
"""The horizon of the feed's own pseudonyms. `END` is the whole period, and any other is a rotation such as `1h`."""

CAUTION = (
    "A failed attack does not prove anonymity. These rates are what one attack achieved with an earlier period of "
    "the same feed; a better attack, or outside knowledge, can link more."
)
_UNITS = ((WEEK_S, "week"), (DAY_S, "day"), (HOUR_S, "hour"), (MINUTE_S, "minute"), (1, "second"))


@dataclass(frozen=True)
class Finding:
    """`longest_rotation` is the longest whose interval, and each shorter one's, is under `target` in every period.

    `verdict` is `rotate` if there is one, `linkable` if even the shortest rotation is surely above the target, and
    `unsure` if the data cannot tell.
    """

    verdict: str
    target: float
    longest_rotation: str | None
    headline: str
    details: list[str]
    caution: str = CAUTION


def in_words(horizon: str) -> str:
    """Name a horizon.

    >>> in_words("1h"), in_words("30d"), in_words("end")
    ('1 hour', '30 days', 'whole period')
    """
    if horizon in (END, AS_GIVEN):
        return "whole period" if horizon == END else "the feed's own pseudonyms"
    seconds = parse_duration(horizon)
    size, unit = next(unit for unit in _UNITS if seconds % unit[0] == 0)
    return f"{seconds // size} {unit}{'s' * (seconds != size)}"


def percent(share: float) -> str:
    """Write a share without rounding it to all or nothing.

    >>> percent(0.504), percent(0.0004), percent(0.9991), percent(1)
    ('50%', '0.04%', '99.9%', '100%')
    """
    if 0.995 <= share < 1:
        return f"{min(share, 0.999):.1%}"
    return f"{100 * share:.2g}%" if 1e-6 <= share < 0.1 else f"{share:.0%}"


def decide(periods: Sequence[Mapping[str, Linking]], what_ifs: WhatIfs | None, target: float) -> Finding:
    """Find the longest acceptable rotation. The rates that the words quote are the last period's."""
    latest = {name: linking for name, linking in periods[-1].items() if linking.traces}
    rotations = [name for name in latest if name not in (END, AS_GIVEN)]
    under = list(takewhile(lambda name: all(_bounds(p.get(name))[1] < target for p in periods), rotations))
    details = [*_of_own_pseudonyms(latest), *(_of_what_ifs(what_ifs, latest, target) if what_ifs else [])]
    if under:
        headline = f"Changing pseudonyms {_every(under[-1])} or more often kept linking under {percent(target)}."
        longer = [_rate_at(name, latest[name]) for name in rotations[len(under) :][:1]]
        return Finding(
            "rotate", target, under[-1], headline, [_rate_at(under[-1], latest[under[-1]]), *longer, *details]
        )
    shortest = next(iter(latest))
    details = [_rate_at(shortest, latest[shortest]), *details]
    if rotations and any(_bounds(period.get(shortest))[0] >= target for period in periods):
        headline = f"Changing pseudonyms does not keep linking under {percent(target)}, not even {_every(shortest)}."
        return Finding("linkable", target, None, headline, details)
    headline = f"This data cannot show that any rotation keeps linking under {percent(target)}."
    return Finding("unsure", target, None, headline, details)


def _bounds(linking: Linking | None) -> tuple[float, float]:
    """A rotation that a period is too short for is no evidence either way."""
    return linking.top1_interval if linking and linking.top1_interval else (0.0, 0.0)


def _every(rotation: str) -> str:
    return "every " + in_words(rotation).removeprefix("1 ")


def _rate_at(horizon: str, linking: Linking) -> str:
    when = {END: "With one pseudonym for the whole period", AS_GIVEN: "Under the feed's own pseudonyms"}
    low, high = map(percent, _bounds(linking))
    return (
        f"{when.get(horizon) or 'With a new pseudonym ' + _every(horizon)}, {percent(linking.top1 or 0)} of traces "
        f"were linked to the right device (95% interval {low} to {high}; guessing gets {percent(linking.chance)})."
    )


def _of_own_pseudonyms(latest: Mapping[str, Linking]) -> list[str]:
    return [_rate_at(AS_GIVEN, latest[AS_GIVEN])] if AS_GIVEN in latest else []


def _of_what_ifs(what_ifs: WhatIfs, latest: Mapping[str, Linking], target: float) -> list[str]:
    kinds = {"coarser": "Coarser cells", "thinner": "Fewer events"}
    groups = {label: [v for v in what_ifs.variants if v.kind == kind] for kind, label in kinds.items()}
    texts = [text for label, group in groups.items() if (text := _of_variants(label, group, what_ifs, target))]
    if texts and any(what_ifs.profiles < round(1 / linking.chance) for linking in latest.values()):
        texts[0] = f"Changes were tried on a sample, where linking is easier than among everyone. {texts[0]}"
    return texts


def _of_variants(label: str, variants: list[Variant], what_ifs: WhatIfs, target: float) -> str | None:
    """Quote the mildest variant that meets the target at the shortest horizon that misses it, or else the harshest."""
    failing = ((name, rate) for name, rate in what_ifs.variants[0].top1.items() if rate and rate.high >= target)
    horizon, before = next(failing, ("", None))
    after = [(variant.name, rate) for variant in variants if (rate := variant.top1.get(horizon))]
    if not after or not before:
        return None
    name, found = next((pair for pair in after if pair[1].high < target), after[-1])
    when = "over the whole period" if horizon == END else f"a new pseudonym {_every(horizon)}"
    verdict = "under the target" if found.high < target else "which does not meet the target"
    return (
        f"{label} ({name}) take linking from {percent(before.share)} to {percent(found.share)}, {verdict} "
        f"({when}, among {what_ifs.profiles:,} profiles)."
    )
