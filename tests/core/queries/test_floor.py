import numpy as np
import pytest
from scipy import stats

from cellprint.queries.noise import answer_error95, noise_floor

MICRO, PAIRS = 50_000, 600
LAW = stats.dlaplace(MICRO / 1e6)


def noisy_tables(real, count):
    """Tables whose first `real` pairs hold from 100 to 400, and whose others are empty."""
    rng = np.random.default_rng(real)
    tables = LAW.rvs((count, PAIRS), random_state=rng)
    tables[:, :real] += rng.integers(100, 400, (count, real))
    return tables


@pytest.mark.parametrize("real", [0, 3, 200])
def test_the_floor_keeps_what_scipys_rule_keeps(real):
    for table in noisy_tables(real, 20):
        kept = stats.false_discovery_control(LAW.sf(table - 1)) <= 0.05
        assert ((table >= noise_floor(table.tolist(), MICRO)) == kept).all()


@pytest.mark.parametrize("real", [0, 3, 200])
def test_few_of_the_pairs_that_reach_the_floor_are_empty(real):
    kept = np.array([table >= noise_floor(table.tolist(), MICRO) for table in noisy_tables(real, 400)])
    assert np.mean(kept[:, real:].sum(axis=1) / np.maximum(kept.sum(axis=1), 1)) < 0.07
    assert kept[:, :real].sum() >= 0.7 * real * len(kept)


@pytest.mark.parametrize("counts", [[], [5000, 5000]])
def test_the_floor_is_never_under_what_is_withheld(counts):
    assert noise_floor(counts, MICRO) == answer_error95(MICRO)
