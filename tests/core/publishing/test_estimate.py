import numpy as np
import pytest

from cellprint.publishing.estimate import Estimator
from cellprint.publishing.noise import release, window_scale
from cellprint.settings import Settings
from cellprint.times import DAY_S, HOUR_S
from tests.support.noise import crowd_share, seeded_noise

SETTINGS = Settings()


def town(days, hexagons=400, window_s=HOUR_S, seed=0):
    """True counts by window: homes that empty into offices on weekdays, with Poisson scatter."""
    rng = np.random.default_rng(seed)
    homes, offices = rng.gamma(1.5, 40, hexagons), rng.gamma(0.2, 300, hexagons)
    time_d = np.arange(0, days * DAY_S, window_s) / DAY_S
    working = (0.6 * np.sin(np.pi * time_d) ** 4 * (time_d % 7 < 5))[:, None]
    return rng.poisson((1 - working) * homes + working * offices)


def publish(truth, settings=SETTINGS, estimator=None, first=0):
    estimator, releases = estimator or Estimator(truth.shape[1], settings), []
    for window, counts in enumerate(truth, first):
        releases.append(release(counts, window * settings.window_s, settings, estimator, seeded_noise(window)))
        estimator.update(releases[-1])
    return estimator, np.array([one.count for one in releases]), np.array([one.estimate for one in releases])


def error_ratio(truth, settings=SETTINGS, since=0):
    _, count, estimate = publish(truth, settings)
    return np.abs(estimate - truth)[since:].mean() / np.abs(count - truth)[since:].mean()


def test_after_a_week_the_error_is_under_half_the_counts():
    assert error_ratio(town(14), since=7 * 24) < 0.5


@pytest.mark.parametrize("epsilon", [0.01, 1.0, 10.0, 100.0])
@pytest.mark.parametrize(("hexagons", "window_s"), [(3, HOUR_S), (300, 900), (300, HOUR_S), (300, DAY_S)])
def test_estimate_is_no_worse_than_the_count_from_the_first_day(epsilon, hexagons, window_s):
    truth = town(4, hexagons, window_s)
    _, count, estimate = publish(truth, Settings(epsilon=epsilon, window_s=window_s))
    assert np.abs(estimate - truth).mean() <= 1.1 * np.abs(count - truth).mean() + 0.01


def test_a_one_off_crowd_shows_in_its_own_window_and_then_goes():
    truth = town(9)
    estimator, _, _ = publish(truth[:180])
    assert crowd_share(estimator, truth[180], 180 * HOUR_S, SETTINGS, trials=200, draw=seeded_noise(1)) >= 0.8
    crowded = truth.copy()
    crowded[180, :100] += 240
    assert (publish(crowded)[2] - truth)[181:, :100].mean() < 6


def test_a_lasting_change_of_three_noise_scales_is_followed_within_a_day():
    truth = town(10)
    truth[192:, :10] += 72
    assert abs((publish(truth)[2] - truth)[216:, :10].mean()) < 20


def test_estimate_depends_on_published_counts_alone():
    estimator, count, _ = publish(town(2))
    one, other = (release(true, 0, SETTINGS, estimator, lambda *_: count[0]) for true in (count[1], 0 * count[1]))
    assert np.array_equal(one.estimate, other.estimate)


def test_a_restored_estimator_goes_on_alike_and_shares_nothing():
    truth = town(3)
    estimator, _, _ = publish(truth[:40])
    snapshot = estimator.snapshot()
    expected = publish(truth[40:], estimator=estimator, first=40)[2]
    for _ in range(2):
        restored = Estimator.restore(400, SETTINGS, snapshot)
        assert np.array_equal(publish(truth[40:], estimator=restored, first=40)[2], expected)


def test_without_noise_the_estimate_is_the_count():
    truth, settings = town(1), Settings(epsilon=1e12)
    assert window_scale(settings) < 1e-9
    assert np.array_equal(publish(truth, settings)[2], truth)


def test_state_does_not_grow_with_short_windows():
    snapshot = Estimator(1000, Settings(window_s=1)).snapshot()
    assert sum(array.nbytes for array in snapshot.values()) < 110 * 1000
