"""Files that say where things are: cell plans, and devices' homes."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from cellprint.arrays import is_missing
from cellprint.errors import InputError
from cellprint.publishing.grid import Grid
from cellprint_stream.codec.layout import Layout, Sources, parse_sources
from cellprint_stream.codec.rows import CODES, REASON_OF, REASONS, check_rows, id_faults, on_earth
from cellprint_stream.codec.values import as_numbers, as_texts, joined
from cellprint_stream.files.columns import Wanted
from cellprint_stream.files.database import open_database
from cellprint_stream.files.formats import file_rows, find_files
from cellprint_stream.files.sources import Rows

SAME_SITE_DEGREES = 0.01
"""Repeats of a cell that lie this close, about a kilometre, are one site surveyed twice."""

_LEFT_OUT = {
    "malformed": "cannot be read",
    "no_cell": "name no cell",
    "long_id": f"have {REASONS['long_id']}",
    "rounded_id": f"have {REASONS['rounded_id']}",
    "unplaced": "have no position",
    "bad_position": f"have a bad position: {REASONS['bad_position']}",
    "repeated": "repeat a cell",
    "moved": "repeat a cell in another place; its first position is used",
}


@dataclass
class Plan:
    """Each cell's latitude and longitude. Rows that place no new cell are `left_out`, by reason."""

    cells: dict[str, tuple[float, float]] = field(default_factory=dict)
    read: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    sources: Sources = field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        """What the user should know about the rows that were left out."""
        return [
            f"{count:,} of {self.read:,} rows of the cell plan {_LEFT_OUT[why]}" for why, count in self.left_out.items()
        ]


def read_plan(path: str | Path, columns: Mapping[str, str] | None = None, encoding: str = "utf-8") -> Plan:
    """Read a cell plan. Raise `InputError` if most of its rows are faulty; repeated and unplaced cells are not."""
    plan = Plan()
    for rows in _rows(
        path, Wanted([[("cell",)], [("lat", "lon")]], parse_sources(columns or {}), "--cell-columns"), encoding
    ):
        _add_cells(plan, rows)
    faulty = sum(count for why, count in plan.left_out.items() if why not in ("repeated", "unplaced"))
    if not plan.cells or faulty > plan.read / 2:
        why = "; ".join(plan.notes) or "it has no rows"
        raise InputError(f"{path} places {len(plan.cells):,} cells: {why}. Check --cell-columns")
    if len(plan.sources["cell"]) == 4:
        plan.cells = {**_with_two_digit_networks(plan.cells), **plan.cells}
    return plan


def read_homes(path: str | Path, grid: Grid, encoding: str = "utf-8") -> dict[str, str]:
    """Read `device,lat,lon` or `device,cell`, and return each home's hexagon, which may lie off the grid.

    A device's first row counts, so that it has one home. It has none if its place is empty, or a cell that the plan
    lacks. Any other row that cannot be used stops the reading.
    """
    layout = Layout(cell_resolution=grid.resolution)
    homes: dict[str, str] = {}
    for rows in _rows(path, Wanted([[("device",)], [("cell",), ("lat", "lon")]], {}, None), encoding):
        checked = check_rows({**rows.fields, "ts": [pa.array(np.zeros(len(rows.faults)))]}, rows.faults, layout)
        for row in np.flatnonzero((checked.faults > 0) & (checked.faults != CODES["no_cell"]))[:1]:
            reason = REASON_OF[checked.faults[row]]
            raise InputError(f"row {rows.numbers[row]} of {rows.origin} is {reason}: {REASONS[reason].split(':')[0]}")
        placed = checked.events
        hexagons = {cell: grid.hexagon(cell) for cell in placed.cell.unique().to_pylist()}
        for device, cell in zip(placed.device.to_pylist(), placed.cell.to_pylist(), strict=True):
            if hexagons[cell]:
                homes.setdefault(device, hexagons[cell])
    if not any(hexagon in grid.positions for hexagon in homes.values()):
        raise InputError(f"no home in {path} lies on the map: check the order of lat and lon, and the cells' names")
    return homes


def _rows(path: str | Path, wanted: Wanted, encoding: str) -> Iterator[Rows]:
    with open_database() as database:
        for file in find_files([path]):
            yield from file_rows(database, file, wanted, encoding)


def _add_cells(plan: Plan, rows: Rows) -> None:
    plan.read += len(rows.faults)
    plan.sources = rows.sources
    if not rows.fields:
        plan.left_out["malformed"] += len(rows.faults)
        return
    cells = joined(rows.fields["cell"], "-")
    columns = [rows.fields["lat"][0], rows.fields["lon"][0]]
    lat, lon = map(as_numbers, columns)
    broken = {
        "malformed": rows.faults > 0,
        "no_cell": is_missing(cells),
        **id_faults(cells),
        "unplaced": is_missing(as_texts(columns[0])) | is_missing(as_texts(columns[1])) | ((lat == 0) & (lon == 0)),
        "bad_position": ~on_earth(lat, lon),
    }
    usable = np.ones(len(cells), np.bool_)
    for why, faulty in broken.items():
        plan.left_out += Counter({why: int((usable & faulty).sum())})
        usable &= ~faulty
    for cell, *place in zip(cells.filter(usable).to_pylist(), lat[usable].tolist(), lon[usable].tolist(), strict=True):
        if known := plan.cells.get(cell):
            plan.left_out["repeated" if math.dist(known, place) <= SAME_SITE_DEGREES else "moved"] += 1
        else:
            plan.cells[cell] = (place[0], place[1])


def _with_two_digit_networks(cells: Mapping[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    """OpenCelliD writes network 01 as 1, and operators do not, so such a cell is placed under both names."""
    return {f"{cell[:4]}0{cell[4:]}": place for cell, place in cells.items() if cell[3:4] == cell[5:6] == "-"}
