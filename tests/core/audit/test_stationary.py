import numpy as np
import pytest
from scipy.sparse import block_diag, csr_array

from cellprint.audit.stationary import stationary


def solve(counts):
    return stationary(csr_array(np.array(counts)), np.zeros(len(counts), int))


def test_three_cells_balance():
    # A goes to B; B to A or C evenly; C to A. So B = A and C = B / 2.
    assert solve([[0, 4, 0], [1, 0, 1], [3, 0, 0]]) == pytest.approx([0.4, 0.4, 0.2])


def test_ping_pong_is_shared_evenly_though_its_powers_never_settle():
    assert solve([[0, 5], [4, 0]]) == pytest.approx([0.5, 0.5])


def test_cell_that_is_left_for_good_has_no_share():
    assert solve([[0, 1, 0], [0, 0, 1], [0, 1, 0]]) == pytest.approx([0, 0.5, 0.5])


def test_closed_classes_weigh_as_the_chance_of_ending_in_them():
    # Of 8 moves, 4 leave cell 0, 2 leave each pair. Cell 0 sends 1/4 to the first pair: 2/8 + 4/8 * 1/4 = 3/8.
    counts = [[0, 1, 0, 3, 0], [0, 0, 1, 0, 0], [0, 1, 0, 0, 0], [0, 0, 0, 0, 1], [0, 0, 0, 1, 0]]
    assert solve(counts) == pytest.approx([0, 3 / 16, 3 / 16, 5 / 16, 5 / 16])


def test_dead_end_starts_again_and_does_not_absorb():
    # A, B, C: from C the chain restarts at A or B evenly, so A = C / 2 and B = C.
    assert solve([[0, 1, 0], [0, 0, 1], [0, 0, 0]]) == pytest.approx([0.2, 0.4, 0.4])


def test_many_chains_at_once_equal_the_limit_of_each_lazy_chain():
    rng = np.random.default_rng(1)
    chains = [rng.integers(1, 9, (size, size)) * (rng.random((size, size)) < 0.22) for size in rng.integers(2, 9, 200)]
    chains = [counts for counts in chains if counts.any()]
    expected = []
    for counts in chains:
        leaving = counts.sum(axis=1, keepdims=True)
        start = leaving.T / counts.sum()
        steps = np.where(leaving > 0, counts / np.maximum(leaving, 1), start)
        expected.extend((start @ np.linalg.matrix_power((steps + np.eye(len(steps))) / 2, 2**20))[0])
    chain = np.repeat(np.arange(len(chains)), [len(counts) for counts in chains])
    assert stationary(csr_array(block_diag(chains)), chain) == pytest.approx(expected, abs=1e-8)
