"""Merges the partitions of a topic by event time, with bounded memory, and whatever a few clocks say.

Each partition is taken to be roughly in time order, and its progress is the median time of its latest events. An
event is held until every active partition has progressed to its time.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from cellprint.arrays import Bools, Int64s
from cellprint.feed.events import MAX_TS_MS, EventBatch

_SAMPLE, _LIVE_SAMPLE = 1001, 3
"""How many events the median is taken over: in a backlog, and at a partition's end, where more would mean delay."""
_ENOUGH_HELD = 50_000
MOST_HELD = 500_000


@dataclass(frozen=True)
class Position:
    """Every record before `read` has been copied, but for those in `held`, which lists the gaps between offsets."""

    read: int
    held: bytes = zlib.compress(b"")

    @classmethod
    def of(cls, read: int, held: Int64s) -> Self:
        """Describe ascending offsets. A run of them takes a few bytes."""
        return cls(read, zlib.compress(np.diff(held, prepend=0).astype("<i8").tobytes(), 1))

    @property
    def held_offsets(self) -> Int64s:
        """The offsets that `held` stands for."""
        return np.cumsum(np.frombuffer(zlib.decompress(self.held), "<i8"))


class Source:
    """One partition: its held events in log order, and where to read on. It is `idle` when it holds nobody back."""

    def __init__(self, position: Position) -> None:
        self._mark, self._owed = position.read, position.held_offsets
        self.offset = int(self._owed[0]) if len(self._owed) else position.read
        self.at_end = self.idle = False
        self._events = EventBatch.of([])
        self._offsets = self._overtaken = self._recent_ms = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self._events)

    @property
    def position(self) -> Position:
        """What to store with the events taken so far."""
        return Position.of(max(self._mark, self.offset), np.concatenate([self._offsets, self._owed]))

    @property
    def progress_ms(self) -> int:
        """The event time that the partition has been read to; -1 before its first event."""
        recent = np.sort(self._recent_ms[-(_LIVE_SAMPLE if self.at_end else _SAMPLE) :])
        return int(recent[(len(recent) - 1) // 2]) if len(recent) else -1

    def uncopied(self, offsets: Int64s) -> Bools:
        """Tell which records were not copied before the last restart."""
        return (offsets >= self._mark) | np.isin(offsets, self._owed)

    def add(self, events: EventBatch, offsets: Int64s, next_offset: int) -> None:
        """Take the events among the next records."""
        new = self.uncopied(offsets)
        self._recent_ms = np.concatenate([self._recent_ms, events.ts_ms])[-_SAMPLE:]
        self._events = EventBatch.concat([self._events, events if new.all() else events[new]])
        self._offsets = np.concatenate([self._offsets, offsets[new]])
        self._overtaken = np.concatenate([self._overtaken, np.zeros(new.sum(), np.int64)])
        self.offset, self._owed = next_offset, self._owed[self._owed >= next_offset]

    def take(self, until_ms: int) -> EventBatch:
        """Give up the events until a time, and those that most later ones have overtaken, as their clock is wrong."""
        due = self._events.ts_ms <= until_ms
        self._overtaken = self._overtaken + _count_after(due)
        due |= self._overtaken > np.maximum(_SAMPLE, _count_after(~due))
        due |= len(self) - due.sum() > MOST_HELD
        taken, self._events = self._events[due], self._events[~due]
        self._offsets, self._overtaken = self._offsets[~due], self._overtaken[~due]
        return taken


def frontier_ms(sources: Mapping[int, Source]) -> int:
    """Return the time that every active partition has reached."""
    return min((source.progress_ms for source in sources.values() if not source.idle), default=MAX_TS_MS)


def wanted(sources: Mapping[int, Source]) -> dict[int, int]:
    """Return the offsets to fetch: of the slowest partition, and of those that hold little."""
    slowest_ms = frontier_ms(sources)
    hungry = (number for number, it in sources.items() if len(it) < _ENOUGH_HELD or it.progress_ms <= slowest_ms)
    return {number: sources[number].offset for number in hungry}


def take_due(sources: Mapping[int, Source]) -> EventBatch:
    """Take the events that no earlier one can follow, in time order. Equal times keep their partition's order."""
    until_ms = frontier_ms(sources)
    events = EventBatch.concat([source.take(until_ms) for source in sources.values() if len(source)])
    return events[np.argsort(events.ts_ms, kind="stable")]


def _count_after(flags: Bools) -> Int64s:
    counts: Int64s = flags.sum() - np.cumsum(flags)
    return counts
