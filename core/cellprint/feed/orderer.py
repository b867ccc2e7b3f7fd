"""Puts one partition's log into event-time order, and decides which events cannot be used.

Every decision depends on the log alone. An event takes effect only once the clock has passed it, and no later event
is accepted before the clock, so the order is the same however the log is cut into batches.
"""

from dataclasses import astuple
from typing import Self

import numpy as np

from cellprint.arrays import Snapshot, Texts
from cellprint.feed.clock import Clock
from cellprint.feed.events import AHEAD_OF_CLOCK, LATE, Advance, Begin, Control, End, EventBatch, Fence, SetAside
from cellprint.feed.span import LONE_MS, STRAY_MS, vouched_first
from cellprint.feed.waiting import Waiting
from cellprint.settings import Settings
from cellprint.tables.hashing import text_keys

CHECK_EVERY = 65_536
"""Events between checks of `max_waiting`. They fall at fixed places in the log, so that a replay repeats them."""


class Orderer:
    """Holds at most `max_waiting` events ahead of the clock, give or take `CHECK_EVERY`; the furthest are set aside.

    `first_s` is a time that no usable event precedes, known once the clock starts. `ends` are the `End` records that
    the reader of `waiting` has yet to act on.
    """

    def __init__(self, settings: Settings) -> None:
        self._max_waiting = settings.max_waiting
        self.clock = Clock(settings.lateness_s)
        self.waiting = Waiting()
        self.ends: list[End] = []
        self.first_s: int | None = None
        self.windows_from_s: int | None = None
        self._read = 0
        self._fence_s: int | None = None

    def update(self, item: EventBatch | Control) -> list[SetAside]:
        """Take the next item of the log, and return the events that it rules out."""
        aside = self._add(item) if isinstance(item, EventBatch) else self._obey(item)
        return [part for part in aside if len(part.events)]

    def _add(self, events: EventBatch) -> list[SetAside]:
        aside = []
        if self._fence_s is not None:
            beyond = events.ts_ms >= self._fence_s * 1000
            aside, events = [SetAside(AHEAD_OF_CLOCK, events[beyond])], events[~beyond]
        keys, done = text_keys(events.subject), 0
        while done < len(events):
            until = done + CHECK_EVERY - self._read % CHECK_EVERY
            late = self.clock.update(keys[done:until], events.ts_ms[done:until].copy())
            part = events if len(late) == len(events) else events[done : done + len(late)]
            if late.any():
                aside.append(SetAside(LATE, part[late]))
                part = part[~late]
            self.waiting.add(part)
            done, self._read = done + len(late), self._read + len(late)
            aside += self._start(vouched=True)
            if self._read % CHECK_EVERY == 0 and len(self.waiting) > self._max_waiting:
                passed = self.waiting.count_before(self.clock.at_s or 0)
                aside.append(SetAside(AHEAD_OF_CLOCK, self.waiting.take_after(passed + self._max_waiting)))
        return aside

    def _obey(self, control: Control) -> list[SetAside]:
        if not isinstance(control, Advance):
            self._fence_s = control.at_s if isinstance(control, Fence) else None
        if isinstance(control, Fence) or control.at_s < (self.clock.at_s or 0):
            return []
        if isinstance(control, Begin) and self.windows_from_s is None:
            self.windows_from_s = control.windows_from_s
        self.clock.advance(control.at_s)
        if not isinstance(control, End):
            return self._start(vouched=False)
        self.ends.append(control)
        beyond = self.waiting.take_after(self.waiting.count_before(control.at_s))
        return [SetAside(AHEAD_OF_CLOCK, beyond), *self._start(vouched=True)]

    def _start(self, vouched: bool) -> list[SetAside]:
        """If the clock has just started, fix where the feed begins."""
        at_s = self.clock.at_s
        if self.first_s is not None or at_s is None:
            return []
        strays = self.waiting.take_first(self.waiting.count_before(at_s - STRAY_MS // 1000))
        events = self.waiting.events
        self.first_s = min(at_s, int(events.ts_ms[0]) // 1000) if len(events) else at_s
        if vouched and len(events):
            firsts = np.unique(text_keys(events.subject), return_index=True)[1]
            self.windows_from_s = vouched_first(events.ts_ms[firsts], LONE_MS) // 1000
        return [SetAside(LATE, strays)]

    def forget(self, devices: Texts) -> int:
        """Drop these devices' waiting events, and return how many there were."""
        keys = text_keys(devices)
        self.clock.forget(keys)
        theirs = np.isin(text_keys(self.waiting.events.device), keys)
        self.waiting.drop(theirs)
        return int(theirs.sum())

    def snapshot(self) -> Snapshot:
        """Copy the state."""
        return {
            "clock": self.clock.snapshot(),
            "waiting": self.waiting.snapshot(),
            "ends": [list(astuple(end)) for end in self.ends],
            "marks": [self.first_s, self.windows_from_s, self._read, self._fence_s],
        }

    @classmethod
    def restore(cls, settings: Settings, snapshot: Snapshot) -> Self:
        """Rebuild from a snapshot, sharing nothing mutable with it."""
        orderer = cls(settings)
        orderer.clock = Clock.restore(settings.lateness_s, snapshot["clock"])
        orderer.waiting = Waiting.restore(snapshot["waiting"])
        orderer.ends = [End(*end) for end in snapshot["ends"]]
        orderer.first_s, orderer.windows_from_s, orderer._read, orderer._fence_s = snapshot["marks"]
        return orderer
