"""The Publisher: joins the partitions' reports into whole windows, in order, with each device counted once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cellprint.arrays import Int32s, Int64s, Snapshot
from cellprint.settings import Settings
from cellprint.times import DAY_S
from cellprint.tracking.reports import PresenceChunk, Progress, Report
from cellprint.tracking.tally import Tally

MAX_GAP_S = 31 * DAY_S
"""Windows go on through this much silence of the whole feed, and then wait for its next event."""


@dataclass(frozen=True)
class Presence:
    """Where each device was at a window's end, sorted by device key. It is exact, and so is never published."""

    window_start_s: int
    device_key: Int64s
    hexagon: Int32s

    def counts(self, hexagons: int) -> Int64s:
        """Return the devices in each hexagon. Adding or removing one device changes one count, by one."""
        return np.bincount(self.hexagon, minlength=hexagons)


class Publisher:
    """Holds a window's chunks until every partition has closed it. Repeated reports change nothing.

    `windows` counts the windows given out, and `split_devices` the times that a device was in two partitions at once.
    """

    def __init__(self, settings: Settings, partitions: int) -> None:
        self._window_s, self.partitions = settings.window_s, partitions
        self._progress: dict[int, Progress] = {}
        self._pending: dict[int, dict[tuple[int, int], PresenceChunk]] = {}
        self._next_s: int | None = None
        self._heard_s = 0
        self.windows = 0
        self.split_devices = 0

    @property
    def tally(self) -> Tally:
        """The sum of the partitions' latest tallies."""
        return Tally.total(progress.tally for progress in self._progress.values())

    @property
    def closed_s(self) -> int | None:
        """The time that every partition has reported up to; None until each has reported."""
        if len(self._progress) < self.partitions:
            return None
        return min(progress.closed_s for progress in self._progress.values())

    def update(self, report: Report) -> None:
        """Take a partition's next report, or a repeat of an earlier one."""
        known = self._progress.get(report.partition)
        if isinstance(report, Progress):
            self._progress[report.partition] = report if known is None else _later(known, report)
        elif known is None or report.window_start_s >= known.closed_s:
            chunks = self._pending.setdefault(report.window_start_s, {})
            chunks.setdefault((report.partition, report.chunk), report)

    def closed(self) -> Iterator[Presence]:
        """Give out, once each, the windows that are complete and that the feed is vouched to have reached."""
        closed_s = self.closed_s
        if closed_s is None or not self._begin():
            return
        vouched_s = max(progress.vouched_s for progress in self._progress.values())
        while (start_s := self._next_start_s()) is not None and start_s < min(closed_s, vouched_s):
            chunks = self._pending.pop(start_s, {})
            self._heard_s = start_s if chunks else self._heard_s
            self._next_s, self.windows = start_s + self._window_s, self.windows + 1
            yield self._join(start_s, [chunks[key] for key in sorted(chunks)])

    def _begin(self) -> bool:
        """Fix the first window, once some partition can vouch for where the feed starts."""
        if self._next_s is None:
            starts = [each.windows_from_s for each in self._progress.values() if each.windows_from_s is not None]
            if not starts or not self._pending:
                return False
            self._next_s = self._heard_s = min(starts) - min(starts) % self._window_s
            self._pending = {start_s: chunks for start_s, chunks in self._pending.items() if start_s >= self._next_s}
        return True

    def _next_start_s(self) -> int | None:
        assert self._next_s is not None
        return self._next_s if self._next_s - self._heard_s <= MAX_GAP_S else min(self._pending, default=None)

    def _join(self, start_s: int, chunks: list[PresenceChunk]) -> Presence:
        if not chunks:
            return Presence(start_s, np.zeros(0, np.int64), np.zeros(0, np.int32))
        keys = np.concatenate([chunk.device_key for chunk in chunks])
        hexagon = np.concatenate([chunk.hexagon for chunk in chunks])
        order = np.argsort(keys)
        first = np.ones(len(keys), np.bool_)
        first[1:] = np.diff(keys[order]) != 0
        if not first.all():
            self.split_devices += int(np.count_nonzero(~first))
            order = np.lexsort((hexagon, np.concatenate([chunk.age_s for chunk in chunks]), keys))[first]
        return Presence(start_s, keys[order], hexagon[order])

    def forget(self, device_keys: Int64s) -> None:
        """Drop the devices with these keys from the windows that are still open."""
        for chunks in self._pending.values():
            for key, chunk in chunks.items():
                kept = ~np.isin(chunk.device_key, device_keys)
                rows = (chunk.device_key[kept], chunk.hexagon[kept], chunk.age_s[kept])
                chunks[key] = replace(chunk, device_key=rows[0], hexagon=rows[1], age_s=rows[2])

    def snapshot(self) -> Snapshot:
        """Copy the state. Chunks are never changed, so their arrays are shared."""
        chunks = [chunk for window in self._pending.values() for chunk in window.values()]
        return {
            "progress": [{**vars(each), "tally": each.tally.snapshot()} for each in self._progress.values()],
            "pending": {str(number): dict(vars(chunk)) for number, chunk in enumerate(chunks)},
            "marks": [self._next_s, self._heard_s, self.windows, self.split_devices],
        }

    @classmethod
    def restore(cls, settings: Settings, partitions: int, snapshot: Snapshot) -> Self:
        """Rebuild from a snapshot."""
        publisher = cls(settings, partitions)
        for chunk in snapshot["pending"].values():
            publisher.update(PresenceChunk(**chunk))
        for each in snapshot["progress"]:
            publisher.update(Progress(**{**each, "tally": Tally.restore(each["tally"])}))
        publisher._next_s, publisher._heard_s, publisher.windows, publisher.split_devices = snapshot["marks"]
        return publisher


def _later(known: Progress, new: Progress) -> Progress:
    """Keep the further of two reports: a replay, or a worker that has been replaced, repeats earlier ones."""
    further = max(new, known, key=lambda each: (each.closed_s, each.tally.events.get("accepted", 0)))
    return replace(further, vouched_s=max(known.vouched_s, new.vouched_s))
