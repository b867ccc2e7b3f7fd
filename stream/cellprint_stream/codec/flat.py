"""A compiled short cut for the commonest JSON record: a flat object of plain ASCII strings, numbers and nulls.

It vouches only for records that msgspec would read the same way, and leaves every other one, good or bad, to msgspec.
No loop reads at or past `stop`, the record's end, except through `_peek`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cellprint.arrays import Bools, Bytes, Int32s, Int64s, Texts, compiled, inlined, text_buffers

_QUOTE, _BACKSLASH, _COLON, _COMMA, _OPEN, _CLOSE, _SPACE, _MINUS, _POINT, _ZERO, _NINE, _N, _U, _L = b'"\\:,{} -.09nul'
_EXACT_DIGITS = 15
_MAX_NUMBER_BYTES = 40
_MAX_BYTES = 65_536
_REFUSED = -1


@dataclass(frozen=True)
class Scanned:
    """Which records were `vouched` for, and each key's values in them as text. `floats` can be read as such."""

    vouched: Bools
    columns: list[Texts]
    floats: Bools


def scan(values: pa.BinaryArray, keys: Sequence[str], numeric: Sequence[bool]) -> Scanned:
    """Take the values of `keys` out of records. Only a `numeric` key may hold a fraction.

    >>> found = scan(pa.array([b'{"ts": 1.5, "cell": "A"}', b'{"cell": ["A"]}']), ["cell"], [False])
    >>> found.vouched.tolist(), found.columns[0].to_pylist()
    ([True, False], ['A', None])
    """
    offsets, data = text_buffers(values)
    name_at, names = text_buffers(pa.array(keys, pa.string()))
    spans = np.zeros((len(values), len(keys), 2), np.int32)
    floats = np.array(numeric, np.bool_)
    vouched = _scan(data, offsets.astype(np.int64), names, name_at, np.array(numeric, np.bool_), spans, floats)
    return Scanned(vouched, [_texts(*_gather(data, spans, key)) for key in range(len(keys))], floats)


def _texts(offsets: Int32s, data: Bytes) -> Texts:
    present = pa.array(offsets[1:] > offsets[:-1]).buffers()[1]
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data), present)


@inlined
def _peek(data: Bytes, at: int, stop: int) -> int:
    return int(data[np.uint64(at)]) if 0 <= at < stop else 0


@inlined
def _after(data: Bytes, at: int, stop: int, byte: int) -> int:
    """Step over `byte` and the spaces around it."""
    while _peek(data, at, stop) == _SPACE:
        at += 1
    if _peek(data, at, stop) != byte:
        return _REFUSED
    at += 1
    while _peek(data, at, stop) == _SPACE:
        at += 1
    return at


@inlined
def _after_string(data: Bytes, at: int, stop: int) -> int:
    if _peek(data, at, stop) == _QUOTE:
        for position in range(at + 1, stop):
            byte = data[np.uint64(position)]
            if byte == _QUOTE:
                return position + 1
            if byte < _SPACE or byte > 126 or byte == _BACKSLASH:
                break
    return _REFUSED


@inlined
def _after_digits(data: Bytes, start: int, stop: int) -> int:
    at = start
    while _ZERO <= _peek(data, at, stop) <= _NINE:
        at += 1
    return at if at > start else _REFUSED


@inlined
def _after_number(data: Bytes, start: int, stop: int, fraction: bool) -> tuple[int, bool]:
    """Also tell whether a float holds the number's whole part exactly."""
    first = start + (_peek(data, start, stop) == _MINUS)
    at = _after_digits(data, first, stop)
    exact, point = at - first <= _EXACT_DIGITS, _peek(data, at, stop) == _POINT
    if _peek(data, first, stop) == _ZERO and (at > first + 1 or (first > start and not point)):
        return _REFUSED, exact
    if point:
        at = _after_digits(data, at + 1, stop) if fraction and exact else _REFUSED
    return (at if at - start <= _MAX_NUMBER_BYTES else _REFUSED), exact


@inlined
def _after_value(data: Bytes, start: int, stop: int, fraction: bool) -> tuple[int, int, bool]:
    """Return the value's end, how much of each side is not its text, and whether it can be read as a float."""
    if _peek(data, start, stop) == _QUOTE:
        return _after_string(data, start, stop), 1, False
    if _peek(data, start, stop) == _N:
        rest = _peek(data, start + 1, stop), _peek(data, start + 2, stop), _peek(data, start + 3, stop)
        return (start + 4 if rest == (_U, _L, _L) else _REFUSED), 2, True
    end, exact = _after_number(data, start, stop, fraction)
    return end, 0, exact


@inlined
def _key(data: Bytes, start: int, stop: int, names: Bytes, name_at: Int32s) -> int:
    for key in range(len(name_at) - 1):
        if name_at[key + 1] - name_at[key] == stop - start:
            same = True
            for step in range(stop - start):
                same &= data[np.uint64(start + step)] == names[np.uint64(name_at[key] + step)]
            if same:
                return key
    return -1


@compiled
def _scan(
    data: Bytes, offsets: Int64s, names: Bytes, name_at: Int32s, numeric: Bools, spans: Int32s, floats: Bools
) -> Bools:
    vouched = np.zeros(len(offsets) - 1, np.bool_)
    for row in range(len(vouched)):
        stop = offsets[row + 1]
        at = _after(data, offsets[row], stop, _OPEN) if stop - offsets[row] <= _MAX_BYTES else _REFUSED
        while at != _REFUSED:
            named = _after_string(data, at, stop)
            key, start = _key(data, at + 1, named - 1, names, name_at), _after(data, named, stop, _COLON)
            end, margin, is_float = _after_value(data, start, stop, key < 0 or numeric[key])
            if key >= 0 and end != _REFUSED:
                spans[row, key, 0], spans[row, key, 1] = start + margin, end - margin
                floats[key] &= is_float
            at = _after(data, end, stop, _COMMA)
            vouched[row] = at == _REFUSED and _after(data, end, stop, _CLOSE) == stop
        if not vouched[row]:
            spans[row] = 0
    return vouched


@compiled
def _gather(data: Bytes, spans: Int32s, key: int) -> tuple[Int32s, Bytes]:
    offsets = np.zeros(len(spans) + 1, np.int32)
    for row in range(len(spans)):
        offsets[row + 1] = offsets[row] + spans[row, key, 1] - spans[row, key, 0]
    texts = np.empty(offsets[-1], np.uint8)
    for row in range(len(spans)):
        to, start = np.uint64(offsets[row]), np.uint64(spans[row, key, 0])
        for step in range(np.uint64(offsets[row + 1]) - to):
            texts[to + step] = data[start + step]
    return offsets, texts
