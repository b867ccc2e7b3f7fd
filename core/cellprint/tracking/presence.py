"""Where each device was last seen, read off at the end of every window."""

from typing import Self

import numpy as np

from cellprint.arrays import Int32s, Int64s, Snapshot, grown
from cellprint.publishing.grid import OFF_MAP
from cellprint.settings import Settings
from cellprint.tables.numbering import KeyNumbers
from cellprint.tracking.reports import CHUNK_DEVICES, PresenceChunk


class Whereabouts:
    """Keeps about 40 bytes a device, and drops devices once they have been silent for longer than the stay."""

    def __init__(self, settings: Settings, partition: int) -> None:
        self._window_s, self._stay_s, self._partition = settings.window_s, settings.stay_s, partition
        self._devices = KeyNumbers()
        self._hexagon: Int32s = np.zeros(0, np.int32)
        self._seen_ms: Int64s = np.zeros(0, np.int64)
        self._last_event_s: int | None = None
        self.closed_s: int | None = None

    @property
    def idle(self) -> bool:
        """Whether no window has anything to report until another event comes."""
        if self._last_event_s is None or self.closed_s is None:
            return self._last_event_s is None
        return self._last_event_s + self._stay_s < self.closed_s

    def update(self, ts_ms: Int64s, devices: Int64s, hexagons: Int32s, until_s: int) -> list[PresenceChunk]:
        """Take all events before `until_s` in time order, and report the windows that end by then.

        `devices` are keys, with -1 for an event that has none.
        """
        chunks, done = [], 0
        numbers = self._devices.number(devices)
        self._hexagon = grown(self._hexagon, len(self._devices) + 1, OFF_MAP)
        self._seen_ms = grown(self._seen_ms, len(self._devices) + 1)
        while (end_s := self._next_end(ts_ms[done:], until_s)) <= until_s:
            upto = int(np.searchsorted(ts_ms, end_s * 1000))
            self._move(numbers[done:upto], ts_ms[done:upto], hexagons[done:upto])
            chunks += self._report(end_s)
            self.closed_s, done = end_s, upto
        self._move(numbers[done:], ts_ms[done:], hexagons[done:])
        if chunks:
            self._expire(until_s)
        return chunks

    def _next_end(self, ts_ms: Int64s, until_s: int) -> int:
        """Return the end of the next window to close, after passing over those that have nothing to report."""
        if self.idle or self.closed_s is None:
            next_s = min(until_s, int(ts_ms[0]) // 1000) if len(ts_ms) else until_s
            self.closed_s = max(next_s - next_s % self._window_s, self.closed_s or -(2**62))
        return self.closed_s + self._window_s

    def _move(self, numbers: Int32s, ts_ms: Int64s, hexagons: Int32s) -> None:
        if len(numbers):
            # Of repeated positions numpy assigns the last. Events with no device fall on the spare last row.
            self._hexagon[numbers], self._seen_ms[numbers] = hexagons, ts_ms
            self._last_event_s = int(ts_ms[-1]) // 1000

    def _report(self, end_s: int) -> list[PresenceChunk]:
        size = len(self._devices)
        fresh = self._seen_ms[:size] >= (end_s - self._stay_s) * 1000
        present = np.flatnonzero(fresh & (self._hexagon[:size] != OFF_MAP))
        parts = [present[at : at + CHUNK_DEVICES] for at in range(0, max(1, len(present)), CHUNK_DEVICES)]
        return [
            PresenceChunk(
                self._partition,
                end_s - self._window_s,
                chunk,
                len(parts),
                self._devices.keys[part],
                self._hexagon[part],
                (end_s - self._seen_ms[part] // 1000).astype(np.int32),
            )
            for chunk, part in enumerate(parts)
        ]

    def _expire(self, now_s: int) -> None:
        fresh = self._seen_ms[: len(self._devices)] >= (now_s - self._stay_s) * 1000
        if 2 * np.count_nonzero(fresh) < len(fresh):
            self._keep(np.flatnonzero(fresh))

    def _keep(self, rows: Int64s) -> None:
        self._devices = KeyNumbers(self._devices.keys[rows])
        self._hexagon, self._seen_ms = self._hexagon[rows], self._seen_ms[rows]

    def forget(self, devices: Int64s) -> None:
        """Drop the devices with these keys."""
        self._keep(np.flatnonzero(~np.isin(self._devices.keys, devices)))

    def snapshot(self) -> Snapshot:
        """Copy the state."""
        size = len(self._devices)
        columns = {"devices": self._devices.keys, "hexagon": self._hexagon[:size], "seen_ms": self._seen_ms[:size]}
        marks = {"last_event_s": self._last_event_s, "closed_s": self.closed_s}
        return {name: np.array(column) for name, column in columns.items()} | marks

    @classmethod
    def restore(cls, settings: Settings, partition: int, snapshot: Snapshot) -> Self:
        """Rebuild from a snapshot, sharing nothing with it."""
        restored = cls(settings, partition)
        restored._devices = KeyNumbers(snapshot["devices"])
        restored._hexagon, restored._seen_ms = np.array(snapshot["hexagon"]), np.array(snapshot["seen_ms"])
        restored._last_event_s, restored.closed_s = snapshot["last_event_s"], snapshot["closed_s"]
        return restored
