"""The ways in which an analyst names hexagons of the public grid."""

from collections.abc import Iterable
from functools import cache, cached_property

import h3
import numpy as np

from cellprint.arrays import Floats
from cellprint.publishing.grid import Grid
from cellprint.queries.question import QuestionError


class Areas:
    """Finds hexagons by H3 index, or by [x, y]: H3's local I and J, counted from the origin's hexagon.

    The origin is a latitude and longitude, by default the middle of the grid.

    >>> areas = Areas(Grid.of(8, {"A": (52.52, 13.40)}))
    >>> areas.positions([(0, 0), (5, 5)]), areas.positions([areas.origin.upper()])
    (frozenset({0}), frozenset({0}))
    """

    def __init__(self, grid: Grid, origin: tuple[float, float] | None = None) -> None:
        self.grid = grid
        self.origin: str = h3.latlng_to_cell(*origin, grid.resolution) if origin else self._middle()
        self._within = cache(self._group_by_parent)

    @cached_property
    def centres(self) -> Floats:
        """Each hexagon's latitude and longitude."""
        return np.array([h3.cell_to_latlng(hexagon) for hexagon in self.grid.hexagons])

    @cached_property
    def points(self) -> Floats:
        """Each hexagon's centre on the unit sphere, where distances need no care for meridians."""
        lat, lon = np.radians(self.centres).T
        return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])

    @cached_property
    def coordinates(self) -> list[tuple[int, int] | None]:
        """Each hexagon's [x, y], or None where H3 has none: far from the origin, or beyond a pentagon."""
        i, j = h3.cell_to_local_ij(self.origin, self.origin)
        return [self._coordinates(hexagon, i, j) for hexagon in self.grid.hexagons]

    def positions(self, names: Iterable[str | tuple[int, int]]) -> frozenset[int]:
        """Return the grid positions that are named. A coarser index names all its children; others are ignored."""
        found: set[int] = set()
        for name in set(names):
            found.update(self._named(name) if isinstance(name, str) else self._by_coordinates.get(name, ()))
        return frozenset(found)

    def _middle(self) -> str:
        return self.grid.hexagons[int(np.argmax(self.points @ self.points.mean(axis=0)))]

    def _coordinates(self, hexagon: str, origin_i: int, origin_j: int) -> tuple[int, int] | None:
        try:
            i, j = h3.cell_to_local_ij(self.origin, hexagon)
        except h3.H3BaseException:
            return None
        return i - origin_i, j - origin_j

    @cached_property
    def _by_coordinates(self) -> dict[tuple[int, int], list[int]]:
        return {pair: [position] for position, pair in enumerate(self.coordinates) if pair}

    def _named(self, name: str) -> list[int]:
        if not h3.is_valid_cell(name):
            raise QuestionError(f"{name!r} is not an H3 index")
        resolution = h3.get_resolution(name)
        if resolution > self.grid.resolution:
            raise QuestionError(f"{name} has resolution {resolution}, finer than the grid's {self.grid.resolution}")
        return self._within(resolution).get(name.lower(), [])

    def _group_by_parent(self, resolution: int) -> dict[str, list[int]]:
        children: dict[str, list[int]] = {}
        for position, hexagon in enumerate(self.grid.hexagons):
            children.setdefault(h3.cell_to_parent(hexagon, resolution), []).append(position)
        return children
