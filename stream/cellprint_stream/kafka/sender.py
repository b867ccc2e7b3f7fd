"""The one way in which records are sent: in whole batches, through aiokafka's idempotent producer.

A partition has one batch under way at a time, and nothing is sent after a failure. So a partition holds a prefix of
what was given to `send`, in order and once, however often a batch had to be retried.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, Self, TypeVar

import pyarrow as pa
from aiokafka import AIOKafkaProducer, errors

from cellprint_stream.kafka.connection import BrokerError, Connection
from cellprint_stream.kafka.logs import Outage
from cellprint_stream.kafka.records import Packed, pack

_Result = TypeVar("_Result")


class Parcel(NamedTuple):
    """Batches for one partition. Making one is the costly part of sending, and may be done on any thread."""

    topic: str
    partition: int
    batches: list[Packed]

    @classmethod
    def of(cls, topic: str, partition: int, keys: pa.Array, values: pa.Array, compression: str) -> Self:
        """Pack columns of keys and values."""
        return cls(topic, partition, list(pack(keys, values, compression)))

    @classmethod
    def few(cls, topic: str, partition: int, key: bytes | None, values: Sequence[bytes]) -> Self:
        """Pack a few values under one key, uncompressed."""
        keys = pa.array([key] * len(values), pa.binary())
        return cls.of(topic, partition, keys, pa.array(values, pa.binary()), "none")


class _Builder:
    """Stands in for aiokafka's BatchBuilder, whose private methods these are, with records that are packed already."""

    def __init__(self, packed: Packed, transactional: bool) -> None:
        self._packed, self._transactional, self._batch = packed, transactional, b""

    def _set_producer_state(self, producer_id: int, epoch: int, sequence: int) -> None:
        self._batch = self._packed.batch(producer_id, epoch, sequence, self._transactional)

    def _build(self) -> bytes:
        return self._batch

    def record_count(self) -> int:
        return self._packed.records

    def close(self) -> None:
        """A packed batch takes no more records."""

    def closed(self) -> bool:
        return True


class Sender:
    """Sends parcels. An outage is waited out, for at most `patience_s`."""

    def __init__(self, connection: Connection, patience_s: float = math.inf, transactional_id: str | None = None):
        self._producer = AIOKafkaProducer(
            **connection.client_options, enable_idempotence=True, transactional_id=transactional_id
        )
        # By default a batch is given up when its partition has had no leader for one request timeout.
        self._producer._message_accumulator._batch_ttl = math.inf
        self._transactional = transactional_id is not None
        self._patience_s = patience_s
        self._under_way: dict[tuple[str, int], asyncio.Future[Any]] = {}
        self._turns: defaultdict[tuple[str, int], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._outage = Outage(f"write to Kafka at {connection.broker}")
        self._broker = connection.broker

    async def __aenter__(self) -> Self:
        try:
            await self._wait(self._producer.start(), "start to write")
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        with suppress(TimeoutError, errors.KafkaError):
            await asyncio.wait_for(self._producer.stop(), 0.5)
        await self._producer.client.close()

    async def send(self, parcels: Iterable[Parcel]) -> None:
        """Hand parcels over. Only each partition's last batch may still be unacknowledged when this returns."""
        lanes: defaultdict[tuple[str, int], list[Packed]] = defaultdict(list)
        for topic, partition, batches in parcels:
            lanes[topic, partition] += batches
        await asyncio.gather(*(self._send_lane(*lane, batches) for lane, batches in lanes.items() if batches))

    async def flush(self) -> None:
        """Wait until everything sent so far is acknowledged, by all in-sync replicas."""
        for (topic, _), acknowledged in list(self._under_way.items()):
            await self._wait(acknowledged, f"write to {topic}")

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        """Make what is sent inside visible together, or never. It needs a `transactional_id`."""
        await self._wait(self._producer.begin_transaction(), "begin a transaction")
        yield
        await self.flush()
        await self._wait(self._producer.commit_transaction(), "commit a transaction")

    async def _send_lane(self, topic: str, partition: int, batches: list[Packed]) -> None:
        async with self._turns[topic, partition]:
            for packed in batches:
                if earlier := self._under_way.get((topic, partition)):
                    await self._wait(earlier, f"write to {topic}")
                queued = self._queue(_Builder(packed, self._transactional), topic, partition)
                self._under_way[topic, partition] = await self._wait(queued, f"write to {topic}")

    async def _queue(self, builder: _Builder, topic: str, partition: int) -> asyncio.Future[Any]:
        while True:
            # In an outage, a topic that has not been written to yet is unknown.
            with suppress(errors.UnknownTopicOrPartitionError):
                sent: asyncio.Future[Any] = await self._producer.send_batch(builder, topic, partition=partition)
                return sent

    async def _wait(self, work: Awaitable[_Result], purpose: str) -> _Result:
        future, started = asyncio.ensure_future(work), time.monotonic()
        while not future.done() and not (await asyncio.wait([future], timeout=1))[0]:
            self._outage.failed("no acknowledgement")
            if time.monotonic() - started > self._patience_s:
                raise BrokerError(f"cannot {purpose}: no answer from {self._broker} for {self._patience_s:.0f} s")
        if time.monotonic() - started > 1:
            self._outage.over()
        try:
            return future.result()
        except errors.ProducerFenced:
            raise BrokerError(f"cannot {purpose}: another process has taken over, or this one stalled") from None
        except errors.KafkaError as error:
            raise BrokerError(f"cannot {purpose} at {self._broker}: {type(error).__name__}") from None
