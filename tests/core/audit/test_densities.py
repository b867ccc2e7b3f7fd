import numpy as np
import pytest
from scipy.stats import gaussian_kde, norm

from cellprint.audit.densities import STEPS, compare, density


def bell(middle):
    return norm.ppf((np.arange(20_000) + 0.5) / 20_000, middle, 0.1).clip(0, 1)


def test_equal_bells_cross_half_way():
    found = compare(bell(0.6), bell(0.4))
    assert (found.intersection, found.distance) == pytest.approx((0.5, 0.2), abs=0.006)
    assert (found.own_above, found.other_above) == pytest.approx((norm.cdf(1), norm.cdf(-1)), abs=0.01)


def test_density_away_from_the_edges_is_scipys():
    values = np.random.default_rng(0).normal(0.5, 0.08, 300)
    assert density(values) == pytest.approx(gaussian_kde(values)((np.arange(STEPS) + 0.5) / STEPS), abs=0.06)


def test_equal_values_at_the_edge_keep_their_whole_area():
    assert density(np.ones(3)).mean() == pytest.approx(1)


def test_one_value_gives_no_density():
    assert compare(np.array([0.5]), bell(0.4)) is None
