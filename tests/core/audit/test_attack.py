import math

import numpy as np
import pytest

from cellprint.audit.attack import NOBODY, Attack, profiles_of
from cellprint.audit.settings import MODELS
from cellprint.audit.traces import Traces
from cellprint.audit.whatif import assigned
from tests.support.audit import moves_of, walks


def prepare(model, profiles, traces):
    return Attack(model, profiles_of(moves_of(walks(profiles)))), Traces.whole(moves_of(walks(traces)))


def scores(model, profiles, trace):
    attack, traces = prepare(model, profiles, {"x": trace})
    return attack.scores(traces)(np.arange(1))[0]


def test_markov_is_equation_3():
    # The trace has p(A, B) = p(B, A) = 1 and shares 1/2, 1/2. Profile k has p(A, B) = p(A, C) = 1/2,
    # p(B, A) = p(C, A) = 1 and shares 1/2, 1/4, 1/4. So its sum is (1/2)(1/2 * 1/2) + (1/2)(1 * 1/4).
    assert scores("markov", {"k": "ABACA", "l": "ABA", "m": "CDC"}, "ABABA") == pytest.approx([0.25, 0.5, 0])


def test_sequence_is_equation_6():
    # k goes from A to B one time in three and always returns; l was never seen to go from B to A.
    expected = [2 * math.log10(1 / 3), 2 * math.log10(1) + math.log10(1e-8)]
    assert scores("sequence", {"k": "ABACACA", "l": "AB"}, "ABAB") == pytest.approx(expected, abs=3e-4)


@pytest.mark.parametrize("model", MODELS)
def test_ties_go_to_the_lower_id_and_a_trace_that_fits_nobody_is_a_miss(model):
    attack, traces = prepare(model, {"a": "ABA", "b": "ABA", "c": "CDC"}, {"a": "XYX", "b": "ABA", "z": "CDC"})
    outcome = attack.rank(traces)
    assert outcome.owner.tolist() == [0, 1, NOBODY]
    assert outcome.first.tolist() == [NOBODY, 0, 2]
    assert outcome.ahead.tolist() == [3, 1, 3]


def test_assignment_gives_a_contested_profile_to_the_trace_that_needs_it():
    attack, traces = prepare("sequence", {"a": "ABABCDC", "b": "ABACA"}, {"a": "ABCDC", "b": "ABAB"})
    assert attack.rank(traces).right.tolist() == [True, False]
    assert assigned(attack, traces).share == 1
