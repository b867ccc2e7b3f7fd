"""Rates with intervals that allow for one device giving many traces, and how well probabilities are calibrated."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from cellprint.arrays import Bools, Floats, Int64s

RESAMPLES = 1000
BINS = 10
_Z95 = 1.959964


@dataclass(frozen=True)
class Rate:
    """A share of `of` cases, with its 95% interval."""

    share: float
    low: float
    high: float
    of: int


def rate(hit: Bools | Floats, device: Int64s | None = None) -> Rate | None:
    """Return the mean of `hit`, or None if there are no cases. Without `device`, each case is another device's.

    The interval is a percentile bootstrap of whole devices, widened where need be to Wilson's interval of the cases.
    Where all devices fare alike, resampling them shows nothing, so each device counts as a single case.

    >>> found = rate(np.zeros(500, bool), np.arange(500) % 5)
    >>> found.share, round(found.high, 2)
    (0.0, 0.43)
    """
    if not len(hit):
        return None
    share = float(np.mean(hit))
    low, high = wilson(share, len(hit))
    if device is not None:
        hits, cases = by_device(hit, device)
        alike = np.ptp(hits / cases) == 0
        resampled = wilson(share, len(cases)) if alike else _bootstrap(hits, cases)
        low, high = min(low, resampled[0]), max(high, resampled[1])
    return Rate(share, low, high, len(hit))


def by_device(hit: Bools | Floats, device: Int64s) -> tuple[Floats, Int64s]:
    """Return the hits and the cases of each device that has any case."""
    _, position, cases = np.unique(device, return_inverse=True, return_counts=True)
    return np.bincount(position, hit).astype(np.float64), cases


def wilson(share: float, cases: int) -> tuple[float, float]:
    """Return Wilson's 95% interval for a share of independent cases."""
    pull = _Z95**2 / cases
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return min(share, max(0.0, centre - reach)), max(share, min(1.0, centre + reach))


def _bootstrap(hits: Floats, cases: Int64s) -> tuple[float, float]:
    drawn = np.random.default_rng(0).integers(len(cases), size=(RESAMPLES, len(cases)))
    low, high = np.quantile(hits[drawn].sum(axis=1) / cases[drawn].sum(axis=1), [0.025, 0.975])
    return float(low), float(high)


def first_among(ahead: Int64s, profiles: int, size: int) -> Floats:
    """Return the chance that an owner with `ahead` profiles before it comes first among `size` random profiles.

    The owner is always one of them, so this is C(profiles - 1 - ahead, size - 1) / C(profiles - 1, size - 1).

    >>> first_among(np.array([0, 1, 3]), profiles=5, size=3).round(2).tolist()
    [1.0, 0.5, 0.0]
    """
    behind = np.maximum(profiles - 1 - ahead, size - 1)
    logs = gammaln(behind + 1) - gammaln(behind - size + 2) - gammaln(profiles) + gammaln(profiles - size + 1)
    return np.where(profiles - ahead >= size, np.minimum(np.exp(logs), 1.0), 0.0)


@dataclass(frozen=True)
class Bin:
    """Traces whose first candidate had about the same probability, and the share in which it was right."""

    traces: int
    probability: float
    right: float


@dataclass(frozen=True)
class Reliability:
    """`error` is the expected calibration error: the mean gap between stated and observed, in ten equal bins."""

    traces: int
    error: float
    bins: list[Bin]


def reliability(probability: Floats, right: Bools) -> Reliability | None:
    """Compare the probabilities of first candidates with how often they were right.

    >>> round(reliability(np.array([0.25, 0.25, 0.9, 0.9]), np.array([False, True, True, True])).error, 3)
    0.175
    """
    if not len(right):
        return None
    place = np.minimum((probability * BINS).astype(np.int64), BINS - 1)
    members = (place == number for number in np.unique(place))
    bins = [Bin(int(rows.sum()), float(probability[rows].mean()), float(right[rows].mean())) for rows in members]
    return Reliability(len(right), sum(b.traces * abs(b.probability - b.right) for b in bins) / len(right), bins)


@dataclass(frozen=True)
class Spread:
    """How risk differs between devices, by the share of each device's traces that were linked.

    `tenths` counts the devices in each tenth of that share, and `ever` is the share linked at least once.
    """

    lowest_tenth: float
    median: float
    highest_tenth: float
    ever: float
    tenths: list[int]


def spread(hit: Bools, device: Int64s) -> Spread | None:
    """Describe the devices' own rates, or return None if there are no traces."""
    if not len(hit):
        return None
    hits, cases = by_device(hit, device)
    low, median, high = np.quantile(hits / cases, [0.1, 0.5, 0.9]).tolist()
    tenth = np.minimum(hits.astype(np.int64) * BINS // cases, BINS - 1)
    return Spread(low, median, high, float((hits > 0).mean()), np.bincount(tenth, minlength=BINS).tolist())
