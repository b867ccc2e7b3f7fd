"""Reads JSON files with the decoder of the input topic, so that a record means the same in both."""

import codecs
import glob
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from cellprint.errors import InputError
from cellprint_stream.codec.layout import MAX_PATH_DEPTH, Sources
from cellprint_stream.codec.records import RecordReader
from cellprint_stream.codec.rows import MAX_RECORD_BYTES
from cellprint_stream.files.columns import Wanted
from cellprint_stream.files.database import BATCH_ROWS, Database
from cellprint_stream.files.sources import Rows

_BLOCK_BYTES = 1 << 21
_SAMPLE = 1000


def json_rows(database: Database, file: Path, wanted: Wanted, encoding: str) -> Iterator[Rows]:
    """Read JSON Lines, or one array of objects. Field names are looked for among the first records."""
    blocks = _lines(file, encoding)
    first = next(blocks, [])
    start = next(filter(None, map(bytes.strip, first)), b"")
    if start == b"{" or (start.startswith(b"[") and start[1:].lstrip()[:1] in b"{"):
        blocks = _objects(database, file)
        first = next(blocks, [])
    reader, read = None, 0
    for block in chain([first], blocks):
        values = list(filter(bytes.strip, block))
        filled = (
            np.arange(len(block)) if len(values) == len(block) else np.flatnonzero([bool(v.strip()) for v in block])
        )
        if values:
            if reader is None:
                sources = _sources(values, str(file), wanted)
                reader = RecordReader(sources)
            yield Rows(str(file), sources, *reader.read(values), read + 1 + filled, values)
        read += len(block)


def _lines(file: Path, encoding: str) -> Iterator[list[bytes]]:
    """Yield whole lines. One that is past the limit is cut, so that it is set aside without filling memory."""
    with pa.transcoding_input_stream(pa.input_stream(file), encoding, "utf-8") as stream:
        rest = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        while block := stream.read(_BLOCK_BYTES):
            lines = (rest + block).splitlines()
            rest = b"" if block.endswith(b"\n") else lines.pop()[: MAX_RECORD_BYTES + 1] + b"\r" * block.endswith(b"\r")
            if lines:
                yield lines
        yield rest.splitlines()


def _objects(database: Database, file: Path) -> Iterator[list[bytes]]:
    with database.cursor() as cursor:
        query = "SELECT encode(json::VARCHAR) FROM read_json_objects(?)"
        for batch in cursor.sql(query, params=[glob.escape(str(file.absolute()))]).to_arrow_reader(BATCH_ROWS):
            yield batch[0].fill_null(b"null").to_pylist()


def _sources(values: list[bytes], origin: str, wanted: Wanted) -> Sources:
    """A field that the first records lack may still come later, under its plain name."""
    seen: dict[tuple[str, ...], None] = {}
    for value in values[:_SAMPLE]:
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            seen.update(dict.fromkeys(_paths(msgspec.json.decode(value, type=dict))))
    if not seen:
        raise InputError(f"{origin} does not start with JSON objects, one on each line, in the encoding of --encoding")
    found = wanted.require(list(seen), origin)
    taken = {path[0] for paths in found.values() for path in paths} | set(wanted.named)
    return {**found, **{name: ((name,),) for name in wanted.fields if name not in found and name not in taken}}


def _paths(record: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for name, value in record.items():
        if not isinstance(value, dict):
            yield (*above, name)
        elif len(above) < MAX_PATH_DEPTH:
            yield from _paths(value, (*above, name))
