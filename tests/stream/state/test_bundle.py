import resource
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

from cellprint.errors import StateError
from cellprint_stream.state import bundle
from cellprint_stream.state.bundle import DamagedError, read_bundle, settle, write_bundle

ARRAYS = [
    np.arange(6, dtype=np.int32).reshape(2, 3),
    np.arange(12.0).reshape(3, 4).T,
    np.arange(10)[::2],
    np.zeros((0, 3), np.uint8),
    np.array([True, False]),
    np.array(7),
]


@pytest.mark.parametrize("array", ARRAYS)
def test_array_comes_back_with_its_type_and_shape(tmp_path, array):
    write_bundle(tmp_path / "a", "test", {"inner": [{"array": array}]})
    np.testing.assert_array_equal(read_bundle(tmp_path / "a", "test")["inner"][0]["array"], array, strict=True)


def test_texts_and_json_values_come_back(tmp_path):
    texts = pa.array(["left out", None, "é\n", ""])[1:]
    snapshot = {"texts": texts, "none": pa.array([], pa.string()), "n": np.int64(2**62), "x": [None, 0.1, {"a": "b"}]}
    write_bundle(tmp_path / "a", "test", snapshot)
    assert read_bundle(tmp_path / "a", "test") == snapshot


def test_slice_is_stored_without_the_texts_around_it(tmp_path):
    write_bundle(tmp_path / "a", "test", {"texts": pa.array(["before-it", "kept", "after-it"])[1:2]})
    stored = (tmp_path / "a").read_bytes()
    assert b"kept" in stored and b"before" not in stored and b"afte" not in stored


def test_snapshot_without_arrays_comes_back(tmp_path):
    assert settle(tmp_path / "a", {"x": 1}) == {"x": 1}
    assert settle(tmp_path / "a", {"x": 2}) == {"x": 1}


def test_objects_are_refused_rather_than_pickled(tmp_path):
    with pytest.raises(TypeError):
        write_bundle(tmp_path / "a", "test", {"array": np.array([object()])})


def test_large_array_is_not_copied_in_either_direction(tmp_path):
    array = np.arange(2_000_000)
    allocated = pa.total_allocated_bytes()
    tracemalloc.start()
    write_bundle(tmp_path / "a", "test", {"array": array})
    restored = read_bundle(tmp_path / "a", "test")["array"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + pa.total_allocated_bytes() - allocated < array.nbytes / 10
    assert restored[-1] == array[-1] and restored.flags.aligned


def test_changing_a_restored_array_leaves_the_file_alone(tmp_path):
    write_bundle(tmp_path / "a", "test", {"array": np.arange(3)})
    read_bundle(tmp_path / "a", "test")["array"][0] = 9
    assert read_bundle(tmp_path / "a", "test")["array"][0] == 0


def test_every_flipped_byte_and_every_cut_is_found(tmp_path):
    path = tmp_path / "a"
    write_bundle(path, "test", {"array": np.arange(3)})
    sound = path.read_bytes()
    for at in range(len(sound)):
        for spoilt in (sound[:at], sound[:at] + bytes([sound[at] ^ 4]) + sound[at + 1 :]):
            path.unlink()
            path.write_bytes(spoilt)
            with pytest.raises(DamagedError):
                read_bundle(path, "test")


def test_later_version_is_refused_and_not_taken_for_damage(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(bundle, "VERSION", bundle.VERSION + 1)
        write_bundle(tmp_path / "a", "test", {})
    with pytest.raises(StateError, match="upgrade Cellprint") as refusal:
        read_bundle(tmp_path / "a", "test")
    assert not isinstance(refusal.value, DamagedError)


def test_other_kind_is_refused(tmp_path):
    write_bundle(tmp_path / "a", "shard", {})
    with pytest.raises(StateError, match="holds a shard"):
        read_bundle(tmp_path / "a", "gallery")


def test_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    write_bundle(tmp_path / "a", "test", {"n": 1})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(StateError, match=r"cannot write .* too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
        try:
            write_bundle(tmp_path / "a", "test", {"array": np.arange(100_000)})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_bundle(tmp_path / "a", "test") == {"n": 1}
    assert [path.name for path in tmp_path.iterdir()] == ["a"]
