"""The stretch of time that a finite feed really covers, when a few of its subjects may have wrong clocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from cellprint.arrays import Int64s
from cellprint.feed.events import MAX_TS_MS, Begin, Control, End, EventBatch, Fence
from cellprint.times import DAY_S, HOUR_S

STRAY_MS = 180 * DAY_S * 1000
"""A lone subject this far outside everyone else's time has a wrong clock: its events there are set aside."""

LONE_MS = HOUR_S * 1000
"""A lone subject this far outside everyone else's time is still profiled and scored, but adds no window."""


def vouched_last(last_ms: Int64s, gap_ms: int) -> int:
    """Return the latest of the subjects' last times, passing over lone ones more than `gap_ms` after the rest.

    One subject in a hundred may be passed over, and at least one if there are three.

    >>> vouched_last(np.array([10, 12, 500]), gap_ms=100)
    12
    """
    lone = max(1, len(last_ms) // 100) if len(last_ms) >= 3 else 0
    latest = np.sort(last_ms)[::-1][: lone + 1]
    gaps = np.flatnonzero(latest[:-1] - latest[1:] > gap_ms)
    return int(latest[gaps[-1] + 1 if len(gaps) else 0])


def vouched_first(first_ms: Int64s, gap_ms: int) -> int:
    """Mirror `vouched_last` for the subjects' first times."""
    return -vouched_last(-first_ms, gap_ms)


@dataclass(frozen=True)
class FeedSpan:
    """Events are believed from `from_ms` to `until_ms`; windows cover `windows_from_ms` to `windows_until_ms`."""

    from_ms: int
    until_ms: int
    windows_from_ms: int
    windows_until_ms: int

    @classmethod
    def of(cls, first_ms: Int64s, last_ms: Int64s) -> Self:
        """Find the span from each subject's first and last event time. There must be at least one subject."""
        return cls(
            vouched_first(first_ms, STRAY_MS) - STRAY_MS,
            vouched_last(last_ms, STRAY_MS) + STRAY_MS,
            vouched_first(first_ms, LONE_MS),
            vouched_last(last_ms, LONE_MS),
        )

    def frame(self, batches: Iterable[EventBatch], keep_open: bool = False) -> Iterator[EventBatch | Control]:
        """Put `Begin` before batches that are in time order, and `End` after them unless `keep_open`.

        Control records go to every partition, so that all agree on when the feed starts and stops. Events before
        the span follow `Begin`, which makes them late, and those after it follow a `Fence`.
        """
        early: list[EventBatch] = []
        last_ms: int | None = None
        fenced = False
        for batch in batches:
            believed = batch.ts_ms[(batch.ts_ms >= self.from_ms) & (batch.ts_ms <= self.until_ms)]
            if last_ms is None and not len(believed):
                early.append(batch)
                continue
            if last_ms is None:
                yield Begin(int(believed[0]) // 1000, self.windows_from_ms // 1000)
                yield from early
            last_ms = int(believed[-1]) if len(believed) else last_ms or 0
            if not fenced and len(batch) and batch.ts_ms[-1] > self.until_ms:
                fenced = True
                yield Fence(last_ms // 1000 + 1)
            yield batch
        if last_ms is not None and not keep_open:
            yield End(last_ms // 1000 + 1, self.windows_until_ms // 1000 + 1)
        elif fenced:
            yield Fence(MAX_TS_MS // 1000)
