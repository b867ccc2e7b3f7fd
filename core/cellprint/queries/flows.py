"""Night flows: where devices are at night against where they live, on a few public zones."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.cluster.vq import vq

from cellprint.arrays import Floats, Int32s, Int64s
from cellprint.publishing.grid import OFF_MAP
from cellprint.queries.homes import Homes

MAX_ZONES = 50
_ROUNDS = 20


@dataclass(frozen=True)
class Zones:
    """Compact groups of hexagons. `zone` holds each hexagon's, and `hub` the hexagon in the middle of each zone.

    They follow from the public grid alone, and never from where devices are.
    """

    zone: Int32s
    hub: Int32s

    @classmethod
    def of(cls, points: Floats, most: int = MAX_ZONES) -> Self:
        """Group hexagon centres by k-means, from seeds that are each as far as can be from those before.

        >>> Zones.of(np.array([[0.0], [1.0], [2.0], [50.0]]), most=2).zone.tolist()
        [0, 0, 0, 1]
        """
        points = points - points.mean(axis=0)
        centres = _spread(points, min(most, len(points)))
        for _ in range(_ROUNDS):
            zone = np.unique(vq(points, centres)[0], return_inverse=True)[1]
            centres = np.column_stack([np.bincount(zone, axis) for axis in points.T]) / np.bincount(zone)[:, None]
        nearest_first = np.lexsort((((points - centres[zone]) ** 2).sum(axis=1), zone))
        hub = nearest_first[np.searchsorted(zone[nearest_first], np.arange(len(centres)))]
        return cls(zone.astype(np.int32), hub.astype(np.int32))

    def __len__(self) -> int:
        return len(self.hub)

    @property
    def digest(self) -> str:
        """A name for this very grouping, so that a stored table is never read against other zones."""
        return hashlib.sha256(self.zone.astype("<i4").tobytes()).hexdigest()


def _spread(points: Floats, count: int) -> Floats:
    chosen, distance = [0], np.full(len(points), np.inf)
    while len(chosen) < count:
        distance = np.minimum(distance, ((points - points[chosen[-1]]) ** 2).sum(axis=1))
        chosen.append(int(np.argmax(distance)))
    return points[chosen]


def count_flows(nights: Iterable[tuple[Int64s, Int32s]], homes: Homes, zones: Zones) -> Int64s:
    """Return the exact table of night zone by home zone, summed over nights. It is never for release.

    A night is the device keys and hexagons of one window. A device that is at home counts in its home's zone, so
    that a mast across a border makes no flow; one with no home on or beside the grid is left out. Adding or removing
    one device on one night moves one entry by one.
    """
    table = np.zeros(len(zones) ** 2, np.int64)
    for device_key, hexagon in nights:
        home = homes.find(device_key)
        lives = homes.vicinity[home, 0]
        here = np.where(homes.at_home(home, hexagon), lives, hexagon)
        pairs = zones.zone[here] * len(zones) + zones.zone[lives]
        table += np.bincount(pairs[lives != OFF_MAP], minlength=len(table))
    return table.reshape(len(zones), len(zones))


def between_zones(counts: Sequence[int], zones: int) -> list[int]:
    """Return the counts of a table, given row by row, whose night zone is not their home zone.

    >>> between_zones([90, 1, 2, 80], zones=2)
    [1, 2]
    """
    return [count for pair, count in enumerate(counts) if pair // zones != pair % zones]
