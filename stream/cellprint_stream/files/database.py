"""A private DuckDB of bounded memory, and a spool of Arrow batches on disk."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from tempfile import TemporaryDirectory, TemporaryFile, gettempdir
from typing import TypeAlias

import duckdb
import pyarrow as pa

from cellprint.errors import LimitError

BATCH_ROWS = 65_536
MEMORY_LIMIT = "400MB"

Database: TypeAlias = duckdb.DuckDBPyConnection


@contextmanager
def open_database() -> Iterator[Database]:
    """Open a database that downloads nothing, and spills to a folder that only its owner can read, until closed."""
    with TemporaryDirectory(prefix="cellprint-") as folder:
        config: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": MEMORY_LIMIT,
            "threads": min(pa.cpu_count(), 4),
            "temp_directory": folder,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
        with duckdb.connect(config=config) as database:
            database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
            database.execute("SET enable_external_file_cache = false")
            yield database


def no_room() -> LimitError:
    """The error for a temporary folder that is full."""
    return LimitError(f"no room to sort the input in {gettempdir()}: set TMPDIR to a disk with 150 bytes free an event")


def quoted(name: str) -> str:
    """Write a name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


class Spool:
    """Batches in a file that has no name, so that no id is left on disk even if the process is killed."""

    def __init__(self, schema: pa.Schema) -> None:
        self.schema = schema
        self._file = TemporaryFile(prefix="cellprint-")  # noqa: SIM115
        self._ends = [0]
        self._lock = threading.Lock()

    def append(self, batch: pa.RecordBatch) -> None:
        """Store a batch. Every batch is appended before any is read."""
        try:
            self._ends.append(self._ends[-1] + self._file.write(batch.serialize()))
            self._file.flush()
        except OSError:
            raise no_room() from None

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for start, end in pairwise(self._ends):
            with self._lock:
                self._file.seek(start)
                stored = self._file.read(end - start)
            yield pa.ipc.read_record_batch(pa.py_buffer(stored), self.schema)

    def reader(self) -> pa.RecordBatchReader:
        """Return the batches as a stream that DuckDB can scan once."""
        return pa.RecordBatchReader.from_batches(self.schema, iter(self))

    def close(self) -> None:
        """Free the disk space."""
        with suppress(OSError):
            self._file.close()
