"""Discrete Laplace noise, P(x) proportional to exp(-|x| / scale): drawing it, and how large it is."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from cellprint.arrays import Int64s

NoiseSource: TypeAlias = Callable[[Int64s, float], Int64s]
"""Takes true counts and a scale, and returns noisy counts."""


def add_noise(true_counts: Int64s, scale: float) -> Int64s:
    """Add independent noise to each count, with OpenDP's exact sampler. Nothing can seed it."""
    return np.array(_mechanism(scale)(np.ascontiguousarray(true_counts, np.int64)), np.int64)


@lru_cache(maxsize=32)
def _mechanism(scale: float) -> Any:
    from opendp.domains import atom_domain, vector_domain
    from opendp.measurements import make_laplace
    from opendp.metrics import l1_distance
    from opendp.mod import enable_features

    enable_features("contrib")
    return make_laplace(vector_domain(atom_domain(T="i64")), l1_distance(T="i64"), scale)


def scale_for(sensitivity: int, epsilon: float | Fraction) -> float:
    """Return sensitivity / epsilon, rounded up so that the privacy loss never exceeds `epsilon`.

    >>> scale_for(24, 1.0)
    24.0
    """
    exact = sensitivity / Fraction(epsilon)
    return float(exact) if float(exact) >= exact else math.nextafter(float(exact), math.inf)


def variance(scale: float) -> float:
    """Return the variance of one draw: 2p / (1 - p)^2, where p = exp(-1 / scale)."""
    return 2 * math.exp(-1 / scale) / math.expm1(-1 / scale) ** 2


def mean_error(scale: float) -> float:
    """Return the mean of |noise|: 2p / (1 - p^2)."""
    return 2 * math.exp(-1 / scale) / -math.expm1(-2 / scale)


def rarely_reached(scale: float, one_in: float) -> int:
    """Return the least k that at most one draw in `one_in` reaches. P(noise >= k) = p^k / (1 + p)."""
    return math.ceil(scale * math.log(one_in / (1 + math.exp(-1 / scale))))


def error95(scale: float) -> int:
    """Return the least k for which |noise| <= k at least 95% of the time.

    >>> error95(24.0)
    72
    """
    return rarely_reached(scale, 40) - 1
