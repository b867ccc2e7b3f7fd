"""What is done with one assigned partition: records in, parcels out. Each job runs on one compute thread."""

import time
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from cellprint.feed.events import Control, EventBatch, Fence
from cellprint.tracking.tracker import Output
from cellprint_stream.codec.events import EventDecoder, Unusable, encode_rejected
from cellprint_stream.codec.layout import Layout
from cellprint_stream.codec.matches import encode_matches
from cellprint_stream.codec.releases import encode_release
from cellprint_stream.codec.reports import decode_report, encode_report
from cellprint_stream.kafka.connection import COUNTS, INTERNAL, MATCHES, REJECTED
from cellprint_stream.kafka.logs import Notices
from cellprint_stream.kafka.records import Records
from cellprint_stream.kafka.sender import Parcel
from cellprint_stream.kafka.topics import Topic
from cellprint_stream.metrics.collector import Metrics, Stage
from cellprint_stream.pipeline.publishing import PublisherStage
from cellprint_stream.pipeline.tracking import TrackerStage
from cellprint_stream.state.checkpoints import Checkpoints
from cellprint_stream.state.store import StateStore

_STEP_S = 0.25
"""Output is sent, and a request to stop is noticed, about this often."""

_PLAIN = "; `replay` and `bridge` write the plain layout, for which the worker needs no --columns or --time-format"
_REASON_ADVICE = {
    "wrong_key": "; key each record by its device (else its pseudonym), or copy the feed with `cellprint bridge`",
    "no_id": _PLAIN,
    "bad_time": _PLAIN,
}


@dataclass(frozen=True)
class Plant:
    """What all of a worker's jobs share."""

    store: StateStore
    topics: Mapping[str, Topic]
    layout: Layout
    compression: str
    metrics: Metrics
    notices: Notices = field(default_factory=Notices)


class Job(ABC):
    """A stage, and the records that it has been given. `offset` is the next it needs; None if it has never had any."""

    name: Stage
    offset: int | None

    def __init__(self, plant: Plant, checkpoints: Checkpoints) -> None:
        self._plant, self._checkpoints = plant, checkpoints

    @property
    def superseded(self) -> bool:
        """Whether another worker has checkpointed this stage further on."""
        return any(checkpoint.offset > (self.offset or 0) for checkpoint in self._checkpoints.retained())

    def step(self, records: Records | None, lag: int) -> tuple[list[Parcel], bool]:
        """Take any new records and work for a short while. Return what to send, and whether to step again."""
        if records is not None:
            if len(records):
                self._accept(records)
            self.offset = records.next_offset
        parcels: list[Parcel] = []
        deadline, more = time.monotonic() + _STEP_S, False
        for made in self._work():
            parcels += made
            if more := time.monotonic() > deadline:
                break
        parcels += self._wrap_up(lag)
        return parcels, more

    @property
    @abstractmethod
    def drained(self) -> bool:
        """Whether the stage has been fed every record before `offset`, which a checkpoint needs."""

    @property
    @abstractmethod
    def blocked(self) -> bool:
        """Whether there is work left, so that more records would only pile up."""

    @abstractmethod
    def checkpoint(self, offset: int) -> Callable[[], None]:
        """Snapshot a drained stage, and return the call that stores it."""

    @abstractmethod
    def close(self) -> None:
        """Stop showing the stage in the metrics."""

    @abstractmethod
    def _accept(self, records: Records) -> None: ...

    @abstractmethod
    def _work(self) -> Iterator[list[Parcel]]:
        """Do what can be done now. The iterator may be dropped after any item."""

    @abstractmethod
    def _wrap_up(self, lag: int) -> list[Parcel]:
        """End a step: update the metrics, and return what was held back to be sent as one batch."""


