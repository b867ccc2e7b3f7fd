from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cellprint.errors import StateError
from cellprint.tables.hashing import text_keys
from cellprint_stream.pipeline.publishing import PublisherStage
from cellprint_stream.pipeline.tracking import TrackerStage
from cellprint_stream.state import disk
from cellprint_stream.state.erasure import DAMAGED, Erasure
from cellprint_stream.state.forgotten import Forgotten
from cellprint_stream.state.store import StateStore
from tests.support.stores import (
    CITY,
    SETTINGS,
    city_events,
    city_grid,
    city_log,
    damage,
    files_in,
    matches_of,
    outputs_of,
)

DEVICE = CITY.devices[7].as_py()
KEY = text_keys(pa.array([DEVICE]))
STOP = 6


def open_store(root):
    return StateStore.open(root, SETTINGS, city_grid(), 1)


@pytest.fixture
def reports(tmp_path):
    """Stop a worker mid-way through its second epoch, and give the reports that its Publisher has yet to read."""
    with open_store(tmp_path) as store:
        tracker, publisher, reports = TrackerStage(store, 0), PublisherStage(store), []
        for offset, item in enumerate(city_log()[:STOP]):
            reports += [report for output in tracker.feed(item) for report in output.reports]
            tracker.checkpoint(offset + 1)()
        chunks = [at for at, report in enumerate(reports) if hasattr(report, "device_key")]
        read = chunks[-2] + 1
        for report in reports[:read]:
            list(publisher.feed(report))
        publisher.checkpoint(read)()
    return reports[read:]


def holders(root):
    """Name the kinds of file that hold the device's id, its key or one of its pseudonyms."""
    events = city_events()
    pseudonyms = events.pseudonym.filter(pa.compute.equal(events.device, DEVICE)).unique().to_pylist()
    traces = [DEVICE.encode(), KEY.tobytes(), *(pseudonym.encode() for pseudonym in pseudonyms)]

    def content(path):
        return (
            pq.read_table(path)["device_key"].to_numpy().tobytes() if path.suffix == ".parquet" else path.read_bytes()
        )

    found = [path for path in files_in(root) if path.stat().st_size and any(map(content(path).__contains__, traces))]
    return {
        "gallery" if path.stem == "gallery" else path.parent.name if path.suffix == ".bundle" else path.suffix
        for path in found
    }


def forget(root):
    erasure = Erasure([DEVICE])
    erasure.from_store(StateStore.existing(root))
    return erasure


def test_no_file_holds_an_erased_device(tmp_path, reports):
    (tmp_path / "epochs" / f".x{disk.DRAFT}").write_text(DEVICE)
    assert holders(tmp_path) >= {"gallery", "shards", "partition-0", "publisher", ".parquet"}
    forget(tmp_path)
    assert holders(tmp_path) == set()


def test_erased_device_stays_out_after_a_restart_and_replay(tmp_path, reports):
    with open_store(tmp_path) as store:
        tracker = TrackerStage(store, 0)
        secret = store.galleries.for_epoch(tracker.tracker.gallery_epoch).secret
        before = matches_of(outputs_of(tracker, city_log()[STOP : STOP + 1]))
    assert any(DEVICE in text for text in before)
    forget(tmp_path)
    with open_store(tmp_path) as store:
        tracker, publisher = TrackerStage(store, 0), PublisherStage(store)
        list(tracker.poll())
        waiting = tracker.tally.rejected.get("forgotten", 0)
        assert store.galleries.for_epoch(tracker.tracker.gallery_epoch).secret == secret
        outputs = outputs_of(tracker, city_log()[STOP:])
        for report in reports + [report for output in outputs for report in output.reports]:
            list(publisher.feed(report))
        tracker.checkpoint(99)()
        publisher.checkpoint(99)()
    replayed = sum(batch.device.to_pylist().count(DEVICE) for batch in city_log()[STOP:-1])
    assert tracker.tally.rejected == publisher.publisher.tally.rejected == {"forgotten": waiting + replayed}
    assert matches_of(outputs) and not any(DEVICE in text for text in matches_of(outputs))
    assert holders(tmp_path) == set()


def test_erasure_is_refused_while_a_worker_holds_the_store(tmp_path):
    with open_store(tmp_path), pytest.raises(StateError, match="stop it first"):
        forget(tmp_path)
    assert not StateStore.existing(tmp_path).forgotten


def test_crash_at_any_write_blocks_workers_until_a_rerun_finishes(tmp_path, reports, monkeypatch):
    rename, crashes = disk.os.replace, 0
    while True:
        allowed = iter(range(crashes + 1))

        def crash(*names, allowed=allowed):
            if next(allowed, None) is None:
                raise KeyboardInterrupt
            rename(*names)

        with monkeypatch.context() as patch:
            patch.setattr(disk.os, "replace", crash)
            try:
                forget(tmp_path)
                break
            except KeyboardInterrupt:
                crashes += 1
        with pytest.raises(StateError, match="run the same `cellprint forget` again"):
            open_store(tmp_path)
    assert crashes >= 5 and holders(tmp_path) == set()
    open_store(tmp_path).close()


def test_damaged_files_are_emptied_since_they_cannot_be_searched(tmp_path, reports):
    store = StateStore.existing(tmp_path)
    damage(store.checkpoints(0).retained()[-1].path)
    presence = store.presence.windows().popitem()[1]
    presence.write_bytes(presence.read_bytes()[:-20])
    assert forget(tmp_path).changed[DAMAGED] == 2
    assert holders(tmp_path) == set()
    with open_store(tmp_path) as store:
        assert TrackerStage(store, 0).offset == STOP - 1


def test_filter_passes_everyone_else_even_when_its_sieve_is_crowded(tmp_path):
    keys = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, 40_000)
    Forgotten.read(tmp_path / "list").begun(keys[:10_000]).write(tmp_path / "list")
    assert np.flatnonzero(Forgotten.read(tmp_path / "list").mask(keys)).tolist() == list(range(10_000))


def test_worker_goes_on_when_every_profile_is_erased_under_open_traces(tmp_path):
    begin, *batches, end = city_log()
    blind = [replace(batch, device=pa.nulls(len(batch), pa.string())) for batch in batches[3:]]
    with open_store(tmp_path) as store:
        stage = TrackerStage(store, 0)
        assert matches_of(outputs_of(stage, [begin, *batches[:3], blind[0]]))
        stage.checkpoint(5)()
    Erasure(CITY.devices.to_pylist()).from_store(StateStore.existing(tmp_path))
    with open_store(tmp_path) as store:
        stage = TrackerStage(store, 0)
        assert not any('"device"' in text for text in matches_of(outputs_of(stage, [*blind[1:], end])))
    assert stage.tally.events["accepted"] + sum(stage.tally.rejected.values()) == len(city_events())
