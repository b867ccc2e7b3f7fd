"""Shorthand for tests of reading."""

from cellprint.feed.events import EventBatch
from cellprint_stream.codec.events import Unusable
from cellprint_stream.codec.layout import Layout
from cellprint_stream.files.events import open_events

NOON_MS = 1_717_243_200_000
"""2024-06-01T12:00:00Z."""


def rows_of(batches):
    """Events as (device, pseudonym, ts_ms, cell)."""
    batch = EventBatch.concat(list(batches))
    columns = (batch.device.to_pylist(), batch.pseudonym.to_pylist(), batch.ts_ms.tolist(), batch.cell.to_pylist())
    return list(zip(*columns, strict=True))


def decoded(items):
    """The events among what a decoder returned, and the reasons for the rest."""
    reasons = [item.reason for item in items if isinstance(item, Unusable)]
    return rows_of(item for item in items if isinstance(item, EventBatch)), reasons


def read(paths, **layout):
    """The events of files, and the rejected rows by reason."""
    with open_events(paths, Layout(**layout)) as events:
        rows = rows_of(events.batches())
        assert events.read == len(rows) + sum(events.rejected.values())
        return rows, events.rejected


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
