from functools import cache

import numpy as np
import pytest

from cellprint.audit.attack import Attack
from cellprint.audit.statistics import reliability
from cellprint.models import MODELS
from cellprint.models.base import SCALE, TOTALS
from tests.benchmarks.pairs import simulated

pytestmark = pytest.mark.parametrize("model", MODELS)


def probability(model, scores, totals=(20, 12, 1, 0, 140 * SCALE, 9), profiles=1000):
    scores = np.atleast_2d(np.array(scores, float))
    totals = np.broadcast_to(np.array(totals), (len(scores), TOTALS))
    constants = {"profiles": profiles, "visits": 800, "transitions": 1000}
    return MODELS[model].probability(scores + MODELS[model].per_transition * totals[:, :1], totals, constants)


def random_traces(width):
    rng = np.random.default_rng(width)
    scores = (rng.normal(1, 1, (2000, width)) * 10 ** rng.uniform(-1, 6, (2000, 1))).round()
    return -np.sort(-scores), (10 ** rng.uniform(0, 6, (2000, TOTALS))).astype(int) - 1


@pytest.mark.parametrize(("width", "profiles"), [(1, 1), (2, 2), (5, 5), (5, 40), (100, 100), (100, 10**7)])
def test_probabilities_fall_with_rank_and_leave_room_for_no_profile(model, width, profiles):
    found = probability(model, *random_traces(width), profiles)
    assert (found >= 0).all()
    assert (np.diff(found) <= 0).all()
    assert (found.sum(axis=1) <= 1 + 1e-12).all()


def test_longer_list_leaves_the_first_five_as_they_are(model):
    scores, totals = random_traces(100)
    assert (probability(model, scores, totals)[:, :5] == probability(model, scores[:, :5], totals)).all()


def test_row_does_not_depend_on_its_batch(model):
    scores, totals = random_traces(5)
    alone = [probability(model, *row)[0] for row in zip(scores[:300], totals, strict=False)]
    assert (probability(model, scores, totals)[:300] == alone).all()


def test_equal_scores_are_equally_likely(model):
    found = probability(model, [60, 60, 20, 10, 10, 10, 10])[0]
    assert found[0] == found[1] > found[2] > found[3] == found[4] >= found[5] == found[6]


def test_good_fit_is_surer_than_the_best_of_poor_fits(model):
    good, poor = probability(model, [[110, 20, 15, 12, 10], [8, 1, 0, 0, 0]])[:, 0]
    assert good > 0.8 > 0.5 > poor


@cache
def city():
    return simulated(300, 14, 5, seed=21)


@pytest.mark.parametrize("horizon", ["1h", "1d"])
def test_stated_probabilities_come_true_in_an_unseen_city(model, horizon):
    traces = city().traces(horizon)
    outcomes = [Attack(model, pair.profiles).rank(traces, deep=False) for pair in (city(), city().less_a_fifth(0))]
    stated = np.concatenate([outcome.probability[outcome.first >= 0] for outcome in outcomes])
    right = np.concatenate([outcome.right[outcome.first >= 0] for outcome in outcomes])
    assert reliability(stated, right).error < 0.06
