"""What a file of events holds, in figures. They are exact, so they are for the operator alone; none is an id."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from cellprint.publishing.grid import OFF_MAP, Grid
from cellprint.settings import Epochs
from cellprint.times import DAY_S, HOUR_S, MINUTE_S, WEEK_S
from cellprint_stream.files.events import EventFiles

SHARED_BY = 3
"""A cell is named only if this many subjects were in it, so that a column of ids taken for cells shows none."""

_SUBJECTS = """
SELECT count(*) FILTER (is_device), count(*) FILTER (NOT is_device), sum(n)::BIGINT - sum(labelled)::BIGINT,
    sum(scored)::BIGINT
FROM (
    SELECT device IS NOT NULL AS is_device, count(*) AS n, count(device) AS labelled, count(pseudonym) AS scored
    FROM events GROUP BY is_device, coalesce(device, pseudonym)
)"""
_DAYS = f"""
SELECT n, count(*) AS days
FROM (SELECT count(*) AS n FROM events GROUP BY hash(coalesce(device, pseudonym)), ts_ms // {DAY_S * 1000})
GROUP BY n ORDER BY n"""
_CELLS = """
SELECT cell, sum(n)::BIGINT AS events, count(*) AS subjects
FROM (SELECT cell, count(*) AS n FROM events GROUP BY cell, hash(coalesce(device, pseudonym)))
GROUP BY cell ORDER BY events DESC, cell"""


@dataclass(frozen=True)
class Cells:
    """Some cells and their events. `busiest` names the busiest of those that are shared, with its events."""

    count: int
    events: int
    busiest: tuple[str, int] | None

    @classmethod
    def of(cls, table: pa.Table) -> Self:
        shared = np.flatnonzero(table["subjects"].to_numpy() >= SHARED_BY)[:1].tolist()
        busiest = next(((table["cell"][row].as_py(), table["events"][row].as_py()) for row in shared), None)
        return cls(len(table), int(table["events"].to_numpy().sum()), busiest)


@dataclass(frozen=True)
class Survey:
    """A subject is a device, or a pseudonym that came without one.

    `a_day` is the 10th, 50th and 90th percentile of a subject's events on the days that it has any. `strays` are
    events so far from everyone else's time that a run sets them aside.
    """

    first_s: int
    last_s: int
    strays: int
    devices: int
    lone_pseudonyms: int
    without_device: int
    with_pseudonym: int
    a_day: tuple[int, ...]
    cells: Cells
    off_map: Cells | None

    @classmethod
    def of(cls, events: EventFiles, grid: Grid | None) -> Self:
        """Survey events, of which there must be one at least."""
        believed = f"ts_ms BETWEEN {events.span.from_ms} AND {events.span.until_ms}"
        first_s, last_s, strays = _row(
            events,
            f"SELECT min(ts_ms) FILTER ({believed}) // 1000, max(ts_ms) FILTER ({believed}) // 1000, "
            f"count(*) FILTER (NOT {believed}) FROM events",
        )
        devices, lone_pseudonyms, without_device, with_pseudonym = _row(events, _SUBJECTS)
        sizes, days = (column.to_numpy() for column in events.query(_DAYS).columns)
        a_day = tuple(np.quantile(sizes, (0.1, 0.5, 0.9), weights=days, method="inverted_cdf").tolist())
        cells = events.query(_CELLS)
        off_map = None if grid is None else cells.filter(grid.locate(cells["cell"].combine_chunks()) == OFF_MAP)
        return cls(
            first_s, last_s, strays, devices, lone_pseudonyms, without_device, with_pseudonym, a_day, Cells.of(cells),
            None if off_map is None else Cells.of(off_map),
        )  # fmt: skip

    @property
    def epochs(self) -> tuple[Epochs, int]:
        """A calendar that leaves the events both a period to build profiles in and one to score, and their boundary.

        That is calendar months if the first two each hold a week of events, and otherwise two halves.
        """
        months = Epochs()
        boundary_s = months.start_of(months.at(self.first_s) + 1)
        if min(boundary_s - self.first_s, self.last_s - boundary_s) >= WEEK_S:
            return months, boundary_s
        if self.last_s - boundary_s >= 6 * WEEK_S:
            return months, months.start_of(months.at(boundary_s) + 1)
        unit_s = next((size for size in (DAY_S, HOUR_S, MINUTE_S) if self.last_s - self.first_s > 1.5 * size), 1)
        start_s = self.first_s // unit_s * unit_s
        half_s = ((self.last_s - start_s) // unit_s // 2 + 1) * unit_s
        return Epochs(half_s, start_s), start_s + half_s


def _row(events: EventFiles, sql: str) -> list[int]:
    return [column[0].as_py() for column in events.query(sql).columns]
