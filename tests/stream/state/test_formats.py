"""Stores that earlier releases wrote must still open. Add one with `python -m tests.stream.state.test_formats NAME`."""

import shutil
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from cellprint.feed.events import Begin, End, EventBatch
from cellprint.profiles.builder import ProfileBuilder
from cellprint.publishing.grid import Grid
from cellprint.settings import Settings
from cellprint.times import DAY_S, HOUR_S
from cellprint_stream.codec.reports import decode_report, encode_report
from cellprint_stream.pipeline.publishing import PublisherStage
from cellprint_stream.pipeline.tracking import TrackerStage
from cellprint_stream.state.erasure import Erasure
from cellprint_stream.state.galleries import GALLERY
from cellprint_stream.state.store import StateStore
from cellprint_stream.state.supplied import StoredProfiles
from tests.support.stores import matches_of, outputs_of

FORMATS = Path(__file__).with_name("formats")
START_S = 1_719_792_000
SETTINGS = Settings(epoch_s=DAY_S, window_s=12 * HOUR_S, every_s=6 * HOUR_S, rotate_s=DAY_S, epsilon=1e9)
GRID = Grid.of(8, {cell: (52.5 + at / 10, 13.4) for at, cell in enumerate("ABCD")})
ROUTES = {"a": "AB", "b": "BC", "c": "ACD", "d": "DA", "erased": "CD"}


def hours(first, last):
    return EventBatch.of(
        {"device": device, "ts": START_S + hour * HOUR_S, "cell": route[hour % len(route)]}
        for hour in range(first, last)
        for device, route in ROUTES.items()
    )


BEFORE = [Begin(START_S, START_S), hours(0, 32)]
AFTER = [hours(32, 54), End(START_S + 54 * HOUR_S, START_S + 54 * HOUR_S)]


def open_store(folder):
    return StateStore.open(folder / "state", SETTINGS, GRID, 1, profiles=folder / "profiles")


def write_sample(folder):
    builder = ProfileBuilder()
    builder.update(hours(-24, 0))
    StoredProfiles.of(builder.profiles(), START_S - DAY_S, START_S).write(folder / "profiles")
    open_store(folder).close()
    Erasure(["erased"]).from_store(StateStore.existing(folder / "state"))
    with open_store(folder) as store:
        tracker, publisher = TrackerStage(store, 0), PublisherStage(store)
        reports = [report for output in outputs_of(tracker, BEFORE) for report in output.reports]
        for report in reports:
            list(publisher.feed(report))
            (folder / f"{type(report).__name__}.record").write_bytes(encode_report(report))
        tracker.checkpoint(len(BEFORE))()
        publisher.checkpoint(len(reports))()
    for lock in folder.rglob(".lock*"):
        lock.unlink()


def resumed(folder):
    with open_store(folder) as store:
        tracker, publisher = TrackerStage(store, 0), PublisherStage(store)
        assert tracker.offset == len(BEFORE) and publisher.offset
        outputs = outputs_of(tracker, AFTER)
        for report in (report for output in outputs for report in output.reports):
            list(publisher.feed(report))
        counts = [release.count.tolist() for release in store.releases.between()]
        presence = [pq.read_table(path).to_pydict() for path in store.presence.windows().values()]
    return matches_of(outputs), counts, presence, publisher.publisher.tally


@pytest.fixture(params=sorted(path.name for path in FORMATS.iterdir()) if __name__ != "__main__" else [])
def sample(request, tmp_path):
    return shutil.copytree(FORMATS / request.param, tmp_path / "old")


@pytest.mark.parametrize("rebuilt", [False, True])
def test_stored_sample_resumes_as_a_new_store_does(sample, tmp_path, rebuilt):
    write_sample(tmp_path / "new")
    for gallery in sample.rglob(GALLERY) if rebuilt else ():
        gallery.unlink()
    matches, counts, *_ = old = resumed(sample)
    assert old == resumed(tmp_path / "new")
    assert matches and [sum(window) for window in counts] == [4] * 5


def test_stored_profiles_and_internal_records_are_read(sample):
    assert StoredProfiles.read(sample / "profiles").profiles.devices.to_pylist() == list(ROUTES)
    assert len(decode_report((sample / "PresenceChunk.record").read_bytes()).device_key) == 4
    assert decode_report((sample / "Progress.record").read_bytes()).tally.rejected == {"forgotten": 32}


if __name__ == "__main__":
    write_sample(FORMATS / sys.argv[1])
