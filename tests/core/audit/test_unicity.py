import numpy as np
import pytest

from cellprint.audit.moves import Moves
from cellprint.audit.unicity import UnicityCount
from tests.support.audit import walks


def unicity(paths, sampled, step_s=3600):
    batch = walks(paths, step_s=step_s)
    count = UnicityCount(Moves.collect([batch], batch.device.unique().sort()[:sampled]), np.random.default_rng(0))
    for start in range(0, len(batch), 50):
        count.update(batch[start : start + 50])
    return [found.unique and found.unique.share for found in count.result()]


def test_unsampled_twin_hides_a_device():
    assert unicity({"a": "ABCDEF", "b": "ABCDEF"}, sampled=1) == [0] * 5


def test_points_are_unique_together_though_each_is_shared():
    assert unicity({"a": "AB", "b": "AX", "c": "XB"}, sampled=1) == [0, 1, None, None, None]


def test_same_cell_in_another_hour_is_another_point():
    assert unicity({"a": "AB", "b": "BA"}, sampled=2)[0] == 1


def test_half_shared_points_single_out_as_the_draws_predict():
    found = unicity({"a": "AB" * 1000, "b": "AX" * 1000}, sampled=2)
    assert found == pytest.approx([1 - 0.5**points for points in range(1, 6)], abs=0.03)
