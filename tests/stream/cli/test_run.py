import shutil
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pytest

from cellprint.feed.events import EventBatch
from cellprint.simulation.scenario import START_S
from cellprint.times import DAY_S, HOUR_S, format_instant
from tests.support.commands import cellprint, write_events, write_plan
from tests.support.stores import CITY, OPTIONS, city_events, city_grid, damage, files_in, read_lines, read_summary

DEVICE = CITY.devices[7].as_py()


@pytest.fixture
def run(tmp_path):
    """Run on a batch of events, into `out`, and return what was printed."""

    def call(events, *more, out="out", status=0, options=OPTIONS):
        inputs = (
            write_events(tmp_path / "events.parquet", events),
            "--cells",
            write_plan(tmp_path / "cells.csv", CITY.plan),
        )
        return cellprint("run", *inputs, "--out", tmp_path / out, *options, *more, status=status).output

    return call


def without(events, column):
    return replace(events, **{column: pa.nulls(len(events), pa.string())})


def matches(out):
    return sorted((out / "matches.jsonl").read_text().splitlines())


def windows(out):
    return sorted({record["window_start"] for record in read_lines(out / "hex-counts.jsonl")})


def test_run_writes_matches_counts_and_a_summary_that_agrees_with_them(run, tmp_path):
    events, out = city_events(), tmp_path / "out"
    printed, summary = run(events), read_summary(out)
    owners = dict(zip(events.pseudonym.to_pylist(), events.device.to_pylist(), strict=True))
    ends = [
        record for record in read_lines(out / "matches.jsonl") if record["horizon"] == "end" and record["transitions"]
    ]
    hits = sum([c["device"] for c in record["candidates"][:1]] == [owners[record["pseudonym"]]] for record in ends)
    end = summary["accuracy"]["end"]
    assert end["traces"] + end["no_profile"] == len(ends) and end["top1"] == hits / end["traces"] > 0.3
    assert summary["events"] == {"read": len(events), "accepted": len(events), "rejected": {}}
    assert len(read_lines(out / "hex-counts.jsonl")) == 12 * len(city_grid())
    assert f"{end['top1']:.1%}" in printed
    assert DEVICE not in printed + (out / "summary.json").read_text()
    assert [path.name for path in out.rglob("*") if path.stat().st_mode & 0o077] == ["hex-counts.jsonl"]


@pytest.mark.parametrize("more", [("--partitions", 3), ("--partitions", 32), ("--batch-size", 37)])
def test_partitions_and_batches_change_no_match_and_no_true_count(run, tmp_path, more):
    run(city_events(), "--epsilon", 1e9, "--rotate", "12h", out="plain")
    run(city_events(), "--epsilon", 1e9, "--rotate", "12h", *more)
    assert matches(tmp_path / "out") == matches(tmp_path / "plain") != []
    assert read_lines(tmp_path / "out/hex-counts.jsonl") == read_lines(tmp_path / "plain/hex-counts.jsonl")
    assert read_summary(tmp_path / "out") == read_summary(tmp_path / "plain")


def test_rerun_repeats_the_noise_and_fresh_state_does_not(run, tmp_path):
    def outputs(out):
        run(city_events(), "--partitions", 2, out=out)
        return (tmp_path / out / "hex-counts.jsonl").read_text(), matches(tmp_path / out)

    first = outputs("out")
    assert outputs("out") == first
    assert outputs("fresh")[0] != first[0]


def test_other_input_or_settings_are_refused_and_the_outputs_kept(run, tmp_path):
    run(city_events())
    before = matches(tmp_path / "out")
    assert "other input" in run(city_events()[1:], status=2)
    assert "--model smoothed (now sequence)" in run(city_events(), "--model", "sequence", status=2)
    assert matches(tmp_path / "out") == before


def test_rerun_with_a_damaged_release_fails_rather_than_draw_again(run, tmp_path):
    run(city_events())
    damage(files_in(tmp_path / "out/state/releases")[0])
    assert "never drawn again" in run(city_events(), status=2)
    assert len(windows(tmp_path / "out")) == 11


def test_rerun_is_refused_once_releases_have_expired(run, tmp_path):
    run(city_events(), "--keep-releases", "1d")
    assert "have expired" in run(city_events(), status=2)
    assert len(windows(tmp_path / "out")) == 12


def test_run_that_scores_nothing_fails_and_its_advice_works_on_the_same_noise(run, tmp_path):
    out, monthly = tmp_path / "out", ("--window", "6h")
    printed = run(city_events(), options=monthly, status=2)
    assert "no trace could be scored" in printed and "shorter --epoch" in printed
    assert read_summary(out)["failure"] and len(windows(out)) == 12
    counts = (out / "hex-counts.jsonl").read_text()
    assert "--epsilon" in run(city_events(), "--epsilon", 2, status=2)
    run(city_events())
    assert matches(out) and (out / "hex-counts.jsonl").read_text() == counts


def test_devices_alone_make_a_valid_run_of_counts(run, tmp_path):
    assert "--rotate" in run(without(city_events(), "pseudonym"))
    assert matches(tmp_path / "out") == [] and len(windows(tmp_path / "out")) == 12
    run(without(city_events(), "pseudonym"), "--rotate", "1d")
    assert matches(tmp_path / "out")


def test_run_without_a_map_says_why_there_are_no_counts(run, tmp_path):
    printed = cellprint(
        "run", write_events(tmp_path / "e.parquet", city_events()), "--out", tmp_path / "out", *OPTIONS
    ).output
    assert "--cells" in printed and "--cells" in read_summary(tmp_path / "out")["counts"]["why_none"]
    assert matches(tmp_path / "out") and windows(tmp_path / "out") == []
    run(city_events())
    assert len(windows(tmp_path / "out")) == 12


