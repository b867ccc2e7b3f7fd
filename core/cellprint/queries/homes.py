"""Where subscribers live. A device is at home in its home's hexagon and in the six that touch it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import h3
import numpy as np
import pyarrow as pa

from cellprint.arrays import Bools, Int32s, Int64s
from cellprint.publishing.grid import OFF_MAP, Grid
from cellprint.tables.hashing import text_keys
from cellprint.tables.numbering import positions_among

NO_HOME = -1
_VICINITY = 7


@dataclass(frozen=True)
class Homes:
    """`device_key`s, each with its `home`: a row of `vicinity`.

    A row holds the grid positions that count as that home, its own hexagon first, padded with `OFF_MAP`. A home need
    not lie on the grid. The last row is empty, and serves `NO_HOME`.
    """

    device_key: Int64s
    home: Int32s
    vicinity: Int32s

    @classmethod
    def of(cls, grid: Grid, homes: Mapping[str, str]) -> Self:
        """Index each device's home, which is an H3 index at the grid's resolution."""
        keys = text_keys(pa.array(homes.keys(), pa.string()))
        hexagons = pa.array(homes.values(), pa.string()).dictionary_encode()
        vicinity = np.full((len(hexagons.dictionary) + 1, _VICINITY), OFF_MAP, np.int32)
        for row, home in enumerate(hexagons.dictionary.to_pylist()):
            near = [grid.positions[one] for one in (home, *sorted(h3.grid_ring(home, 1))) if one in grid.positions]
            vicinity[row, : len(near)] = near
        return cls(keys, hexagons.indices.to_numpy(), vicinity)

    def find(self, device_key: Int64s) -> Int32s:
        """Return each device's home, or `NO_HOME`."""
        rows = positions_among(pa.array(device_key), pa.array(self.device_key))
        return np.append(self.home, np.int32(NO_HOME))[rows]

    def at_home(self, home: Int32s, hexagon: Int32s) -> Bools:
        """Say whether each hexagon lies in the vicinity of the home beside it."""
        return np.asarray(np.any([column.take(home) == hexagon for column in self.vicinity.T], axis=0))
