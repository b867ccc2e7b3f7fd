"""Feeds events to the input topic, keyed by subject, as fast as possible or at a multiple of event time."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np

from cellprint.feed.events import MAX_TS_MS, Control, EventBatch
from cellprint_stream.codec.events import encode_control, encode_events
from cellprint_stream.kafka.connection import DEFAULT_COMPRESSION, DEFAULT_RETENTION_S, EVENTS, PATIENCE_S, Connection
from cellprint_stream.kafka.partitioner import partitions_of
from cellprint_stream.kafka.resume import unsent
from cellprint_stream.kafka.sender import Parcel, Sender
from cellprint_stream.kafka.topics import Topic, TopicPlan, ensure_topics

Item: TypeAlias = EventBatch | Control
_Slice: TypeAlias = tuple[float, Item]
"""An item, and the seconds after the start at which it is due."""

_SLICE_EVENTS = 65_536
_BEAT_S = 0.05


def feed_topic(
    connection: Connection,
    items: Iterable[Item],
    partitions: int | None = None,
    speed: float | None = None,
    compression: str = DEFAULT_COMPRESSION,
    retention_s: int = DEFAULT_RETENTION_S,
    believed_ms: tuple[int, int] = (0, MAX_TS_MS),
    resume: bool = False,
) -> int:
    """Create any missing topics, send items that are in time order, and return the number of events acknowledged.

    Control records go to every partition. `speed` is seconds of event time per second; times outside `believed_ms`
    come from wrong clocks, and are not waited for. `resume` leaves out what an earlier call with these items sent.
    """
    topic = ensure_topics(connection, TopicPlan(partitions, retention_s))[EVENTS]
    items = unsent(connection, topic, items) if resume else items
    return asyncio.run(_feed(connection, topic, _slices(items, speed, believed_ms), compression))


def event_parcels(item: Item, topic: Topic, compression: str) -> list[Parcel]:
    """Share an item out among the input's partitions."""
    if not isinstance(item, EventBatch):
        return [Parcel.few(topic.name, number, None, [encode_control(item)]) for number in range(topic.partitions)]
    shares = item.split(partitions_of(item.subject, topic.partitions), topic.partitions)
    filled = ((number, share) for number, share in enumerate(shares) if len(share))
    return [Parcel.of(topic.name, number, share.subject, encode_events(share), compression) for number, share in filled]


async def _feed(connection: Connection, topic: Topic, slices: Iterator[_Slice], compression: str) -> int:
    def prepare() -> tuple[float, int, list[Parcel]] | None:
        for due_s, item in slices:
            return due_s, len(item) if isinstance(item, EventBatch) else 0, event_parcels(item, topic, compression)
        return None

    sent, started = 0, None
    async with Sender(connection, PATIENCE_S) as sender:
        # The next slice is made on another thread while the last is on its way.
        while prepared := await asyncio.to_thread(prepare):
            due_s, events, parcels = prepared
            await asyncio.sleep(0 if started is None else started + due_s - time.monotonic())
            await sender.send(parcels)
            sent += events
            started = started or (time.monotonic() if events else None)
        await sender.flush()
    return sent


def _slices(items: Iterable[Item], speed: float | None, believed_ms: tuple[int, int]) -> Iterator[_Slice]:
    origin_ms: int | None = None
    for item in items:
        if not isinstance(item, EventBatch):
            yield 0.0, item
            continue
        due_s = np.zeros(len(item))
        believed = (item.ts_ms >= believed_ms[0]) & (item.ts_ms <= believed_ms[1])
        if speed and believed.any():
            origin_ms = int(item.ts_ms[believed][0]) if origin_ms is None else origin_ms
            elapsed_ms = np.maximum.accumulate(np.where(believed, item.ts_ms - origin_ms, 0))
            due_s = np.ceil(elapsed_ms / (1000 * speed * _BEAT_S)) * _BEAT_S
        start = 0
        while start < len(item):
            end = min(start + _SLICE_EVENTS, int(np.searchsorted(due_s, due_s[start], side="right")))
            yield float(due_s[start]), item[start:end]
            start = end
