import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from cellprint.errors import SettingsError, StateError
from cellprint.publishing.grid import Grid
from cellprint.settings import Settings
from cellprint_stream.state.disk import DRAFT
from cellprint_stream.state.retention import Retention
from cellprint_stream.state.store import StateStore

GRID = Grid.of(8, {"A": (52.52, 13.40)})


def open_store(root, **changes):
    return StateStore.open(root, **{"settings": Settings(), "grid": GRID, "partitions": 2} | changes)


def test_workers_that_start_together_share_one_store(tmp_path):
    def start(_):
        with open_store(tmp_path / "state") as store:
            return store.id, store.claim("topic", os.urandom(8).hex())

    with ThreadPoolExecutor(6) as pool:
        ((store_id, claimed),) = set(pool.map(start, range(6)))
    store = StateStore.existing(tmp_path / "state")
    assert (store.id, store.settings, store.grid, store.partitions) == (store_id, Settings(), GRID, 2)
    assert (store.claimed("topic"), store.claimed("other")) == (claimed, None)


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"partitions": 3}, "a partition count of 2 (now 3)"),
        ({"grid": None}, "another grid"),
        ({"grid": Grid.of(8, {"B": (52.52, 13.40)})}, "another grid"),
        ({"settings": Settings(window_s=900)}, "--window 1h (now 15m)"),
        ({"settings": Settings(model="sequence")}, "--model smoothed (now sequence)"),
        ({"settings": Settings(epoch_s=86400)}, "--epoch month (now 1d)"),
        ({"settings": Settings(epsilon=2.0)}, "--epsilon 1.0 (now 2.0)"),
        ({"retention": Retention(profiles_s=None)}, "--keep-profiles 400d (now forever)"),
        ({"source": "files"}, "input from Kafka"),
    ],
)
def test_change_is_refused_with_what_to_do(tmp_path, changes, told):
    open_store(tmp_path).close()
    with pytest.raises(SettingsError, match="go back to that, or use a new") as refusal:
        open_store(tmp_path, **changes)
    assert told in str(refusal.value)


def test_limits_and_ages_of_windows_may_change(tmp_path):
    open_store(tmp_path).close()
    settings = replace(Settings(), max_traces=7)
    with open_store(tmp_path, settings=settings, retention=Retention(presence_s=1)) as store:
        assert store.settings == settings


def test_worker_refuses_the_store_of_a_run(tmp_path):
    open_store(tmp_path, source="files").close()
    with pytest.raises(SettingsError, match="input from files"):
        open_store(tmp_path)


def test_folder_of_other_files_is_left_untouched(tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "checkpoints").mkdir()
    with pytest.raises(StateError, match="new or empty directory"):
        open_store(tmp_path, source="files")
    with pytest.raises(StateError, match="not a state store"):
        StateStore.existing(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoints"]
    assert tmp_path.stat().st_mode & 0o777 == 0o755


def test_two_runs_cannot_share_a_store(tmp_path):
    with open_store(tmp_path, source="files"), pytest.raises(StateError, match="in use"):
        open_store(tmp_path, source="files")


def test_store_replaced_under_a_worker_is_noticed(tmp_path):
    with open_store(tmp_path / "state") as store:
        store.require_present()
        shutil.rmtree(store.root)
        open_store(store.root).close()
        with pytest.raises(StateError, match="deleted or replaced"):
            store.require_present()


def test_start_deletes_abandoned_drafts_but_not_those_being_written(tmp_path):
    open_store(tmp_path).close()
    abandoned, fresh = tmp_path / f".a{DRAFT}", tmp_path / f".b{DRAFT}"
    abandoned.touch()
    fresh.touch()
    os.utime(abandoned, (0, 0))
    open_store(tmp_path).close()
    assert fresh.exists() and not abandoned.exists()


def test_clock_notes_reach_other_workers_and_a_torn_one_is_left_out(tmp_path):
    with open_store(tmp_path) as first, open_store(tmp_path) as second:
        first.clocks.post(0, {"clock_s": 1})
        first.clocks.post(0, {"clock_s": 2})
        (tmp_path / "clocks" / "1.json").write_text('{"clo')
        assert second.clocks.read() == {0: {"clock_s": 2}}
