from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from cellprint.audit.settings import AuditSettings
from cellprint.audit.study import run_audit
from cellprint.errors import InputError, SettingsError
from cellprint.feed.events import EventBatch
from cellprint.simulation.city import City
from cellprint.simulation.scenario import START_S
from cellprint.times import DAY_S, HOUR_S, WEEK_S
from tests.support.audit import SPLIT_S, walks

SETTINGS = AuditSettings((SPLIT_S,))
CITY = City(40, seed=3)


@pytest.fixture(scope="module")
def events():
    return EventBatch.concat(list(CITY.events(14, epoch_s=WEEK_S, rotate_s=DAY_S)))


@pytest.fixture(scope="module")
def result(events):
    return run_audit(lambda: [events], SETTINGS, CITY.plan)


def audit_walks(before, after, **settings):
    batches = [walks(before), walks(after, SPLIT_S)]
    return run_audit(lambda: batches, replace(SETTINGS, **settings))


def test_result_does_not_depend_on_batches(events, result):
    def feed():
        return (events[start : start + 777] for start in range(0, len(events), 777))

    assert run_audit(feed, SETTINGS, CITY.plan) == result


def test_rotations_longer_than_the_period_are_not_reported(result):
    assert list(result.accuracy) == ["1h", "3h", "6h", "12h", "1d", "3d", "1w", "end", "pseudonyms"]


def test_every_window_with_an_event_is_accounted_for(events, result):
    later = events[events.ts_ms >= SPLIT_S * 1000]
    windows = set(zip(later.device.to_pylist(), later.ts_ms // (HOUR_S * 1000), strict=True))
    hour = result.accuracy["1h"]
    assert hour.traces + hour.no_evidence + hour.no_profile == hour.available == len(windows)


def test_feeds_own_daily_pseudonyms_fare_as_a_daily_rotation(result):
    assert result.accuracy["pseudonyms"].top1 == result.accuracy["1d"].top1


def test_default_model_beats_the_papers(result):
    accuracy = result.splits[0].accuracy
    assert accuracy["smoothed"]["1h"].top1 > accuracy["sequence"]["1h"].top1 + 0.03


def test_variants_start_from_the_same_traces_and_move_risk_the_expected_way(result):
    variants = {variant.kind: variant.top1["1h"] for variant in result.splits[0].what_ifs.variants}
    assert variants["none"].of == variants["coarser"].of == variants["assignment"].of > 10 * variants["thinner"].of
    assert variants["none"].share == result.accuracy["1h"].top1
    assert max(variants["coarser"].share, variants["thinner"].share) < variants["none"].share
    assert variants["assignment"].share > variants["none"].share


def test_sampled_traces_meet_every_profile(events, result):
    sampled = run_audit(lambda: [events], replace(SETTINGS, sample=10))
    assert sampled.sampled == 10 >= sampled.accuracy["1d"].devices
    assert sampled.accuracy["1d"].chance == result.accuracy["1d"].chance
    assert sampled.splits[0].paper.profiles <= 10


def test_shuffled_devices_are_linked_no_better_than_chance(events):
    names, later = events.device.unique().sort().to_pylist(), events.ts_ms >= SPLIT_S * 1000
    other = dict(zip(names, np.roll(names, 17).tolist(), strict=True))
    device = [other[name] if moved else name for name, moved in zip(events.device.to_pylist(), later, strict=True)]
    shuffled = replace(events, device=pa.array(device))
    assert run_audit(lambda: [shuffled], SETTINGS).accuracy["1d"].top1 < 0.06


def test_each_split_takes_its_profiles_from_the_period_before_it(events):
    splits_s = (START_S + 10 * DAY_S, SPLIT_S)
    both = run_audit(lambda: [events], AuditSettings(splits_s))
    last = run_audit(lambda: [events], AuditSettings(splits_s[:1], since_s=SPLIT_S))
    assert both.accuracy == last.accuracy
    assert last.outside == both.splits[0].earlier.events
    assert both.splits[1].paper.methods["smoothed"].again.of > 20


@pytest.mark.parametrize("model", ["smoothed", "sequence", "markov"])
def test_two_devices_for_minutes_give_a_report_that_claims_nothing(model):
    found = audit_walks({"a": "ABA", "b": "CDC"}, {"a": "ABA", "b": "CDC"}, model=model)
    assert (found.finding.verdict, list(found.accuracy), found.accuracy["end"].top1) == ("unsure", ["end"], 1)
    assert found.splits[0].paper.clustering is None


@pytest.mark.parametrize("model", ["smoothed", "sequence", "markov"])
def test_profiles_that_never_move_are_no_error(model):
    found = audit_walks({"a": "A", "b": "C"}, {"a": "AB" * 9, "b": "CD" * 9}, model=model)
    assert found.accuracy["1h"].top1 == (model == "smoothed")


def test_events_without_a_device_are_counted_and_change_nothing():
    before, after = walks({"a": "ABA", "b": "CDC"}), walks({"a": "ABA", "b": "CDC"}, SPLIT_S)
    blind = EventBatch.of([{"pseudonym": "p", "ts": SPLIT_S - 1, "cell": "A"}])
    found = run_audit(lambda: [EventBatch.concat([before, blind, after])], SETTINGS)
    assert (found.events, found.unlabelled) == (13, 1)
    assert found.splits == run_audit(lambda: [before, after], SETTINGS).splits


@pytest.mark.parametrize(
    ("before", "after", "error", "message"),
    [
        ({"a": "AB", "b": "AB"}, {}, SettingsError, "no events with a device from 2024-07-08.*run from 2024-07-01"),
        ({}, {"a": "AB", "b": "AB"}, SettingsError, "no events with a device before 2024-07-08"),
        ({}, {}, InputError, "no event has a device"),
        ({"a": "AB"}, {"a": "AB", "b": "AB"}, InputError, "only one device"),
        ({"a": "AB", "b": "AB"}, {"c": "AB"}, InputError, "no device has events on both sides"),
        ({"a": "AB", "b": "AB"}, {"a": "AA", "c": "AB"}, InputError, "no device with a profile changes cell"),
    ],
)
def test_feed_that_cannot_be_audited_says_why(before, after, error, message):
    with pytest.raises(error, match=message):
        audit_walks(before, after)


@pytest.mark.parametrize(
    "change",
    [{"target": 10}, {"target": float("nan")}, {"top_k": 0}, {"sample": 5001}, {"since_s": SPLIT_S}, {"seed": -1}],
)
def test_bad_setting_is_named(change):
    with pytest.raises(SettingsError, match="--" + next(iter(change)).removesuffix("_s").replace("_", "-")):
        replace(SETTINGS, **change)
