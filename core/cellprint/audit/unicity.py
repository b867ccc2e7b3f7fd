"""How many known points single a device out of the whole population. A point is a cell in a clock hour."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cellprint.arrays import Int32s, Int64s
from cellprint.audit.moves import Moves
from cellprint.audit.statistics import Rate, rate
from cellprint.feed.events import EventBatch
from cellprint.tables.hashing import text_keys
from cellprint.tables.numbering import positions_among
from cellprint.times import HOUR_S

POINTS = 5
DRAWS = 10_000
"""About this many sets of points are drawn, shared evenly between the sampled devices."""


@dataclass(frozen=True)
class Unicity:
    """The share of draws of so many of a device's points that no other device has all of."""

    points: int
    unique: Rate | None


class UnicityCount:
    """Draws points from the sampled devices, and then looks for everyone who was at them.

    A device with fewer points than are asked for is left out of that figure. Memory grows with the visits to the
    drawn points.
    """

    def __init__(self, moves: Moves, rng: np.random.Generator) -> None:
        self._cells = moves.cells
        point = self._points(moves.cell, moves.ts_ms)
        order = np.argsort(moves.device, kind="stable")
        devices, starts = np.unique(moves.device[order], return_index=True)
        owned = [np.unique(part) for part in np.split(point[order], starts[1:])] if len(devices) else []
        self._draws = [
            (device, rng.choice(points, min(POINTS, len(points)), replace=False))
            for device, points in zip(devices.tolist(), owned, strict=True)
            for _ in range(min(len(points), -(-DRAWS // len(devices))))
        ]
        self._wanted = pa.array(np.unique(np.concatenate([np.zeros(0, np.int64), *(p for _, p in self._draws)])))
        self._point: list[Int32s] = []
        self._device: list[Int64s] = []

    def update(self, batch: EventBatch) -> None:
        """Note the devices of these events that are at a drawn point."""
        cell = positions_among(batch.cell, self._cells)
        point = positions_among(pa.array(self._points(cell, batch.ts_ms), mask=cell < 0), self._wanted)
        rows = np.flatnonzero(point >= 0)
        self._point.append(point[rows])
        self._device.append(text_keys(batch.device.take(rows)))

    def result(self) -> list[Unicity]:
        """Return the unicity from one point to `POINTS`."""
        point, device = np.concatenate(self._point), np.concatenate(self._device)
        order = np.argsort(point, kind="stable")
        visitors = [np.unique(part) for part in np.split(device[order], np.flatnonzero(np.diff(point[order])) + 1)]
        wanted = self._wanted.to_numpy()
        needed = np.array([_needed(visitors[at] for at in np.searchsorted(wanted, p)) for _, p in self._draws])
        owner = np.array([device for device, _ in self._draws], np.int64)
        drawn = np.array([len(points) for _, points in self._draws])
        return [Unicity(n, rate(needed[drawn >= n] <= n, owner[drawn >= n])) for n in range(1, POINTS + 1)]

    def _points(self, cell: Int32s, ts_ms: Int64s) -> Int64s:
        return ts_ms // (HOUR_S * 1000) * len(self._cells) + cell


def _needed(visitors: Iterable[Int64s]) -> int:
    """Return how many points it takes to leave one device, or more than `POINTS` if these do not."""
    left = None
    for number, devices in enumerate(visitors, 1):
        left = devices if left is None else np.intersect1d(left, devices, assume_unique=True)
        if len(left) == 1:
            return number
    return POINTS + 1
