"""Small SQLite files that only their owner can read, and whose commits survive a power cut."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from cellprint.errors import StateError
from cellprint_stream.state.bundle import require_version
from cellprint_stream.state.disk import reporting

_VERSION = 1
_BUSY_S = 30


@dataclass(frozen=True)
class Database:
    """Each transaction opens the file afresh, so threads and processes can share it, and its loss is seen at once."""

    path: Path

    def create(self, tables: Sequence[str]) -> None:
        """Make the file and its tables, unless they exist."""
        with reporting("create", self.path):
            if not self.path.exists():
                self.path.touch(0o600)
        with self.transaction(write=True) as connection:
            for table in tables:
                connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")
            connection.execute(f"PRAGMA user_version = {_VERSION}")

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """Commit if the block ends without an error. Only one transaction at a time may `write`."""
        uri = f"{self.path.absolute().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(uri, _BUSY_S, isolation_level=None, uri=True)) as connection:
                # A rollback journal, unlike a write-ahead log, works on a shared mount and leaves a single file.
                connection.execute("PRAGMA synchronous = EXTRA")
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                require_version(connection.execute("PRAGMA user_version").fetchone()[0], _VERSION, str(self.path))
                yield connection
                connection.execute("COMMIT")
        except sqlite3.Error as error:
            raise StateError(f"cannot use {self.path}: {error}") from None
