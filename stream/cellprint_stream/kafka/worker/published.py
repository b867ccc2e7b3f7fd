"""Keeps noise from being drawn twice when the state store has been lost or set back, but `hex-counts` has not."""

import asyncio
from collections.abc import AsyncIterator

import pyarrow.compute as pc

from cellprint.times import format_instant, parse_instant
from cellprint_stream.kafka.logs import log
from cellprint_stream.kafka.reader import Bounds, Reader
from cellprint_stream.kafka.records import Records
from cellprint_stream.kafka.topics import Topic
from cellprint_stream.state.store import StateStore

_WINDOW_END = r'"window_end":"(?P<time>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)"'


async def bar_published_windows(store: StateStore, reader: Reader, topic: Topic) -> None:
    """Bar every window that overlaps one in the topic which this store did not release.

    The last record tells whether there is any. Only then is the whole topic read, because repeats mean that the last
    record need not be of the latest window.
    """
    bounds = await reader.bounds((topic.name, partition) for partition in range(topic.partitions))
    tails = {place: Bounds(max(span.first, span.end - 1), span.end) for place, span in bounds.items()}
    if all(span.first == span.end for span in bounds.values()):
        return
    tail_s, last_s = await _latest_end_s(reader.read(tails)), store.releases.last_s
    if tail_s is not None and last_s is not None and _start_before(store, tail_s) <= last_s:
        return
    if (end_s := await _latest_end_s(reader.read(bounds))) is not None:
        await asyncio.to_thread(store.releases.skip_through, _start_before(store, end_s))
        log.warning(
            "%s holds counts up to %s that this state store did not release; no window before then will be published, "
            "because noise is drawn once (to publish them again, use another --prefix)",
            topic.name,
            format_instant(end_s),
        )


def _start_before(store: StateStore, end_s: int) -> int:
    return (end_s - 1) // store.settings.window_s * store.settings.window_s


async def _latest_end_s(batches: AsyncIterator[Records]) -> int | None:
    latest = b""
    async for records in batches:
        ends = pc.struct_field(pc.extract_regex(records.values, _WINDOW_END), "time")
        latest = max(latest, pc.max(ends).as_py() or b"")
    return parse_instant(latest.decode()) if latest else None
