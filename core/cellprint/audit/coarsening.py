"""Ways to merge cells into larger areas: by hexagon where their positions are known, else by the moves between them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import h3
import numpy as np
from scipy.sparse import coo_array, triu

from cellprint.arrays import Int32s
from cellprint.audit.moves import Moves
from cellprint.publishing.grid import is_hexagon

LEVELS = 3
PLACED_SHARE = 0.9
"""Hexagons are used if this share of the events is in cells with a position. The other cells stay as they are."""
_FINEST_RESOLUTION = 12


@dataclass(frozen=True)
class Coarsening:
    """`area` gives, for each cell, the position of one cell that stands for its whole area."""

    name: str
    area: Int32s


def coarsenings(moves: Moves, plan: Mapping[str, tuple[float, float]]) -> Iterator[Coarsening]:
    """Yield ever coarser maps of the cells."""
    cells = moves.cells.to_pylist()
    places = {number: place for number, cell in enumerate(cells) if (place := plan.get(cell) or _centre(cell))}
    by_place = np.isin(moves.cell, list(places)).mean() >= PLACED_SHARE
    used = np.unique(moves.cell)
    areas, found = len(used), 0
    for coarsening in _hexagons(places, len(cells)) if by_place else _neighbourhoods(moves):
        fewer = len(np.unique(coarsening.area[used]))
        if fewer <= areas * (0.5 if by_place else 0.75) and fewer > 1:
            yield coarsening
            areas, found = fewer, found + 1
        if found == LEVELS:
            return


def _centre(cell: str) -> tuple[float, float] | None:
    return h3.cell_to_latlng(cell) if is_hexagon(cell) else None


def _hexagons(places: Mapping[int, tuple[float, float]], cells: int) -> Iterator[Coarsening]:
    for resolution in range(_FINEST_RESOLUTION, -1, -1):
        first: dict[str, int] = {}
        area = np.arange(cells, dtype=np.int32)
        for number, (lat, lon) in places.items():
            area[number] = first.setdefault(h3.latlng_to_cell(lat, lon, resolution), number)
        across_km = float(f"{2 * h3.average_hexagon_edge_length(resolution, 'km'):.2g}")
        yield Coarsening(f"hexagons {across_km:g} km across", area)


def _neighbourhoods(moves: Moves) -> Iterator[Coarsening]:
    """Pair each area with the neighbour that it exchanges most moves with, again and again."""
    order = np.argsort(moves.device, kind="stable")
    device, cell = moves.device[order], moves.cell[order]
    same = device[1:] == device[:-1]
    source, target = cell[:-1][same], cell[1:][same]
    area = np.arange(len(moves.cells), dtype=np.int32)
    for doublings in range(1, 9):
        area = _pairs(area[source], area[target], len(area))[area]
        if doublings % 2 == 0:
            yield Coarsening(f"groups of up to {2**doublings} neighbouring cells", area)


def _pairs(source: Int32s, target: Int32s, areas: int) -> Int32s:
    moves = coo_array((np.ones(len(source)), (source, target)), shape=(areas, areas)).tocsr()
    links = triu(moves + moves.T, k=1).tocoo()
    order = np.argsort(-links.data, kind="stable")
    merged, paired = np.arange(areas, dtype=np.int32), set()
    for one, other in zip(links.row[order].tolist(), links.col[order].tolist(), strict=True):
        if one not in paired and other not in paired:
            merged[other] = one
            paired |= {one, other}
    return merged
