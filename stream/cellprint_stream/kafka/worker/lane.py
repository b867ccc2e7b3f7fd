"""Drives one assigned partition: its job on a compute thread, its output to Kafka, and its checkpoints."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from cellprint_stream.kafka.reader import Bounds, Fetched, Place
from cellprint_stream.kafka.records import Records
from cellprint_stream.kafka.sender import Sender
from cellprint_stream.kafka.worker.clocks import IdleTimer, Standing
from cellprint_stream.kafka.worker.jobs import Job, TrackerJob

_Result = TypeVar("_Result")
_Job = TypeVar("_Job", bound=Job, covariant=True)

_FETCHES_AHEAD = 2
_ADVANCE_EVERY_S = 0.5
_CHECKPOINT_SHARE = 0.05
"""Checkpoints are spaced further apart than asked if they would take more of the time than this."""


class ComputeThread:
    """The only thread that touches its stages, so that the event loop is free to fetch, send and stop."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "compute")
        self._busy_since: float | None = None

    @property
    def busy_s(self) -> float:
        """How long the present call has taken."""
        since = self._busy_since
        return 0.0 if since is None else time.monotonic() - since

    async def __call__(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        def timed() -> _Result:
            self._busy_since = time.monotonic()
            try:
                return function(*arguments)
            finally:
                self._busy_since = None

        return await asyncio.get_running_loop().run_in_executor(self._executor, timed)


class Lane(Generic[_Job]):
    """`fetch_offset` runs ahead of the job's offset by the fetches that are `queued` for the agent."""

    def __init__(self, place: Place, job: _Job, bounds: Bounds, compute: ComputeThread, sender: Sender) -> None:
        self.place, self.job = place, job
        self.fetch_offset = self.done_offset = bounds.first if job.offset is None else job.offset
        self.end, self.queued = bounds.end, 0
        self._fetched_at = time.monotonic()
        self.blocked, self.open = job.blocked, True
        self._compute, self._sender = compute, sender
        self._turn = asyncio.Lock()
        self._unsaved, self._sound = job.offset is None, True
        self._saved_at, self._save_took_s = time.monotonic(), 0.0

    def wants_records(self, limit_s: float) -> bool:
        """Tell whether there is room for another fetch, given the clock beyond which partitions must wait."""
        return self.open and not self.blocked and self.queued < _FETCHES_AHEAD

    @property
    def out_of_sight(self) -> bool:
        """Whether `end` is stale, because the partition has not been fetched lately."""
        return time.monotonic() - self._fetched_at > 1

    @property
    def working(self) -> bool:
        """Whether a step or a snapshot is under way."""
        return self._turn.locked()

    def saw(self, fetched: Fetched) -> bool:
        """Note a fetch, and return whether it has anything for `work`."""
        moved = fetched.records.next_offset > self.fetch_offset
        self.fetch_offset, self.end = fetched.records.next_offset, fetched.end
        self.queued += moved
        self._fetched_at = time.monotonic()
        return moved

    async def work(self, records: Records | None = None) -> None:
        """Step the job, with any new records, and send its output, until it has to wait."""
        async with self._turn:
            more = True
            self._unsaved |= records is not None
            while more and self.open and self._sound:
                offset = self.done_offset if records is None else records.next_offset
                # If either of these fails, output is missing, and nothing more may be sent or stored.
                self._sound = False
                parcels, more = await self._compute(self.job.step, records, max(0, self.end - offset))
                await self._sender.send(parcels)
                self._sound = True
                self._unsaved |= bool(parcels)
                self.queued -= records is not None
                self.done_offset, self.blocked, records = offset, self.job.blocked and not more, None

    async def close(self) -> None:
        """Give the partition up. A step that is under way is the last."""
        self.open = False
        await self._compute(self.job.close)

    def checkpoint_due(self, every_s: float) -> bool:
        """Whether it is time for a checkpoint."""
        return time.monotonic() - self._saved_at >= max(every_s, self._save_took_s / _CHECKPOINT_SHARE)

    async def checkpoint(self) -> bool:
        """Bring the stored checkpoint up to date if the job is drained, and return whether it is up to date.

        1. Snapshot the stage, between two steps. All its output so far has been handed to the sender.
        2. Wait until Kafka has acknowledged that output.
        3. Store the snapshot, named by its offset.

        After a crash before 3 ends, the next owner starts from the checkpoint before, and repeats the output since
        then: the same values under the same keys. So delivery is at least once, and never has a gap.
        """
        async with self._turn:
            started = time.monotonic()
            if not (self._sound and self.job.drained):
                return False
            save = await self._compute(self.job.checkpoint, self.done_offset) if self._unsaved else None
            self._unsaved, took_s = False, time.monotonic() - started
        if save is not None:
            await self._sender.flush()
            started = time.monotonic()
            await asyncio.to_thread(save)
            self._save_took_s = took_s + time.monotonic() - started
        self._saved_at = time.monotonic()
        return True


class TrackerLane(Lane[TrackerJob]):
    """A partition of the input, which may be idle."""

    def __init__(
        self, place: Place, job: TrackerJob, bounds: Bounds, compute: ComputeThread, sender: Sender, timer: IdleTimer
    ) -> None:
        super().__init__(place, job, bounds, compute, sender)
        self._timer, self._moves = timer, job.moves
        self._advanced_s, self._advanced_at = 0, 0.0

    def wants_records(self, limit_s: float) -> bool:
        clock_s = self.job.clock_s
        return super().wants_records(limit_s) and (clock_s is None or clock_s <= limit_s)

    def advance_s(self, target_s: int | None) -> int | None:
        """Return the time of the Advance that is due, if any. Only a partition that is read to its end gets one."""
        standing = self.standing()
        if standing.unread or time.monotonic() - self._advanced_at < _ADVANCE_EVERY_S:
            return None
        due_s = self._timer.advance_s(target_s)
        if due_s is None or due_s <= max(standing.clock_s or 0, self._advanced_s):
            return None
        self._advanced_s, self._advanced_at = due_s, time.monotonic()
        return due_s

    def saw(self, fetched: Fetched) -> bool:
        if fetched.records.next_offset >= fetched.written:
            self._timer.saw_end(time.monotonic())
        return super().saw(fetched)

    def standing(self) -> Standing:
        """Describe the partition to the others."""
        if self._moves != self.job.moves:
            self._moves = self.job.moves
            self._timer.saw_move()
        behind = self.fetch_offset < self.end
        unread = behind or self.queued > 0 or self.blocked
        return Standing(self.job.clock_s, unread, self.job.fed, idle=self._timer.idle and not behind)
