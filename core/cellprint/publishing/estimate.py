"""Takes most of the noise out of a release, from published counts alone, so that it costs no privacy.

A city repeats itself, and its hexagons move together (homes empty as offices fill), while the noise does neither.
So the estimate starts from the usual counts at this time of day, and believes a departure from them only as far
as noise cannot explain it: along a city-wide pattern, lasting for several windows, or large in one hexagon.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from cellprint.arrays import Floats, Int64s, Snapshot
from cellprint.publishing.laplace import variance
from cellprint.publishing.noise import Release, window_scale
from cellprint.settings import Settings
from cellprint.times import DAY_S, HOUR_S

MEMORY_DAYS = 28
"""The usual counts are a plain mean for this long, and from then on forget at this pace."""
DRIFT_WINDOWS = 8
"""A hexagon's lasting departure from the usual is averaged over about this many windows."""
SURPRISE_SCALES = (4.5, 7.0)
"""A departure of the first size, in noise scales, starts to be believed; one of the second is believed in full.
Noise alone reaches the first once in 90 counts, and the second once in 1,100."""
_CLIP_SIGMAS = 3.0
_NO_NOISE = 1e-6


@dataclass(frozen=True)
class _Rhythm:
    """The usual day in low rank: slot `s` is `weights[s] @ patterns`. The patterns are orthonormal rows."""

    weights: Floats
    patterns: Floats


class Estimator:
    """Denoises the releases of one grid, causally. It holds at most 25 values a hexagon, whatever the window.

    >>> from cellprint.publishing.noise import release
    >>> estimator = Estimator(hexagons=2, settings=Settings())
    >>> estimator.update(release(np.array([900, 0]), 0, Settings(), estimator, draw=lambda counts, scale: counts))
    >>> estimator.estimate(np.array([930, -40]), window_start_s=3600).round(-2).tolist()
    [900.0, 0.0]
    """

    def __init__(self, hexagons: int, settings: Settings) -> None:
        self._scale = window_scale(settings)
        self._variance = variance(self._scale)
        self._slot_s = max(settings.window_s, HOUR_S)
        self._memory = MEMORY_DAYS * self._slot_s / settings.window_s
        self._means = np.zeros((DAY_S // self._slot_s, hexagons), np.float32)
        self._seen = np.zeros(len(self._means))
        self._drift = np.zeros(hexagons)

    def estimate(self, count: Int64s, window_start_s: int) -> Floats:
        """Return the estimate, to one decimal and never negative, for the noisy counts of the next window."""
        if self._variance < _NO_NOISE or not len(count):
            return np.maximum(count, 0.0)
        drift_variance = self._variance / (2 * DRIFT_WINDOWS - 1)
        expected = np.maximum(self._expected(count, window_start_s) + _beyond(self._drift, 9 * drift_variance), 0)
        departure = count.astype(np.float64) - expected
        belief = np.maximum(
            self._everyday_gain(expected, departure),
            np.interp(np.abs(departure) / self._scale, SURPRISE_SCALES, (0, 1)),
        )
        return np.asarray(np.maximum(expected + belief * departure, 0).round(1))

    def update(self, release: Release) -> None:
        """Learn from a published window. Give each window once, in order."""
        if self._variance < _NO_NOISE or not len(release.count):
            return
        if self._seen.any():
            departure = self._clipped(release.count - self._expected(release.count, release.window_start_s))
            self._drift += (departure - self._drift) / DRIFT_WINDOWS
        slot = self._slot(release.window_start_s)
        self._seen[slot] = min(self._seen[slot] + 1, self._memory)
        self._means[slot] += (release.count - self._means[slot]) / self._seen[slot]
        self.__dict__.pop("_rhythm", None)

    def snapshot(self) -> Snapshot:
        """Return a copy of the state."""
        return {"means": self._means.flatten(), "seen": self._seen.copy(), "drift": self._drift.copy()}

    @classmethod
    def restore(cls, hexagons: int, settings: Settings, snapshot: Snapshot) -> Self:
        """Rebuild an estimator from `snapshot`, sharing nothing with it."""
        estimator = cls(hexagons, settings)
        estimator._means[:] = snapshot["means"].reshape(estimator._means.shape)
        estimator._seen[:] = snapshot["seen"]
        estimator._drift[:] = snapshot["drift"]
        return estimator

    def _slot(self, window_start_s: int) -> int:
        return window_start_s % DAY_S // self._slot_s

    def _clipped(self, departure: Floats) -> Floats:
        limit = _CLIP_SIGMAS * math.sqrt(self._variance)
        return np.clip(departure, -limit, limit)

    @cached_property
    def _rhythm(self) -> _Rhythm:
        """Shrink the singular values of the slots' means, scaled so that their noise has variance 1.

        The rule is the one with the least squared error (Gavish and Donoho, "Optimal shrinkage of singular values"):
        for an m x n matrix, s becomes sqrt((s^2 - m - n)^2 - 4mn) / s if s > sqrt(m) + sqrt(n), and otherwise 0.
        """
        precision = np.sqrt(self._seen / self._variance)[:, None]
        scaled = precision * self._means
        squares, left = np.linalg.eigh(scaled @ scaled.T)
        rows, columns = np.count_nonzero(self._seen), scaled.shape[1]
        kept = squares > max((math.sqrt(rows) + math.sqrt(columns)) ** 2, 1e-12 * squares[-1])
        squares, left = squares[kept], left[:, kept]
        shrunk = np.sqrt(((squares - rows - columns) ** 2 - 4 * rows * columns) / squares)
        return _Rhythm(left * shrunk / np.where(precision > 0, precision, 1), (left / np.sqrt(squares)).T @ scaled)

    def _expected(self, count: Int64s, window_start_s: int) -> Floats:
        """Return the usual counts, moved along each city-wide pattern as far as this window clearly has."""
        rhythm, slot = self._rhythm, self._slot(window_start_s)
        # On the first day a slot is new, and the nearest earlier one stands in for it.
        slot = next((slot - back for back in range(len(self._seen)) if self._seen[slot - back]), slot)
        weights = rhythm.weights[slot]
        moved = rhythm.patterns @ count - weights
        return np.asarray((weights + _beyond(moved, 3 * self._variance)) @ rhythm.patterns)

    def _everyday_gain(self, expected: Floats, departure: Floats) -> Floats:
        """Return the Wiener gain, where true counts scatter as much as noise leaves unexplained, or as Poisson's."""
        doubt = 1 + math.sqrt(5 / len(departure))  # One standard error of a Laplace sample's variance.
        limit = SURPRISE_SCALES[1] * self._scale
        unexplained = max(float(np.mean(np.minimum(departure**2, limit**2))) - doubt * self._variance, 0)
        spread = np.maximum(unexplained * (expected + 1) / (expected.mean() + 1), expected)
        return np.asarray(spread / (spread + self._variance))


def _beyond(values: Floats, square: float) -> Floats:
    """Zero the values whose square is under `square`, and leave large ones nearly whole: the non-negative garrote."""
    return values * (1 - square / np.maximum(values**2, square))
