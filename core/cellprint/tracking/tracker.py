"""The Tracker: one partition's log in; matches, presence and sealed profiles out.

Its matches, presence and profiles depend on the log and the galleries alone. Work is done in steps, each of which
takes every event before some second that the clock has passed and emits all that is due by then. Where the steps
fall changes only how the output is batched, so they are chosen for speed.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from cellprint.arrays import Int32s, Snapshot, Texts
from cellprint.feed.events import FORGOTTEN, Control, End, EventBatch, SetAside
from cellprint.feed.orderer import Orderer
from cellprint.profiles.profiles import Profiles
from cellprint.publishing.grid import OFF_MAP, Grid
from cellprint.scoring.gallery import Gallery
from cellprint.settings import Settings
from cellprint.tables.hashing import NO_KEY, text_keys
from cellprint.tables.numbering import ABSENT
from cellprint.tracking.epoch import Epoch
from cellprint.tracking.matches import MatchBatch
from cellprint.tracking.presence import Whereabouts
from cellprint.tracking.reports import Progress, Report
from cellprint.tracking.tally import Tally

PACE_S = 300
"""A step is taken at every tick and window's end, and otherwise this often in event time."""
STEP_EVENTS = 65_536
STEP_WINDOWS = 48


@dataclass(frozen=True)
class Shard:
    """One partition's profiles of an epoch that has ended."""

    epoch: int
    profiles: Profiles


@dataclass(frozen=True)
class Output:
    """What one call produced. Shards must be stored before anyone is told of the Tracker's new `epoch`."""

    matches: list[MatchBatch] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)
    shards: list[Shard] = field(default_factory=list)
    set_aside: list[SetAside] = field(default_factory=list)


