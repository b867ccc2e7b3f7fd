from dataclasses import replace
from itertools import islice

import pytest

from cellprint.feed.events import Advance
from cellprint.simulation.scenario import START_S
from cellprint.times import DAY_S
from cellprint_stream.codec.reports import decode_report, encode_report
from cellprint_stream.pipeline.publishing import PublisherStage
from cellprint_stream.pipeline.tracking import TrackerStage
from cellprint_stream.state.retention import Retention
from cellprint_stream.state.store import StateStore
from tests.support.stores import SETTINGS, city_grid, city_log, damage, files_in, matches_of, outputs_of


def open_store(root, partitions=1, settings=SETTINGS, **more):
    return StateStore.open(root, settings, city_grid(), partitions, **more)


def reports_of(outputs):
    return [decode_report(encode_report(report)) for output in outputs for report in output.reports]


def published(stage, reports):
    releases = [release for report in reports for release in stage.feed(report)]
    return [(release.window_start_s, release.count.tolist(), release.estimate.tolist()) for release in releases]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with open_store(tmp_path_factory.mktemp("state")) as store:
        return outputs_of(TrackerStage(store, 0), city_log())


def test_restart_after_every_item_changes_no_output(tmp_path, undisturbed):
    outputs = []
    for offset, item in enumerate(city_log()):
        with open_store(tmp_path) as store:
            stage = TrackerStage(store, 0)
            assert stage.offset == (offset or None)
            outputs += [*stage.poll(), *islice(stage.feed(item), 1)]
            stage.checkpoint(offset + 1)()
    with open_store(tmp_path) as store:
        outputs += TrackerStage(store, 0).poll()
    assert matches_of(outputs) == matches_of(undisturbed) != []


def test_replay_from_an_older_checkpoint_repeats_the_same_records(tmp_path, undisturbed):
    log = city_log()
    with open_store(tmp_path) as store:
        stage = TrackerStage(store, 0)
        for offset, item in enumerate(log):
            list(stage.feed(item))
            if offset % 2:
                stage.checkpoint(offset + 1)()
        for checkpoint in store.checkpoints(0).retained()[1:]:
            damage(checkpoint.path)
    with open_store(tmp_path) as store:
        stage = TrackerStage(store, 0)
        repeated = matches_of(outputs_of(stage, log[stage.offset :]))
    assert repeated and repeated == matches_of(undisturbed)[-len(repeated) :]


def test_checkpoint_is_stored_only_when_its_call_is_made(tmp_path):
    with open_store(tmp_path) as store:
        stage = TrackerStage(store, 0)
        outputs_of(stage, city_log()[:2])
        stage.count_rejected("bad_json", 2)
        save, tally = stage.checkpoint(2), stage.tally
        outputs_of(stage, city_log()[2:4])
        assert TrackerStage(store, 0).offset is None
        save()
        assert TrackerStage(store, 0).tally == tally and tally.rejected == {"bad_json": 2}


def test_partition_pauses_at_an_epochs_end_until_the_empty_one_gets_there(tmp_path, undisturbed):
    with open_store(tmp_path, 2) as store:
        busy, empty, log, outputs = TrackerStage(store, 0), TrackerStage(store, 1), iter(city_log()), []
        outputs_of(empty, city_log()[:1])
        while not busy.blocked:
            outputs += busy.feed(next(log))
        assert list(busy.poll()) == [] and busy.tracker.needs_gallery == SETTINGS.epochs.at(START_S + DAY_S)
        outputs_of(empty, [Advance(START_S + DAY_S)])
        outputs += busy.poll()
        assert not busy.blocked
        for item in log:
            outputs += busy.feed(item)
            while busy.blocked:
                outputs_of(empty, [Advance(busy.tracker.clock_s)])
                outputs += busy.poll()
    assert matches_of(outputs) == matches_of(undisturbed)


def test_publisher_that_starts_again_from_nothing_repeats_its_releases(tmp_path, undisturbed):
    reports = reports_of(undisturbed)
    with open_store(tmp_path) as store:
        first = published(PublisherStage(store), reports[: len(reports) // 2])
        again = published(PublisherStage(store), reports)
    assert first and again[: len(first)] == first
    assert [release[0] for release in again] == list(range(START_S, START_S + 3 * DAY_S, SETTINGS.window_s))


def test_publisher_resumes_from_its_checkpoint(tmp_path, undisturbed):
    reports, half = reports_of(undisturbed), len(reports_of(undisturbed)) // 2
    with open_store(tmp_path) as store:
        stage = PublisherStage(store)
        published(stage, reports[:half])
        stage.checkpoint(half)()
        rest = published(stage, reports[half:])
        resumed = PublisherStage(store)
        assert published(resumed, reports[resumed.offset :]) == rest != []


def test_new_store_withholds_the_windows_that_its_predecessor_published(tmp_path, undisturbed):
    with open_store(tmp_path) as store:
        store.releases.skip_through(START_S + DAY_S)
        stage = PublisherStage(store)
        assert published(stage, reports_of(undisturbed))[0][0] == START_S + DAY_S + SETTINGS.window_s
        assert stage.withheld == 5


def test_store_stops_growing(tmp_path):
    settings, retention, sizes = replace(SETTINGS, rotate_s=DAY_S // 2), Retention(None, DAY_S, DAY_S), {}
    with open_store(tmp_path, settings=settings, retention=retention) as store:
        tracker, publisher = TrackerStage(store, 0), PublisherStage(store)
        for offset, item in enumerate(city_log(days=9)[:-1]):
            published(publisher, reports_of(tracker.feed(item)))
            tracker.checkpoint(offset + 1)()
            publisher.checkpoint(offset + 1)()
            day = (tracker.tracker.clock_s - START_S) // DAY_S
            sizes[day] = max(sizes.get(day, 0), len(files_in(tmp_path)))
        assert store.releases.expired_s >= START_S + 7 * DAY_S
    assert sizes[8] <= max(sizes[2], sizes[3]) + 1
    assert all(path.stat().st_mode & 0o077 == 0 for path in (tmp_path, *tmp_path.rglob("*")))
