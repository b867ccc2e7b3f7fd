"""Running scores of many traces against one gallery."""

from dataclasses import dataclass

import numpy as np

from cellprint.arrays import Floats, Int32s, Int64s, grown
from cellprint.models.base import SCALE
from cellprint.models.calibration import SCORES_READ
from cellprint.profiles.observations import TRANSITION, UNKNOWN_CELL, renumber_cells
from cellprint.profiles.vocabulary import Vocabulary
from cellprint.scoring import kernel
from cellprint.scoring.gallery import Gallery
from cellprint.scoring.index import BLOCK
from cellprint.scoring.totals import Totals
from cellprint.tables.bags import Bags
from cellprint.tables.numbering import positions_among

SPARE = 64
"""Profiles that each trace keeps running scores for, beyond its top-k."""


@dataclass(frozen=True)
class Ranked:
    """A row for each ask. `candidate` holds gallery positions, or -1 throughout while nothing tells profiles apart.

    `totals` are the trace's so far, in the columns that `cellprint.models.base` names.
    """

    candidate: Int32s
    score: Floats
    probability: Floats
    totals: Int64s


class Scorer:
    """Ranks traces, which the caller numbers from 0, in 12 bytes a kept profile on top of their counts.

    `counts` is all that a checkpoint needs, since rankings and totals can be found again from it. `spare` changes no
    result: it trades the cost of a scan against how often one is needed, so 0 suits traces that are ranked once.

    >>> from cellprint.feed.events import EventBatch
    >>> from cellprint.profiles.builder import ProfileBuilder
    >>> from cellprint.profiles.observations import Observer
    >>> builder = ProfileBuilder()
    >>> moves = [("ann", "A"), ("ann", "B"), ("bob", "A"), ("bob", "C")]
    >>> builder.update(EventBatch.of({"device": device, "ts": 0, "cell": cell} for device, cell in moves))
    >>> vocabulary, trace = Vocabulary(), np.zeros(2, np.int32)
    >>> scorer = Scorer(Gallery.build(builder.profiles(), "sequence"), vocabulary, top_k=2)
    >>> seen = EventBatch.of({"pseudonym": "p", "ts": 0, "cell": cell} for cell in "AC")
    >>> keys = Observer().update(trace, seen.ts_ms, vocabulary.cells.number(seen.cell))
    >>> ranked = scorer.update(trace, vocabulary.observations.number(keys), trace[:1], np.array([2]))
    >>> ranked.candidate.tolist(), ranked.score.tolist()
    ([[1, 0]], [[0.0, -8.0]])
    """

    def __init__(
        self, gallery: Gallery, vocabulary: Vocabulary, top_k: int, counts: Bags | None = None, spare: int = SPARE
    ) -> None:
        self.gallery, self._vocabulary, self._top_k = gallery, vocabulary, top_k
        self._k = min(max(top_k, SCORES_READ), len(gallery))
        self.counts = counts or Bags()
        self.scans = 0
        self._unranked = Bags()
        width = min(self._k + spare, len(gallery)) + 1
        self._rankings = kernel.Rankings(np.zeros((0, width), np.int32), np.zeros((0, width), np.int64))
        features, block = len(gallery.features) + 1, min(BLOCK, len(gallery))
        sizes = ((features, np.int32), (features, np.int32), (block, np.int32), (block, np.int64))
        peaks = np.zeros(block // kernel.CHUNK, np.int64)
        self._scratch = kernel.Scratch._make([*(np.zeros(size, dtype) for size, dtype in sizes), peaks])
        self._gallery_cell: Int64s = np.zeros(0, np.int64)
        self._features_of = gallery.model.columns(np.zeros(0, np.int64), gallery.features)
        self._translated, self._totals = 0, Totals()
        self._translate()
        self._totals.add_bags(self.counts)

    def update(self, traces: Int32s, observations: Int32s, asked: Int32s, asked_until: Int64s) -> Ranked:
        """Add events to traces, and rank the traces at the points asked for.

        Events are sorted by trace and then by time; each is a trace and a row of observation numbers from the
        vocabulary. Ask `i` covers trace `asked[i]` up to, not including, row `asked_until[i]`, which is at most the
        row after its last. Asks are sorted in the same way.
        """
        self._reserve(int(max(traces.max(initial=-1), asked.max(initial=-1))) + 1)
        self._translate()
        first = np.searchsorted(traces, asked)
        top = self._rank(np.column_stack([asked, first, asked_until]), observations)
        totals = self._totals.update(traces, observations, asked, asked_until)
        self._remember(traces, observations, asked, asked_until)
        model = self.gallery.model
        score = top.score / SCALE + model.per_transition * totals[:, TRANSITION, None]
        probability, k = model.probability(score, totals, self.gallery.constants), self._top_k
        return Ranked(top.profile[:, :k], score[:, :k], probability[:, :k], totals)

    def scores(self, trace: int) -> Floats:
        """Return a trace's score so far against every profile."""
        sums, bags = np.zeros(len(self.gallery), np.int64), self.counts
        start, used, _ = bags.segments[trace]
        kernel.score_all(bags.pool[start : start + used], self._features_of, self.gallery.index, self._scratch, sums)
        return np.asarray(sums / SCALE + self.gallery.model.per_transition * self._totals[trace][TRANSITION])

    def keep(self, traces: Int64s) -> None:
        """Drop every other trace, and number these from 0."""
        self._reserve(int(traces.max(initial=-1)) + 1)
        for part in (self.counts, self._unranked, self._totals):
            part.keep(traces)
        self._rankings = kernel.Rankings(self._rankings.profile[traces], self._rankings.score[traces])

    def _rank(self, asks: Int64s, observations: Int32s) -> kernel.Rankings:
        shape = (len(asks), self._k)
        top = kernel.Rankings(np.full(shape, kernel.UNRANKED, np.int32), np.zeros(shape, np.int64))
        bags, unranked = self.counts, self._unranked
        evidence = kernel.Evidence(
            bags.segments, bags.pool, unranked.segments, unranked.pool, observations, self._features_of
        )
        index = self.gallery.index
        self.scans += kernel.rank(asks, evidence, index, len(self.gallery), self._rankings, self._scratch, top)
        return top

    def _remember(self, traces: Int32s, observations: Int32s, asked: Int32s, asked_until: Int64s) -> None:
        """Add the events to their traces' counts, and note those that came after their trace's last ask."""
        self.counts.add(traces, observations)
        self._unranked.clear(asked)
        asked_next = np.repeat(np.append(asked, -1), np.diff(asked_until, prepend=0, append=len(traces)))
        waiting = np.flatnonzero(asked_next != traces)
        self._unranked.add(traces[waiting], observations.take(waiting, axis=0))

    def _reserve(self, traces: int) -> None:
        for part in (self.counts, self._unranked, self._totals):
            part.reserve(traces)
        profile, score = self._rankings
        self._rankings = kernel.Rankings(grown(profile, traces, kernel.UNRANKED), grown(score, traces))

    def _translate(self) -> None:
        """Find the gallery's features for the observations that the vocabulary has gained."""
        cells = self._vocabulary.cells.texts[len(self._gallery_cell) :]
        if len(cells):
            found = positions_among(cells, self.gallery.cells, UNKNOWN_CELL)
            self._gallery_cell = np.concatenate([self._gallery_cell, found])
        keys = self._vocabulary.observations.keys
        if len(keys) > self._translated:
            new = renumber_cells(keys[self._translated :], self._gallery_cell)
            features = self.gallery.model.columns(new, self.gallery.features)
            self._features_of = grown(self._features_of, len(keys))
            self._features_of[self._translated : len(keys)] = features
            self._totals.describe(self._translated, new, features, self.gallery.index.reach)
            self._translated = len(keys)
