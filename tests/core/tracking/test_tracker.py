import random
from dataclasses import replace

import pyarrow as pa
import pytest

from cellprint.errors import LimitError
from cellprint.feed.events import Begin, End
from cellprint.publishing.grid import Grid
from cellprint.settings import Settings
from cellprint.tables.hashing import text_keys
from tests.core.tracking import reference
from tests.core.tracking.reference import T0, random_feed
from tests.support.driver import Driver

HOUR, DAY = 3600, 86400
GRID = Grid.of(8, {f"c{number}": (52.5 + number // 2 * 0.02, 13.4) for number in range(6)})
SETTINGS = Settings(model="sequence", epoch_s=2 * DAY, start_s=T0)
MODELS = ["sequence", "smoothed"]


def varied(seed, model="sequence"):
    rng = random.Random(seed)
    return Settings(
        model=model,
        top_k=rng.choice([1, 3, 5, 20]),
        every_s=rng.choice([600, HOUR, 7 * HOUR]),
        epoch_s=rng.choice([DAY, 2 * DAY, 50 * HOUR + 60]),
        start_s=T0,
        rotate_s=rng.choice([None, HOUR, 17 * HOUR]),
        trace_timeout_s=rng.choice([None, None, 2 * HOUR]),
        lateness_s=rng.choice([0, 300, DAY]),
        window_s=rng.choice([1200, HOUR, DAY]),
        stay_s=rng.choice([600, HOUR, 12 * HOUR]),
    )


@pytest.mark.parametrize("seed", range(20))
def test_records_follow_the_contract_and_scores_follow_equation_6(seed):
    settings, feed = varied(seed), random_feed(seed)
    found = Driver(settings).run(feed, batch_size=97).by_key
    expected = reference.sequence_records(feed, settings)
    assert found.keys() == expected.keys()
    assert len(found) > 50
    for key, (elapsed_s, transitions, _, scores) in expected.items():
        record = found[key]
        assert (record["elapsed_s"], record["transitions"]) == (elapsed_s, transitions)
        best = sorted(scores.values(), reverse=True)[: settings.top_k] if len(set(scores.values())) > 1 else []
        assert [score for _, score, _ in record["candidates"]] == pytest.approx(best, abs=1e-5 * transitions)
        assert [scores[who] for who, _, _ in record["candidates"]] == pytest.approx(best, abs=1e-5 * transitions)
        assert record["candidates"] == sorted(record["candidates"], key=lambda each: (-each[1], each[0]))


def test_cutting_a_tick_into_pieces_changes_no_record(monkeypatch):
    whole = Driver(SETTINGS).run(random_feed(0)).matches
    monkeypatch.setattr("cellprint.tracking.matches.PIECE_ROWS", 2)
    assert Driver(SETTINGS).run(random_feed(0)).matches == whole


@pytest.mark.parametrize("seed", range(20))
def test_true_counts_follow_the_contract(seed):
    settings, feed = varied(seed), random_feed(seed, events=random.Random(seed).choice([30, 300]))
    driver = Driver(settings, partitions=1 + seed % 3, grid=GRID).run(feed, batch_size=41)
    assert driver.counts == reference.true_counts(feed, settings, GRID)


@pytest.mark.parametrize("seed", range(4))
def test_tally_counts_the_hits_among_labelled_traces_with_a_transition_and_a_profile(seed):
    feed = [e for e in random_feed(seed) if e["device"] != "3" or e["ts"] >= T0 + 2 * DAY]
    driver, expected = Driver(SETTINGS, partitions=2).run(feed), reference.sequence_records(feed, SETTINGS)
    for horizon in ("1h", "1d", "end"):
        rows = [(driver.by_key[key]["candidates"], *row) for key, row in expected.items() if key[2] == horizon]
        graded = [([c[0] for c in top], who) for top, _, moves, who, scores in rows if moves and who in scores]
        accuracy = driver.publisher.tally.accuracy[horizon]
        assert accuracy.traces == len(graded)
        assert accuracy.top1 == sum(top[:1] == [who] for top, who in graded)
        assert accuracy.topk == sum(who in top for top, who in graded)
        assert accuracy.no_evidence == sum(not row[2] for row in rows)
        assert accuracy.traces + accuracy.no_evidence + accuracy.no_profile == len(rows)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("seed", range(4))
def test_output_is_the_same_whatever_the_batch_size_even_with_late_events_and_restarts(model, seed):
    settings, rng = replace(varied(seed, model), lateness_s=900), random.Random(seed)
    feed = sorted(random_feed(seed, events=300), key=lambda e: e["ts"] + rng.choice([0, 0, 0, 600, DAY]))
    whole = Driver(settings, grid=GRID).run(feed)
    assert whole.set_aside
    assert whole.matches
    for batch_size, restart in [(1, False), (64, False), (13, True)]:
        cut = Driver(settings, grid=GRID).run(feed, batch_size, restart)
        assert (cut.matches, cut.counts, cut.set_aside) == (whole.matches, whole.counts, whole.set_aside)
        assert cut.publisher.tally == whole.publisher.tally


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("seed", range(4))
def test_matches_are_the_same_whatever_the_number_of_partitions(model, seed):
    settings = replace(varied(seed, model), rotate_s=5 * HOUR)
    feed = [{**e, "pseudonym": None} if int(e["device"]) % 2 else e for e in random_feed(seed)]
    one = Driver(settings).run(feed).by_key
    assert len(one) > 50
    for partitions in (2, 5, 32):
        assert Driver(settings, partitions).run(feed, batch_size=150).by_key == one


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("seed", range(4))
def test_first_scored_epoch_is_the_same_with_the_device_left_out(model, seed):
    settings, feed = replace(SETTINGS, model=model), random_feed(seed, span_s=4 * DAY)
    blind = [{**e, "device": None} if e["ts"] >= T0 + 2 * DAY else e for e in feed]
    labelled, unlabelled = Driver(settings, 3).run(feed), Driver(settings, 3).run(blind)
    assert unlabelled.by_key == labelled.by_key
    assert unlabelled.publisher.tally.accuracy["end"].unlabelled == 12
    assert unlabelled.publisher.tally.events["pseudonym_only"] == sum(e["device"] is None for e in blind)


def test_an_epoch_with_no_profiles_keeps_the_previous_gallery():
    feed = [{**e, "device": None} if e["ts"] >= T0 + 2 * DAY else e for e in random_feed(1)]
    last = [m for m in Driver(SETTINGS).run(feed).matches if m["as_of"] > T0 + 5 * DAY]
    assert any(m["candidates"] for m in last)


def test_derived_pseudonyms_change_each_period_and_depend_on_the_profiles():
    settings = replace(SETTINGS, rotate_s=DAY)
    feed = [{**e, "pseudonym": None} for e in random_feed(0, span_s=4 * DAY)]
    names = {m["pseudonym"] for m in Driver(settings).run(feed).matches}
    assert len(names) == 2 * 12
    assert not names & {m["pseudonym"] for m in Driver(settings).run(feed[1:]).matches}


def test_a_device_and_a_pseudonym_spelt_alike_are_two_traces():
    feed = [{"device": "x", "ts": T0, "cell": "a"}]
    feed += [{name: "x", "ts": T0 + 2 * DAY, "cell": name} for name in ("device", "pseudonym")]
    assert [m["transitions"] for m in Driver(replace(SETTINGS, rotate_s=DAY)).run(feed).matches] == [0, 0]


@pytest.mark.parametrize("off_s", [6 * HOUR, 3 * 365 * DAY, -6 * HOUR, -30 * 365 * DAY])
def test_one_wrong_clock_on_a_live_feed_moves_no_window_and_makes_nobody_late(off_s):
    feed = random_feed(2, span_s=DAY)
    wrong = [{"device": "wrong", "ts": e["ts"] + off_s, "cell": "nowhere"} for e in feed]
    clean, dirty = Driver(SETTINGS, grid=GRID), Driver(SETTINGS, grid=GRID)
    clean.send(feed)
    dirty.send([event for pair in zip(wrong, feed, strict=True) for event in pair])
    assert dirty.counts == clean.counts
    assert len(clean.counts) >= 22
    assert len(dirty.set_aside) <= len(wrong)
    assert dirty.publisher.tally.events["accepted"] >= clean.publisher.tally.events["accepted"] - 5


def test_a_late_event_is_counted_and_reopens_no_window():
    driver = Driver(SETTINGS, grid=GRID)
    driver.send(random_feed(3, span_s=DAY))
    before = driver.counts
    driver.send([{"device": "new", "ts": T0 + HOUR, "cell": "c0"}])
    assert (driver.set_aside, driver.trackers[0].tally.rejected) == ([("late", T0 + HOUR)], {"late": 1})
    assert driver.counts == before


@pytest.mark.parametrize(("gap_days", "windows"), [(5, 6 * 24), (400, 24 + 12 + 31 * 24 + 24)])
def test_windows_go_on_through_a_gap_of_up_to_31_days(gap_days, windows):
    day = random_feed(4, span_s=DAY)
    driver = Driver(SETTINGS, 2, GRID).run(day + [{**e, "ts": e["ts"] + gap_days * DAY} for e in day], 100)
    assert len(driver.windows) == pytest.approx(windows, abs=1)
    assert driver.counts[T0 + gap_days * DAY + 20 * HOUR] == driver.counts[T0 + 20 * HOUR]
    assert driver.matches


def test_a_feed_may_go_on_after_its_end_record():
    feed = random_feed(5)
    cut = next(at for at in range(300, 600) if feed[at]["ts"] > feed[at - 1]["ts"])
    driver = Driver(SETTINGS, 2, GRID).run(feed[:cut]).run(feed[cut:])
    assert not driver.set_aside
    assert [w.window_start_s for w in driver.windows] == list(reference.true_counts(feed, SETTINGS, GRID))
    assert len(driver.by_key) > 100


def test_events_beyond_the_end_record_are_set_aside():
    driver = Driver(SETTINGS)
    driver.control(Begin(T0, T0))
    driver.send([{"device": "a", "ts": T0, "cell": "c"}, {"device": "b", "ts": T0 + 999 * DAY, "cell": "c"}])
    driver.control(End(T0 + 1, T0 + 1))
    assert driver.set_aside == [("ahead_of_clock", T0 + 999 * DAY)]
    assert (driver.trackers[0].waiting, driver.publisher.tally.events["accepted"]) == (0, 1)


def test_a_forgotten_device_is_in_no_later_profile_trace_or_window():
    feed, driver = random_feed(6), Driver(SETTINGS, grid=GRID)
    driver.send([e for e in feed if e["ts"] < T0 + 3 * DAY])
    driver.restart()
    driver.trackers[0].forget(pa.array(["3"]))
    del driver.matches[:], driver.windows[:]
    driver.shards = {epoch: [shards[0].without(pa.array(["3"]))] for epoch, shards in driver.shards.items()}
    driver._galleries.clear()
    driver.send([e for e in feed if e["ts"] >= T0 + 3 * DAY and e["device"] != "3"])
    assert len(driver.matches) > 100
    assert not any(m["pseudonym"].startswith("p3-") or "3" in [c[0] for c in m["candidates"]] for m in driver.matches)
    assert not any(text_keys(pa.array(["3"]))[0] in window.device_key for window in driver.windows)


@pytest.mark.parametrize(("limit", "words"), [("max_traces", "open traces"), ("max_cells", "distinct cells")])
def test_a_feed_past_a_limit_is_refused(limit, words):
    with pytest.raises(LimitError, match=words):
        Driver(replace(SETTINGS, **{limit: 4})).run(random_feed(0), batch_size=50)
