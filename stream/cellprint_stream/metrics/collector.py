"""One process's metrics, which stay right when several workers are scraped and stages move between them.

- A counter counts the work that this process did, so it never falls when a stage returns to a checkpoint.
  Add workers up with `sum(rate(...))`.
- A gauge describes a partition or the Publisher, and only the worker that holds that stage reports it. During a
  handover two may, so read them with `max`.

The `saw_` methods copy a few values, and the series are built when they are scraped, from any thread.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from cellprint.publishing.grid import Grid
from cellprint.settings import Settings
from cellprint.times import DAY_S
from cellprint.tracking.matches import MatchBatch
from cellprint.tracking.tally import Tally
from cellprint_stream.metrics.areas import AreaCounts
from cellprint_stream.metrics.examples import Example, ExampleTraces
from cellprint_stream.metrics.families import counters, gauge, gauges
from cellprint_stream.metrics.identification import accuracy_metrics, example_metrics

if TYPE_CHECKING:
    from cellprint.publishing.noise import Release
    from cellprint.publishing.publisher import Publisher
    from cellprint.tracking.tracker import Tracker

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
Stage: TypeAlias = int | Literal["publisher"]
"""A Tracker, named by its partition, or the Publisher."""


@dataclass(frozen=True)
class _Partition:
    lag: int | None
    clock_s: int | None
    waiting: int
    open_traces: int
    paused: bool
    tally: Tally


@dataclass(frozen=True)
class _Publishing:
    lag: int | None
    partitions: int
    windows: int
    split_devices: int


_PARTITION_GAUGES = (
    ("lag", "lag_records", "Records in a partition that are not yet read."),
    ("clock_s", "watermark_timestamp_seconds", "Event time that a partition has reached."),
    ("waiting", "waiting_events", "Events that wait for a partition's clock."),
    ("open_traces", "open_traces", "Traces that are being scored."),
    ("paused", "waiting_for_gallery", "1 while a partition waits for the others to end an epoch."),
)


class Metrics(Collector):
    """Everything behind `/metrics`.

    Protects: nobody's counts. Totals are exact, so the endpoint is for the operator alone.
    Leaves out: every device id and pseudonym, and the exact count of any hexagon.
    """

    def __init__(self, grid: Grid | None, settings: Settings, now_s: Callable[[], float] = time.time) -> None:
        self._settings = settings
        self._now_s = now_s
        self._areas = AreaCounts(grid) if grid else None
        self._traces = ExampleTraces()
        self._done: Counter[str] = Counter()
        self._rejected: Counter[str] = Counter()
        self._partitions: dict[int, _Partition] = {}
        self._checkpoints_s: dict[Stage, float] = {}
        self._publishing: _Publishing | None = None
        self._tally = Tally()
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    @property
    def examples(self) -> tuple[Example, ...]:
        """The unnamed traces that are followed."""
        return self._traces.examples

    def saw_matches(self, batch: MatchBatch) -> None:
        """Count match records, and follow the examples among them."""
        self._done["matches"] += len(batch)
        self._traces.update(batch)

    def saw_release(self, release: "Release") -> None:
        """Show a window that this process published."""
        self._done["windows"] += 1
        if self._areas is not None:
            self._areas.update(release)

    def saw_tally(self, tally: Tally) -> None:
        """Show the totals of all partitions."""
        self._tally = tally

    def saw_publisher(self, publisher: "Publisher", lag: int | None = None) -> None:
        """Show the Publisher's state and its tally. `lag` is the number of reports that it has yet to read."""
        self._checkpoints_s.setdefault("publisher", self._now_s())
        self._publishing = _Publishing(lag, publisher.partitions, publisher.windows, publisher.split_devices)
        self.saw_tally(publisher.tally)

    def saw_partition(
        self, partition: int, tracker: "Tracker", lag: int | None = None, tally: Tally | None = None
    ) -> None:
        """Show a Tracker's state, and count its events since the last call.

        Call this when the Tracker is created or restored too: what it has counted by the first call is taken to be
        an earlier owner's work. `tally` stands in for the Tracker's own, to include records that never reached it.
        """
        tally, before = tally or tracker.tally, self._partitions.get(partition)
        if before is not None:
            self._done["accepted"] += max(0, tally.events.get("accepted", 0) - before.tally.events.get("accepted", 0))
            self._rejected += Counter(tally.rejected) - Counter(before.tally.rejected)
        self._checkpoints_s.setdefault(partition, self._now_s())
        state = (tracker.clock_s, tracker.waiting, tracker.open_traces, tracker.needs_gallery is not None)
        self._partitions[partition] = _Partition(lag, *state, tally)

    def saw_checkpoint(self, stage: Stage) -> None:
        """Note that a stage's checkpoint was stored. One that arrives after the stage has left is ignored."""
        if stage in self._checkpoints_s:
            self._checkpoints_s[stage] = self._now_s()

    def drop_partition(self, partition: int) -> None:
        """Stop reporting a partition that has left this process, and pick new examples: some may have left with it."""
        self._partitions.pop(partition, None)
        self._checkpoints_s.pop(partition, None)
        self._traces = ExampleTraces()

    def drop_publisher(self) -> None:
        """Stop reporting the Publisher, which has left this process."""
        self._publishing, self._tally = None, Tally()
        self._checkpoints_s.pop("publisher", None)
        if self._areas is not None:
            self._areas.clear()

    def render(self) -> bytes:
        """Return the body of `/metrics`, of type `CONTENT_TYPE`."""
        return generate_latest(self.registry)

    def collect(self) -> Iterator[Metric]:
        """Build the series, for `registry`."""
        yield from self._work_metrics()
        yield from self._stage_metrics()
        yield from self._publisher_metrics()
        yield from accuracy_metrics(self._tally)
        yield from example_metrics(self.examples)
        if self._areas is not None:
            yield from self._areas.metrics()

    def _work_metrics(self) -> Iterator[Metric]:
        settings, rejected = self._settings, dict(self._rejected)
        yield gauges("top_k", "The k of top-k, and the model.", ("model",), [((settings.model,), settings.top_k)])
        yield gauge("window_seconds", "Length of the windows of public counts.", settings.window_s)
        # Both outcomes start at zero: `rate` would miss the first rejects of a series that only then appears.
        events = [(("accepted",), self._done["accepted"]), (("rejected",), sum(rejected.values()))]
        yield counters("events", "Events that this process handled.", ("outcome",), events)
        reasons = [((reason,), count) for reason, count in rejected.items()]
        yield counters("rejected_events", "Events that this process set aside.", ("reason",), reasons)
        yield counters("matches", "Match records that this process made.", (), [((), self._done["matches"])])
        yield counters("windows", "Windows that this process published.", (), [((), self._done["windows"])])

    def _stage_metrics(self) -> Iterator[Metric]:
        partitions, now_s = dict(self._partitions), self._now_s()
        for field, name, meaning in _PARTITION_GAUGES:
            rows = [((str(partition),), getattr(state, field)) for partition, state in partitions.items()]
            yield gauges(name, meaning, ("partition",), rows)
        ages = [((str(stage),), now_s - at_s) for stage, at_s in dict(self._checkpoints_s).items()]
        yield gauges("checkpoint_age_seconds", "Wall time since a stage was stored or taken over.", ("stage",), ages)

    def _publisher_metrics(self) -> Iterator[Metric]:
        state, tally, epsilon = self._publishing, self._tally, self._settings.epsilon
        totals = [((kind,), count) for kind, count in tally.events.items()]
        yield gauges("feed_events", "Accepted events since the feed began, and kinds among them.", ("kind",), totals)
        if state is None:
            return
        yield gauge("partitions", "Partitions of the input topic.", state.partitions)
        yield gauge("publisher_lag_records", "Reports that the Publisher has yet to read.", state.lag)
        yield gauge("split_devices", "Times that a device was seen on two partitions.", state.split_devices)
        if self._areas is not None:
            yield gauge("epsilon_per_day", "Privacy loss for one device in 24 hours of windows.", epsilon)
            spent = epsilon * state.windows * self._settings.window_s / DAY_S
            yield gauge("epsilon_spent", "Privacy loss for a device that was in every window so far.", spent)
