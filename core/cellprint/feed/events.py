"""What a partition's log holds: batches of events, and the control records that move its clock."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.arrays import Bools, Int32s, Int64s, Texts, is_missing

MAX_TS_MS = 7_258_118_400_000
"""Event times lie from 1970 up to the year 2200."""


@dataclass(frozen=True)
class EventBatch:
    """Location updates as columns, in input order.

    Every event has a cell, a time from 0 up to `MAX_TS_MS`, and a device, a pseudonym or both. A missing id is
    null, never empty. Readers set aside the rows that break these rules before they build a batch.

    >>> len(EventBatch.of([{"device": "d17", "ts": 1717243200, "cell": "A"}]))
    1
    """

    device: Texts
    pseudonym: Texts
    ts_ms: Int64s
    cell: Texts

    @classmethod
    def of(cls, events: Iterable[Mapping[str, Any]]) -> Self:
        """Build a small batch from well-formed events whose `ts` is in epoch seconds."""
        rows = list(events)
        device, pseudonym, cell = (
            pa.array([row.get(name) for row in rows], pa.string()) for name in ("device", "pseudonym", "cell")
        )
        return cls(device, pseudonym, np.array([round(row["ts"] * 1000) for row in rows], np.int64), cell)

    @classmethod
    def concat(cls, batches: Sequence[Self]) -> Self:
        """Join batches end to end."""
        if len(batches) <= 1:
            return batches[0] if batches else cls.of([])
        return cls(
            pa.concat_arrays([batch.device for batch in batches]),
            pa.concat_arrays([batch.pseudonym for batch in batches]),
            np.concatenate([batch.ts_ms for batch in batches]),
            pa.concat_arrays([batch.cell for batch in batches]),
        )

    def __len__(self) -> int:
        return len(self.ts_ms)

    def __getitem__(self, rows: slice | Int64s | Bools) -> Self:
        """Select events by slice (without copying), by position or by mask."""
        if isinstance(rows, slice):
            return type(self)(self.device[rows], self.pseudonym[rows], self.ts_ms[rows], self.cell[rows])
        positions = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        taken = pa.array(positions)
        device, pseudonym, cell = (column.take(taken) for column in (self.device, self.pseudonym, self.cell))
        return type(self)(device, pseudonym, self.ts_ms[positions], cell)

    def with_device(self) -> Self:
        """Select the events that have a device."""
        return self[~is_missing(self.device)] if self.device.null_count else self

    def between(self, from_ms: int, until_ms: int) -> Self:
        """Select from one instant up to another, of events that are in time order."""
        return self[slice(*np.searchsorted(self.ts_ms, [from_ms, until_ms]))]

    def split(self, homes: Int32s | Int64s, partitions: int) -> list[Self]:
        """Share the events out among up to 65,536 partitions, keeping their order. `homes` gives each one's."""
        ordered = self[np.argsort(homes.astype(np.uint16), kind="stable")]
        edges = [0, *np.cumsum(np.bincount(homes, minlength=partitions)).tolist()]
        return [ordered[start:stop] for start, stop in pairwise(edges)]

    @property
    def subject(self) -> Texts:
        """Each event's key: its device, or its pseudonym where it has no device."""
        return pc.coalesce(self.device, self.pseudonym) if self.device.null_count else self.device


@dataclass(frozen=True)
class Begin:
    """Control record: the feed starts at `at_s`, and its first window is the one that holds `windows_from_s`."""

    at_s: int
    windows_from_s: int


@dataclass(frozen=True)
class Advance:
    """Control record: move an idle partition's clock to `at_s`. It never moves a clock back."""

    at_s: int


@dataclass(frozen=True)
class End:
    """Control record: the feed stops before `at_s`, and no window starts at or after `windows_until_s`.

    Every trace ends, and events at or after `at_s` that still wait are set aside. Later events start new traces.
    """

    at_s: int
    windows_until_s: int


@dataclass(frozen=True)
class Fence:
    """Control record: set aside events at or after `at_s`, however many subjects report them.

    It stands until the next `Begin`, `End` or `Fence`.
    """

    at_s: int


Control: TypeAlias = Begin | Advance | End | Fence

LATE = "late"
AHEAD_OF_CLOCK = "ahead_of_clock"
FORGOTTEN = "forgotten"


@dataclass(frozen=True)
class SetAside:
    """Well-formed events that a Tracker could not use, and why: `LATE` or `AHEAD_OF_CLOCK`."""

    reason: str
    events: EventBatch
