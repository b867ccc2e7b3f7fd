"""A Faust app whose agents are fed whole batches. Every private name of Faust that Cellprint uses is in this file.

Faust keeps the worker in its consumer group, on a thread of its own, so no amount of scoring delays a heartbeat. Its
own fetching stays paused, since it costs 170 us a record, and its tables and recovery are left out: state comes from
checkpoints. A rebalance therefore stops nothing but the partitions that move.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, cast

import aiokafka
import faust
from aiokafka import TopicPartition, errors
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from cellprint_stream.kafka.connection import GROUP, Connection
from cellprint_stream.kafka.reader import Place
from cellprint_stream.kafka.worker.assignor import StickyAssignor

_NEVER_MS = 2**31 - 1


class _Boot(BootStrategy):
    def server(self) -> Iterable[Any]:
        return [self.app.consumer, self.app.agents, self.app.topics]


class _AsItIs(faust.Schema[Any, Any]):
    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class _Listener(aiokafka.ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, thread: "_GroupThread") -> None:
        self._thread = thread

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        """Carry on: most partitions come back, and work on one that does not is only repeated."""

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        app, member = cast(BatchApp, self._thread.app), self._thread._ensure_consumer()
        member.pause(*assigned)
        app.sticky.generation = member._coordinator.generation
        app.loop.call_soon_threadsafe(app.assign, {(topic, number) for topic, number in assigned})


class _GroupThread(driver.AIOKafkaConsumerThread):
    def _create_consumer(self, loop: asyncio.AbstractEventLoop) -> aiokafka.AIOKafkaConsumer:
        app = cast(BatchApp, self.app)
        return aiokafka.AIOKafkaConsumer(
            **app.connection.client_options,
            group_id=app.connection.name(GROUP),
            partition_assignment_strategy=[app.sticky],
            session_timeout_ms=app.session_timeout_s * 1000,
            rebalance_timeout_ms=app.session_timeout_s * 1000,
            heartbeat_interval_ms=1000,
            max_poll_interval_ms=_NEVER_MS,
            metadata_max_age_ms=30_000,
            enable_auto_commit=False,
        )

    def on_crash(self, msg: str, *fmt: Any, **kwargs: Any) -> None:
        """Print no traceback: the error is raised from `start`."""


class _GroupMember(driver.Consumer):
    RebalanceListener = _Listener

    def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return _GroupThread(self, loop=self.loop, beacon=self.beacon)

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would warn that it has fetched nothing."""


class _Transport(driver.Transport):
    Consumer = _GroupMember


class BatchApp(faust.App):
    """Joins the group, reports each share that it is given, and hands the batches given to `deliver` to agents."""

    BootStrategy = _Boot

    def __init__(self, connection: Connection, sticky: StickyAssignor, session_timeout_s: int) -> None:
        super().__init__(connection.name(GROUP), web_enabled=False, loop=asyncio.get_running_loop())
        self.connection, self.sticky, self.session_timeout_s = connection, sticky, session_timeout_s
        self._places: set[Place] = set()
        self._assigned = asyncio.Event()

    def assign(self, places: set[Place] | None = None) -> None:
        """Wake `next_assignment`, with a new share or the same again."""
        self._places = self._places if places is None else places
        self._assigned.set()

    def batch_agent(self, topic: str, handle: Callable[[Any], Awaitable[None]]) -> None:
        """Subscribe to a topic, with an agent that awaits `handle` for each batch in turn."""

        async def agent(batches: faust.StreamT[Any]) -> None:
            async for batch in batches:
                await handle(batch)

        self.agent(self.topic(topic, schema=_AsItIs(), acks=False), name=topic)(agent)

    async def next_assignment(self) -> set[Place]:
        """Wait for a new share, take the latest, and route its partitions to the agents."""
        await self._assigned.wait()
        self._assigned.clear()
        places = self._places
        await self.topics.on_partitions_assigned({TP(*place) for place in places})
        return places

    async def deliver(self, place: Place, offset: int, batch: object) -> None:
        """Queue a batch for its topic's agent."""
        message = ConsumerMessage(*place, offset, 0.0, 0, None, None, cast(bytes, batch), None, tp=TP(*place))
        # Streams skip messages of another generation. This one never changes, as `_Listener` doesn't report to Faust.
        message.generation_id = self.consumer_generation_id
        await self.consumer.callback(message)  # type: ignore[attr-defined]

    async def check_group(self) -> None:
        """Raise the error, if any, that keeps this worker out of its group. The next attempt to join follows."""

        async def check() -> None:
            self._member._coordinator.check_errors()

        await self._in_group_thread(check())

    async def commit_offsets(self, offsets: Mapping[Place, int]) -> None:
        """Tell lag tools how far partitions are read. Nothing else uses this, so it may fail."""
        with suppress(errors.KafkaError, TimeoutError):
            committing = self._member.commit({TopicPartition(*place): offset for place, offset in offsets.items()})
            await asyncio.wait_for(self._in_group_thread(committing), 1)

    async def leave_group(self) -> None:
        """Let the others take over now, and not when the session runs out."""
        if cast(Any, self.consumer)._thread._consumer is not None:
            await self._in_group_thread(self._member.stop())

    async def on_started(self) -> None:
        self.tables._tables_registered.set()  # type: ignore[attr-defined]
        self.flow_control.resume()

    @property
    def _member(self) -> aiokafka.AIOKafkaConsumer:
        return cast(Any, self.consumer)._thread._ensure_consumer()

    async def _in_group_thread(self, work: Any) -> None:
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, cast(Any, self.consumer)._thread.thread_loop))

    def _new_transport(self) -> driver.Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """Faust keeps nothing on disk here."""
