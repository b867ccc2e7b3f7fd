"""The options that say how events are read, and where the map is."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cellprint.errors import SettingsError
from cellprint_stream.cli.options import option_group
from cellprint_stream.cli.terminal import print_notes
from cellprint_stream.codec.layout import ENCODINGS, Layout, parse_columns

if TYPE_CHECKING:
    from cellprint.publishing.grid import Grid


def _layout(columns: str | None, ignore_cell: tuple[str, ...], **values: Any) -> Layout:
    return Layout(parse_columns(columns or ""), ignore_cells=ignore_cell, **values)


encoding_option = click.option(
    "--encoding",
    type=click.Choice(ENCODINGS, case_sensitive=False),
    default=Layout.encoding,
    help="Text encoding of files.",
)
rejected_option = click.option(
    "--rejected", type=click.Path(dir_okay=False, path_type=Path), help="Write unusable rows to this file."
)
reading_options = option_group(
    "layout",
    _layout,
    [
        click.option(
            "--columns",
            metavar="FIELD=COLUMN,...",
            help="Where device, pseudonym, ts, cell, lat and lon are. a.b is a nested field; a+b joins columns.",
        ),
        click.option("--timezone", metavar="ZONE", default=Layout.timezone, help="Zone of times that name none."),
        click.option(
            "--time-format",
            metavar="FORMAT",
            help="A strptime pattern such as '%d/%m/%Y %H:%M', a unit (s, ms, us, ns) or excel.  [default: by value]",
        ),
        click.option(
            "--cell-resolution", default=Layout.cell_resolution, help="H3 resolution that lat and lon are snapped to."
        ),
        click.option("--ignore-cell", metavar="CELL", multiple=True, help="A 'no signal' marker to drop; may repeat."),
        encoding_option,
    ],
)
"""Gives a command the argument `layout`."""


def _plan(cells: str | None, cell_columns: str | None) -> dict[str, tuple[float, float]]:
    if cells is None:
        return {}
    from cellprint_stream.files.places import read_plan

    encoding = click.get_current_context().params.get("encoding", Layout.encoding)
    plan = read_plan(cells, parse_columns(cell_columns or "", "--cell-columns"), encoding)
    print_notes(plan.notes)
    return plan.cells


_PLAN_OPTIONS = [
    click.option("--cells", metavar="FILE", help="Cell plan, with the columns cell, lat and lon."),
    click.option("--cell-columns", metavar="FIELD=COLUMN,...", help="Where cell, lat and lon are in the plan."),
]
plan_options = option_group("plan", _plan, _PLAN_OPTIONS)
"""Gives a command the argument `plan`: each cell's latitude and longitude."""


def _grid(cells: str | None, cell_columns: str | None, area: str | None, hex_resolution: int) -> "Grid | None":
    if cells is None and area is None:
        return None
    from cellprint.publishing.grid import Grid
    from cellprint_stream.files.area import area_hexagons

    plan = _plan(cells, cell_columns)
    grid = Grid.of(hex_resolution, plan, None if area is None else area_hexagons(area, hex_resolution))
    if plan and not any(hexagon in grid.positions for hexagon in grid.placed.values()):
        raise SettingsError(f"no cell of {cells} lies in --area, which is WEST,SOUTH,EAST,NORTH: longitude comes first")
    return grid


grid_options = option_group(
    "grid",
    _grid,
    [
        *_PLAN_OPTIONS,
        click.option("--area", metavar="BOX|FILE", help="Area of the map: WEST,SOUTH,EAST,NORTH, or a GeoJSON file."),
        click.option("--hex-resolution", type=click.IntRange(0, 15), default=8, help="H3 resolution of public counts."),
    ],
)
"""Gives a command the argument `grid`, which is None if there is neither a plan nor an area."""
