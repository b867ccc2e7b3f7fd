"""How often an attack links the traces of one horizon."""

from dataclasses import dataclass

import numpy as np

from cellprint.arrays import Int64s
from cellprint.audit.attack import NOBODY, Attack, Outcome
from cellprint.audit.statistics import Rate, Reliability, Spread, first_among, rate, reliability, spread
from cellprint.audit.traces import Traces

_SCORES = 2_000_000_000
_TRACES_RANGE = (5_000, 50_000)


@dataclass(frozen=True)
class Linking:
    """`traces` hold a transition and belong to a device with a profile; `top1` and `topk` are shares of them.

    The other traces that were scored are `no_evidence` or, if they hold a transition, `no_profile`. All were drawn
    from `available` traces. `still` is the top-1 rate of those without a transition whose device has a profile.
    `reliability` covers every trace with a transition and a candidate, whether or not its device has a profile.
    """

    traces: int
    top1: float | None
    topk: float | None
    top1_interval: tuple[float, float] | None
    topk_interval: tuple[float, float] | None
    devices: int
    chance: float
    no_evidence: int
    no_profile: int
    cut_short: int
    available: int
    still: Rate | None
    spread: Spread | None
    reliability: Reliability | None
    by_gallery_size: dict[int, Rate]


def trace_limit(profiles: int) -> int:
    """Return the most traces of one horizon that are scored against so many profiles."""
    return int(np.clip(_SCORES // profiles, *_TRACES_RANGE))


def measure(attack: Attack, traces: Traces, top_k: int, available: int) -> Linking:
    """Score the traces, and sum up the outcome."""
    outcome = attack.rank(traces)
    known = outcome.owner != NOBODY
    counted, still = traces.moving & known, ~traces.moving & known
    ahead, device = outcome.ahead[counted], traces.device[counted]
    top1, topk = rate(ahead == 0, device), rate(ahead < min(top_k, len(attack)), device)
    return Linking(
        traces=len(ahead),
        top1=top1.share if top1 else None,
        topk=topk.share if topk else None,
        top1_interval=(top1.low, top1.high) if top1 else None,
        topk_interval=(topk.low, topk.high) if topk else None,
        devices=len(np.unique(device)),
        chance=1 / len(attack),
        no_evidence=int((~traces.moving).sum()),
        no_profile=int((traces.moving & ~known).sum()),
        cut_short=traces.cut_short,
        available=available,
        still=rate(outcome.ahead[still] == 0, traces.device[still]),
        spread=spread(ahead == 0, device),
        reliability=reliability_of(traces, outcome),
        by_gallery_size=_by_gallery_size(ahead, device, len(attack)),
    )


def reliability_of(traces: Traces, outcome: Outcome) -> Reliability | None:
    """Check the probabilities of the first candidates, if the model gives any."""
    if outcome.probability is None:
        return None
    answered = traces.moving & (outcome.first != NOBODY)
    return reliability(outcome.probability[answered], outcome.ahead[answered] == 0)


def _by_gallery_size(ahead: Int64s, device: Int64s, profiles: int) -> dict[int, Rate]:
    """The expected top-1 rate if the owner were among fewer profiles, chosen at random, with the same weights."""
    sizes = [size for size in (2, *(10**power for power in range(1, 9))) if size < profiles]
    rates = {size: rate(first_among(ahead, profiles, size), device) for size in sizes}
    return {size: found for size, found in {**rates, profiles: rate(ahead == 0, device)}.items() if found}
