"""What Trackers tell the Publisher, as the records of the internal topic: a version byte, then MessagePack."""

from typing import Any

import msgspec
import numpy as np

from cellprint.errors import InputError
from cellprint.tracking.reports import PresenceChunk, Progress, Report
from cellprint_stream.state.bundle import require_version

VERSION = 1
_MAGIC = b"\xc1"
"""No JSON, UTF-8 or MessagePack starts with this byte, so a stray record is not mistaken for a later version."""
_ARRAYS = {"device_key": "<i8", "hexagon": "<i4", "age_s": "<i4"}


class _Chunk(msgspec.Struct, tag="presence"):
    partition: int
    window_start_s: int
    chunk: int
    chunks: int
    device_key: bytes
    hexagon: bytes
    age_s: bytes


class _Progress(msgspec.Struct, tag="progress"):
    progress: Progress


_decoder: msgspec.msgpack.Decoder[_Chunk | _Progress] = msgspec.msgpack.Decoder(_Chunk | _Progress)


def encode_report(report: Report) -> bytes:
    """Return a record's value."""
    if isinstance(report, Progress):
        record: _Chunk | _Progress = _Progress(report)
    else:
        arrays: dict[str, Any] = {
            name: np.asarray(getattr(report, name), dtype).tobytes() for name, dtype in _ARRAYS.items()
        }
        record = _Chunk(**vars(report) | arrays)
    return _MAGIC + bytes([VERSION]) + msgspec.msgpack.encode(record)


def decode_report(value: bytes) -> Report:
    """Read a record's value. Raises `InputError` if no Tracker wrote it, and `StateError` if a later release did."""
    try:
        if len(value) < 2 or not value.startswith(_MAGIC):
            raise ValueError
        require_version(value[1], VERSION, "a record of the internal topic")
        record = _decoder.decode(memoryview(value)[2:])
        if isinstance(record, _Progress):
            return record.progress
        arrays = {name: np.frombuffer(getattr(record, name), dtype).copy() for name, dtype in _ARRAYS.items()}
        if len({len(array) for array in arrays.values()}) > 1:
            raise ValueError
    except (ValueError, msgspec.DecodeError):
        raise InputError("a record of the internal topic was not written by Cellprint") from None
    return PresenceChunk(record.partition, record.window_start_s, record.chunk, record.chunks, **arrays)
