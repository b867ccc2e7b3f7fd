"""Plays a simulated city through the pipeline at a pace that a person can follow."""

import itertools
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from cellprint.feed.events import Control, EventBatch
from cellprint.profiles.builder import ProfileBuilder
from cellprint.publishing.grid import Grid
from cellprint.publishing.noise import Release
from cellprint.simulation.city import City, framed
from cellprint.simulation.scenario import START_S
from cellprint.times import DAY_S
from cellprint.tracking.matches import MatchBatch
from cellprint_stream.demo import frames
from cellprint_stream.demo.app import Screen
from cellprint_stream.demo.script import HISTORY_DAYS, Script
from cellprint_stream.metrics.collector import Metrics
from cellprint_stream.pipeline.local import LocalPipeline
from cellprint_stream.state.store import StateStore
from cellprint_stream.state.supplied import StoredProfiles
from cellprint_stream.web.hexagons import hexagon_features

_HISTORY_FROM_S = START_S - HISTORY_DAYS * DAY_S
_HEX_RESOLUTION = 8
_BEAT_S = 0.2
_RATE_BEATS = 15


def play(script: Script, screen: Screen, stopped: Callable[[], bool]) -> None:
    """Build profiles from the city's history, then play what follows until it ends or is `stopped`.

    The state store is temporary, and is gone when this returns.
    """
    city = City(script.subscribers, script.seed)
    grid = Grid.of(_HEX_RESOLUTION, city.plan)
    metrics = Metrics(grid, script.settings)
    screen.city, screen.metrics = _described(script, city, grid), metrics.render
    batches = itertools.takewhile(lambda _: not stopped(), city.events(HISTORY_DAYS + script.days, _HISTORY_FROM_S))
    profiles, live = _learn(batches, screen)
    if stopped():
        return
    with tempfile.TemporaryDirectory(prefix="cellprint-demo-") as folder:
        profiles.write(Path(folder, "profiles"))
        with StateStore.open(
            Path(folder, "state"), script.settings, grid, 1, profiles=Path(folder, "profiles")
        ) as store:
            show = _Show(script, LocalPipeline(store), metrics)
            for item in _paced(framed(live, START_S), script):
                if stopped():
                    return
                show.feed(item)
                screen.frame = show.frame(ended=False)
            screen.frame = show.frame(ended=True)


def _described(script: Script, city: City, grid: Grid) -> dict[str, object]:
    return {
        "subscribers": script.subscribers,
        "cells": len(city.plan),
        "history_days": HISTORY_DAYS,
        "start_s": START_S,
        "days": script.days,
        "model": script.settings.model,
        "top_k": script.settings.top_k,
        "epsilon": script.settings.epsilon,
        "hexagons": hexagon_features(grid.hexagons),
    }


def _learn(batches: Iterator[EventBatch], screen: Screen) -> tuple[StoredProfiles, Iterator[EventBatch]]:
    """Build profiles from the events before the start, as `profiles build` would, and return them with the rest."""
    builder = ProfileBuilder()
    for batch in batches:
        before = int(np.searchsorted(batch.ts_ms, START_S * 1000))
        builder.update(batch[:before])
        done = (int(batch.ts_ms[-1]) // 1000 - _HISTORY_FROM_S) / (START_S - _HISTORY_FROM_S)
        screen.frame = {"phase": "learning", "done": min(done, 1.0)}
        if before < len(batch):
            batches = itertools.chain([batch[before:]], batches)
            break
    return StoredProfiles.of(builder.profiles(), _HISTORY_FROM_S, START_S), batches


def _paced(items: Iterable[EventBatch | Control], script: Script) -> Iterator[EventBatch | Control]:
    """Hand out a beat's events at a time. A slow machine plays more slowly: lost time is not made up in a rush."""
    until_s, due_s = float(START_S), 0.0
    held: list[EventBatch] = []
    for item in items:
        if not isinstance(item, EventBatch):
            yield from [EventBatch.concat(held), item] if held else [item]
            held = []
            continue
        while (cut := int(np.searchsorted(item.ts_ms, until_s * 1000))) < len(item):
            time.sleep(max(0.0, due_s - time.monotonic()))
            due_s = time.monotonic() + _BEAT_S
            yield EventBatch.concat([*held, item[:cut]])
            item, held = item[cut:], []
            until_s += min(_BEAT_S * script.speed_at(until_s - START_S), DAY_S)
        held.append(item)


class _Show:
    """Feeds the pipeline, and keeps what the page needs of its results."""

    def __init__(self, script: Script, pipeline: LocalPipeline, metrics: Metrics) -> None:
        self._script, self._pipeline, self._metrics = script, pipeline, metrics
        self._tracker = pipeline.trackers[0].tracker
        self._day: deque[Release] = deque(maxlen=DAY_S // script.settings.window_s)
        self._events = self._matches = 0
        self._beats: deque[tuple[float, float, int]] = deque(maxlen=_RATE_BEATS)
        self._busy_s = 0.0
        metrics.saw_partition(0, self._tracker)

    def feed(self, item: EventBatch | Control) -> None:
        began_s = time.thread_time()
        for result in self._pipeline.feed(item):
            if isinstance(result, MatchBatch):
                self._matches += len(result)
                self._metrics.saw_matches(result)
            elif isinstance(result, Release):
                self._day.append(result)
                self._metrics.saw_release(result)
        self._busy_s += time.thread_time() - began_s
        self._events += len(item) if isinstance(item, EventBatch) else 0
        self._beats.append((time.monotonic(), self._busy_s, self._events))
        self._metrics.saw_partition(0, self._tracker)
        self._metrics.saw_publisher(self._pipeline.publisher.publisher)

    def frame(self, ended: bool) -> dict[str, object]:
        """Describe the present. The last frame holds a whole day of windows, to look back through."""
        wall_s, busy_s, events = np.subtract(self._beats[-1], self._beats[0]).tolist()
        return {
            "phase": "ended" if ended else "playing",
            "clock_s": max(self._tracker.clock_s or 0, START_S),
            "curve": frames.curve(self._pipeline.tally, self._script.subscribers),
            "examples": [frames.example(trace) for trace in self._metrics.examples],
            "windows": [frames.window(release) for release in list(self._day)[0 if ended else -1 :]],
            "events": self._events,
            "matches": self._matches,
            "events_a_second": events / wall_s if wall_s and not ended else 0,
            "events_a_cpu_second": events / busy_s if busy_s else 0,
        }
