"""Each device's counts as they grow through an epoch."""

from typing import Self

import numpy as np

from cellprint.arrays import Int32s, Int64s, Snapshot, Texts
from cellprint.feed.events import EventBatch
from cellprint.profiles.observations import Observer
from cellprint.profiles.profiles import Profiles, counts_from
from cellprint.profiles.vocabulary import Vocabulary
from cellprint.tables.bags import COUNT, ITEM, Bags
from cellprint.tables.hashing import text_keys
from cellprint.tables.numbering import TextNumbers


class ProfileBuilder:
    """Counts the observations of every event that has a device, in about 13 bytes a distinct observation.

    >>> builder = ProfileBuilder()
    >>> builder.update(EventBatch.of({"device": "d", "ts": ts, "cell": cell} for ts, cell in enumerate("ABAB")))
    >>> builder.profiles().counts.toarray().tolist()  # A to B, B to A, a visit to A and one to B
    [[2, 1, 1, 1]]
    """

    def __init__(self, vocabulary: Vocabulary | None = None) -> None:
        self.vocabulary = vocabulary or Vocabulary()
        self._devices = TextNumbers()
        self._observer = Observer(mark_firsts=False)
        self._bags = Bags()

    def __len__(self) -> int:
        return len(self._devices)

    def update(self, events: EventBatch) -> None:
        """Count events, which must come in time order."""
        events = events.with_device()
        self.add(events.device, events.ts_ms, self.vocabulary.cells.number(events.cell))

    def add(self, devices: Texts, ts_ms: Int64s, cells: Int32s) -> None:
        """Count events that all have a device, and whose cells are numbered by `vocabulary`."""
        numbers = self._devices.number(devices)
        self._bags.add(numbers, self.vocabulary.observations.number(self._observer.update(numbers, ts_ms, cells)))

    def profiles(self) -> Profiles:
        """Seal a copy of the counts so far."""
        offsets, entries = self._bags.merged(len(self))
        cells, observations = self.vocabulary.cells.texts, self.vocabulary.observations.keys
        counts = counts_from(offsets, entries[:, ITEM], entries[:, COUNT], len(observations))
        return Profiles.merge([Profiles(self._devices.texts, cells, observations, counts)])

    def forget(self, devices: Texts) -> None:
        """Drop these devices and their counts."""
        kept = np.flatnonzero(~np.isin(text_keys(self._devices.texts), text_keys(devices)))
        self._devices = TextNumbers.of(self._devices.texts.take(kept))
        self._observer.keep(kept)
        self._bags.keep(kept)

    def snapshot(self) -> Snapshot:
        """Copy the state, less the vocabulary."""
        bags = self._bags.snapshot(len(self))
        return {"devices": self._devices.texts, "observer": self._observer.snapshot(), "bags": bags}

    @classmethod
    def restore(cls, vocabulary: Vocabulary, snapshot: Snapshot) -> Self:
        """Rebuild from a snapshot, sharing nothing with it."""
        builder = cls(vocabulary)
        builder._devices = TextNumbers.of(snapshot["devices"])
        builder._observer, builder._bags = Observer.restore(snapshot["observer"]), Bags.restore(snapshot["bags"])
        return builder
