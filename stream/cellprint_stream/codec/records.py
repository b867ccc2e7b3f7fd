"""Takes the fields of events out of JSON records, one record at a time so that a bad one harms no other."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import compress, repeat
from operator import attrgetter
from typing import Any, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.arrays import Bytes, Texts, text_buffers
from cellprint.errors import SettingsError
from cellprint_stream.codec.flat import scan
from cellprint_stream.codec.layout import Path, Sources, format_source
from cellprint_stream.codec.rows import CODES, MAX_NESTING, MAX_RECORD_BYTES, Fields
from cellprint_stream.codec.values import float_text

_NUMERIC = ("ts", "lat", "lon")
_WORTH_SCANNING = 256
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NESTING_STEP = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int32)


Values: TypeAlias = Sequence[bytes | None] | pa.BinaryArray


def as_binary(values: Values) -> pa.BinaryArray:
    """Return the values or keys of records as one array."""
    return values.cast(pa.binary()) if isinstance(values, pa.Array) else pa.array(values, pa.binary())


class RecordReader:
    """Reads the `sources` of JSON objects into columns. Other fields are skipped without being built."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._paths = list(dict.fromkeys(path for paths in sources.values() for path in paths))
        self._names = list(dict.fromkeys(name for path in self._paths for name in path))
        textual = {path for name, paths in sources.items() if name not in _NUMERIC for path in paths}
        self._numeric = set(self._paths) - textual
        record = self._struct(self._paths)
        self._decode: Callable[[Any], Any] = msgspec.json.Decoder(record).decode
        self._blank = record()

    def read(self, values: Values) -> tuple[Fields, Bytes]:
        """Return the fields of the records, and each record's fault. A record with a fault has only nulls."""
        values = as_binary(values)
        values = values.fill_null(b"") if values.null_count else values
        flat = len(values) >= _WORTH_SCANNING and self._paths and all(len(path) == 1 for path in self._paths)
        columns, faults = self._scan_all(values) if flat else self._read_all(values)
        return {name: [columns[path] for path in paths] for name, paths in self._sources.items()}, faults

    def _read_all(self, values: pa.BinaryArray) -> tuple[dict[Path, pa.Array], Bytes]:
        records, faults = self._decode_all(values)
        return {path: _column(self._pick(records, path), path in self._numeric) for path in self._paths}, faults

    def _scan_all(self, values: pa.BinaryArray) -> tuple[dict[Path, pa.Array], Bytes]:
        found = scan(values, [path[0] for path in self._paths], [path in self._numeric for path in self._paths])
        columns, floats = dict(zip(self._paths, found.columns, strict=True)), found.floats
        faults = np.zeros(len(values), np.uint8)
        others = ~found.vouched
        if others.any():
            records, faults[others] = self._decode_all(values.filter(others))
            for key, path in enumerate(self._paths):
                picked = self._pick(records, path)
                if picked.count(None) == len(picked):
                    continue
                floats[key] = floats[key] and not pa.types.is_string(_column(picked, True).type)
                columns[path] = pc.replace_with_mask(columns[path], others, _texts(picked, path in self._numeric))
        for path in compress(self._paths, floats):
            columns[path] = columns[path].cast(pa.float64())
        return columns, faults

    def _attribute(self, name: str) -> str:
        return f"field_{self._names.index(name)}"

    def _struct(self, paths: list[Path]) -> type[msgspec.Struct]:
        members: list[tuple[str, Any, Any]] = []
        for name in dict.fromkeys(path[0] for path in paths):
            inner = [path[1:] for path in paths if path[0] == name]
            if any(inner) and not all(inner):
                raise SettingsError(f"--columns uses {format_source(((name,),))} both as a value and as an object")
            kind = self._struct(inner) | None if any(inner) else str | int | float | None
            members.append((self._attribute(name), kind, msgspec.field(default=None, name=name)))
        return msgspec.defstruct("Record", members, gc=False)

    def _decode_all(self, values: pa.BinaryArray) -> tuple[list[Any], Bytes]:
        faults = np.zeros(len(values), np.uint8)
        records: list[Any] = []
        remaining = map(self._decode, _within_limits(values, faults))
        while len(records) < len(faults):
            try:
                records.extend(remaining)  # keeps what was decoded before a bad record, and goes on after it
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                faults[len(records)] = faults[len(records)] or CODES[_reason(error)]
                records.append(self._blank)
        return records, faults

    def _pick(self, records: list[Any], path: Path) -> list[Any]:
        values = list(map(attrgetter(self._attribute(path[0])), records))
        for name in path[1:]:
            values = list(map(getattr, values, repeat(self._attribute(name)), repeat(None)))
        return values


def _reason(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError) or "utf-8" in str(error).lower():
        return "bad_encoding"
    return "wrong_type" if isinstance(error, msgspec.ValidationError) and " - at `$." in str(error) else "malformed"


def _within_limits(values: pa.BinaryArray, faults: Bytes) -> list[bytes]:
    """Return the records, with an empty one for each that is past a limit, and note its fault."""
    kept: list[bytes] = values.to_numpy(zero_copy_only=False).tolist()
    offsets, data = text_buffers(values)
    lengths = np.diff(offsets)
    if lengths.max(initial=0) <= MAX_NESTING:
        return kept
    brackets = np.flatnonzero(data | 0x20 == ord("{"))  # `[` and `{` differ in that bit alone
    suspect = np.diff(np.searchsorted(brackets, offsets)) > MAX_NESTING
    for row in np.flatnonzero(suspect | (lengths > MAX_RECORD_BYTES)):
        if lengths[row] > MAX_RECORD_BYTES or _nesting(kept[row]) > MAX_NESTING:
            faults[row] = CODES["too_large" if lengths[row] > MAX_RECORD_BYTES else "too_deep"]
            kept[row] = b""
    return kept


def _nesting(value: bytes) -> int:
    return int(_NESTING_STEP[np.frombuffer(_STRING.sub(b"", value), np.uint8)].cumsum().max(initial=0))


def _column(values: list[Any], numeric: bool) -> pa.Array:
    """A `numeric` column is floats if they hold every value exactly. Otherwise it is text, which keeps every digit."""
    if not values or (values[0] is None and values.count(None) == len(values)):
        return pa.nulls(len(values), pa.float64() if numeric else pa.string())
    if numeric:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values, pa.float64())
    return _texts(values, numeric)


def _texts(values: list[Any], numeric: bool) -> Texts:
    with suppress(pa.ArrowTypeError):
        return pa.array(values, pa.string())
    spell = repr if numeric else float_text
    texts = [str(value) if type(value) is int else spell(value) if type(value) is float else value for value in values]
    return pa.array(texts, pa.string())
