"""The worker's loops: follow the group's assignment, fetch for the agents, keep clocks together, and checkpoint."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

from aiokafka import errors

from cellprint.errors import SettingsError, StateError
from cellprint_stream.kafka.connection import COUNTS, EVENTS, GROUP, INTERNAL, BrokerError, Connection
from cellprint_stream.kafka.logs import log
from cellprint_stream.kafka.reader import LINGER_MS, Bounds, OffsetGoneError, Place, Reader
from cellprint_stream.kafka.records import Records
from cellprint_stream.kafka.sender import Sender
from cellprint_stream.kafka.worker.app import BatchApp
from cellprint_stream.kafka.worker.assignor import StickyAssignor
from cellprint_stream.kafka.worker.clocks import IdleTimer
from cellprint_stream.kafka.worker.jobs import Job, Plant, PublisherJob, TrackerJob
from cellprint_stream.kafka.worker.lane import ComputeThread, Lane, TrackerLane
from cellprint_stream.kafka.worker.pace import Pace
from cellprint_stream.kafka.worker.published import bar_published_windows
from cellprint_stream.kafka.worker.timekeeper import Timekeeper

_BEAT_S = 0.2
_COMMIT_S = 5
_LAST_CHECKPOINT_S = 2.5
_LEAVE_S = 1
_OUT_OF_TOUCH_S = 10


class _Batch(NamedTuple):
    lane: Lane[Job]
    records: Records


class Worker:
    """One member of the consumer group. Call `run` once."""

    def __init__(self, connection: Connection, plant: Plant, pace: Pace) -> None:
        self._connection, self._plant, self._pace = connection, plant, pace
        self._events, self._internal = plant.topics[EVENTS].name, plant.topics[INTERNAL].name
        self._lanes: dict[Place, Lane[Job]] = {}
        self._timekeeper = Timekeeper(plant, pace)
        self._joined = False
        self._changed, self._stopping = asyncio.Event(), asyncio.Event()
        self._failure: asyncio.Future[None] = asyncio.Future()
        # The Publisher mostly waits for the disk and for OpenDP, and should hold up no match meanwhile.
        self._tracking, self._publishing = ComputeThread(), ComputeThread()
        self._reader = Reader(connection, [self._events, self._internal, plant.topics[COUNTS].name])
        self._sender = Sender(connection)
        sticky = StickyAssignor(plant.store.id, [self._events, self._internal])
        self._app = BatchApp(connection, sticky, pace.session_timeout_s)
        for topic in (self._events, self._internal):
            self._app.batch_agent(topic, self._take)

    @property
    def unready(self) -> str | None:
        """Why the worker is not ready, if it is not."""
        if self._stopping.is_set() or not self._joined:
            return "stopping" if self._stopping.is_set() else "joining the consumer group"
        return "cannot read from Kafka" if self._reader.outage.lasted_s > _OUT_OF_TOUCH_S else None

    @property
    def busy_s(self) -> float:
        """How long the longest step that is under way has taken."""
        return max(self._tracking.busy_s, self._publishing.busy_s)

    def stop(self) -> None:
        """Make `run` checkpoint what it can in a few seconds, and return."""
        self._stopping.set()

    async def run(self) -> None:
        """Work until `stop`, or raise the first error. Either way, leave the group so that others take over at once."""
        ends: list[asyncio.Future[Any]] = [asyncio.create_task(it) for it in (self._work(), self._stopping.wait())]
        try:
            done, _ = await asyncio.wait([*ends, self._failure], return_when=asyncio.FIRST_COMPLETED)
            for finished in done:
                finished.result()
            with suppress(TimeoutError):
                last = asyncio.gather(*(lane.checkpoint() for lane in self._lanes.values()))
                await asyncio.wait_for(last, _LAST_CHECKPOINT_S)
        finally:
            with suppress(TimeoutError, errors.KafkaError):
                await asyncio.wait_for(self._app.leave_group(), _LEAVE_S)

    async def _work(self) -> None:
        await self._tracking(self._plant.store.galleries.index_supplied)
        async with self._reader, self._sender:
            try:
                await self._app.start()
            except errors.KafkaError as error:
                cause = type(error).__name__
                raise BrokerError(f"lost Kafka at {self._connection.broker} while starting: {cause}") from None
            await asyncio.gather(
                self._repeat(self._follow_assignment, 0),
                self._repeat(self._fetch, 0),
                self._repeat(self._keep_clocks, _BEAT_S),
                self._repeat(self._nudge_blocked, _BEAT_S),
                self._repeat(self._checkpoint_due, min(1, self._pace.checkpoint_s / 2)),
                self._repeat(self._show_lag, 1),
                self._repeat(self._commit_offsets, _COMMIT_S),
                self._watch_group(),
            )

    async def _repeat(self, task: Callable[[], Awaitable[None]], pause_s: float) -> None:
        while not self._stopping.is_set():
            await task()
            await asyncio.sleep(pause_s)

    async def _watch_group(self) -> None:
        """Raise what keeps the worker out of its group. A killed worker of another store leaves with its session."""
        group, deadline = self._connection.name(GROUP), math.inf
        while True:
            await asyncio.sleep(1)
            try:
                await self._app.check_group()
                deadline = math.inf if self._joined else deadline
            except errors.InconsistentGroupProtocolError:
                deadline = min(deadline, time.monotonic() + self._pace.session_timeout_s + 3)
                self._joined = False
                if time.monotonic() > deadline:
                    raise SettingsError(
                        f"the group {group} has workers with another state store: give them all the same --state "
                        "directory, or give these another --prefix"
                    ) from None
            except errors.GroupAuthorizationFailedError:
                raise BrokerError(
                    f"not authorized to join the group {group}: grant the ACLs in docs/kafka.md"
                ) from None
            except errors.InvalidSessionTimeoutError:
                raise SettingsError("--session-timeout is outside the range that the broker allows") from None
            except errors.KafkaError as error:
                self._plant.notices.warn(f"trouble with the group {group} ({type(error).__name__}); retrying")

    async def _follow_assignment(self) -> None:
        places = await self._app.next_assignment()
        if any(topic == self._events and number >= self._plant.store.partitions for topic, number in places):
            raise SettingsError(
                f"{self._events} now has more than the {self._plant.store.partitions} partitions that the state was "
                "built with, so subjects have moved between them: start afresh with a new --state and --prefix"
            )
        for lane in list(self._lanes.values()):
            if lane.place not in places or lane.job.superseded:
                await self._drop(lane)
        wanted = sorted(place for place in places - self._lanes.keys() if place[0] == self._events or place[1] == 0)
        for place, bounds in (await self._reader.bounds(wanted)).items():
            await self._add(place, bounds)
        self._joined = True
        held = ", ".join(sorted((str(lane.job.name) for lane in self._lanes.values()), key=lambda it: (len(it), it)))
        log.info("holding: %s", held or "nothing, as there are more workers than partitions")

    async def _add(self, place: Place, bounds: Bounds) -> None:
        """Restore a partition's stage, which decides where reading goes on: committed offsets play no part."""
        lane: Lane[Job]
        if place[0] == self._events:
            tracking = await self._tracking(TrackerJob, self._plant, place[1])
            timer = IdleTimer(self._pace.idle_timeout_s)
            lane = TrackerLane(place, tracking, bounds, self._tracking, self._sender, timer)
        else:
            await bar_published_windows(self._plant.store, self._reader, self._plant.topics[COUNTS])
            lane = Lane(
                place, await self._publishing(PublisherJob, self._plant), bounds, self._publishing, self._sender
            )
        if lane.job.offset is None:
            # Retention moves the start of the log, and a replay must begin where this reading did.
            await lane.checkpoint()
        self._lanes[place] = lane
        self._changed.set()

    async def _drop(self, lane: Lane[Job]) -> None:
        del self._lanes[lane.place]
        await lane.close()

    async def _fetch(self) -> None:
        """Fetch for the partitions that have room and are not too far ahead, and pass each batch to its agent."""
        self._changed.clear()
        limit_s = self._timekeeper.fetch_limit_s(self._trackers())
        lanes = {place: lane for place, lane in self._lanes.items() if lane.wants_records(limit_s)}
        if not lanes:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _BEAT_S)
            return
        behind = any(lane.fetch_offset < lane.end for lane in lanes.values())
        offsets = {place: lane.fetch_offset for place, lane in lanes.items()}
        try:
            answers = await self._reader.fetch(offsets, 0 if behind else LINGER_MS)
        except OffsetGoneError as error:
            await self._recover(lanes[error.place], await self._explain_gone(lanes[error.place]))
            return
        for fetched in answers:
            lane = lanes[fetched.place]
            if lane.open and lane.saw(fetched):
                await self._app.deliver(lane.place, lane.fetch_offset, _Batch(lane, fetched.records))

    async def _explain_gone(self, lane: Lane[Job]) -> StateError:
        (topic, number), offset = lane.place, lane.fetch_offset
        first, end = (await self._reader.bounds([lane.place]))[lane.place]
        cause = "retention has deleted records that were never read" if offset < first else "the topic has lost records"
        return StateError(
            f"the checkpoint of {topic} partition {number} is at offset {offset}, but the topic holds {first} to "
            f"{end}: {cause}. Start from what is left with a new --state; no window will be noised again"
        )

    async def _take(self, batch: _Batch) -> None:
        """Be the agents' body. Faust would restart an agent that raised, and lose its batch, so errors end the run."""
        try:
            await self._drive(batch.lane, batch.records)
        except Exception as error:
            if not self._failure.done():
                self._failure.set_exception(error)

    async def _drive(self, lane: Lane[Job], records: Records | None = None) -> None:
        if self._stopping.is_set() or self._failure.done():
            return
        try:
            await lane.work(records)
        except StateError as error:
            await self._recover(lane, error)
        self._changed.set()

    async def _recover(self, lane: Lane[Job], error: StateError) -> None:
        """Raise the error, unless the worker was left behind in a freeze: what it needs may rightly be gone."""
        if lane.open and not lane.job.superseded:
            raise error
        if lane.open:
            await self._drop(lane)
            self._app.assign()

    async def _nudge_blocked(self) -> None:
        for lane in list(self._lanes.values()):
            if lane.blocked and not lane.working:
                await self._drive(lane)

    def _trackers(self) -> dict[int, TrackerLane]:
        return {lane.place[1]: lane for lane in self._lanes.values() if isinstance(lane, TrackerLane)}

    async def _keep_clocks(self) -> None:
        await self._sender.send(await self._timekeeper.advances(self._trackers()))

    async def _checkpoint_due(self) -> None:
        for lane in list(self._lanes.values()):
            if lane.open and lane.checkpoint_due(self._pace.checkpoint_s) and await lane.checkpoint():
                self._plant.metrics.saw_checkpoint(lane.job.name)

    async def _show_lag(self) -> None:
        """Keep the lag of partitions that are not being fetched up to date."""
        waiting = [lane for lane in self._lanes.values() if lane.out_of_sight]
        bounds = await self._reader.bounds(lane.place for lane in waiting)
        for lane in waiting:
            lane.end = bounds[lane.place].end
            if not lane.working:
                await self._drive(lane)

    async def _commit_offsets(self) -> None:
        if self._lanes:
            await self._app.commit_offsets({place: lane.done_offset for place, lane in self._lanes.items()})
