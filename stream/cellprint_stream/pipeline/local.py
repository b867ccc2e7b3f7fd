"""The whole pipeline in one process, for `run` and `demo`."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from cellprint.feed.events import Advance, Control, EventBatch, SetAside
from cellprint.publishing.noise import Release
from cellprint.tables.hashing import text_keys
from cellprint.times import HOUR_S
from cellprint.tracking.matches import MatchBatch
from cellprint.tracking.tally import Tally
from cellprint.tracking.tracker import Output
from cellprint_stream.pipeline.publishing import PublisherStage
from cellprint_stream.pipeline.tracking import TrackerStage
from cellprint_stream.state.store import StateStore

Result: TypeAlias = MatchBatch | Release | SetAside


class LocalPipeline:
    """Splits one feed by subject over the store's partitions. It takes no checkpoints: a rerun starts again.

    `trackers` and `publisher` are the stages, which hold the library's objects as `.tracker` and `.publisher`.
    """

    def __init__(self, store: StateStore) -> None:
        self.store = store
        self.trackers = [TrackerStage(store, partition) for partition in range(store.partitions)]
        self.publisher = PublisherStage(store)
        self._pruned_epoch: int | None = None
        self._expired_s = 0

    @property
    def tally(self) -> Tally:
        """The totals of all partitions."""
        return Tally.total(stage.tally for stage in self.trackers)

    def feed(self, item: EventBatch | Control) -> Iterator[Result]:
        """Take the feed's next item and yield all that it leads to. Iterate to the end."""
        for stage, share in zip(self.trackers, self._shares(item), strict=True):
            yield from self._results(stage.feed(share))
        yield from self._level()
        while any(stage.blocked for stage in self.trackers):
            for stage in self.trackers:
                yield from self._results(stage.poll())
            yield from self._level()
        self._expire()

    def _shares(self, item: EventBatch | Control) -> list[EventBatch | Control]:
        partitions = len(self.trackers)
        if partitions == 1 or not isinstance(item, EventBatch):
            return [item] * partitions
        return [*item.split(text_keys(item.subject) % partitions, partitions)]

    def _level(self) -> Iterator[Result]:
        """Move each partition's clock up to the leader's, so that a quiet one holds back no window or epoch.

        A single partition's clock would be at least that far on, so this makes nothing late that it would accept.
        """
        leader_s = max((stage.tracker.clock_s or 0) for stage in self.trackers)
        for stage in self.trackers:
            if not stage.blocked and (stage.tracker.clock_s or 0) < leader_s:
                yield from self._results(stage.feed(Advance(leader_s)))

    def _results(self, outputs: Iterable[Output]) -> Iterator[Result]:
        for output in outputs:
            yield from output.matches
            yield from output.set_aside
            for report in output.reports:
                yield from self.publisher.feed(report)

    def _expire(self) -> None:
        epoch = min((stage.tracker.epoch for stage in self.trackers if stage.tracker.epoch is not None), default=None)
        if epoch is not None and epoch != self._pruned_epoch:
            self.store.galleries.prune(epoch)
            self._pruned_epoch = epoch
        closed_s = self.publisher.publisher.closed_s
        if closed_s is not None and closed_s >= self._expired_s + HOUR_S:
            self.store.expire_windows(closed_s)
            self._expired_s = closed_s
