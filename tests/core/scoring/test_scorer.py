import numpy as np
import pyarrow as pa
import pytest

from cellprint.feed.events import EventBatch
from cellprint.models.base import SCALE
from cellprint.profiles.builder import ProfileBuilder
from cellprint.profiles.observations import TRANSITION, UNKNOWN_CELL, Observer, renumber_cells, unpack
from cellprint.profiles.vocabulary import Vocabulary
from cellprint.scoring.gallery import Gallery
from cellprint.scoring.index import BLOCK
from cellprint.scoring.scorer import SPARE, Scorer


def wander(rng, subjects, events, cells):
    who = rng.integers(subjects, size=events)
    cell = (who * 7 + rng.geometric(0.3, events)) % cells
    names = pa.array(who).cast(pa.string())
    return who.astype(np.int32), EventBatch(names, names, np.arange(events) * 60_000, pa.array(cell).cast(pa.string()))


def brute_force(gallery, weights, keys):
    columns = gallery.model.columns(keys[keys >= 0], gallery.features)
    return weights @ np.bincount(columns[columns >= 0], minlength=len(gallery.features))


def plain_totals(gallery, best, keys):
    moves, visits = (column[column >= 0] for column in keys.T)
    columns = gallery.model.columns(np.concatenate([moves, visits]), gallery.features)
    unseen = [(columns[: len(moves), 0] < 0).sum(), (unpack(visits)[1] == UNKNOWN_CELL).sum()]
    return [len(moves), len(visits), *unseen, best[columns[columns >= 0]].sum(), len(set(unpack(visits)[2]))]


def check(rng, model, devices, profile_events, cells, traces, events, top_k, asks, spare=SPARE):
    builder = ProfileBuilder()
    builder.update(wander(rng, devices, profile_events, cells)[1])
    profiles = builder.profiles()
    gallery, vocabulary = Gallery.build(profiles, model), Vocabulary()
    weights = gallery.model.fit(profiles).weigh(profiles.counts)
    weights.data = np.rint(weights.data * SCALE)
    who, seen = wander(rng, traces, events, cells + 1)
    keys = Observer().update(who, seen.ts_ms, vocabulary.cells.number(seen.cell))
    numbers, scorer = vocabulary.observations.number(keys), Scorer(gallery, vocabulary, top_k, spare=spare)
    known = {cell: number for number, cell in enumerate(gallery.cells.to_pylist())}
    in_gallery = np.array([known.get(cell, UNKNOWN_CELL) for cell in vocabulary.cells.texts.to_pylist()])
    keys[keys >= 0] = renumber_cells(keys[keys >= 0], in_gallery)
    checked, largest = 0, np.maximum(weights.max(axis=0).toarray(), 0)
    for rows in np.array_split(np.arange(events), 7):
        rows = rows[np.argsort(who[rows], kind="stable")]
        last = np.sort(rng.integers(len(rows), size=asks))
        ranked = scorer.update(who[rows], numbers[rows], who[rows[last]], last + 1)
        for ask, row in enumerate(rows[last]):
            own = keys[: row + 1][who[: row + 1] == who[row]]
            sums = brute_force(gallery, weights, own)
            assert ranked.totals[ask].tolist() == plain_totals(gallery, largest, own)
            if ranked.candidate[ask, 0] < 0:
                assert sums.min() == sums.max()
                continue
            best = np.argsort(-sums, kind="stable")[:top_k]
            assert len(gallery) == 1 or sums.min() < sums.max()
            assert ranked.candidate[ask].tolist() == best.tolist()
            constant = gallery.model.per_transition * (own[:, TRANSITION] >= 0).sum()
            assert ranked.score[ask].tolist() == (sums[best] / SCALE + constant).tolist()
            checked += 1
    dense = brute_force(gallery, weights, keys[who == 0]) / SCALE
    assert scorer.scores(0) - scorer.scores(0)[0] == pytest.approx(dense - dense[0], abs=1e-9)
    return checked, scorer.scans


@pytest.mark.parametrize("model", ["sequence", "smoothed"])
@pytest.mark.parametrize("seed", range(12))
def test_every_top_k_equals_brute_force(model, seed):
    rng = np.random.default_rng(seed)
    devices, cells, top_k = [1, 3, 70, 400, 3000, 9000][seed % 6], rng.choice([3, 12, 60]), rng.choice([1, 5, 30])
    checked, _ = check(rng, model, devices, 40 + devices * rng.choice([3, 20]), cells, 5, 400, top_k, asks=30)
    assert checked > 20


@pytest.mark.parametrize("model", ["sequence", "smoothed"])
def test_top_k_is_exact_across_blocks_and_most_asks_need_no_scan(model):
    checked, scans = check(np.random.default_rng(0), model, 2 * BLOCK + 999, 16 * BLOCK, 200, 2, 300, 5, asks=25)
    assert scans < checked / 2


@pytest.mark.parametrize("model", ["sequence", "smoothed"])
@pytest.mark.parametrize(("devices", "cells"), [(300, 900), (5000, 2000), (BLOCK + 9000, 30_000)])
@pytest.mark.parametrize("spare", [0, SPARE])
def test_top_k_is_exact_when_a_trace_touches_few_profiles(model, devices, cells, spare):
    checked, _ = check(np.random.default_rng(cells), model, devices, 8 * devices, cells, 30, 300, 5, 20, spare)
    assert checked > 50


@pytest.mark.parametrize("model", ["sequence", "smoothed"])
def test_top_k_is_exact_when_sums_outgrow_32_bits(model):
    checked, _ = check(np.random.default_rng(0), model, 3000, 30_000, 40, 1, 200_000, 5, asks=2)
    assert checked == 14


def test_identical_profiles_give_no_candidates():
    builder, vocabulary, trace = ProfileBuilder(), Vocabulary(), np.zeros(2, np.int32)
    builder.update(EventBatch.of({"device": f"d{n}", "ts": 0, "cell": cell} for cell in "AB" for n in range(200)))
    scorer = Scorer(Gallery.build(builder.profiles(), "sequence"), vocabulary, 5)
    keys = Observer().update(trace, np.zeros(2, np.int64), vocabulary.cells.number(pa.array(["A", "B"])))
    ranked = scorer.update(trace, vocabulary.observations.number(keys), trace[:1], np.array([2]))
    assert ranked.candidate.tolist() == [[-1] * 5]