def test_bad_rows_are_written_out_and_most_being_bad_spends_no_noise(tmp_path):
    events, out = tmp_path / "events.csv", tmp_path / "out"
    command = ("run", events, "--out", out, "--cells", write_plan(tmp_path / "cells.csv", CITY.plan))
    events.write_text("device,ts,cell\n" + f"a,{START_S},A\n" + "secret,never,A\n" * 2)
    assert "secret" not in cellprint(*command, status=2).output
    assert len(read_lines(out / "rejected.jsonl")) == 2 and read_summary(out)["failure"]
    assert not (out / "state").exists()
    events.write_text("device,ts,cell\n" + f"a,{START_S},A\n" * 2 + "secret,never,A\n")
    cellprint(*command)
    (row,) = read_lines(out / "rejected.jsonl")
    assert read_summary(out)["events"]["rejected"] == {row["reason"]: 1} and "secret" in row["value"]


@pytest.mark.parametrize("partitions", [1, 4])
@pytest.mark.parametrize("off_s", [9 * HOUR_S, -9 * HOUR_S, 3650 * DAY_S, -3650 * DAY_S])
def test_one_wrong_clock_adds_no_window_and_makes_nobody_else_late(run, tmp_path, off_s, partitions):
    events, out = city_events(), tmp_path / "out"
    wrong = pa.compute.equal(events.device, DEVICE).to_numpy(zero_copy_only=False)
    run(replace(events, ts_ms=events.ts_ms + wrong * off_s * 1000), "--partitions", partitions)
    rejected = read_lines(out / "rejected.jsonl")
    assert windows(out) == [format_instant(START_S + 6 * HOUR_S * window) for window in range(12)]
    assert Counter(row["reason"] for row in rejected) == read_summary(out)["events"]["rejected"]
    assert [row["key"] for row in rejected] == [DEVICE] * (int(wrong.sum()) if abs(off_s) > DAY_S else 0)


@pytest.mark.parametrize("partitions", [1, 4])
def test_gap_of_days_is_survived_with_every_window_and_the_last_profiles(run, tmp_path, partitions):
    events, out = city_events(), tmp_path / "out"
    later = events.ts_ms >= (START_S + DAY_S) * 1000
    run(replace(events, ts_ms=events.ts_ms + later * 7 * DAY_S * 1000), "--partitions", partitions)
    run(events, out="plain")
    assert len(windows(out)) == 40 and read_summary(out)["events"]["rejected"] == {}
    assert read_summary(out)["accuracy"] == read_summary(tmp_path / "plain")["accuracy"]


class TestWithStoredProfiles:
    @pytest.fixture
    def days(self):
        events = city_events(2)
        second = events.ts_ms >= (START_S + DAY_S) * 1000
        return events[~second], events[second]

    @pytest.fixture
    def profiles(self, tmp_path, days):
        events = write_events(tmp_path / "both.parquet", EventBatch.concat(days))
        cellprint(
            "profiles", "build", events, "--until", format_instant(START_S + DAY_S), "--out", tmp_path / "profiles"
        )
        return tmp_path / "profiles"

    @pytest.mark.parametrize("model", ["smoothed", "sequence"])
    def test_they_give_the_matches_of_a_sealed_epoch_to_any_model(self, run, tmp_path, days, profiles, model):
        run(EventBatch.concat(days), "--model", model, out="sealed")
        printed = run(without(days[1], "device"), "--model", model, "--profiles", profiles)
        assert matches(tmp_path / "out") == matches(tmp_path / "sealed") != []
        assert f"{len(days[1]):,} events have a pseudonym but no device" in printed and "overstated" not in printed

    def test_scoring_their_own_events_is_warned_of(self, run, days, profiles):
        assert f"{len(days[0]):,} scored events fall in the time" in run(
            EventBatch.concat(days), "--profiles", profiles
        )

    def test_pseudonyms_without_them_fail(self, run, days):
        assert "--profiles" in run(without(days[1], "device"), status=2)

    def test_they_need_events_with_devices(self, tmp_path, days):
        events = write_events(tmp_path / "blind.parquet", without(days[0], "device"))
        assert "has a device" in cellprint("profiles", "build", events, "--out", tmp_path / "none", status=2).output

    def test_other_folder_is_refused(self, run, tmp_path, days):
        assert "cellprint profiles build" in run(days[1], "--profiles", tmp_path, status=2)

    def test_forgotten_device_is_never_a_candidate_again(self, run, tmp_path, days, profiles):
        out, copy = tmp_path / "out", shutil.copytree(profiles, tmp_path / "copy")
        run(days[1], "--profiles", profiles)
        counts = (out / "hex-counts.jsonl").read_text()
        assert DEVICE in (out / "matches.jsonl").read_text()
        erase = ("forget", "--devices-from", "-", "--state", out / "state", "--profiles", profiles)
        assert DEVICE not in cellprint(*erase, input=f"{DEVICE}\r\n\r\n").output
        for supplied in (profiles, copy):
            run(days[1], "--profiles", supplied)
            assert not any(DEVICE.encode() in path.read_bytes() for path in files_in(out) + files_in(profiles))
        assert read_summary(out)["events"]["rejected"] == {"forgotten": days[1].device.to_pylist().count(DEVICE)}
        assert (out / "hex-counts.jsonl").read_text() == counts
        assert "No profile or presence file held" in cellprint("forget", DEVICE, "--state", out / "state").output

    def test_they_may_be_erased_down_to_nobody(self, run, days, profiles):
        cellprint("forget", *CITY.devices.to_pylist(), "--profiles", profiles)
        assert "no trace could be scored" in run(days[1], "--profiles", profiles, status=2)
