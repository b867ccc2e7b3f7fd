"""All that a Tracker holds for the current epoch. It is dropped whole when the epoch ends."""

from typing import Self

import numpy as np

from cellprint.arrays import Bools, Int32s, Snapshot, Texts, is_missing
from cellprint.errors import LimitError
from cellprint.feed.events import EventBatch
from cellprint.profiles.builder import ProfileBuilder
from cellprint.profiles.vocabulary import Vocabulary
from cellprint.publishing.grid import Grid
from cellprint.scoring.gallery import Gallery
from cellprint.settings import Settings
from cellprint.tables.hashing import text_keys
from cellprint.tracking.matches import MatchBatch
from cellprint.tracking.tally import Tally
from cellprint.tracking.traces import Traces


class Epoch:
    """The profiles that are growing, and the traces that are being scored against those sealed before."""

    def __init__(self, settings: Settings, number: int) -> None:
        self._settings, self.number, self.end_s = settings, number, settings.epochs.start_of(number + 1)
        self.profiles = ProfileBuilder()
        self.traces = Traces(settings, number, self.profiles.vocabulary)
        self.gallery_known = False
        self._scoring = False
        self._hexagon_of: Int32s = np.zeros(0, np.int32)

    def use_gallery(self, gallery: Gallery | None) -> None:
        """Give the epoch its gallery, or None if there are no profiles to score against."""
        self.gallery_known, self._scoring = True, bool(gallery)
        if gallery:
            self.traces.use_gallery(gallery)

    def lacks_gallery(self, events: EventBatch) -> bool:
        """Whether taking these events must wait for `use_gallery`. A feed with nothing to score never waits."""
        return not self.gallery_known and bool(len(self.traces) or scored(events, self._settings).any())

    def number_cells(self, events: EventBatch) -> Int32s:
        """Return the epoch's number for each event's cell."""
        known = self.profiles.vocabulary.cells
        cells = known.number(events.cell)
        if len(known) > self._settings.max_cells:
            raise LimitError(
                f"a partition has seen over {self._settings.max_cells:,} distinct cells in one epoch: "
                "check that the cell field holds cells, or raise --max-cells"
            )
        return cells

    def hexagons(self, cells: Int32s, grid: Grid) -> Int32s:
        """Return the position in the grid of each numbered cell."""
        known = self.profiles.vocabulary.cells
        if len(known) > len(self._hexagon_of):
            self._hexagon_of = np.concatenate([self._hexagon_of, grid.locate(known.texts[len(self._hexagon_of) :])])
        return self._hexagon_of[cells]

    def update(self, events: EventBatch, cells: Int32s, until_s: int, final: bool) -> tuple[list[MatchBatch], Tally]:
        """Train on the events that have a device, and score those that have or are given a pseudonym."""
        trained, trained_cells = _chosen(~is_missing(events.device), events, cells)
        self.profiles.add(trained.device, trained.ts_ms, trained_cells)
        traced, cells = _chosen(scored(events, self._settings), events, cells)
        if not self._scoring:
            return [], Tally(events={"before_gallery": len(traced)})
        matches, tally = self.traces.update(traced, cells, until_s, final)
        return matches.pieces(), tally

    def forget(self, devices: Texts) -> None:
        """Drop these devices' growing profiles and their traces."""
        self.profiles.forget(devices)
        self.traces.forget(text_keys(devices))

    def snapshot(self) -> Snapshot:
        """Copy the state, less the gallery."""
        return {
            "number": self.number,
            "vocabulary": self.profiles.vocabulary.snapshot(),
            "profiles": self.profiles.snapshot(),
            "traces": self.traces.snapshot(),
        }

    @classmethod
    def restore(cls, settings: Settings, snapshot: Snapshot) -> Self:
        """Rebuild from a snapshot, sharing nothing mutable with it. The gallery must be given again."""
        epoch, vocabulary = cls(settings, snapshot["number"]), Vocabulary.restore(snapshot["vocabulary"])
        epoch.profiles = ProfileBuilder.restore(vocabulary, snapshot["profiles"])
        epoch.traces = Traces.restore(settings, epoch.number, vocabulary, snapshot["traces"])
        return epoch


def scored(events: EventBatch, settings: Settings) -> Bools:
    """Tell which events are scored: those that have a pseudonym, or all where pseudonyms are derived."""
    return np.ones(len(events), np.bool_) if settings.rotate_s else ~is_missing(events.pseudonym)


def _chosen(mask: Bools, events: EventBatch, cells: Int32s) -> tuple[EventBatch, Int32s]:
    if mask.all():
        return events, cells
    rows = mask if mask.any() else slice(0)
    return events[rows], cells[rows]
