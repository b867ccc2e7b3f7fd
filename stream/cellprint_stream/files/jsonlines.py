"""Reads JSON files with the decoder of the input topic, so that a record means the same in both."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from cellprint.errors import InputError, LimitError
from cellprint_stream.codec.layout import MAX_PATH_DEPTH, Sources
from cellprint_stream.codec.records import RecordReader
from cellprint_stream.codec.rows import MAX_RECORD_BYTES
from cellprint_stream.files.columns import Wanted
from cellprint_stream.files.database import BATCH_ROWS
from cellprint_stream.files.sources import Rows

MAX_ARRAY_BYTES = 128 << 20
_BLOCK_BYTES = 1 << 21
_SAMPLE = 1000


def json_rows(file: Path, wanted: Wanted, encoding: str) -> Iterator[Rows]:
    """Read JSON Lines, or one array of objects. Field names are looked for among the first records."""
    blocks = _lines(file, encoding)
    first = next(blocks, [])
    start = next(filter(None, map(bytes.strip, first)), b"")
    if re.match(rb"\[\s*(\{|$)", start):
        blocks = _elements(file, encoding)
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
    with _open(file, encoding) as stream:
        rest = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        while block := stream.read(_BLOCK_BYTES):
            lines = (rest + block).splitlines()
            rest = b"" if block.endswith(b"\n") else lines.pop()[: MAX_RECORD_BYTES + 1] + b"\r" * block.endswith(b"\r")
            if lines:
                yield lines
        yield rest.splitlines()


def _elements(file: Path, encoding: str) -> Iterator[list[bytes]]:
    with _open(file, encoding) as stream:
        text = stream.read(MAX_ARRAY_BYTES + 1)
    if len(text) > MAX_ARRAY_BYTES:
        raise LimitError(f"{file} is one JSON array of over {MAX_ARRAY_BYTES >> 20} MiB: save it as JSON Lines")
    try:
        elements = msgspec.json.decode(text.removeprefix(codecs.BOM_UTF8), type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError):
        raise InputError(f"{file} starts a JSON array, but is damaged, cut short or nested too deeply") from None
    for start in range(0, len(elements), BATCH_ROWS):
        yield list(map(bytes, elements[start : start + BATCH_ROWS]))


def _open(file: Path, encoding: str) -> pa.NativeFile:
    return pa.transcoding_input_stream(pa.input_stream(file), encoding, "utf-8")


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
