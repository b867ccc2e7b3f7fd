import json
import re
from datetime import date, datetime, timedelta

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cellprint.simulation.city import City
from cellprint.times import DAY_S, WEEK_S
from cellprint_stream.audit import Layout, audit
from tests.support.audit import SPLIT_S, walks
from tests.support.browser import PHONE, open_page, scrolls_sideways
from tests.support.commands import cellprint, table_of, write_events

HABITS = {"a": "AB" * 20, "b": "CD" * 20, "c": "AD" * 20}
SMALL = table_of(walks(HABITS), walks(HABITS, SPLIT_S))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    events = City(30, seed=2).events(21, epoch_s=WEEK_S, rotate_s=DAY_S)
    write_events(folder / "events.parquet", *events)
    done = cellprint(
        "audit", folder / "events.parquet", "--split=2024-07-08", "--split=2024-07-15", "--out", folder
    ).output
    (folder / "terminal.txt").write_text(done)
    return folder


def test_no_output_holds_an_id(folder):
    table = pq.read_table(folder / "events.parquet")
    ids = {name for column in ("device", "pseudonym", "cell") for name in table[column].unique().to_pylist()}
    page = (folder / "report.html").read_text().rpartition("<body>")[2]
    text = page + (folder / "summary.json").read_text() + (folder / "terminal.txt").read_text()
    assert not ids & set(re.findall(r"[\w-]+", text))


def test_accuracy_is_that_of_the_live_pipeline(folder):
    events, out = folder / "events.parquet", folder / "run"
    cellprint("run", events, "--epoch=7d", "--rotate=1d", "--out", out)
    live = json.loads((out / "summary.json").read_text())["accuracy"]["end"]
    days = [
        split["accuracy"]["smoothed"]["1d"] for split in json.loads((folder / "summary.json").read_text())["splits"]
    ]
    assert sum(day["traces"] for day in days) == live["traces"]
    for share in ("top1", "topk"):
        assert sum(day[share] * day["traces"] for day in days) / live["traces"] == pytest.approx(live[share], abs=1e-4)


def test_page_opens_with_the_finding_and_draws_every_chart_of_each_period(folder):
    finding = json.loads((folder / "summary.json").read_text())["finding"]
    with open_page((folder / "report.html").as_uri()) as page:
        assert page.inner_text("h1") == finding["headline"]
        assert "does not prove anonymity" in page.inner_text("#finding")
        assert page.locator("#finding").bounding_box()["height"] < 700
        for split in ("0", "1"):
            page.select_option("#split", split)
            shown = page.locator(f"[data-split='{split}'] [data-chart]:visible")
            assert shown.count() == shown.filter(has=page.locator(".trace")).count() >= 10
        assert {f"Table {number}" for number in range(1, 11)} <= set(re.findall(r"Table \d+", page.inner_text("main")))


@pytest.mark.parametrize("model", ["smoothed", "markov"])
def test_page_of_three_devices_fits_a_phone(tmp_path, model):
    audit(SMALL, SPLIT_S, model=model).write(tmp_path)
    with open_page((tmp_path / "report.html").as_uri(), PHONE) as page:
        assert "Clustering needs five profiles" in page.inner_text("main")
        assert not scrolls_sideways(page)


def test_tables_and_files_give_the_same_summary(tmp_path):
    pq.write_table(SMALL, tmp_path / "events.parquet")
    expected = audit(SMALL, "2024-07-08").summary
    for events in (SMALL.to_pandas(), pl.from_arrow(SMALL), tmp_path / "events.parquet", SMALL.sort_by("device")):
        assert audit(events, date(2024, 7, 8)).summary == expected


def test_split_without_a_zone_is_in_the_layouts():
    split = datetime.fromisoformat("2024-07-08T02:00")
    report = audit(SMALL, split, layout=Layout(timezone="Europe/Berlin"), rotate=timedelta(minutes=30))
    assert report.table().select(["split", "horizon", "top1"]).to_pylist()[0] == {
        "split": "2024-07-08T00:00:00Z",
        "horizon": "30m",
        "top1": 1,
    }


def test_bad_rows_and_wrong_clocks_are_counted_and_change_nothing():
    strays = {"device": ["a", "b"], "pseudonym": [None] * 2, "ts": [4_000_000_000_000, None], "cell": ["A", "A"]}
    summary = audit(pa.concat_tables([SMALL, pa.table(strays, SMALL.schema)]), SPLIT_S).summary
    events = summary["events"]
    assert events["read"] == events["accepted"] + sum(events["rejected"].values()) == len(SMALL) + 2
    assert events["rejected"]["wrong_clock"] == 1
    assert summary["splits"] == audit(SMALL, SPLIT_S).summary["splits"]


def test_split_outside_the_data_is_one_line_and_no_report(folder, tmp_path):
    done = cellprint("audit", folder / "events.parquet", "--split=2023-01-01", "--out", tmp_path, status=2).output
    assert len(done.splitlines()) == 1
    assert "run from 2024-07-01" in done
    assert not list(tmp_path.iterdir())
