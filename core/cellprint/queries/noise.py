"""How much noise an answer has, and which of its counts are shown."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from cellprint.publishing.laplace import error95, rarely_reached, scale_for
from cellprint.queries.levels import MILLION


def answer_scale(micro: int) -> float:
    """Return the scale of an answer's noise: one device on one day moves one of its counts by at most one."""
    return scale_for(1, Fraction(micro, MILLION))


def answer_error95(micro: int) -> int:
    """Return the 95% half-width of that noise."""
    return error95(answer_scale(micro))


def shown(noisy_counts: Iterable[int], micro: int) -> list[int | None]:
    """Withhold each noisy count that is below its 95% error. The bar is public, so this costs no privacy.

    >>> shown([59, 60], micro=50_000)
    [None, 60]
    """
    least = answer_error95(micro)
    return [count if count >= least else None for count in noisy_counts]


def noise_floor(noisy_counts: Sequence[int], micro: int) -> int:
    """Return the least count that stands out among so many, whose largest would otherwise be the luckiest draws.

    By Benjamini and Hochberg's rule, at most 5% of the counts that reach it are true zeros, on average. It uses noisy
    counts alone, so it costs no privacy.

    >>> noise_floor([0] * 2450, micro=50_000), noise_floor([0] * 2350 + [3000] * 100, micro=50_000)
    (203, 111)
    """
    scale, ranked = answer_scale(micro), sorted(noisy_counts, reverse=True)
    bars = [rarely_reached(scale, 20 * len(ranked) / rank) for rank in range(1, len(ranked) + 1)]
    cleared = (bar for count, bar in zip(ranked, bars, strict=True) if count >= bar)
    return max(error95(scale), min(cleared, default=max(bars, default=0)))
