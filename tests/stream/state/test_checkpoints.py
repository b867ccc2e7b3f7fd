import pytest

from cellprint.errors import StateError
from cellprint_stream.state.checkpoints import Checkpoints
from tests.support.stores import damage


def saved(folder, offsets):
    checkpoints = Checkpoints(folder, "test")
    for offset in offsets:
        checkpoints.save(offset, {"at": offset}, epoch=offset // 10)
    return checkpoints


def test_only_the_newest_three_are_kept(tmp_path):
    checkpoints = saved(tmp_path, [5, 9, 10, 100])
    assert [checkpoint.offset for checkpoint in checkpoints.retained()] == [9, 10, 100]
    assert checkpoints.newest() == (100, {"at": 100})


def test_zombie_with_an_old_offset_displaces_nothing(tmp_path):
    checkpoints = saved(tmp_path, [20, 30, 40, 5])
    assert [checkpoint.offset for checkpoint in checkpoints.retained()] == [20, 30, 40]
    assert checkpoints.oldest_epoch() == 2


def test_damaged_checkpoint_falls_back_to_the_one_before(tmp_path, caplog):
    checkpoints = saved(tmp_path, [1, 2, 3])
    damage(checkpoints.retained()[-1].path)
    assert checkpoints.newest() == (2, {"at": 2})
    assert "falling back" in caplog.text


def test_start_of_the_log_stands_in_until_one_has_been_pruned(tmp_path):
    checkpoints = saved(tmp_path, [10])
    damage(checkpoints.retained()[0].path)
    assert checkpoints.newest() is None
    assert checkpoints.oldest_epoch() is None


def test_start_is_refused_when_all_are_damaged(tmp_path):
    checkpoints = saved(tmp_path, [1, 2, 3, 4])
    for checkpoint in checkpoints.retained():
        damage(checkpoint.path)
    with pytest.raises(StateError, match="backup"):
        checkpoints.newest()
