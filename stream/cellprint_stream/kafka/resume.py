"""Lets an interrupted feeder go on. A partition holds a prefix of its events, so its last one says how far it got."""

import asyncio
from collections.abc import Iterable, Iterator

import numpy as np

from cellprint.arrays import Int64s
from cellprint.feed.events import Begin, Control, EventBatch
from cellprint_stream.codec.events import EventDecoder
from cellprint_stream.kafka.connection import PATIENCE_S, Connection
from cellprint_stream.kafka.partitioner import partitions_of
from cellprint_stream.kafka.reader import Bounds, Place, Reader
from cellprint_stream.kafka.topics import Topic


def unsent(
    connection: Connection, topic: Topic, items: Iterable[EventBatch | Control]
) -> Iterator[EventBatch | Control]:
    """Look at the topic now, and return those of the items, which are in time order, that it lacks."""
    begun, last_ms, ties = asyncio.run(_ends(connection, topic))

    def remaining() -> Iterator[EventBatch | Control]:
        for item in items:
            if isinstance(item, EventBatch):
                yield _after(item, last_ms, ties)
            elif not (begun and isinstance(item, Begin)):
                yield item

    return remaining()


def _after(batch: EventBatch, last_ms: Int64s, ties: Int64s) -> EventBatch:
    """Keep each partition's events after `last_ms`, and those at it once `ties` has been counted down."""
    homes = partitions_of(batch.subject, len(last_ms))
    kept = batch.ts_ms >= last_ms[homes]
    tied = batch.ts_ms == last_ms[homes]
    for number in np.unique(homes[tied]).tolist():
        sent = np.flatnonzero(tied & (homes == number))[: ties[number]]
        kept[sent] = False
        ties[number] -= len(sent)
    return batch if kept.all() else batch[kept]


async def _ends(connection: Connection, topic: Topic) -> tuple[bool, Int64s, Int64s]:
    async with Reader(connection, [topic.name], PATIENCE_S) as reader:
        bounds = await reader.bounds((topic.name, number) for number in range(topic.partitions))
        last_ms, ties = np.array([await _last_time(reader, *pair) for pair in bounds.items()], np.int64).T
    return all(span.end for span in bounds.values()), last_ms, ties


async def _last_time(reader: Reader, place: Place, bounds: Bounds) -> tuple[int, int]:
    """Return the time of a partition's last event, and how many events have it; (-1, 0) if it has none."""
    decoder, reach = EventDecoder(), 1000
    while True:
        first = max(bounds.first, bounds.end - reach)
        tail = reader.read({place: Bounds(first, bounds.end)})
        ts_ms = EventBatch.concat([decoder.check(records.values).events async for records in tail]).ts_ms
        if first == bounds.first or (len(ts_ms) and ts_ms[0] < ts_ms[-1]):
            return (int(ts_ms[-1]), int((ts_ms == ts_ms[-1]).sum())) if len(ts_ms) else (-1, 0)
        reach *= 8
