"""A first pass over the feed: its periods, who is in them, and the sample of devices that is studied closely."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.arrays import Texts
from cellprint.audit.settings import SAMPLE_RANGE, AuditSettings
from cellprint.errors import InputError, SettingsError
from cellprint.feed.events import MAX_TS_MS, EventBatch
from cellprint.times import format_instant

Feed: TypeAlias = Callable[[], Iterable[EventBatch]]
"""Gives the events in time order, anew at each call."""

MAX_SAMPLED_EVENTS = 20_000_000


@dataclass(frozen=True)
class Period:
    """The events with a device from `from_s` up to `until_s`."""

    from_s: int
    until_s: int
    events: int
    devices: int


@dataclass(frozen=True)
class Census:
    """`periods` has one more entry than there are splits. `sample` is sorted, and is all `devices` if they are few."""

    periods: list[Period]
    devices: int
    sample: Texts
    unlabelled: int
    outside: int


def between(batches: Iterable[EventBatch], from_s: int, until_s: int) -> Iterator[EventBatch]:
    """Yield the events from one instant up to another that have a device."""
    for batch in batches:
        if len(part := batch.between(from_s * 1000, until_s * 1000).with_device()):
            yield part
        if len(batch) and batch.ts_ms[-1] >= until_s * 1000:
            return


def take_census(feed: Feed, settings: AuditSettings) -> Census:
    """Count events and devices by period. Raise an error if a period would be empty."""
    until_s = MAX_TS_MS // 1000 if settings.until_s is None else settings.until_s
    edges = list(pairwise([settings.since_s or 0, *sorted(set(settings.splits_s)), until_s]))
    seen, everything, unlabelled = [_Seen() for _ in edges], _Seen(), 0
    for batch in feed():
        unlabelled += batch.device.null_count
        everything.count(batch.with_device())
        for period, (from_s, until_s) in zip(seen, edges, strict=True):
            for part in between([batch], from_s, until_s):
                period.count(part)
                period.note_devices(part)
    _refuse_empty(everything, seen, edges)
    starts = [seen[0].first_s, *(from_s for from_s, _ in edges[1:])]
    ends = [*starts[1:], seen[-1].last_s + 1]
    periods = [Period(a, b, s.events, len(s.devices())) for a, b, s in zip(starts, ends, seen, strict=True)]
    devices = pc.unique(pa.chunked_array([period.devices() for period in seen])).sort()
    events = sum(period.events for period in periods)
    return Census(periods, len(devices), _sample(devices, events, settings), unlabelled, everything.events - events)


def _sample(devices: Texts, events: int, settings: AuditSettings) -> Texts:
    affordable = max(SAMPLE_RANGE[0], len(devices) * MAX_SAMPLED_EVENTS // events)
    chosen = np.random.default_rng(settings.seed).permutation(len(devices))[: min(settings.sample, affordable)]
    return devices.take(np.sort(chosen))


class _Seen:
    def __init__(self) -> None:
        self.events = self.first_s = self.last_s = 0
        self._devices: list[Texts] = [pa.array([], pa.string())]

    def count(self, batch: EventBatch) -> None:
        if len(batch):
            self.first_s = self.first_s if self.events else int(batch.ts_ms[0]) // 1000
            self.last_s = int(batch.ts_ms[-1]) // 1000
            self.events += len(batch)

    def note_devices(self, batch: EventBatch) -> None:
        self._devices.append(batch.device)
        if sum(map(len, self._devices[1:])) > 1_000_000 + 4 * len(self._devices[0]):
            self.devices()

    def devices(self) -> Texts:
        self._devices = [pc.unique(pa.chunked_array(self._devices))]
        return self._devices[0]


def _refuse_empty(everything: _Seen, seen: list[_Seen], edges: list[tuple[int, int]]) -> None:
    if not everything.events:
        raise InputError(
            "no event has a device, so no link could be marked right or wrong. If a pseudonym lasts through the "
            "whole input, name its column as the device: --columns device=COLUMN"
        )
    for number, (period, (from_s, until_s)) in enumerate(zip(seen, edges, strict=True)):
        if not period.events:
            after, before = f"from {format_instant(from_s)}", f"before {format_instant(until_s)}"
            where = before if number == 0 else f"{after} on" if number == len(edges) - 1 else f"{after} and {before}"
            raise SettingsError(
                f"--split leaves no events with a device {where}; such events run from "
                f"{format_instant(everything.first_s)} to {format_instant(everything.last_s)}"
            )
