"""How much noise an answer has, and which of its counts are shown."""

from collections.abc import Iterable
from fractions import Fraction

from cellprint.publishing.laplace import error95, scale_for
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
