import pytest

from cellprint.audit.attack import Attack, profiles_of
from cellprint.audit.paper import PaperStudy
from cellprint.audit.settings import MODELS
from cellprint.audit.traces import Traces
from tests.support.audit import moves_of, walks

# Four households of two. The second of each spends its time in the first one's cells, and sometimes in one more.
HABITS = {
    "a1": "ABABABABA",
    "a2": "ABABABACA",
    "b1": "DEDEDEDED",
    "b2": "DEDEDEDFD",
    "c1": "GHGHGHGHG",
    "c2": "GHGHGHGIG",
    "d1": "JKJKJKJKJ",
    "d2": "JKJKJKJLJ",
}


def study(paper, traces):
    profiles = profiles_of(moves_of(walks(HABITS)))
    attacks = {model: Attack(model, profiles) for model in MODELS}
    return paper.study(profiles, attacks, Traces.whole(moves_of(walks(traces))))


def test_tables_of_four_households_of_which_one_member_has_moved():
    # markov gives each second member to the first, whose flows are more concentrated; sequence sees the extra cell.
    found = study(PaperStudy(), HABITS | {"d1": HABITS["a1"]})
    markov, sequence = found.methods["markov"], found.methods["sequence"]
    assert found.clustering.sizes == [2, 2, 2, 2]
    assert (markov.identified.share, markov.clustered.share, markov.unexpected.share) == (3 / 8, 4 / 5, 1 / 8)
    assert (sequence.identified.share, sequence.clustered.share, sequence.unexpected.share) == (7 / 8, 0, 1 / 8)
    assert (sequence.of_markov_right.share, sequence.of_markov_right.of) == (1, 3)
    assert (sequence.of_markov_clustered.share, sequence.of_markov_clustered.of) == (1, 4)
    assert sequence.wrong is None
    assert sequence.right.distance == pytest.approx(1, abs=0.01)


def test_overlap_counts_those_identified_before_and_tried_again():
    paper = PaperStudy()
    assert study(paper, HABITS | {"d1": HABITS["a1"]}).methods["sequence"].again is None
    again = study(paper, HABITS | {"b1": HABITS["a1"], "c1": "G"}).methods["sequence"].again
    assert (again.share, again.of) == (5 / 6, 6)
