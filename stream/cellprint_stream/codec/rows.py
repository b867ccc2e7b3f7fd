"""The rules that make a row an event, whether it comes from a file, a table or a topic."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import TypeAlias

import h3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.arrays import Bools, Bytes, Floats, Texts, is_missing, text_buffers
from cellprint.feed.events import EventBatch
from cellprint_stream.codec.layout import Layout
from cellprint_stream.codec.times import Times, read_times
from cellprint_stream.codec.values import as_numbers, as_texts, is_true, joined

MAX_ID_BYTES = 256
MAX_RECORD_BYTES = 256 * 1024
MAX_NESTING = 128

REASONS = {
    "malformed": "not a JSON object, or a CSV row with more values than the header has names",
    "bad_encoding": "not valid text: give --encoding if the file is not UTF-8",
    "too_large": f"a record of more than {MAX_RECORD_BYTES:,} bytes",
    "too_deep": f"JSON nested more than {MAX_NESTING} deep",
    "wrong_type": "a field holds a list, an object or a boolean: name the field inside it with --columns",
    "no_id": "neither a device nor a pseudonym: check --columns",
    "long_id": f"an id or a cell of more than {MAX_ID_BYTES} bytes",
    "rounded_id": "an id or a cell such as 2.62011E+14, which may have lost digits: export that column as text",
    "no_time": "no time: check --columns",
    "bad_time": "a time that cannot be read, or is not from 1970 to 2199: give --time-format",
    "no_cell": "neither a cell nor lat and lon: check --columns",
    "bad_position": "lat or lon is not a number of degrees in range, or both are 0",
    "ignored_cell": "a cell named by --ignore-cell",
    "wrong_key": "the record's key is not its device, or its pseudonym where it has no device: use cellprint bridge",
    "later_version": "a control record from a later release: upgrade Cellprint",
}
"""Why a row is set aside. A row that breaks several rules is counted under the first."""

USABLE = 0
CODES = {reason: code for code, reason in enumerate(REASONS, 1)}
REASON_OF = dict(enumerate(REASONS, 1))

Fields: TypeAlias = Mapping[str, list[pa.Array]]
"""For each field that the input has, the columns that are joined to make it."""


@dataclass(frozen=True)
class Checked:
    """Every row as an event, with the code of its fault. Only the rows whose fault is `USABLE` may be used."""

    rows: EventBatch
    faults: Bytes
    times: Times

    @property
    def events(self) -> EventBatch:
        """The usable rows."""
        return self.rows[self.faults == USABLE] if self.faults.any() else self.rows


def check_rows(fields: Fields, faults: Bytes, layout: Layout, day_first: bool | None = None) -> Checked:
    """Read the fields of some rows. `faults` holds those that were found before the fields were taken out."""
    nothing = [pa.nulls(len(faults), pa.string())]
    device, pseudonym, cell = (joined(fields.get(name) or nothing, "-") for name in ("device", "pseudonym", "cell"))
    parts = fields.get("ts") or nothing
    ts = parts[0] if len(parts) == 1 else joined(parts, " ")
    times = read_times(ts, layout, day_first)
    cell, misplaced = _with_positions(cell, fields, layout.cell_resolution)
    broken = {
        "no_id": is_missing(device) & is_missing(pseudonym),
        **id_faults(device, pseudonym, cell),
        **_time_faults(ts, times),
        "no_cell": is_missing(cell) & ~misplaced,
        "bad_position": misplaced,
    }
    if layout.ignore_cells:
        broken["ignored_cell"] = is_true(pc.is_in(cell, as_texts(pa.array(layout.ignore_cells))))
    faults = faults.copy()
    for reason, rows in broken.items():
        if np.count_nonzero(rows):
            faults[rows & (faults == USABLE)] = CODES[reason]
    ts_ms = np.where(faults == USABLE, times.ms, 0).astype(np.int64)
    return Checked(EventBatch(device, pseudonym, ts_ms, cell), faults, times)


def id_faults(*columns: Texts) -> dict[str, Bools]:
    """Find the rows in which one of these columns cannot be an id."""
    long, rounded = np.zeros((2, len(columns[0])), np.bool_)
    for column in columns:
        if column.null_count < len(column):
            offsets, data = text_buffers(column)
            long |= offsets[1:] - offsets[:-1] > MAX_ID_BYTES
            if np.count_nonzero(data == ord("+")):
                rounded |= is_true(pc.match_substring_regex(column, r"^-?[0-9]([.,][0-9]+)?[eE]\+[0-9]+$"))
    return {"long_id": long, "rounded_id": rounded}


def on_earth(lat: Floats, lon: Floats) -> Bools:
    """Tell real positions from those out of range, and from the 0, 0 that stands for an unknown one."""
    placed: Bools = (np.abs(lat) <= 90) & (np.abs(lon) <= 180) & ((lat != 0) | (lon != 0))
    return placed


def _time_faults(ts: pa.Array, times: Times) -> dict[str, Bools]:
    unread = np.isnan(times.ms)
    return (
        {"no_time": is_missing(as_texts(ts) if pa.types.is_string(ts.type) else ts), "bad_time": unread}
        if unread.any()
        else {}
    )


def _with_positions(cell: Texts, fields: Fields, resolution: int) -> tuple[Texts, Bools]:
    """Give each row without a cell the H3 cell of its position. Also return the rows whose position is unusable."""
    if not (cell.null_count and fields.get("lat") and fields.get("lon")):
        return cell, np.zeros(len(cell), np.bool_)
    columns = [fields["lat"][0], fields["lon"][0]]
    lat, lon = (as_numbers(column) for column in columns)
    needed, placed = is_missing(cell), on_earth(lat, lon)
    misplaced = needed & ~placed
    if misplaced.any():
        misplaced[misplaced] = ~np.logical_and(*(is_missing(as_texts(part.filter(misplaced))) for part in columns))
    needed &= placed
    return pc.replace_with_mask(cell, pa.array(needed), _snap(lat[needed], lon[needed], resolution)), misplaced


def _snap(lat: Floats, lon: Floats, resolution: int) -> Texts:
    """H3 takes one position a call, so each distinct position is looked up once."""
    pairs = pa.Array.from_buffers(pa.binary(16), len(lat), [None, pa.py_buffer(np.column_stack([lat, lon]))])
    distinct = pairs.dictionary_encode()
    points = np.frombuffer(distinct.dictionary.buffers()[1], np.float64, 2 * len(distinct.dictionary))
    cells = list(map(h3.latlng_to_cell, points[::2].tolist(), points[1::2].tolist(), repeat(resolution)))
    return pa.array(cells, pa.string()).take(distinct.indices)
