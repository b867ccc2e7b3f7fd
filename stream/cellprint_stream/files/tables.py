"""Events from a table in memory."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import duckdb
import pyarrow as pa

from cellprint.errors import InputError
from cellprint_stream.codec.layout import Layout
from cellprint_stream.files.columns import Wanted
from cellprint_stream.files.database import Database
from cellprint_stream.files.events import EventFiles, load_events
from cellprint_stream.files.sources import Rows, relation_rows


def events_from_table(table: Any, layout: Layout | None = None) -> AbstractContextManager[EventFiles]:
    """Open the events of a pandas, Polars or Arrow table, under the rules for files.

    >>> with events_from_table(pa.table({"device": [7], "ts": ["2024-06-01T12:00Z"], "cell": ["A"]})) as events:
    ...     events.read, next(events.batches()).device.to_pylist()
    (1, ['7'])
    """

    def read(database: Database, wanted: Wanted) -> Iterator[Rows]:
        try:
            database.register("given", table)
            yield from relation_rows(database.table("given"), "the table", wanted)
        except (duckdb.Error, pa.ArrowException, OSError):
            raise InputError(f"this {type(table).__name__} cannot be read as a pandas, Polars or Arrow table") from None

    return load_events(read, layout or Layout())
