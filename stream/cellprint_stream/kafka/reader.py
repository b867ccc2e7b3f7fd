"""The one way in which records are read: committed ones only, in whole batches, from the offsets that are asked for.

A Reader holds no positions, so there is nothing to seek, pause or lose in a rebalance.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

from aiokafka import TopicPartition, errors
from aiokafka.client import AIOKafkaClient
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest

from cellprint_stream.kafka.connection import RETRY_S, BrokerError, Connection
from cellprint_stream.kafka.logs import Outage
from cellprint_stream.kafka.records import Records, unpack

Place: TypeAlias = tuple[str, int]
"""A topic and one of its partitions."""

LINGER_MS = 100
"""A broker holds a fetch this long unless it has `_PROMPT_BYTES`, so a slow feed is read in few, larger batches."""
_PROMPT_BYTES = 1 << 20
_PARTITION_BYTES = 2 << 20
_RESPONSE_BYTES = 32 << 20
_PLAIN_BYTES = 16 << 20
_READ_COMMITTED = 1
_EARLIEST, _LATEST = -2, -1


class OffsetGoneError(BrokerError):
    """A partition does not hold the offset that was asked for."""

    def __init__(self, place: Place, offset: int) -> None:
        super().__init__(f"partition {place[1]} of {place[0]} no longer holds offset {offset}")
        self.place = place


class Bounds(NamedTuple):
    """A partition's first offset, and the one after its last committed record."""

    first: int
    end: int


@dataclass(frozen=True)
class Fetched:
    """Records from a partition. `end` is where its committed records end, and `written` where all of them do."""

    place: Place
    records: Records
    end: int
    written: int


class Reader:
    """Reads the given topics. An outage is waited out, for at most `patience_s`."""

    def __init__(self, connection: Connection, topics: Iterable[str], patience_s: float = math.inf) -> None:
        self._client = AIOKafkaClient(**connection.client_options, metadata_max_age_ms=30_000)
        self._topics = list(topics)
        self._patience_s = patience_s
        self._broker = connection.broker
        self._served: dict[Place, int] = {}
        self._fetches = 0
        self.outage = Outage(f"read from Kafka at {connection.broker}")

    async def __aenter__(self) -> Self:
        while True:
            try:
                await self._client.bootstrap()
                await self._client.set_topics(self._topics)
                return self
            except errors.KafkaError as error:
                await self._back_off(type(error).__name__)

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    def partitions(self, topic: str) -> set[int]:
        """Return a topic's partitions, as they were at most half a minute ago."""
        return set(self._client.cluster.partitions_for_topic(topic) or ())

    async def fetch(self, offsets: Mapping[Place, int], linger_ms: int = LINGER_MS) -> list[Fetched]:
        """Fetch once. A partition with nothing new comes back empty, and one that is out of reach is left out."""
        # A response has a size limit and is filled in order, so those that have waited longest go first.
        places = sorted(offsets, key=lambda place: self._served.get(place, 0))
        self._fetches += 1
        answers = await self._ask_leaders(
            {place: (offsets[place], _PARTITION_BYTES) for place in places},
            lambda topics: FetchRequest(linger_ms, _PROMPT_BYTES, _RESPONSE_BYTES, _READ_COMMITTED, topics),
        )
        fetched = []
        for place, (written, end, *rest) in answers.items():
            aborted = next((field for field in rest if isinstance(field, list)), [])
            fetched.append(Fetched(place, unpack(rest[-1] or b"", offsets[place], aborted, _PLAIN_BYTES), end, written))
            if rest[-1]:
                self._served[place] = self._fetches
        return fetched

    async def bounds(self, places: Iterable[Place], committed: bool = True) -> dict[Place, Bounds]:
        """Find what each partition holds: up to its first open transaction, unless `committed` is False."""
        wanted = list(places)
        first, end = [await self._list_offsets(wanted, which, committed) for which in (_EARLIEST, _LATEST)]
        return {place: Bounds(first[place], end[place]) for place in wanted}

    async def read(self, spans: Mapping[Place, Bounds], follow: bool = False) -> AsyncIterator[Records]:
        """Yield records from each span's first offset until its end is reached or, with `follow`, for ever."""
        offsets = {place: span.first for place, span in spans.items() if follow or span.first < span.end}
        while offsets:
            for fetched in await self.fetch(offsets, LINGER_MS if follow else 0):
                offsets[fetched.place] = fetched.records.next_offset
                if not follow and offsets[fetched.place] >= spans[fetched.place].end:
                    del offsets[fetched.place]
                if len(fetched.records):
                    yield fetched.records

    async def _list_offsets(self, places: list[Place], which: int, committed: bool) -> dict[Place, int]:
        found: dict[Place, int] = {}
        while missing := {place: (which,) for place in places if place not in found}:
            answers = await self._ask_leaders(missing, lambda topics: OffsetRequest(-1, int(committed), topics))
            found |= {place: answer[-1] for place, answer in answers.items()}
        return found

    async def _ask_leaders(
        self, questions: Mapping[Place, tuple[int, ...]], request: Callable[[list[Any]], Any]
    ) -> dict[Place, list[Any]]:
        """Put each partition's question to its leader, and return the answers that came."""
        by_leader: defaultdict[int | None, defaultdict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for place, question in questions.items():
            by_leader[self._client.cluster.leader_for_partition(TopicPartition(*place))][place[0]].append(
                (place[1], *question)
            )
        asked = (self._ask(leader, request(list(topics.items()))) for leader, topics in by_leader.items())
        answers, cause = {}, "no broker answers"
        for topics in await asyncio.gather(*asked):
            for topic, partitions in topics:
                for partition, code, *answer in partitions:
                    if code:
                        cause = _retriable(code, (topic, partition), questions[topic, partition][0])
                    else:
                        answers[topic, partition] = answer
        if len(answers) < len(questions):
            await self._back_off(cause)
        else:
            self.outage.over()
        return answers

    async def _ask(self, leader: int | None, request: Any) -> list[Any]:
        try:
            return [] if leader in (None, -1) else list((await self._client.send(leader, request)).topics)
        except errors.KafkaError:
            return []

    async def _back_off(self, cause: str) -> None:
        self.outage.failed(cause)
        if self.outage.lasted_s > self._patience_s:
            raise BrokerError(f"cannot read from Kafka at {self._broker} for {self._patience_s:.0f} s: {cause}")
        self._client.force_metadata_update()
        await asyncio.sleep(RETRY_S)


def _retriable(code: int, place: Place, offset: int) -> str:
    """Name an error that may pass, or raise one that will not."""
    error = errors.for_code(code)
    if error is errors.OffsetOutOfRangeError:
        raise OffsetGoneError(place, offset)
    if error is errors.TopicAuthorizationFailedError:
        raise BrokerError(f"not authorized to read the topic {place[0]}: grant the ACLs in docs/kafka.md")
    return str(error.__name__)
