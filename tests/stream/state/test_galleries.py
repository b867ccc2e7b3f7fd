import pytest

from cellprint.errors import StateError
from cellprint.feed.events import EventBatch
from cellprint.profiles.builder import ProfileBuilder
from cellprint.scoring.gallery import Gallery
from cellprint.times import DAY_S
from cellprint_stream.state.galleries import GALLERY, PATIENCE_S, Galleries, NotReadyError
from cellprint_stream.state.supplied import StoredProfiles
from tests.support.stores import SETTINGS, damage


def profiles(*devices):
    builder = ProfileBuilder()
    builder.update(EventBatch.of({"device": d, "ts": at, "cell": c} for at, c in enumerate("AB") for d in devices))
    return builder.profiles()


@pytest.fixture
def worker(tmp_path):
    """Each call gives another worker's view of the same two partitions."""
    return lambda keep_s=None, **more: Galleries(tmp_path / "epochs", tmp_path / "marks", SETTINGS, 2, keep_s, **more)


def devices(galleries, epoch):
    for partition in (0, 1):
        galleries.reach(partition, epoch)
    gallery = galleries.for_epoch(epoch)
    return None if gallery is None else gallery.devices.to_pylist()


def test_gallery_waits_for_every_partition_and_merges_their_shards(worker):
    galleries = worker()
    galleries.seal(0, 5, profiles("b"))
    galleries.reach(0, 6)
    galleries.reach(1, 5)
    with pytest.raises(NotReadyError):
        galleries.for_epoch(6)
    assert galleries.awaited(6) == [1]
    galleries.seal(1, 5, profiles("a"))
    assert devices(galleries, 6) == ["a", "b"]


def test_zombie_changes_neither_a_shard_nor_a_mark(worker):
    galleries, zombie = worker(), worker()
    galleries.seal(0, 5, profiles("a"))
    galleries.reach(0, 7)
    zombie.seal(0, 5, profiles("z"))
    zombie.reach(0, 6)
    assert galleries.awaited(7) == [1]
    assert devices(galleries, 7) == ["a"]


def test_epoch_without_profiles_keeps_the_previous_gallery_until_it_expires(worker):
    galleries = worker(keep_s=2 * DAY_S)
    galleries.supply(StoredProfiles.of(profiles("s"), 0, 2))
    galleries.seal(0, 5, profiles("a"))
    found = [devices(galleries, epoch) for epoch in range(2, 10)]
    assert found == [["s"], ["s"], ["s"], None, ["a"], ["a"], ["a"], None]


def test_gallery_is_built_once_and_mapped_once_in_a_process(worker, monkeypatch):
    first, second = worker(), worker()
    first.seal(0, 5, profiles("a"))
    assert devices(first, 6) == ["a"]
    monkeypatch.delattr(Gallery, "build")
    assert second.for_epoch(6) is second.for_epoch(6)


def test_frozen_builder_holds_the_others_up_only_for_a_while(worker, monkeypatch):
    now_s = [0.0]
    frozen, other, build = worker(), worker(now_s=lambda: now_s[0]), Gallery.build

    def freeze(*arguments):
        monkeypatch.undo()
        with pytest.raises(NotReadyError):
            other.for_epoch(6)
        now_s[0] += PATIENCE_S + 1
        assert other.for_epoch(6).devices.to_pylist() == ["a"]
        return build(*arguments)

    frozen.seal(0, 5, profiles("a"))
    monkeypatch.setattr(Gallery, "build", freeze)
    assert devices(frozen, 6) == ["a"]
    assert now_s[0] > PATIENCE_S


def test_damaged_gallery_is_rebuilt_from_its_shards(worker, tmp_path):
    worker().seal(0, 5, profiles("a"))
    devices(worker(), 6)
    path = tmp_path / "epochs" / "5" / GALLERY
    sound = path.read_bytes()
    damage(path)
    assert devices(worker(), 6) == ["a"]
    assert path.read_bytes() == sound


def test_pruning_keeps_what_is_in_use_and_stops_a_worker_left_behind(worker):
    galleries = worker()
    for epoch, device in ((3, "a"), (4, "b"), (7, "c")):
        galleries.seal(0, epoch, profiles(device))
    assert devices(galleries, 8) == ["c"]
    galleries.prune(7)
    assert [source.name for source in galleries.sources()] == ["4", "7"]
    assert devices(worker(), 7) == ["b"]
    with pytest.raises(StateError, match="have been deleted"):
        worker().for_epoch(4)
