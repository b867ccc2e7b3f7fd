import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest

from cellprint.times import DAY_S, HOUR_S
from cellprint_stream.state.windows import PresenceFiles, Releases
from tests.support.stores import a_release, damage, files_in


@pytest.fixture
def releases(tmp_path):
    return Releases(tmp_path / "releases", tmp_path / "marks")


def publish(releases, start_s, count=1):
    release = releases.once(start_s, lambda: a_release(start_s, count))
    return None if release is None else int(release.count[0])


def never():
    raise AssertionError("noise was drawn again")


def test_window_is_noised_once(releases):
    assert publish(releases, 0, 5) == 5
    assert releases.once(0, never).count.tolist() == [5, -3]
    assert releases.last_s == 0


def test_racing_publishers_agree_on_every_window(releases):
    def publisher(number):
        return [publish(releases, hour * HOUR_S, number) for hour in range(30)]

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(publisher, range(4))
    assert None not in first and others == [first] * 3


@pytest.mark.parametrize(("expired", "expected"), [(False, 2), (True, None)])
def test_publisher_frozen_while_drawing_never_returns_its_own_noise(releases, expired, expected):
    def frozen():
        publish(releases, 0, 2)
        publish(releases, HOUR_S, 2)
        if expired:
            releases.expire(HOUR_S)
        return a_release(0, 1)

    release = releases.once(0, frozen)
    assert (release and release.count[0]) == expected
    assert {int(stored.count[0]) for stored in releases.between()} == {2}
    assert releases.last_s == HOUR_S


@pytest.mark.parametrize("loss", ["expired", "deleted", "damaged"])
def test_lost_release_is_withheld(releases, tmp_path, loss):
    publish(releases, 0)
    if loss == "expired":
        releases.expire(DAY_S)
    elif loss == "deleted":
        shutil.rmtree(tmp_path / "releases")
    else:
        damage(*files_in(tmp_path / "releases"))
    assert releases.once(0, never) is None
    assert releases.last_s == 0
    assert publish(releases, HOUR_S) == 1


def test_skipped_windows_are_never_noised_but_stored_ones_are_repeated(releases):
    publish(releases, 0, 7)
    releases.skip_through(2 * HOUR_S)
    releases.skip_through(HOUR_S)
    assert [publish(releases, hour * HOUR_S) for hour in range(4)] == [7, None, None, 1]


def test_presence_is_listed_by_time_and_expires(tmp_path):
    presence = PresenceFiles(tmp_path, ".parquet")
    starts = range(0, 3 * DAY_S, 12 * HOUR_S)
    for start_s in starts:
        presence.write(start_s, np.array([4], np.int64), np.array([1], np.int32))
    presence.write(0, np.array([], np.int64), np.array([], np.int32))
    assert pq.read_table(presence.windows()[0]).to_pylist() == [{"window_start": 0, "device_key": 4, "hexagon": 1}]
    assert list(presence.windows(1, 2 * DAY_S)) == list(starts[1:4])
    assert list(presence.windows(-(10**15), 10**15)) == list(starts)
    presence.expire(DAY_S + 1)
    assert list(presence.windows()) == list(starts[3:])
    assert sorted(day.name for day in tmp_path.iterdir()) == ["1970-01-02", "1970-01-03"]
