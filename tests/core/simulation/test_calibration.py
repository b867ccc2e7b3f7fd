from statistics import mean

from cellprint.times import HOUR_S
from tests.support.calibration import top1_by_mark


def test_sequence_is_about_as_often_right_after_an_hour_and_a_month_as_on_real_phones():
    # Only some 45 traces change cell in their first hour, so one seed alone says little.
    seeds = [top1_by_mark(seed) for seed in range(3)]
    assert 0.35 <= mean(top1["1h"] for top1 in seeds) <= 0.60
    assert all(0.75 <= top1["30d"] <= 0.95 for top1 in seeds)


def test_hour_long_pseudonyms_fail_about_as_often_as_on_real_phones():
    assert 0.35 <= top1_by_mark(0, HOUR_S)["end"] <= 0.60
