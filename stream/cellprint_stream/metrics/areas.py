"""Published counts as a bounded number of series. Only released values are read, so this costs no epsilon."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import h3
import numpy as np
from prometheus_client.core import Metric

from cellprint.arrays import Floats
from cellprint.publishing.grid import Grid
from cellprint.times import DAY_S, HOUR_S
from cellprint_stream.metrics.families import gauge, gauges

if TYPE_CHECKING:
    from cellprint.publishing.noise import Release

MAX_AREAS = 2_000
BUSIEST = 5


class AreaCounts:
    """The latest release, and the latest estimate for each hour of the day, summed over areas.

    The areas are the grid's hexagons or, if there are more than `MAX_AREAS`, the finest H3 parents that are few
    enough.
    """

    def __init__(self, grid: Grid) -> None:
        areas, self._area_of = np.unique(_coarsened(grid.hexagons, grid.resolution), return_inverse=True)
        self._labels = [(area, *(f"{degrees:.5f}" for degrees in h3.cell_to_latlng(area))) for area in areas.tolist()]
        self._latest: Release | None = None
        self._hourly: dict[int, Floats] = {}

    def update(self, release: "Release") -> None:
        """Take the next window."""
        self._latest = release
        self._hourly[release.window_start_s % DAY_S // HOUR_S] = self._summed(release.estimate)

    def clear(self) -> None:
        """Forget every window."""
        self._latest, self._hourly = None, {}

    def metrics(self) -> Iterator[Metric]:
        """Describe the latest window and the last day; nothing before the first window."""
        latest, hourly = self._latest, dict(self._hourly)
        if latest is None or not hourly:
            return
        estimates = zip(self._labels, self._summed(latest.estimate).round(1).tolist(), strict=True)
        yield gauges("area_estimate", "Estimated devices in the latest window.", ("hex", "lat", "lon"), estimates)
        yield gauge("published_devices", "Sum of the latest window's noisy counts.", int(latest.count.sum()))
        yield gauge("published_error95", "The noise's 95% half-width in one hexagon.", latest.error95)
        yield gauge(
            "published_timestamp_seconds", "Event time at which the latest window starts.", latest.window_start_s
        )
        busiest = np.argsort(-np.max(list(hourly.values()), axis=0), kind="stable")[:BUSIEST]
        rows = [((self._labels[area][0], f"{hour:02}"), hourly[hour][area]) for hour in hourly for area in busiest]
        yield gauges("area_hourly_estimate", "The busiest areas' estimates by hour, in UTC.", ("hex", "hour"), rows)

    def _summed(self, values: Floats) -> Floats:
        return np.bincount(self._area_of, values, len(self._labels)).astype(np.float64)


def _coarsened(hexagons: Sequence[str], resolution: int) -> Sequence[str]:
    areas = set(hexagons)
    finest = resolution
    while len(areas) > MAX_AREAS:
        resolution -= 1
        areas = {h3.cell_to_parent(area, resolution) for area in areas}
    return hexagons if resolution == finest else [h3.cell_to_parent(hexagon, resolution) for hexagon in hexagons]
