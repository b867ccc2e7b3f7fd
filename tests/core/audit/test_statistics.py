from itertools import combinations

import numpy as np
import pytest

from cellprint.audit.statistics import first_among, rate, reliability, spread, wilson


def test_wilson_interval_of_eight_in_ten():
    assert wilson(0.8, 10) == pytest.approx((0.490, 0.943), abs=1e-3)


def test_more_traces_of_the_same_devices_do_not_narrow_the_interval():
    device = np.repeat(np.arange(20), 1000)
    found = rate(device < 10, device)
    assert (found.share, found.of) == (0.5, 20_000)
    assert found.high - found.low > 0.35


def test_interval_covers_the_true_rate_when_devices_differ():
    rng = np.random.default_rng(0)
    device = np.repeat(np.arange(40), 30)
    found = [rate(rng.random(len(device)) < rng.beta(1, 1, 40)[device], device) for _ in range(100)]
    assert sum(one.low <= 0.5 <= one.high for one in found) >= 88


def test_no_cases_give_no_figures():
    none = np.zeros(0, bool)
    assert rate(none) is spread(none, np.zeros(0, int)) is reliability(np.zeros(0), none) is None


@pytest.mark.parametrize("size", range(2, 8))
def test_chance_of_coming_first_equals_a_count_of_all_galleries(size):
    galleries = list(combinations(range(6), size - 1))
    counted = [np.mean([min(others) >= ahead for others in galleries]) for ahead in range(8)]
    assert first_among(np.arange(8), 7, size) == pytest.approx(counted)


def test_calibration_error_weighs_bins_by_their_traces():
    found = reliability(np.array([0.15, 1.0, 0.9, 0.95]), np.array([False, True, False, True]))
    assert [one.traces for one in found.bins] == [1, 3]
    assert found.error == pytest.approx((0.15 + 3 * (0.95 - 2 / 3)) / 4)


def test_spread_counts_each_device_once():
    found = spread(np.array([1, 1, 1, 1, 0, 0, 1], bool), np.array([0, 0, 0, 0, 1, 2, 2]))
    assert (found.median, found.ever) == pytest.approx((0.5, 2 / 3))
    assert found.tenths == [1, 0, 0, 0, 0, 1, 0, 0, 0, 1]
