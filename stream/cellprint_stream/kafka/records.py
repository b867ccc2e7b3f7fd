"""Kafka's record batches (message format 2) to and from Arrow columns, with no Python object for a record.

A batch is a 61-byte header and then its records, which may be compressed. A record is its length, one byte of
attributes, a timestamp delta, an offset delta, its key, its value and its headers; the numbers are zigzag varints,
and a length of -1 means null.
"""

import struct
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from aiokafka import codec
from crc32c import crc32c

from cellprint.arrays import Bools, Bytes, Int32s, Int64s, compiled, is_missing, text_buffers
from cellprint_stream.kafka.connection import COMPRESSIONS, BrokerError

MAX_BATCH_BYTES = 900_000
"""Below Kafka's default limit of 1 MB a batch, even if compression makes it longer."""

_FRAMING = 24
"""The most that a record adds to its key and value."""
_PREFIX = struct.Struct(">qiibI")
"""Base offset, length of the rest, leader epoch, format, and the checksum of all that follows."""
_CHECKED = struct.Struct(">hiqqqhii")
"""Attributes, last offset delta, first and last timestamp, producer id, its epoch and sequence, and the count."""
_HEADER = struct.Struct(_PREFIX.format + _CHECKED.format[1:])
_LENGTH_END = 12
_CODEC, _APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20

_COMPRESS: tuple[Callable[[bytes], bytes], ...] = (
    bytes,
    partial(codec.gzip_encode, compresslevel=1),
    codec.snappy_encode,
    partial(codec.lz4_encode, level=1),
    partial(codec.zstd_encode, level=1),
)
_DECOMPRESS = (None, codec.gzip_decode, codec.snappy_decode, codec.lz4_decode, codec.zstd_decode)


@dataclass(frozen=True)
class Records:
    """Consecutive records of one partition, with Kafka's timestamps, and the offset at which to read on."""

    keys: pa.BinaryArray
    values: pa.BinaryArray
    offsets: Int64s
    stamps_ms: Int64s
    next_offset: int

    def __len__(self) -> int:
        return len(self.offsets)


class Packed(NamedTuple):
    """The records of one batch as they go on the wire, still without a header."""

    body: bytes
    records: int
    codec: int

    def batch(self, producer_id: int, epoch: int, sequence: int, transactional: bool) -> bytes:
        """Put the header in front."""
        now_ms = int(time.time() * 1000)
        attributes = self.codec | (_TRANSACTIONAL if transactional else 0)
        checked = _CHECKED.pack(
            attributes, self.records - 1, now_ms, now_ms, producer_id, epoch, sequence, self.records
        )
        length = _HEADER.size - _LENGTH_END + len(self.body)
        return b"".join((_PREFIX.pack(0, length, -1, 2, crc32c(self.body, crc32c(checked))), checked, self.body))


def pack(keys: pa.Array, values: pa.Array, compression: str) -> Iterator[Packed]:
    """Cut records into batches that a broker accepts. Keys may be null; both columns are text or binary."""
    if not len(values):
        return
    code = COMPRESSIONS.index(compression)
    (key_starts, key_data), (value_starts, value_data) = text_buffers(keys), text_buffers(values)
    has_key = ~is_missing(keys)
    longest = int((np.diff(key_starts) + np.diff(value_starts)).max()) + _FRAMING
    out = np.empty(max(longest, min(MAX_BATCH_BYTES, longest * len(values))), np.uint8)
    row = 0
    while row < len(values):
        count, size = _write(key_starts[row:], key_data, has_key[row:], value_starts[row:], value_data, out)
        yield Packed(_COMPRESS[code](out[:size].tobytes()), count, code)
        row += count


def unpack(data: bytes, offset: int, aborted: Sequence[tuple[int, int]], enough_bytes: int) -> Records:
    """Return the committed records from `offset` on, stopping after the batch that brings them to `enough_bytes`.

    `data` is a fetch response's batches, of which the last may be cut short. `aborted` gives the producer id and the
    first offset of each aborted transaction in it.
    """
    batches, size = [], 0
    for batch in _committed_batches(memoryview(data), aborted):
        batches.append(batch)
        size += len(batch.body)
        if size >= enough_bytes:
            break
    heads = np.array([(it.records, it.base, it.base_ms, it.own_stamps) for it in batches], np.int64).reshape(-1, 4).T
    base, base_ms, own_stamps = np.repeat(heads[1:], heads[0], axis=1)
    keys, values, deltas = _columns(np.frombuffer(b"".join(it.body for it in batches), np.uint8), len(base))
    offsets, stamps_ms = base + deltas[1], base_ms + own_stamps * deltas[0]
    rows, next_offset = slice(np.searchsorted(offsets, offset), None), max([offset, *(it.end for it in batches)])
    return Records(keys[rows], values[rows], offsets[rows], stamps_ms[rows], next_offset)


class _Batch(NamedTuple):
    """Offsets from `base` up to `end`. Timestamps count from `base_ms`, or all equal it if the broker set them."""

    base: int
    end: int
    base_ms: int = 0
    own_stamps: bool = False
    records: int = 0
    body: bytes | memoryview = b""


