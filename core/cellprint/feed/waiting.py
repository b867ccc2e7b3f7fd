"""Events that have been read but have not yet taken effect."""

from typing import Self

import numpy as np

from cellprint.arrays import Bools, Snapshot
from cellprint.feed.events import EventBatch


class Waiting:
    """Takes events in log order, and gives them out in time order, with equal times in log order.

    Adding only keeps a reference, and sorting waits until events are wanted, so small batches cost little.
    """

    def __init__(self) -> None:
        self._batches: list[EventBatch] = []
        self._sorted = True
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def add(self, events: EventBatch) -> None:
        """Append events."""
        if len(events):
            self._batches.append(events)
            self._sorted, self._size = False, self._size + len(events)

    @property
    def events(self) -> EventBatch:
        """All that wait, in time order."""
        if not self._sorted or len(self._batches) != 1:
            events = EventBatch.concat(self._batches)
            if (events.ts_ms[1:] < events.ts_ms[:-1]).any():
                events = events[np.argsort(events.ts_ms, kind="stable")]
            self._hold(events)
        return self._batches[0]

    def count_before(self, at_s: int) -> int:
        """Return how many events are before this second."""
        return int(np.searchsorted(self.events.ts_ms, at_s * 1000))

    def take_first(self, count: int) -> EventBatch:
        """Remove and return the earliest `count` events."""
        events = self.events
        self._hold(events[count:])
        return events[:count]

    def take_after(self, count: int) -> EventBatch:
        """Remove and return all but the earliest `count` events."""
        events = self.events
        self._hold(events[:count])
        return events[count:]

    def drop(self, unwanted: Bools) -> None:
        """Remove the marked rows of `events`."""
        self._hold(self.events[~unwanted])

    def _hold(self, events: EventBatch) -> None:
        self._batches, self._sorted, self._size = [events], True, len(events)

    def snapshot(self) -> Snapshot:
        """Copy the events. A slice would carry the bytes of the events around it."""
        return dict(vars(self.events[np.arange(len(self))]))

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        """Rebuild from a snapshot, sharing nothing mutable with it."""
        waiting = cls()
        waiting.add(EventBatch(**{**snapshot, "ts_ms": np.array(snapshot["ts_ms"])}))
        return waiting
