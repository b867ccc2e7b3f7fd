"""The scoring kernel beside sparse_dot_topn, on rolling and on one-off top-5.

    python -m tests.benchmarks.scoring [--subscribers N] [--seed S] [--traces N]
    python -m tests.benchmarks.scoring --events FILE --split TIME

Ours is timed through `Scorer.update`, with its bookkeeping and probabilities. The peer gets the same weights as a
float32 matrix and each changed trace's feature counts ready-made, and only its product is timed, on one thread. On
rolling scores it is timed, and the answers are compared, on every thirteenth hour; both figures are means per tick.
One-off scores are the median of five runs of each, in turn.
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_array, csr_matrix, vstack
from sparse_dot_topn import sp_matmul_topn

from cellprint.feed.events import EventBatch
from cellprint.models.base import grouping
from cellprint.profiles.builder import ProfileBuilder
from cellprint.profiles.observations import TRANSITION, UNKNOWN_CELL, Observer, renumber_cells
from cellprint.profiles.vocabulary import Vocabulary
from cellprint.scoring.gallery import Gallery
from cellprint.scoring.scorer import Scorer
from cellprint.simulation.city import City
from cellprint.simulation.scenario import START_S
from cellprint.tables.numbering import TextNumbers
from cellprint.times import DAY_S, HOUR_S, parse_instant
from cellprint_stream.codec.layout import Layout
from cellprint_stream.files.events import open_events
from tests.benchmarks.measure import print_table

TOP_K, PROFILE_DAYS, TRACE_DAYS, PEER_HOURS, REPEATS = 5, 7, 14, 13, 5


@dataclass
class Sample:
    """The observations of some devices after the split: for each event its trace, its hour and its numbers."""

    vocabulary: Vocabulary
    trace: np.ndarray
    hour: np.ndarray
    numbers: np.ndarray

    def rows(self, wanted):
        rows = np.flatnonzero(wanted)
        return rows[np.argsort(self.trace[rows], kind="stable")]


def prepare(batches, split_s, traces):
    builder, later, chosen = ProfileBuilder(), [], None
    for batch in batches:
        before = batch.ts_ms < split_s * 1000
        if before.any():
            builder.update(batch[before])
        if not before.all():
            if chosen is None:
                profiles = builder.profiles()
                chosen = profiles.devices.take(np.random.default_rng(0).permutation(len(profiles))[:traces])
            wanted = pc.is_in(batch.device, chosen).to_numpy(zero_copy_only=False)
            later.append(batch[~before & wanted & (batch.ts_ms < (split_s + TRACE_DAYS * DAY_S) * 1000)])
    events, vocabulary = EventBatch.concat(later), Vocabulary()
    trace = TextNumbers().number(events.device)
    keys = Observer().update(trace, events.ts_ms, vocabulary.cells.number(events.cell))
    hour = (events.ts_ms // 1000 - split_s) // HOUR_S
    return profiles, Sample(vocabulary, trace, hour, vocabulary.observations.number(keys))


class Peer:
    def __init__(self, profiles, gallery, sample):
        fit, self.sample, self.model = gallery.model.fit(profiles), sample, gallery.model
        self.weights = csr_matrix(vstack([fit.weigh(part).astype(np.float32) for part in profiles.parts()]).T)
        cells = pc.index_in(sample.vocabulary.cells.texts, gallery.cells).fill_null(UNKNOWN_CELL).to_numpy()
        keys = renumber_cells(sample.vocabulary.observations.keys, cells.astype(np.int64))
        self.features = grouping(gallery.model.columns(keys, gallery.features), len(gallery.features))

    def check(self, ranked, asked, until_hour):
        """Score the asked traces, compare the answers, and return the CPU time of the product."""
        sample = self.sample
        rows, kinds = np.nonzero((sample.numbers >= 0) & (sample.hour < until_hour)[:, None])
        shape = (sample.trace.max() + 1, self.features.shape[0])
        seen = csr_array((np.ones(len(rows)), (sample.trace[rows], sample.numbers[rows, kinds])), shape=shape)
        counts = csr_matrix((seen[asked] @ self.features).astype(np.float32))
        started_s = time.process_time()
        top = sp_matmul_topn(counts, self.weights, top_n=TOP_K, sort=True)
        spent_s = time.process_time() - started_s
        ours = ranked.score - self.model.per_transition * ranked.totals[:, TRANSITION, None]
        for row, theirs in enumerate(np.split(top.data, top.indptr[1:-1])):
            # The peer lists only profiles that share a feature with the trace; the others score zero.
            positive = theirs[theirs > 0] if ranked.candidate[row, 0] >= 0 else []
            allowed = 1e-4 * (1 + ranked.totals[row, TRANSITION])
            np.testing.assert_allclose(ours[row, : len(positive)], positive, rtol=1e-5, atol=allowed)
        return spent_s


def ask(scorer, sample, wanted):
    """Add the wanted events, and rank every trace that they give new evidence."""
    rows = sample.rows(wanted)
    trace, numbers = sample.trace[rows], sample.numbers[rows]
    asked = np.unique(trace[(numbers[:, scorer.gallery.model.kinds] >= 0).any(axis=1)])
    until = np.searchsorted(trace, asked, side="right")
    started_s = time.process_time()
    ranked = scorer.update(trace, numbers, asked, until)
    return ranked, asked, time.process_time() - started_s


def rolling(gallery, sample, peer):
    scorer, ticks, ours_s, peer_ticks, peer_s = Scorer(gallery, sample.vocabulary, TOP_K), 0, 0, 0, 0
    for hour in range(TRACE_DAYS * 24):
        ranked, asked, spent_s = ask(scorer, sample, sample.hour == hour)
        ticks, ours_s = ticks + len(asked), ours_s + spent_s
        if hour % PEER_HOURS == 3 and len(asked):
            peer_ticks, peer_s = peer_ticks + len(asked), peer_s + peer.check(ranked, asked, hour + 1)
    return 1e6 * ours_s / ticks, 1e6 * peer_s / peer_ticks, 100 * scorer.scans / ticks


def one_off(gallery, sample, peer, hours):
    ours_s, peer_s = [], []
    for _ in range(REPEATS):
        ranked, asked, spent_s = ask(Scorer(gallery, sample.vocabulary, TOP_K, spare=0), sample, sample.hour < hours)
        ours_s.append(spent_s)
        peer_s.append(peer.check(ranked, asked, hours))
    return 1e6 * np.median(ours_s) / len(asked), 1e6 * np.median(peer_s) / len(asked), 100


def compare(profiles, sample):
    rows = []
    for model in ("sequence", "smoothed"):
        gallery = Gallery.build(profiles, model)
        peer = Peer(profiles, gallery, sample)
        one_off(gallery, sample, peer, 24)  # Loads the compiled kernel.
        timed = {
            "hourly, 14-day traces": rolling(gallery, sample, peer),
            "one-off, a day": one_off(gallery, sample, peer, 24),
            "one-off, a week": one_off(gallery, sample, peer, 7 * 24),
        }
        rows += [[model, work, ours, theirs, theirs / ours, scans] for work, (ours, theirs, scans) in timed.items()]
    columns = ["model", "work", "ours, us", "sparse_dot_topn, us", "ratio", "% of asks scanned"]
    print_table(f"Top-5 of {sample.trace.max() + 1} traces against {len(profiles):,} profiles", columns, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subscribers", type=int, default=110_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--traces", type=int, default=300)
    parser.add_argument("--events")
    parser.add_argument("--split", type=parse_instant, default=START_S + PROFILE_DAYS * DAY_S)
    options = parser.parse_args()
    if options.events:
        with open_events([options.events], Layout()) as files:
            compare(*prepare(files.batches(65_536), options.split, options.traces))
    else:
        feed = City(options.subscribers, options.seed).events(PROFILE_DAYS + TRACE_DAYS)
        compare(*prepare(feed, options.split, options.traces))
