from math import log

import numpy as np
import pytest

from cellprint.audit.attack import Attack, profiles_of
from cellprint.audit.traces import Traces
from cellprint.feed.events import EventBatch
from cellprint.models import MODELS
from tests.support.audit import moves_of
from tests.support.models import SCORERS


def scored(model, profiles, trace):
    def moves(subjects):
        rows = [{"device": d, "ts": at / 1000, "cell": cell} for d, events in subjects.items() for at, cell in events]
        return moves_of(EventBatch.of(sorted(rows, key=lambda row: row["ts"])))

    scores = Attack(model, profiles_of(moves(profiles))).scores(Traces.whole(moves({"x": trace})))
    return dict(zip(sorted(profiles), scores(np.arange(1))[0], strict=True))


def wander(rng, cells):
    gaps_ms = rng.choice([0, 119_999, 120_000, 900_000, 3_000_000, 10_800_000, 600_000_000], rng.integers(1, 80))
    return [(at_ms, rng.choice(list(cells))) for at_ms in (1_700_000_000_000 + np.cumsum(gaps_ms)).tolist()]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("seed", range(15))
def test_scores_equal_the_plain_formula(model, seed):
    rng = np.random.default_rng(seed)
    profiles = {f"d{number}": wander(rng, rng.choice(list("ABCDEFG"), 4)) for number in range(rng.integers(1, 9))}
    trace = wander(rng, "ABCDEXY")
    assert scored(model, profiles, trace) == pytest.approx(SCORERS[model](profiles)(trace), abs=1e-3)


def test_smoothed_by_hand():
    # Each profile has one visit to A and one elsewhere, so z = 1; r / r0 is 1 in A, and 2 in B. q is 1/2 for the move
    # and 1 for the dwell. The move's 0.8 log(1 + 2/9), the dwell's 1.5 log(1 + 1/8) and the hour's in A are dropped.
    profiles = {"a": [(0, "A"), (1, "B")], "b": [(0, "A"), (1, "C")]}
    in_a = 0.85 * log(3.5) + 0.45 * log(2.25) - 0.8 * log(10 / 9) - 1.5 * log(9 / 8)
    in_b = 0.85 * log(6) + (0.45 + 0.2) * log(3.5)
    assert scored("smoothed", profiles, profiles["a"]) == pytest.approx({"a": in_a + in_b, "b": in_a}, abs=1e-4)


def test_repeated_events_change_no_score():
    rng = np.random.default_rng(0)
    profiles, trace = {"a": wander(rng, "ABC"), "b": wander(rng, "BCD")}, wander(rng, "ABCD")
    twice = [event for event in trace for _ in range(2)]
    assert scored("smoothed", profiles, twice) == scored("smoothed", profiles, trace)
