"""Events from files of any size and order: checked once, spooled to disk, and handed out in time order."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from cellprint.arrays import text_buffers
from cellprint.errors import InputError, SettingsError
from cellprint.feed.events import EventBatch
from cellprint.feed.span import FeedSpan
from cellprint_stream.codec.layout import Layout, Sources
from cellprint_stream.codec.rows import REASONS, USABLE, check_rows
from cellprint_stream.files.columns import Wanted
from cellprint_stream.files.database import BATCH_ROWS, Database, Spool, no_room, open_database
from cellprint_stream.files.dates import DateDoubts
from cellprint_stream.files.daylight import RepeatedHours
from cellprint_stream.files.disorder import Disorder
from cellprint_stream.files.formats import file_rows, find_files
from cellprint_stream.files.rejected import RejectedRows
from cellprint_stream.files.sources import Rows

_NEEDS = ((("device",), ("pseudonym",)), (("ts",),), (("cell",), ("lat", "lon")))
_SCHEMA = pa.schema(
    {"device": pa.string(), "pseudonym": pa.string(), "ts_ms": pa.int64(), "cell": pa.string(), "position": pa.int64()}
)


class EventFiles:
    """The events of some files or of a table. Every row is either an event or in `rejected`.

    `read` counts the rows, `rejected` those set aside by reason, and `sources` gives each input's columns.
    `zoneless` counts the events whose time was read in the layout's zone.
    """

    def __init__(self, database: Database, layout: Layout, day_first: bool | None = None) -> None:
        self.layout = layout
        self.day_first = day_first
        self.read = 0
        self.sources: dict[str, Sources] = {}
        self.disorder = Disorder()
        self.zoneless = 0
        self._database = database
        self._spool = Spool(_SCHEMA)
        self._rejected = RejectedRows()
        self._doubts = DateDoubts()
        self._repeats = RepeatedHours()

    @property
    def rejected(self) -> dict[str, int]:
        """Rows set aside, by reason."""
        return dict(self._rejected.counts)

    @property
    def usable(self) -> int:
        """The number of events."""
        return self.read - self._rejected.counts.total()

    @property
    def notes(self) -> list[str]:
        """What the user should know about how the input was read. No note holds an id."""
        notes = [f"{count:,} rows set aside as {reason}: {REASONS[reason]}" for reason, count in self.rejected.items()]
        if self._repeats.unsettled:
            notes.append(
                f"{self._repeats.unsettled:,} times fall in an hour that daylight saving repeats in "
                f"{self.layout.timezone}, and were read as the first of the two"
            )
        return notes

    @cached_property
    def span(self) -> FeedSpan:
        """The stretch of time that the events cover."""
        query = "SELECT min(ts_ms), max(ts_ms) FROM events GROUP BY coalesce(device, pseudonym)"
        first_ms, last_ms = self.query(query).columns
        return FeedSpan.of(first_ms.to_numpy(), last_ms.to_numpy())

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the events in time order. It is the same whatever format or layout they came in."""
        digest = hashlib.sha256()
        for batch in self.batches(BATCH_ROWS):
            digest.update(batch.ts_ms.astype("<i8").data)
            for texts in (batch.device, batch.pseudonym, batch.cell):
                offsets, data = text_buffers(texts.fill_null(""))
                digest.update(np.diff(offsets).astype("<u2").data)
                digest.update(data.data)
        return digest.hexdigest()

    def batches(self, size: int = BATCH_ROWS) -> Iterator[EventBatch]:
        """Yield the events in time order, with ties in input order, `size` at a time. It may be called again."""
        waiting: list[EventBatch] = []
        room = size
        for stored in self._spool:
            batch = EventBatch(stored["device"], stored["pseudonym"], stored["ts_ms"].to_numpy(), stored["cell"])
            while len(batch) >= room:
                yield EventBatch.concat([*waiting, batch[:room]])
                waiting, batch, room = [], batch[room:], size
            if len(batch):
                waiting.append(batch)
                room -= len(batch)
        if waiting:
            yield EventBatch.concat(waiting)

    def believed(self) -> Iterator[EventBatch]:
        """Yield the events in time order, less those of a lone clock far outside everyone else's time."""
        return (batch.between(self.span.from_ms, self.span.until_ms + 1) for batch in self.batches())

    def query(self, sql: str) -> pa.Table:
        """Answer SQL that scans `events` once: device, pseudonym, ts_ms, cell, and position in the input."""
        with self._events() as cursor:
            return cursor.sql(sql).to_arrow_table()

    def require_usable(self) -> None:
        """Raise `InputError` if there is no event, or most rows are faulty. An ignored cell is not a fault."""
        if not self.read:
            raise InputError("the input holds no rows")
        faulty = Counter(self.rejected)
        ignored = faulty.pop("ignored_cell", 0)
        if not self.usable or faulty.total() > self.usable + ignored:
            reason, count = (faulty or Counter(self.rejected)).most_common(1)[0]
            raise InputError(
                f"only {self.usable:,} of {self.read:,} rows can be used. {count:,} are {reason}, first "
                f"{self._rejected.first[reason]}: {REASONS[reason]}"
            )

    def write_rejected(self, path: Path) -> None:
        """Write the rows that were set aside as JSON Lines, for the owner's eyes only: they hold ids."""
        if path.exists() and (not path.is_file() or path.resolve() in {Path(name).resolve() for name in self.sources}):
            raise SettingsError(f"rejected rows need a file of their own; {path} is an input, or not a plain file")
        self._rejected.write(path)

    def close(self) -> None:
        """Free the disk space."""
        self._spool.close()
        self._rejected.close()

    @contextmanager
    def _events(self) -> Iterator[Database]:
        with self._database.cursor() as cursor:
            cursor.register("events", self._spool.reader())
            try:
                yield cursor
            except (duckdb.OutOfMemoryException, duckdb.IOException, OSError):
                raise no_room() from None

    def _load(self, read: Iterable[Rows]) -> None:
        for rows in read:
            self._add(rows)

    def _add(self, rows: Rows) -> None:
        checked = check_rows(rows.fields, rows.faults, self.layout, self.day_first)
        events = checked.events
        if len(events):
            positions = self.usable + np.arange(len(events))
            self._spool.append(pa.record_batch([*vars(events).values(), positions], schema=_SCHEMA))
            self.disorder.update(events.ts_ms)
            self._repeats.update(self.usable, events.ts_ms, checked.times.repeat_ms[checked.faults == USABLE])
        self.read += len(checked.faults)
        self.sources[rows.origin] = rows.sources
        self.zoneless += int(np.count_nonzero(checked.times.local & (checked.faults == USABLE)))
        self._rejected.add(rows, checked.faults)
        if self.layout.time_format is None:
            self._doubts.update(rows, checked)

    def _sort(self) -> None:
        positions, later_ms = self._repeats.settle()
        if not self.disorder.behind:
            return
        moved = (
            "SELECT events.* REPLACE (ts_ms + coalesce(later_ms, 0) AS ts_ms) "
            "FROM events LEFT JOIN moved USING (position)"
        )
        ordered = Spool(_SCHEMA)
        with self._events() as cursor:
            cursor.register("moved", pa.table({"position": positions, "later_ms": later_ms}))
            query = f"FROM ({moved if len(positions) else 'FROM events'}) ORDER BY ts_ms, position"
            for batch in cursor.sql(query).to_arrow_reader(BATCH_ROWS):
                ordered.append(batch)
        self._spool.close()
        self._spool = ordered


