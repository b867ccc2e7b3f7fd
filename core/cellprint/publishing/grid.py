"""The public hexagons, and which of them a cell lies in. Neither depends on any event."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import h3
import numpy as np

from cellprint.arrays import Int32s, Texts
from cellprint.errors import LimitError
from cellprint.settings import require_within

MAX_HEXAGONS = 1_000_000
OFF_MAP = -1


def is_hexagon(cell: str) -> bool:
    """Tell whether a cell's name is an H3 index."""
    return len(cell) == 15 and cell.isascii() and cell.isalnum() and bool(h3.is_valid_cell(cell))


@dataclass(frozen=True)
class Grid:
    """Sorted H3 `hexagons` of one resolution, and the hexagon of each cell that the plan `placed`.

    >>> import pyarrow as pa
    >>> Grid.of(8, {"A": (52.52, 13.40)}).locate(pa.array(["A", "B"])).tolist()
    [0, -1]
    """

    resolution: int
    hexagons: tuple[str, ...]
    placed: Mapping[str, str]

    @classmethod
    def of(cls, resolution: int, plan: Mapping[str, tuple[float, float]], area: Iterable[str] | None = None) -> Self:
        """Build the grid of an area's hexagons or, without an area, of those that hold a cell of the plan.

        `plan` gives each cell's latitude and longitude.
        """
        require_within("hex-resolution", resolution, 0, 15)
        placed = {cell: h3.latlng_to_cell(lat, lon, resolution) for cell, (lat, lon) in plan.items()}
        hexagons = tuple(sorted(set(placed.values() if area is None else area)))
        if len(hexagons) > MAX_HEXAGONS:
            raise LimitError(
                f"the grid has {len(hexagons):,} hexagons, over the limit of {MAX_HEXAGONS:,}: lower --hex-resolution"
            )
        return cls(resolution, hexagons, placed)

    def __len__(self) -> int:
        return len(self.hexagons)

    @cached_property
    def positions(self) -> Mapping[str, int]:
        """Each hexagon's position in `hexagons`."""
        return {hexagon: position for position, hexagon in enumerate(self.hexagons)}

    def locate(self, cells: Texts) -> Int32s:
        """Return the position of each cell's hexagon, or `OFF_MAP`. A cell that is an H3 index lies at its centre."""
        return np.array([self.positions.get(self.hexagon(cell), OFF_MAP) for cell in cells.to_pylist()], np.int32)

    def hexagon(self, cell: str) -> str:
        """Return the hexagon that a cell lies in, on the grid or off it, or "" if its place is unknown."""
        if cell in self.placed:
            return self.placed[cell]
        if is_hexagon(cell):
            return str(h3.latlng_to_cell(*h3.cell_to_latlng(cell), self.resolution))
        return ""
