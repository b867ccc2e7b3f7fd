"""What Trackers tell the Publisher. A report may be repeated, but a partition's reports arrive in order."""

from dataclasses import dataclass
from typing import TypeAlias

from cellprint.arrays import Int32s, Int64s
from cellprint.tracking.tally import Tally

CHUNK_DEVICES = 32_768
"""At 16 bytes a device, a chunk stays well under Kafka's default limit of 1 MB a record."""


@dataclass(frozen=True)
class PresenceChunk:
    """Part `chunk` of `chunks` of where a partition's devices were at a window's end.

    A window has none if the partition has had no event in it or within the stay before it.

    `device_key` is `text_keys` of the device id, `hexagon` a position in the grid, and `age_s` the time from the
    device's last event to the window's end.
    """

    partition: int
    window_start_s: int
    chunk: int
    chunks: int
    device_key: Int64s
    hexagon: Int32s
    age_s: Int32s


@dataclass(frozen=True)
class Progress:
    """A partition has reported every window that ends by `closed_s`.

    `windows_from_s` is where the feed starts, if this partition can vouch for that. `vouched_s` is the time up to
    which it can vouch that the feed went on: only windows that start before some partition's are published.
    """

    partition: int
    closed_s: int
    windows_from_s: int | None
    vouched_s: int
    tally: Tally


Report: TypeAlias = PresenceChunk | Progress