@contextmanager
def load_events(
    read: Callable[[Database, Wanted], Iterable[Rows]], layout: Layout, checked: bool = True
) -> Iterator[EventFiles]:
    """Check and sort the rows that `read` gives. They are read again once the order of day and month is known."""
    wanted = Wanted(_NEEDS, layout.sources, "--columns")
    with open_database() as database, ExitStack() as stack:
        events = stack.enter_context(closing(EventFiles(database, layout)))
        events._load(read(database, wanted))
        if (day_first := events._doubts.settle(events.usable)) is not None:
            events.close()
            events = stack.enter_context(closing(EventFiles(database, layout, day_first)))
            events._load(read(database, wanted))
        if checked:
            events.require_usable()
        events._sort()
        yield events


def open_events(
    paths: Iterable[str | Path] | str | Path, layout: Layout | None = None, *, checked: bool = True
) -> AbstractContextManager[EventFiles]:
    """Open the events of files, folders and globs. Unless `checked` is false, `require_usable` is called first."""
    files = find_files([paths] if isinstance(paths, str | Path) else paths)
    layout = layout or Layout()

    def read(database: Database, wanted: Wanted) -> Iterator[Rows]:
        for file in files:
            yield from file_rows(database, file, wanted, layout.encoding)

    return load_events(read, layout, checked)