class Tracker:
    """Each call takes at most one step. While `behind`, give it the gallery that it needs, if any, and `resume`.

    >>> tracker = Tracker(Settings(), partition=0, grid=None)
    >>> _ = tracker.update(EventBatch.of([{"device": "d17", "ts": 1717243200, "cell": "A"}]))
    >>> _ = tracker.update(End(1717243201, 1717243201))
    >>> tracker.behind, tracker.tally.events["accepted"]
    (False, 1)
    """

    def __init__(self, settings: Settings, partition: int, grid: Grid | None) -> None:
        self._settings, self.partition, self._grid = settings, partition, grid
        self._orderer = Orderer(settings)
        self._whereabouts = Whereabouts(settings, partition)
        self._epoch: Epoch | None = None
        self._done_s = 0
        self._vouched_s = 0
        self.tally = Tally()
        self.needs_gallery: int | None = None
        self.gallery_epoch: int | None = None

    @property
    def epoch(self) -> int | None:
        """The current epoch, all before which are sealed; None until the clock starts."""
        return self._epoch.number if self._epoch else None

    @property
    def clock_s(self) -> int | None:
        """Events before this second are late; None until the clock starts."""
        return self._orderer.clock.at_s

    @property
    def waiting(self) -> int:
        """Events that have been read and have not yet taken effect."""
        return len(self._orderer.waiting)

    @property
    def open_traces(self) -> int:
        """Traces that have not ended."""
        return len(self._epoch.traces) if self._epoch else 0

    @property
    def behind(self) -> bool:
        """Whether a step is due."""
        return self.clock_s is not None and (
            self._epoch is None or bool(self._orderer.ends) or self._target_s() > self._done_s
        )

    def update(self, item: EventBatch | Control) -> Output:
        """Take the next item of the partition's log."""
        set_aside = self._orderer.update(item)
        for part in set_aside:
            self._count(Tally(rejected={part.reason: len(part.events)}))
        output = self.resume()
        output.set_aside.extend(set_aside)
        return output

    def use_gallery(self, gallery: Gallery | None) -> None:
        """Give the current epoch its gallery, or None if no profiles exist yet."""
        assert self._epoch is not None, "a gallery is given only once the clock has started"
        self._epoch.use_gallery(gallery)
        self.gallery_epoch, self.needs_gallery = self._epoch.number, None

    def resume(self) -> Output:
        """Take a step, if one is due and no gallery is missing."""
        output = Output()
        if self.needs_gallery is not None or not self.behind:
            return output
        if self._epoch is None:
            self._done_s = self._orderer.first_s or 0
            self._epoch = Epoch(self._settings, self._settings.epochs.at(self._done_s))
        epoch, waiting = self._epoch, self._orderer.waiting
        until_s = self._step_end_s(epoch)
        count = waiting.count_before(until_s)
        if epoch.lacks_gallery(waiting.events[:count]):
            self.needs_gallery = epoch.number
        else:
            self._step(epoch, waiting.take_first(count), until_s, output)
        return output

    def _target_s(self) -> int:
        """Return how far the clock lets steps go."""
        if self._orderer.ends:
            return self._orderer.ends[0].at_s
        clock_s, settings = self.clock_s or 0, self._settings
        return max(clock_s - clock_s % pace_s for pace_s in (PACE_S, settings.every_s, settings.window_s))

    def _step_end_s(self, epoch: Epoch) -> int:
        """Bound a step by the epoch, by its events and by the windows that it reports."""
        ts_ms, limits_s = self._orderer.waiting.events.ts_ms, [self._target_s(), epoch.end_s]
        if len(ts_ms) > STEP_EVENTS:
            limits_s.append(int(ts_ms[STEP_EVENTS]) // 1000 + 1)
        if self._grid and (len(ts_ms) or not self._whereabouts.idle):
            busy_s = int(ts_ms[0]) // 1000 if self._whereabouts.idle else self._done_s
            limits_s.append(busy_s + STEP_WINDOWS * self._settings.window_s)
        return max(self._done_s, min(limits_s))

    def _step(self, epoch: Epoch, events: EventBatch, until_s: int, output: Output) -> None:
        ends = self._orderer.ends
        end = ends.pop(0) if ends and ends[0].at_s <= until_s else None
        cells = epoch.number_cells(events)
        matches, tally = epoch.update(events, cells, until_s, final=end is not None)
        output.matches.extend(matches)
        self._count(tally, Tally(events={"accepted": len(events), "pseudonym_only": events.device.null_count}))
        self._done_s = until_s
        self._report(epoch, events, cells, end, output.reports)
        if until_s == epoch.end_s:
            if len(epoch.profiles):
                output.shards.append(Shard(epoch.number, epoch.profiles.profiles()))
            self._begin_epoch()

    def _report(self, epoch: Epoch, events: EventBatch, cells: Int32s, end: End | None, reports: list[Report]) -> None:
        window_s = self._settings.window_s
        closed_s = self._done_s + -self._done_s % window_s if end else self._done_s
        if self._grid:
            keys, hexagons = text_keys(events.device), epoch.hexagons(cells, self._grid)
            self._count(Tally(events={"unplaced": int(np.count_nonzero((hexagons == OFF_MAP) & (keys != NO_KEY)))}))
            reports += self._whereabouts.update(
                events.ts_ms, np.where(keys == NO_KEY, ABSENT, keys), hexagons, closed_s
            )
        self._vouched_s = max(self._vouched_s, end.windows_until_s if end else self._orderer.clock.vouched_s)
        closed_s -= closed_s % window_s
        reports.append(Progress(self.partition, closed_s, self._orderer.windows_from_s, self._vouched_s, self.tally))

    def _begin_epoch(self) -> None:
        """Pass over epochs that hold no event, as far as the clock allows."""
        ts_ms = self._orderer.waiting.events.ts_ms
        next_s = min(self._target_s(), int(ts_ms[0]) // 1000) if len(ts_ms) else self._target_s()
        self._epoch = Epoch(self._settings, self._settings.epochs.at(max(self._done_s, next_s)))
        self.gallery_epoch = None

    def _count(self, *tallies: Tally) -> None:
        self.tally = Tally.total([self.tally, *tallies])

    def forget(self, devices: Texts) -> None:
        """Drop all that is held about these devices. Their waiting events are counted as rejected."""
        if dropped := self._orderer.forget(devices):
            self._count(Tally(rejected={FORGOTTEN: dropped}))
        self._whereabouts.forget(text_keys(devices))
        if self._epoch:
            self._epoch.forget(devices)

    def snapshot(self) -> Snapshot:
        """Copy the state. It holds nothing that depends on the gallery's contents, so a gallery may be rebuilt."""
        return {
            "orderer": self._orderer.snapshot(),
            "whereabouts": self._whereabouts.snapshot(),
            "epoch": self._epoch and self._epoch.snapshot(),
            "marks": [self._done_s, self._vouched_s, self.gallery_epoch],
            "tally": self.tally.snapshot(),
        }

    @classmethod
    def restore(cls, settings: Settings, partition: int, grid: Grid | None, snapshot: Snapshot) -> Self:
        """Rebuild from a snapshot, sharing nothing mutable with it."""
        tracker = cls(settings, partition, grid)
        tracker._orderer = Orderer.restore(settings, snapshot["orderer"])
        tracker._whereabouts = Whereabouts.restore(settings, partition, snapshot["whereabouts"])
        tracker._epoch = snapshot["epoch"] and Epoch.restore(settings, snapshot["epoch"])
        tracker._done_s, tracker._vouched_s, tracker.gallery_epoch = snapshot["marks"]
        tracker.needs_gallery, tracker.tally = tracker.gallery_epoch, Tally.restore(snapshot["tally"])
        return tracker
