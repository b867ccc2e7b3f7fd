"""Reads CSV and its kin with DuckDB, every column as text.

The header is the first row that names the wanted columns, and its separator is the file's. DuckDB is told both: once
it may pass over bad rows, its own detection takes a title for the header, and an apostrophe for a quote.
"""

import csv
import glob
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cellprint.arrays import is_missing
from cellprint.errors import InputError, LimitError
from cellprint_stream.codec.layout import Sources
from cellprint_stream.codec.rows import CODES, MAX_RECORD_BYTES
from cellprint_stream.codec.values import as_texts
from cellprint_stream.files.columns import Wanted
from cellprint_stream.files.database import BATCH_ROWS, Database
from cellprint_stream.files.sources import Rows, as_fields

SEPARATORS = (",", ";", "\t", "|")
NULL_MARKERS = ["", "NULL", "null", "\\N", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None"]
MAX_COLUMNS = 2000
MAX_TITLE_ROWS = 100
_HEAD_BYTES = 1 << 17

_READ = f"""read_csv(
    $file, columns = $columns, delim = $separator, skip = $skip, encoding = $encoding, nullstr = $nulls,
    auto_detect = false, header = false, hive_partitioning = false, quote = '"', escape = '"',
    allow_quoted_nulls = false, strict_mode = false, null_padding = true, parallel = false, store_rejects = true,
    max_line_size = {MAX_RECORD_BYTES}
)"""


@dataclass(frozen=True)
class _Header:
    separator: str
    row: int
    names: list[tuple[str, ...]]


def delimited_rows(database: Database, file: Path, wanted: Wanted, encoding: str) -> Iterator[Rows]:
    """Read the wanted columns. A row in which all of them are empty is not a row."""
    header = _header(file, wanted, encoding)
    if header is None:
        return
    sources = wanted.require(header.names, str(file))
    width = len(header.names)
    if width > MAX_COLUMNS:
        raise LimitError(f"{file} has {width:,} columns, over the limit of {MAX_COLUMNS:,}")
    options = {
        "file": glob.escape(str(file.absolute())),
        "columns": {f"c{position}": "VARCHAR" for position in range(width + 1)},
        "separator": header.separator,
        "skip": header.row,
        "encoding": encoding,
        "nulls": NULL_MARKERS,
    }
    positions = [*(header.names.index(path) for paths in sources.values() for path in paths), width]
    query = f"SELECT {', '.join(f'c{position}' for position in positions)} FROM {_READ}"
    with database.cursor() as cursor:
        read = header.row
        for batch in cursor.sql(query, params=options).to_arrow_reader(BATCH_ROWS):
            yield _parsed(batch, str(file), sources, read)
            read += len(batch)
        for rows in _unparsed(cursor, str(file), sources):
            yield rows
            read += len(rows.faults)
        if read < _lines(file):
            _refuse_open_quote(cursor, file, options)


def _header(file: Path, wanted: Wanted, encoding: str) -> _Header | None:
    """Return the first row that has every wanted column or, failing that, the likeliest header, to report on."""
    with pa.input_stream(file) as stream:
        text = stream.read(_HEAD_BYTES).decode(encoding, "replace").removeprefix("\ufeff")
    candidates = [
        _Header(separator, row, [(name.strip(),) for name in names])
        for separator in SEPARATORS
        for row, names in enumerate(_head(text, separator), 1)
        if any(map(str.strip, names))
    ]
    candidates.sort(key=lambda header: (header.row, -len(header.names)))
    whole = (header for header in candidates if not wanted.lacking(wanted.find(header.names)))
    return next(whole, None) or max(
        candidates, key=lambda header: (len(wanted.find(header.names)), len(header.names) > 1), default=None
    )


def _head(text: str, separator: str) -> Iterator[list[str]]:
    return islice(
        csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True), MAX_TITLE_ROWS + 1
    )


def _parsed(batch: pa.RecordBatch, origin: str, sources: Sources, before: int) -> Rows:
    columns = [as_texts(column) for column in batch.columns]
    filled = np.flatnonzero(~np.logical_and.reduce([is_missing(column) for column in columns]))
    if len(filled) < len(batch):
        columns = [column.take(filled) for column in columns]
    faults = np.where(is_missing(columns[-1]), 0, CODES["malformed"]).astype(np.uint8)
    return Rows(origin, sources, as_fields(columns, sources), faults, before + 1 + filled)


def _unparsed(cursor: Database, origin: str, sources: Sources) -> Iterator[Rows]:
    """Return the rows that DuckDB set aside."""
    reasons = {"INVALID ENCODING": "bad_encoding", "LINE SIZE OVER MAXIMUM": "too_large"}
    cursor.execute(
        "SELECT line, min(error_type)::VARCHAR, min(encode(csv_line)) FROM reject_errors GROUP BY 1 ORDER BY 1"
    )
    while found := cursor.fetchmany(1024):
        lines, errors, texts = zip(*found, strict=True)
        for line, error, text in found:
            if error == "LINE SIZE OVER MAXIMUM" and b"\n" in text.strip():
                raise _open_quote(origin, line)
        faults = np.array([CODES[reasons.get(error, "malformed")] for error in errors], np.uint8)
        yield Rows(origin, sources, {}, faults, np.array(lines), texts)


def _lines(file: Path) -> int:
    with pa.input_stream(file) as stream:
        blocks = iter(lambda: stream.read(1 << 20), b"")
        return sum(int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) for block in blocks)


def _refuse_open_quote(cursor: Database, file: Path, options: dict[str, Any]) -> None:
    """A quote that is never closed swallows the rows after it. A line break in a note is not followed by a row."""
    columns = options["columns"]
    row = "\\n" + f"[^\\n]*[{options['separator']}]" * min(len(columns) - 2, 20)
    swallows = " OR ".join(f"regexp_matches({column}, $row)" for column in columns)
    query = f"SELECT n FROM (SELECT row_number() OVER () AS n, * FROM {_READ}) WHERE {swallows} LIMIT 1"
    if found := cursor.execute(query, {**options, "row": row}).fetchone():
        raise _open_quote(str(file), options["skip"] + found[0])


def _open_quote(origin: str, row: int) -> InputError:
    return InputError(f"{origin}: a quote opens in row {row} and swallows the rows after it; close or remove it")