def _committed_batches(data: memoryview, aborted: Sequence[tuple[int, int]]) -> Iterator[_Batch]:
    """Yield each whole batch, decompressed. Markers and aborted batches come out empty."""
    to_abort = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting: set[int] = set()
    start = 0
    while start + _HEADER.size <= len(data):
        header = _HEADER.unpack_from(data, start)
        base, length, _, version, crc, attributes, delta, first_ms, last_ms, producer, _, _, count = header
        end = start + _LENGTH_END + length
        if end > len(data):
            return
        if version != 2 or crc != crc32c(data[start + _PREFIX.size : end]):
            raise BrokerError(f"the batch at offset {base} is damaged, or in a format from before Kafka 0.11")
        while to_abort and to_abort[-1][1] <= base:
            aborting.add(to_abort.pop()[0])
        body, start = data[start + _HEADER.size : end], end
        if attributes & _CONTROL:
            aborting.discard(producer)
        if attributes & _CONTROL or (attributes & _TRANSACTIONAL and producer in aborting) or not count:
            yield _Batch(base, base + delta + 1)
        else:
            decompress, own_stamps = _DECOMPRESS[attributes & _CODEC], not attributes & _APPEND_TIME
            plain = decompress(body) if decompress else body
            yield _Batch(base, base + delta + 1, first_ms if own_stamps else last_ms, own_stamps, count, plain)


def _columns(data: Bytes, count: int) -> tuple[pa.BinaryArray, pa.BinaryArray, Int64s]:
    spans, deltas = np.empty((2, count, 2), np.int64), np.empty((2, count), np.int64)
    if len(data) >= 2**31 or not _scan(data, spans, deltas):
        raise BrokerError("a batch holds malformed records, or more than 2 GB of them")
    return _binary(data, spans[0]), _binary(data, spans[1]), deltas


def _binary(data: Bytes, spans: Int64s) -> pa.BinaryArray:
    starts, gathered, nulls = _gather(data, spans)
    valid = pa.py_buffer(np.packbits(spans[:, 1] >= 0, bitorder="little")) if nulls else None
    return pa.Array.from_buffers(pa.binary(), len(spans), [valid, pa.py_buffer(starts), pa.py_buffer(gathered)], nulls)


@compiled
def _read_varint(data: Bytes, at: int) -> tuple[int, int]:
    """Return the number and the position after it, which is beyond the data if the number is cut short."""
    raw = shift = 0
    while 0 <= at < len(data) and shift < 70:
        byte = int(data[at])
        raw |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return (raw >> 1) ^ -(raw & 1), at
    return 0, len(data) + 1


@compiled
def _scan(data: Bytes, spans: Int64s, deltas: Int64s) -> bool:
    """Find each key and value, and each record's two deltas; return whether the records fill the data exactly."""
    at = 0
    for row in range(deltas.shape[1]):
        length, at = _read_varint(data, at)
        end = at + length
        deltas[0, row], at = _read_varint(data, at + 1)
        deltas[1, row], at = _read_varint(data, at)
        for part in range(2):
            size, at = _read_varint(data, at)
            if size > end - at:
                return False
            spans[part, row, 0], spans[part, row, 1] = at, size
            at += max(size, 0)
        if not at < end <= len(data):
            return False
        at = end
    return at == len(data)


@compiled
def _copy(source: Bytes, start: int, size: int, target: Bytes, at: int) -> int:
    # Unsigned positions need no check for counting from the end, which lets the compiler copy in blocks.
    for step in range(size):
        target[np.uint64(at + step)] = source[np.uint64(start + step)]
    return at + size


@compiled
def _gather(data: Bytes, spans: Int64s) -> tuple[Int32s, Bytes, int]:
    starts, nulls = np.zeros(len(spans) + 1, np.int32), 0
    for row in range(len(spans)):
        starts[row + 1] = starts[row] + max(spans[row, 1], 0)
        nulls += spans[row, 1] < 0
    gathered = np.empty(starts[-1], np.uint8)
    for row in range(len(spans)):
        _copy(data, spans[row, 0], spans[row, 1], gathered, starts[row])
    return starts, gathered, nulls


@compiled
def _varint_size(number: int) -> int:
    raw, size = (number << 1) ^ (number >> 63), 1
    while raw >= 0x80:
        raw, size = raw >> 7, size + 1
    return size


@compiled
def _write_varint(number: int, out: Bytes, at: int) -> int:
    raw = (number << 1) ^ (number >> 63)
    while raw >= 0x80:
        out[at] = raw & 0x7F | 0x80
        raw, at = raw >> 7, at + 1
    out[at] = raw
    return at + 1


@compiled
def _write(
    key_starts: Int32s, keys: Bytes, has_key: Bools, value_starts: Int32s, values: Bytes, out: Bytes
) -> tuple[int, int]:
    """Write as many records as fit; return their number and size."""
    at = 0
    for row in range(len(has_key)):
        key_size = key_starts[row + 1] - key_starts[row] if has_key[row] else 0
        value_size = value_starts[row + 1] - value_starts[row]
        if at + key_size + value_size + _FRAMING > len(out):
            return row, at
        length = 3 + _varint_size(row) + _varint_size(key_size) + key_size + _varint_size(value_size) + value_size
        at = _write_varint(length, out, at)
        out[at] = out[at + 1] = 0
        at = _write_varint(row, out, at + 2)
        at = _copy(keys, key_starts[row], key_size, out, _write_varint(key_size if has_key[row] else -1, out, at))
        at = _copy(values, value_starts[row], value_size, out, _write_varint(value_size, out, at))
        out[at] = 0
        at += 1
    return len(has_key), at
