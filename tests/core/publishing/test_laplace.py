import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from cellprint.publishing.laplace import _mechanism, add_noise, error95, mean_error, scale_for, variance


@pytest.mark.parametrize("scale", [0.05, 0.3, 1.0, 2.5, 20.0, 24.0, 200.0])
def test_error_figures_are_those_of_the_distribution(scale):
    law, k = stats.dlaplace(1 / scale), error95(scale)
    assert law.cdf(k) - law.cdf(-k - 1) >= 0.95 > law.cdf(k - 1) - law.cdf(-k)
    assert variance(scale) == pytest.approx(law.var())
    values = np.arange(-20_000, 20_001)
    assert mean_error(scale) == pytest.approx(np.abs(values) @ law.pmf(values))


@pytest.mark.parametrize("epsilon", [1e-6, 0.07, 0.1, 1 / 3, 1.0, 7.0, 1e12])
def test_rounding_never_spends_more_than_epsilon(epsilon):
    scale = scale_for(24, epsilon)
    assert 24 / Fraction(scale) <= Fraction(epsilon)
    assert _mechanism(scale).map(24) == pytest.approx(epsilon, rel=1e-12)


def test_seeding_numpy_does_not_repeat_the_noise():
    draws = []
    for _ in range(2):
        np.random.seed(0)
        draws.append(add_noise(np.zeros(50, np.int64), 24.0).tolist())
    assert draws[0] != draws[1]


def test_counts_are_untouched_and_may_be_strided_or_narrow():
    counts = np.arange(20, dtype=np.int32)
    assert add_noise(counts[::2], 1e-9).tolist() == list(range(0, 20, 2))
    assert counts.tolist() == list(range(20))


def test_opendp_is_not_imported_until_noise_is_drawn():
    program = "import sys, cellprint.publishing.estimate; sys.exit('opendp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
