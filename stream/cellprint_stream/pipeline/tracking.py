"""One partition's Tracker, joined to the state store."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from cellprint.feed.events import FORGOTTEN, Control, EventBatch
from cellprint.tables.hashing import text_keys
from cellprint.tracking.reports import Progress
from cellprint.tracking.tally import Tally
from cellprint.tracking.tracker import Output, Tracker
from cellprint_stream.state.galleries import NotReadyError
from cellprint_stream.state.store import StateStore


class TrackerStage:
    """Resumes from the newest sound checkpoint, whose next offset is `offset` (None: the start of the log).

    `feed` and `poll` work as they are iterated, a bounded amount for each output, so a driver can attend to other
    things in between. It may drop an iterator after its first output: `poll` carries on from there.
    """

    def __init__(self, store: StateStore, partition: int) -> None:
        self.store, self.partition = store, partition
        self.offset: int | None = None
        self._rejected: Counter[str] = Counter()
        self._reached: int | None = None
        if stored := store.checkpoints(partition).newest():
            self.offset, snapshot = stored
            self.tracker = Tracker.restore(store.settings, partition, store.grid, snapshot["tracker"])
            self._rejected.update(snapshot["rejected"])
        else:
            self.tracker = Tracker(store.settings, partition, store.grid)

    @property
    def blocked(self) -> bool:
        """Whether the Tracker has work left or needs a gallery. Call `poll`, and feed nothing, until it is False."""
        return self.tracker.needs_gallery is not None or self.tracker.behind

    @property
    def tally(self) -> Tally:
        """The Tracker's totals, with the records that never reached it."""
        return self._with_rejected(self.tracker.tally)

    def count_rejected(self, reason: str, count: int = 1) -> None:
        """Count records that could not be decoded. The counts are checkpointed, and reach the Publisher."""
        self._rejected += Counter({reason: count})

    def feed(self, item: EventBatch | Control) -> Iterator[Output]:
        """Take the log's next item, and work until it is done or a gallery is not ready."""
        if self.blocked:
            raise RuntimeError("a blocked stage must be polled, not fed")
        yield self._stored(self.tracker.update(self._admitted(item) if isinstance(item, EventBatch) else item))
        yield from self.poll()

    def poll(self) -> Iterator[Output]:
        """Do whatever work can be done now. This never waits for another worker, but it may build a gallery."""
        while self.blocked:
            if (epoch := self.tracker.needs_gallery) is not None:
                self.store.require_present()
                try:
                    self.tracker.use_gallery(self.store.galleries.for_epoch(epoch))
                except NotReadyError:
                    return
            yield self._stored(self.tracker.resume())

    def checkpoint(self, next_offset: int) -> Callable[[], None]:
        """Snapshot the stage, which has been fed everything before `next_offset`, and return the call that stores it.

        Make that call, from any thread, once every output so far has been acknowledged. A crash before then repeats
        those outputs, identically.
        """
        snapshot = {"tracker": self.tracker.snapshot(), "rejected": dict(self._rejected)}
        epochs = (self.tracker.needs_gallery, self.tracker.epoch)
        oldest_epoch = min((epoch for epoch in epochs if epoch is not None), default=None)

        def save() -> None:
            self.store.require_present()
            self.store.checkpoints(self.partition).save(next_offset, snapshot, oldest_epoch)
            self.offset = next_offset
            self.store.prune_profiles()

        return save

    def _admitted(self, batch: EventBatch) -> EventBatch:
        if not self.store.forgotten:
            return batch
        erased = self.store.forgotten.mask(text_keys(batch.device))
        self.count_rejected(FORGOTTEN, int(erased.sum()))
        return batch[~erased] if erased.any() else batch

    def _stored(self, output: Output) -> Output:
        """Store an output's shards, and only then tell the other partitions that they are there."""
        epoch = self.tracker.epoch
        if epoch is not None and epoch != self._reached:
            self.store.require_present()
            for shard in output.shards:
                self.store.galleries.seal(self.partition, shard.epoch, shard.profiles)
            self.store.galleries.reach(self.partition, epoch)
            self._reached = epoch
        if not self._rejected:
            return output
        reports = [
            replace(report, tally=self._with_rejected(report.tally)) if isinstance(report, Progress) else report
            for report in output.reports
        ]
        return replace(output, reports=reports)

    def _with_rejected(self, tally: Tally) -> Tally:
        return Tally.total([tally, Tally(rejected=dict(self._rejected))])