class TrackerJob(Job):
    """One partition of the input. `moves` counts the times that its own events have moved its clock."""

    def __init__(self, plant: Plant, partition: int) -> None:
        super().__init__(plant, plant.store.checkpoints(partition))
        self._stage = TrackerStage(plant.store, partition)
        self._decoder = EventDecoder(plant.layout)
        self._items: deque[EventBatch | Control | list[Unusable]] = deque()
        self._reports: list[bytes] = []
        self._rejects: list[tuple[str, bytes]] = []
        self._rejected = Counter(self._stage.tally.rejected)
        self.name = self.partition = partition
        self.offset, self.clock_s = self._stage.offset, self._stage.tracker.clock_s
        self._ordered_s, self.moves, self.fed, self.waiting = self.clock_s or 0, 0, False, 0
        self._wrap_up(None)

    @property
    def drained(self) -> bool:
        return not self._items

    @property
    def blocked(self) -> bool:
        return bool(self._items) or self._stage.blocked

    def checkpoint(self, offset: int) -> Callable[[], None]:
        return self._stage.checkpoint(offset)

    def close(self) -> None:
        self._plant.metrics.drop_partition(self.partition)

    def _accept(self, records: Records) -> None:
        for item in self._decoder.decode(records.values, records.keys, records.stamps_ms):
            last = self._items[-1] if self._items else None
            if isinstance(item, Unusable) and isinstance(last, list) and last[0].reason == item.reason:
                last.append(item)
            else:
                self._items.append([item] if isinstance(item, Unusable) else item)

    def _work(self) -> Iterator[list[Parcel]]:
        yield from map(self._matches, self._stage.poll())
        while self._items and not self._stage.blocked:
            item = self._items.popleft()
            if isinstance(item, list):
                self._stage.count_rejected(item[0].reason, len(item))
                self._reject(item[0].reason, [value for unusable in item for value in encode_rejected(unusable)])
                continue
            if not isinstance(item, EventBatch | Fence):
                self._ordered_s = max(self._ordered_s, item.at_s)
            yield from map(self._matches, self._stage.feed(item))

    def _matches(self, output: Output) -> list[Parcel]:
        """Pack an output's matches, and keep the rest of it for the end of the step."""
        plant, topic = self._plant, self._plant.topics[MATCHES]
        self._reports += map(encode_report, output.reports)
        for aside in output.set_aside:
            self._reject(aside.reason, encode_rejected(aside))
        for batch in output.matches:
            plant.metrics.saw_matches(batch)
        parcel = partial(Parcel.of, topic.name, self.partition % topic.partitions, compression=plant.compression)
        return [parcel(*encode_matches(batch)) for batch in output.matches]

    def _reject(self, reason: str, values: list[bytes]) -> None:
        """Key each by its number among the partition's rejects for that reason, which a replay repeats."""
        numbered = enumerate(values, self._rejected[reason])
        self._rejects += ((f'[{self.partition},"{reason}",{number}]', value) for number, value in numbered)
        self._rejected[reason] += len(values)
        topic, advice = self._plant.topics[REJECTED].name, _REASON_ADVICE.get(reason, "")
        self._plant.notices.warn(f"setting records aside as {reason}: see the topic {topic}{advice}")

    def _wrap_up(self, lag: int | None) -> list[Parcel]:
        plant, stage, tally, parcels = self._plant, self._stage, self._stage.tally, []
        plant.metrics.saw_partition(self.partition, stage.tracker, lag, tally)
        clock_s = stage.tracker.clock_s
        self.moves += clock_s != self.clock_s and (clock_s or 0) > self._ordered_s
        self.clock_s, self.fed = clock_s, self.fed or bool(tally.events.get("accepted"))
        self.waiting = stage.tracker.waiting
        if self._rejects:
            keys, values = map(pa.array, zip(*self._rejects, strict=True))
            parcels.append(Parcel.of(plant.topics[REJECTED].name, 0, keys, values, plant.compression))
        if self._reports:
            parcels.append(Parcel.few(plant.topics[INTERNAL].name, 0, plant.store.id.encode(), self._reports))
        self._rejects, self._reports = [], []
        return parcels


class PublisherJob(Job):
    """The internal topic. Each report's key is its state store's id, and those of other stores are passed over."""

    def __init__(self, plant: Plant) -> None:
        super().__init__(plant, plant.store.publisher_checkpoints)
        self._stage = PublisherStage(plant.store)
        self._parcels: Iterator[list[Parcel]] | None = None
        self._values: deque[bytes] = deque()
        self._split = self._stage.publisher.split_devices
        self.name, self.offset = "publisher", self._stage.offset
        self._wrap_up(None)

    @property
    def drained(self) -> bool:
        return not self._values and self._parcels is None

    @property
    def blocked(self) -> bool:
        return not self.drained

    def checkpoint(self, offset: int) -> Callable[[], None]:
        return self._stage.checkpoint(offset)

    def close(self) -> None:
        self._plant.metrics.drop_publisher()

    def _accept(self, records: Records) -> None:
        ours = self._plant.store.id.encode()
        pairs = zip(records.keys.to_pylist(), records.values.to_pylist(), strict=True)
        self._values += (value or b"" for key, value in pairs if key == ours)

    def _work(self) -> Iterator[list[Parcel]]:
        while not self.drained:
            self._parcels = self._parcels or self._publish(self._values.popleft())
            if (parcels := next(self._parcels, None)) is None:
                self._parcels = None
            yield parcels or []

    def _publish(self, value: bytes) -> Iterator[list[Parcel]]:
        plant, grid = self._plant, self._plant.store.grid
        for release in self._stage.feed(decode_report(value)):
            assert grid is not None, "only a store with a grid makes releases"
            plant.metrics.saw_release(release)
            yield [Parcel.of(plant.topics[COUNTS].name, 0, *encode_release(release, grid), plant.compression)]

    def _wrap_up(self, lag: int | None) -> list[Parcel]:
        publisher = self._stage.publisher
        self._plant.metrics.saw_publisher(publisher, lag)
        if publisher.split_devices > self._split:
            self._split = publisher.split_devices
            self._plant.notices.warn(
                "devices are arriving on more than one partition, so their profiles and traces are cut into pieces: "
                "give all producers one partitioner, or copy the feed with `cellprint bridge`"
            )
        return []
