import h3
import numpy as np

from cellprint.audit.coarsening import coarsenings
from tests.support.audit import moves_of, walks


def groups(moves, coarsening):
    cells = np.array(moves.cells.to_pylist())
    return sorted("".join(sorted(cells[coarsening.area == area])) for area in np.unique(coarsening.area))


def test_cells_without_positions_merge_with_those_they_exchange_most_moves_with():
    moves = moves_of(walks({"a": "ABABABCDCDCD", "b": "EFEFEFGHGHGH", "c": "DE"}))
    assert [groups(moves, found) for found in coarsenings(moves, {})] == [["ABCD", "EFGH"]]


def test_planned_cells_merge_by_position_whatever_the_moves():
    moves = moves_of(walks({"a": "ACACAC", "b": "BDBDBD"}))
    plan = {"A": (52.0, 10.0), "B": (52.0, 10.001), "C": (48.0, 2.0), "D": (48.0, 2.001)}
    assert groups(moves, next(coarsenings(moves, plan))) == ["AB", "CD"]


def test_hexagon_cells_merge_into_the_next_three_resolutions():
    moves = moves_of(walks({"a": h3.grid_disk(h3.latlng_to_cell(52, 10, 8), 20)}))
    names = [found.name for found in coarsenings(moves, {})]
    assert names == ["hexagons 2.8 km across", "hexagons 7.4 km across", "hexagons 20 km across"]
