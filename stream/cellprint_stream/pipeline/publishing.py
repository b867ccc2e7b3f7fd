"""The Publisher, joined to the state store and to the noise."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from cellprint.publishing.estimate import Estimator
from cellprint.publishing.noise import Release, release
from cellprint.publishing.publisher import Presence, Publisher
from cellprint.tracking.reports import Report
from cellprint_stream.state.store import StateStore


class PublisherStage:
    """Resumes from the newest sound checkpoint, whose next offset is `offset` (None: the start of the log).

    `withheld` counts the windows since then that had been released before, but whose release is no longer stored.
    """

    def __init__(self, store: StateStore) -> None:
        self.store = store
        self.offset: int | None = None
        self.withheld = 0
        self._hexagons = 0 if store.grid is None else len(store.grid)
        if stored := store.publisher_checkpoints.newest():
            self.offset, snapshot = stored
            self.publisher = Publisher.restore(store.settings, store.partitions, snapshot["publisher"])
            self._estimator = Estimator.restore(self._hexagons, store.settings, snapshot["estimator"])
        else:
            self.publisher = Publisher(store.settings, store.partitions)
            self._estimator = Estimator(self._hexagons, store.settings)

    def feed(self, report: Report) -> Iterator[Release]:
        """Take the log's next report, and release the windows that it closes. Iterate to the end.

        For each window: store its presence, store its release, and only then yield that release to be sent. After a
        crash between any two steps, the replay finds what was stored and yields the same release.
        """
        self.publisher.update(report)
        for presence in self.publisher.closed():
            if self.store.grid is None:
                continue
            if (published := self._publish(self._admitted(presence))) is None:
                self.withheld += 1
            else:
                self._estimator.update(published)
                yield published

    def checkpoint(self, next_offset: int) -> Callable[[], None]:
        """Snapshot the stage, which has been fed everything before `next_offset`, and return the call that stores it.

        Make that call, from any thread, once every release so far has been acknowledged. It also expires old windows.
        """
        snapshot = {"publisher": self.publisher.snapshot(), "estimator": self._estimator.snapshot()}
        sent_s = self.publisher.closed_s

        def save() -> None:
            self.store.require_present()
            self.store.publisher_checkpoints.save(next_offset, snapshot)
            self.offset = next_offset
            if sent_s is not None:
                self.store.expire_windows(sent_s)

        return save

    def _admitted(self, presence: Presence) -> Presence:
        """Leave out erased devices, which reports from before their erasure still hold."""
        if not self.store.forgotten:
            return presence
        kept = ~self.store.forgotten.mask(presence.device_key)
        return replace(presence, device_key=presence.device_key[kept], hexagon=presence.hexagon[kept])

    def _publish(self, presence: Presence) -> Release | None:
        store, start_s = self.store, presence.window_start_s
        store.require_present()
        store.presence.write(start_s, presence.device_key, presence.hexagon)
        published = store.releases.once(
            start_s, lambda: release(presence.counts(self._hexagons), start_s, store.settings, self._estimator)
        )
        store.require_present()
        return published
