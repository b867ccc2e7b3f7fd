"""A multiset of small integers for each of many owners, all in one pool.

An owner's entries are (item, count) pairs in a segment of the pool. Adding appends a pair, so an item may appear in
several. A full segment is merged in place, and moves to the pool's end if that frees too little. A full pool is
packed into a new one. So an add takes constant time on average, and memory is about 13 bytes a distinct item.
"""

from typing import Self

import numpy as np

from cellprint.arrays import Int32s, Int64s, Snapshot, compiled, grown

START, USED, ROOM = range(3)
ITEM, COUNT = range(2)


class Bags:
    """Owner `o` holds the `segments[o, USED]` rows of `pool` from `segments[o, START]`.

    >>> bags = Bags()
    >>> bags.add(np.array([1, 1], np.int32), np.array([[4, -1], [4, 2]], np.int32))
    >>> offsets, entries = bags.merged(2)
    >>> offsets.tolist(), entries.tolist()
    ([0, 0, 2], [[4, 2], [2, 1]])
    """

    def __init__(self) -> None:
        self.segments: Int64s = np.zeros((0, 3), np.int64)
        self.pool: Int32s = np.empty((0, 2), np.int32)
        self._end = 0
        self._seen_at: Int32s = np.zeros(0, np.int32)

    def reserve(self, owners: int) -> None:
        """Make sure that owners from 0 up to `owners` have a bag."""
        self.segments = grown(self.segments, owners)

    def add(self, owners: Int32s, items: Int32s) -> None:
        """Add each row of `items` to the bag of its owner. Negative items are skipped."""
        if not len(owners):
            return
        self.reserve(int(owners.max()) + 1)
        self._seen_at = grown(self._seen_at, int(items.max()) + 1)
        done = 0
        while True:
            taken, self._end = _add(owners[done:], items[done:], self.segments, self.pool, self._end, self._seen_at)
            done += taken
            if done == len(owners):
                return
            self._pack(spare=2 * int(self.segments[owners[done], ROOM]) + 4 * items[done:].size + 64)

    def clear(self, owners: Int32s) -> None:
        """Empty these owners' bags."""
        self.segments[owners, USED] = 0

    def keep(self, owners: Int64s) -> None:
        """Drop every other owner, and number these from 0."""
        self.reserve(int(owners.max(initial=-1)) + 1)
        self.segments = self.segments[owners]
        self._pack(spare=0)

    def merged(self, owners: int) -> tuple[Int64s, Int32s]:
        """Return a copy with one entry for each distinct item: where each owner's entries start, and the entries."""
        self.reserve(owners)
        segments = self.segments[:owners]
        _merge_all(segments, self.pool, self._seen_at)
        offsets = np.concatenate([[0], np.cumsum(segments[:, USED])])
        entries = np.empty((offsets[-1], 2), np.int32)
        _copy(segments, self.pool, offsets, entries)
        return offsets, entries

    def _pack(self, spare: int) -> None:
        offsets = np.concatenate([[0], np.cumsum(self.segments[:, ROOM])])
        self._end = int(offsets[-1])
        pool = np.empty((self._end * 4 // 3 + spare, 2), np.int32)
        _copy(self.segments, self.pool, offsets, pool)
        self.segments[:, START], self.pool = offsets[:-1], pool

    def snapshot(self, owners: int) -> Snapshot:
        """Copy the bags of the first `owners` owners."""
        offsets, entries = self.merged(owners)
        return {"offsets": offsets, "entries": entries}

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        """Rebuild from a snapshot, sharing nothing with it."""
        bags, offsets = cls(), snapshot["offsets"]
        bags.segments = np.column_stack([offsets[:-1], np.diff(offsets), np.diff(offsets)])
        bags.pool = np.array(snapshot["entries"])
        bags._end = len(bags.pool)
        bags._seen_at = np.zeros(bags.pool[:, ITEM].max(initial=-1) + 1, np.int32)
        return bags


@compiled
def _add(owners: Int32s, items: Int32s, segments: Int64s, pool: Int32s, end: int, seen_at: Int32s) -> tuple[int, int]:
    """Add rows until the pool is full; return how many were added, and the pool's new end."""
    width = items.shape[1]
    for row in range(len(owners)):
        owner = owners[row]
        start, used, room = segments[owner, START], segments[owner, USED], segments[owner, ROOM]
        if used + width > room:
            used = segments[owner, USED] = _merge(pool, start, used, seen_at)
            if 4 * (used + width) > 3 * room:
                room = max(16, (used + width) * 3 // 2)
                if end + room > len(pool):
                    return row, end
                for at in range(used):
                    pool[end + at, ITEM], pool[end + at, COUNT] = pool[start + at, ITEM], pool[start + at, COUNT]
                start, end = end, end + room
                segments[owner, START], segments[owner, ROOM] = start, room
        for column in range(width):
            pool[start + used, ITEM], pool[start + used, COUNT] = items[row, column], 1
            used += items[row, column] >= 0
        segments[owner, USED] = used
    return len(owners), end


@compiled
def _merge(pool: Int32s, start: int, used: int, seen_at: Int32s) -> int:
    """Sum a segment's repeated items in place, and return its new length. `seen_at` needs no clearing."""
    kept = 0
    for at in range(start, start + used):
        item, count = pool[at, ITEM], pool[at, COUNT]
        earlier = seen_at[item]
        if earlier < kept and pool[start + earlier, ITEM] == item:
            pool[start + earlier, COUNT] += count
        else:
            pool[start + kept, ITEM], pool[start + kept, COUNT], seen_at[item] = item, count, kept
            kept += 1
    return kept


@compiled
def _merge_all(segments: Int64s, pool: Int32s, seen_at: Int32s) -> None:
    for owner in range(len(segments)):
        segments[owner, USED] = _merge(pool, segments[owner, START], segments[owner, USED], seen_at)


@compiled
def _copy(segments: Int64s, pool: Int32s, offsets: Int64s, target: Int32s) -> None:
    for owner in range(len(segments)):
        start, to = segments[owner, START], offsets[owner]
        for at in range(segments[owner, USED]):
            target[to + at, ITEM], target[to + at, COUNT] = pool[start + at, ITEM], pool[start + at, COUNT]
