"""One window's public counts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cellprint.arrays import Floats, Int64s
from cellprint.publishing.laplace import NoiseSource, add_noise, error95, scale_for
from cellprint.settings import Settings
from cellprint.times import DAY_S

if TYPE_CHECKING:
    from cellprint.publishing.estimate import Estimator


@dataclass(frozen=True)
class Release:
    """What is published about one window. `count` and `estimate` have one value for each hexagon of the grid."""

    window_start_s: int
    window_s: int
    count: Int64s
    estimate: Floats
    error95: int
    epsilon: float


def window_scale(settings: Settings) -> float:
    """Return the scale of each count's noise: a device adds at most one to each of a day's windows."""
    return scale_for(DAY_S // settings.window_s, settings.epsilon)


def release(
    true_counts: Int64s, window_start_s: int, settings: Settings, estimator: "Estimator", draw: NoiseSource = add_noise
) -> Release:
    """Add discrete Laplace noise to every hexagon of the public grid. `estimator` is read, and not changed.

    Protects: whether one device took part in any 24 hours of windows, at `settings.epsilon`.
    Assumes: each device is counted at most once in this window, and the window is released only once.
    Leaves exposed: the grid, and that the window was published.
    """
    scale = window_scale(settings)
    count = draw(true_counts, scale)
    estimate = estimator.estimate(count, window_start_s)
    return Release(window_start_s, settings.window_s, count, estimate, error95(scale), settings.epsilon)
