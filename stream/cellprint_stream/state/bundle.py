"""One file format for every snapshot that Cellprint stores.

A bundle is a 64-byte header, which holds the CRC-32C of the rest, and then an Arrow IPC file of one row. Each array of
the snapshot is a column; the schema's metadata holds the kind, the version and everything else as JSON. The header
never changes, so that a later version is told apart from damage.
"""

import json
import mmap
import os
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa
from crc32c import crc32c

from cellprint.arrays import Snapshot
from cellprint.errors import StateError
from cellprint_stream.state.disk import reporting, writing

VERSION = 1
_HEADER_BYTES = 64
_COLUMN = "\0column"
_Value = TypeVar("_Value")


class DamagedError(StateError):
    """A stored file is not what was written."""


class MissingError(StateError):
    """A stored file is not there."""


def write_bundle(path: Path, kind: str, snapshot: Snapshot, *, once: bool = False) -> None:
    """Store a snapshot atomically, without copying its numeric arrays. With `once`, an existing file is kept."""
    columns: list[pa.Array] = []
    tree = json.dumps(snapshot, default=lambda value: _set_aside(value, columns))
    metadata = {"kind": kind, "version": str(VERSION), "tree": tree}
    row = pa.record_batch(columns, names=[str(number) for number in range(len(columns))], metadata=metadata)
    with writing(path, once=once) as file:
        file.write(bytes(_HEADER_BYTES))
        body = _Body(file.write)
        with pa.ipc.new_file(body, row.schema) as writer:
            writer.write_batch(row)
        file.seek(0)
        file.write(_header(body.checksum))


def read_bundle(path: Path, kind: str) -> Snapshot:
    """Check a bundle and map it into memory. Processes share its pages until they write to them."""
    mapped = _map(path)
    if mapped[:_HEADER_BYTES] != _header(crc32c(memoryview(mapped)[_HEADER_BYTES:])):
        raise DamagedError(f"{path} is damaged: its checksum does not match")
    whole = pa.py_buffer(mapped)
    reader = pa.ipc.open_file(whole.slice(_HEADER_BYTES))
    metadata = reader.schema.metadata
    require_version(int(metadata[b"version"]), VERSION, str(path))
    if metadata[b"kind"].decode() != kind:
        raise DamagedError(f"{path} holds a {metadata[b'kind'].decode()}, where a {kind} was expected")
    row = reader.get_batch(0)

    def revive(node: dict[str, Any]) -> Any:
        if _COLUMN not in node:
            return node
        column = row.column(node[_COLUMN])
        if "dtype" not in node:
            return column.values
        data = column.buffers()[2]
        return np.ndarray(node["shape"], node["dtype"], mapped, data.address - whole.address if data.size else 0)

    snapshot: Snapshot = json.loads(metadata[b"tree"], object_hook=revive)
    return snapshot


def settle(path: Path, value: _Value) -> _Value:
    """Store a JSON value unless the file holds one already, and return the one that it holds."""
    if not path.exists():
        write_bundle(path, "value", {"value": value}, once=True)
    return cast(_Value, settled(path))


def settled(path: Path) -> Any:
    """Return the value that `settle` stored, or None."""
    return read_bundle(path, "value")["value"] if path.exists() else None


def require_version(found: int, known: int, subject: str) -> None:
    """Refuse a format that this release does not know."""
    if found > known:
        raise StateError(
            f"{subject} has format version {found}, and this release reads up to {known}: upgrade Cellprint"
        )


class _Body:
    """The file as Arrow sees it: it starts after the header, and its checksum is kept as it is written."""

    closed = False

    def __init__(self, write: Any) -> None:
        self._write = write
        self.checksum = 0

    def write(self, data: bytes) -> None:
        self.checksum = crc32c(data, self.checksum)
        self._write(data)


def _header(checksum: int) -> bytes:
    return f"cellprint bundle crc32c {checksum:08x}".ljust(_HEADER_BYTES - 1).encode() + b"\n"


def _set_aside(value: object, columns: list[pa.Array]) -> object:
    """Move an array to a column of its own, and return the JSON that stands for it."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, pa.Array):
        # Copied, because Arrow pads a slice with the bytes that follow it, which may be an erased id.
        columns.append(pa.LargeListArray.from_arrays([0, len(value)], pa.concat_arrays([value])))
        return {_COLUMN: len(columns) - 1}
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        raise TypeError(f"a snapshot cannot hold this {type(value).__name__}")
    data = pa.py_buffer(value.ravel().view(np.uint8))
    bounds = pa.py_buffer(np.array([0, data.size], np.int64))
    columns.append(pa.Array.from_buffers(pa.large_binary(), 1, [None, bounds, data]))
    return {_COLUMN: len(columns) - 1, "dtype": value.dtype.str, "shape": value.shape}


def _map(path: Path) -> mmap.mmap:
    with reporting("read", path):
        try:
            file = path.open("rb")
        except FileNotFoundError:
            raise MissingError(f"{path} is missing") from None
        with file:
            if os.fstat(file.fileno()).st_size <= _HEADER_BYTES:
                raise DamagedError(f"{path} is damaged: it is cut short")
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
