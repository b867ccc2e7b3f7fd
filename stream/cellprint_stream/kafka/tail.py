"""An output topic as JSON Lines or CSV, without the repeats that at-least-once delivery brings."""

import io
import math
from collections.abc import Callable
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, json

from cellprint.arrays import text_buffers
from cellprint.errors import InputError
from cellprint_stream.kafka.connection import COUNTS, MATCHES, PATIENCE_S, REJECTED, Connection
from cellprint_stream.kafka.reader import Bounds, Reader
from cellprint_stream.kafka.repeats import Repeats
from cellprint_stream.kafka.topics import Topic

_TEXT, _WHOLE, _REAL = pa.string(), pa.int64(), pa.float64()
_CANDIDATE = pa.struct({"device": _TEXT, "score": _REAL, "probability": _REAL})
_FIELDS = {
    MATCHES: {
        "pseudonym": _TEXT, "as_of": _TEXT, "horizon": _TEXT, "elapsed_s": _WHOLE, "transitions": _WHOLE,
        "model": _TEXT, "candidates": pa.list_(_CANDIDATE),
    },
    COUNTS: {
        "window_start": _TEXT, "window_end": _TEXT, "hex": _TEXT, "count": _WHOLE, "estimate": _REAL,
        "error95": _WHOLE, "epsilon": _REAL,
    },
    REJECTED: {"reason": _TEXT, "key": _TEXT, "value": _TEXT},
}  # fmt: skip
_MISREAD = r"^(\s*[=+\-@]|[\t\r]|0[0-9]+$|[0-9]{12,}$|[0-9]+[eE][0-9]+$)"
"""Text that a spreadsheet would run as a formula, or turn into a number that is not the same id."""

Writer = Callable[[pa.BinaryArray], object]


async def tail_topic(
    connection: Connection, topic: Topic, write: Writer, remember: int, follow: bool, from_end: bool
) -> None:
    """Give `write` the values of a topic's distinct records, in each partition's order."""
    repeats = Repeats(remember)
    async with Reader(connection, [topic.name], math.inf if follow else PATIENCE_S) as reader:
        bounds = await reader.bounds((topic.name, number) for number in range(topic.partitions))
        spans = {place: Bounds(span.end, span.end) for place, span in bounds.items()} if from_end else bounds
        async for records in reader.read(spans, follow):
            if len(values := records.values.take(repeats.fresh_rows(records)).drop_null()):
                write(values)


def lines_writer(out: BinaryIO) -> Writer:
    """Write each value as a line."""
    return lambda values: (out.write(_lines(values)), out.flush())


def csv_writer(out: BinaryIO, base: str) -> Writer:
    """Write the header now, and then a row for each record, or for each candidate of a match.

    Text that a spreadsheet would change gets a leading apostrophe.
    """
    schema = pa.schema(_FIELDS[base])

    def write(table: pa.Table, header: bool) -> None:
        rows = _by_candidate(table) if base == MATCHES else table
        safe = [_as_text(column) if column.type == _TEXT else column for column in rows.columns]
        text = io.BytesIO()
        csv.write_csv(pa.table(safe, rows.column_names), text, csv.WriteOptions(include_header=header))
        out.write(text.getbuffer())
        out.flush()

    write(schema.empty_table(), header=True)
    return lambda values: write(_parse(values, schema), header=False)


def _lines(values: pa.BinaryArray) -> memoryview:
    return text_buffers(pc.binary_join_element_wise(values, b"", b"\n"))[1].data


def _parse(values: pa.BinaryArray, schema: pa.Schema) -> pa.Table:
    lines = _lines(values)
    reading = json.ReadOptions(use_threads=False, block_size=len(lines))
    parsing = json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    try:
        return json.read_json(pa.BufferReader(lines), reading, parsing)
    except pa.ArrowInvalid:
        raise InputError("the topic holds a record that Cellprint did not write: --format jsonl shows it") from None


def _by_candidate(matches: pa.Table) -> pa.Table:
    """Give each candidate a row with its rank. A match without any keeps one row, with those columns empty."""
    candidates = matches["candidates"].combine_chunks()
    counts = np.array(pc.list_value_length(candidates).fill_null(0), np.int64)
    rows = np.maximum(counts, 1)
    match = np.repeat(np.arange(len(counts)), rows)
    rank, absent = np.arange(len(match)) - (np.cumsum(rows) - rows)[match], counts[match] == 0
    chosen = candidates.flatten().take(pa.array((np.cumsum(counts) - counts)[match] + rank, mask=absent))
    table = matches.drop_columns("candidates").take(match).append_column("rank", pa.array(rank + 1, mask=absent))
    for field, column in zip(_CANDIDATE, chosen.flatten(), strict=True):
        table = table.append_column(field, column)
    return table


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    misread = pc.match_substring_regex(column, _MISREAD)
    return (
        pc.if_else(misread, pc.binary_join_element_wise("'", column, ""), column) if pc.any(misread).as_py() else column
    )
