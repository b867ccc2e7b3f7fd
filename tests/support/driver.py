"""Drives Trackers and a Publisher in memory, with no state store."""

import zlib

from cellprint.feed.events import Begin, End, EventBatch
from cellprint.profiles.profiles import Profiles
from cellprint.publishing.publisher import Publisher
from cellprint.scoring.gallery import Gallery
from cellprint.tracking.matches import TICK
from cellprint.tracking.tally import HORIZONS
from cellprint.tracking.tracker import Tracker


class Driver:
    def __init__(self, settings, partitions=1, grid=None):
        self.settings, self.grid = settings, grid
        self.trackers = [Tracker(settings, partition, grid) for partition in range(partitions)]
        self.publisher = Publisher(settings, partitions)
        self.matches, self.windows, self.set_aside, self.shards = [], [], [], {}
        self._galleries = {}

    def send(self, events):
        count = len(self.trackers)
        for tracker in self.trackers:
            mine = [e for e in events if zlib.crc32(subject(e).encode()) % count == tracker.partition]
            self.take(tracker.update(EventBatch.of(mine)))
        self.settle()

    def control(self, record):
        for tracker in self.trackers:
            self.take(tracker.update(record))
        self.settle()

    def run(self, events, batch_size=10**9, restart=False):
        first_s, end_s = int(min(e["ts"] for e in events)), int(max(e["ts"] for e in events)) + 1
        self.control(Begin(first_s, first_s))
        for at in range(0, len(events), batch_size):
            self.send(events[at : at + batch_size])
            if restart:
                self.restart()
        self.control(End(end_s, end_s))
        return self

    def restart(self):
        self.trackers = [Tracker.restore(self.settings, t.partition, self.grid, t.snapshot()) for t in self.trackers]
        self.publisher = Publisher.restore(self.settings, len(self.trackers), self.publisher.snapshot())

    def settle(self):
        while ready := [tracker for tracker in self.trackers if tracker.behind and self._may_go_on(tracker)]:
            for tracker in ready:
                if tracker.needs_gallery is not None:
                    tracker.use_gallery(self.gallery(tracker.needs_gallery))
                self.take(tracker.resume())

    def _may_go_on(self, tracker):
        wanted = tracker.needs_gallery
        return wanted is None or all(other.epoch is not None and other.epoch >= wanted for other in self.trackers)

    def gallery(self, epoch):
        sealed = max((earlier for earlier in self.shards if earlier < epoch), default=None)
        if sealed is not None and sealed not in self._galleries:
            self._galleries[sealed] = Gallery.build(Profiles.merge(self.shards[sealed]), self.settings.model)
        return self._galleries.get(sealed)

    def take(self, output):
        for shard in output.shards:
            self.shards.setdefault(shard.epoch, []).append(shard.profiles)
        self.matches += [record for batch in output.matches for record in records(batch)]
        self.set_aside += [(part.reason, ts // 1000) for part in output.set_aside for ts in part.events.ts_ms.tolist()]
        for report in output.reports:
            self.publisher.update(report)
        self.windows += self.publisher.closed()

    @property
    def by_key(self):
        keyed = {(m["pseudonym"], m["as_of"], m["horizon"]): m for m in self.matches}
        assert len(keyed) == len(self.matches)
        return keyed

    @property
    def counts(self):
        return {window.window_start_s: window.counts(len(self.grid)).tolist() for window in self.windows}


def subject(event):
    return event.get("device") or event["pseudonym"]


def records(batch):
    devices = batch.devices.to_pylist()
    for row, pseudonym in enumerate(batch.pseudonym.to_pylist()):
        ranked = zip(batch.candidate[row], batch.score[row].tolist(), batch.probability[row].tolist(), strict=True)
        yield {
            "pseudonym": pseudonym,
            "as_of": int(batch.as_of_s[row]),
            "horizon": None if batch.horizon[row] == TICK else HORIZONS[batch.horizon[row]],
            "elapsed_s": int(batch.elapsed_s[row]),
            "transitions": int(batch.transitions[row]),
            "candidates": [(devices[at], score, chance) for at, score, chance in ranked if at >= 0],
        }
