import gzip
import json
import stat
import tempfile
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import h3
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cellprint.errors import InputError, SettingsError
from cellprint_stream.codec.layout import Layout
from cellprint_stream.codec.rows import MAX_RECORD_BYTES
from cellprint_stream.files import database
from cellprint_stream.files.events import open_events
from cellprint_stream.files.tables import events_from_table
from tests.support.reading import NOON_MS, read, rows_of, saved

HEADER = "device,ts,cell\n"
BODY = "007,1717243200,Köln\n262011234567890123456,1717243260,0042\n"
CSV = HEADER + BODY
EVENTS = [("007", None, NOON_MS, "Köln"), ("262011234567890123456", None, NOON_MS + 60_000, "0042")]
RECORDS = [{"device": device, "ts": ms // 1000, "cell": cell} for device, _, ms, cell in EVENTS]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
NOON = datetime.fromisoformat("2024-06-01 12:00")

SAVED = {
    "plain.csv": CSV,
    "semicolons.csv": CSV.replace(",", ";"),
    "tabs.tsv": CSV.replace(",", "\t"),
    "pipes.dat": CSV.replace(",", "|"),
    "windows.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "mixed-line-ends.csv": HEADER.replace("\n", "\r\n") + BODY,
    "header-case.csv": " Device , TS ,Cell ID\n" + BODY.replace(",", " , "),
    "title.csv": 'Export, June\n"Region\nNorth"\n\n,,\n' + CSV,
    "excel-hint.csv": "sep=;\n" + CSV.replace(",", ";"),
    "empty-rows.csv": HEADER + "\n,,\n" + BODY + "\n\n",
    "trailing-separators.csv": HEADER + BODY.replace("\n", ",\n"),
    "notes.csv": 'device,ts,cell,note\n007,1717243200,Köln,"two\nlines, ""quoted"""\n' + BODY.split("\n")[1],
    "latin-note.csv": CSV.encode().replace(b"cell", b"cell,note").replace(b"0042", b"0042,caf\xe9"),
    "it's [odd]*.csv": CSV,
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "plain.jsonl": LINES,
    "windows.ndjson": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "keys.jsonl": LINES.replace('"device"', '"MSISDN"').replace('"262011234567890123456"', "262011234567890123456"),
    "packed.jsonl.gz": gzip.compress(LINES.encode()),
    "array.json": json.dumps(RECORDS, indent=2),
    "one-line-array.json": json.dumps(RECORDS),
    "marked-array.json": "\ufeff" + json.dumps(RECORDS),
}


@pytest.mark.parametrize("name", SAVED)
def test_file_as_people_save_it_gives_the_clean_result(tmp_path, name):
    assert read(saved(tmp_path / name, SAVED[name])) == (EVENTS, {})


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
@pytest.mark.parametrize(("name", "text"), [("a.csv", CSV), ("a.jsonl", LINES.replace("\\u00f6", "ö"))])
def test_other_encodings_are_read_when_named(tmp_path, name, text, encoding):
    assert read(saved(tmp_path / name, text.encode(encoding)), encoding=encoding) == (EVENTS, {})


def test_reality_mining_and_flowkit_layouts_work_as_they_come(tmp_path):
    spans = "oid,endtime,starttime,person_oid,celltower_oid\n1,2024-06-01 09:00:00,2024-06-01 08:00:00,94,38\n"
    assert read(saved(tmp_path / "a.csv", spans), timezone="America/New_York") == ([("94", None, NOON_MS, "38")], {})
    calls = "id,imsi,msisdn,datetime,location_id\n1,i,m,2024-06-01 12:00:00+00,L1\n2,i,m,2024-06-01 12:01:00+00,\n"
    assert read(saved(tmp_path / "b.csv", calls)) == ([("m", None, NOON_MS, "L1")], {"no_cell": 1})


def test_multimno_folders_work_as_they_come(tmp_path):
    for day, cell in ((2, "214011"), (10, None)):
        columns = {"user_id": [b"\x00\xff"], "timestamp": [NOON], "cell_id": pa.array([cell], pa.string())}
        table = pa.table(columns | {"latitude": np.float32([40.5]), "longitude": np.float32([-3.5])})
        folder = saved(tmp_path / f"year=2024/month=6/day={day}/.part.parquet.crc", "x").parent
        pq.write_table(table, folder / "part.snappy.parquet", use_deprecated_int96_timestamps=True)
    saved(tmp_path / "_temporary/part.parquet", "unfinished")
    cells = ["214011", h3.latlng_to_cell(40.5, -3.5, 8)]
    assert read(tmp_path) == ([("00ff", None, NOON_MS, cell) for cell in cells], {})


def test_columns_name_nested_parquet_fields_and_joined_columns(tmp_path):
    table = pa.table({"who": [{"id": Decimal(10**20)}], "date": [NOON.date()], "time": [NOON.time()], "a": [1]})
    pq.write_table(table.append_column('b"; --', [[b"x"]]), tmp_path / "a.parquet")
    events, _ = read(tmp_path / "a.parquet", columns={"device": "who.id", "cell": 'a+b"; --'})
    assert events == [(str(10**20), None, NOON_MS, "1-x")]


def test_a_file_named_twice_by_globs_and_folders_is_read_once(tmp_path):
    saved(tmp_path / "in/a.csv", CSV)
    saved(tmp_path / "in/deep/b.jsonl", LINES)
    assert read([f"{tmp_path}/**/*.csv", tmp_path / "in"])[0] == [event for event in EVENTS for _ in range(2)]


def test_events_come_in_time_order_with_ties_in_input_order_even_past_the_memory_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "MEMORY_LIMIT", "60MB")
    ts = 1_717_243_200 + np.random.default_rng(0).integers(0, 1000, 1_000_000)
    pq.write_table(pa.table({"device": np.arange(len(ts)) + 10**17, "ts": ts, "cell": ts}), tmp_path / "a.parquet")
    with open_events(tmp_path) as events:
        batches = list(events.batches(300_000))
    assert list(map(len, batches)) == [300_000, 300_000, 300_000, 100_000]
    order = np.concatenate([batch.device.cast(pa.int64()).to_numpy() for batch in batches]) - 10**17
    assert np.array_equal(order, np.argsort(ts, kind="stable"))


def test_fingerprint_follows_the_events_and_not_the_format(tmp_path):
    def fingerprint(name, content):
        with open_events(saved(tmp_path / name, content)) as events:
            return events.fingerprint

    assert fingerprint("a.csv", CSV) == fingerprint("a.jsonl", "\n".join([*reversed(LINES.split("\n")), "?"]))
    others = [CSV, CSV.replace("007", "07"), CSV.replace("3260", "3261"), CSV.replace("device", "pseudonym")]
    assert len({fingerprint("b.csv", content) for content in others}) == len(others)


def test_span_passes_over_a_device_with_a_wrong_clock(tmp_path):
    with open_events(saved(tmp_path / "a.csv", CSV + "c,1717243230,A\nd,4000000000,A\n")) as events:
        assert (events.span.windows_from_ms, events.span.windows_until_ms) == (NOON_MS, NOON_MS + 60_000)


def test_every_row_is_an_event_or_is_written_out_with_its_reason(tmp_path):
    dirt = b"a,soon,A\nNULL,1,A\na,1,52,5\na,1\n\xff,1,A\n" + b"x" * 2 * MAX_RECORD_BYTES + b",1,A\n"
    path = saved(tmp_path / "a.csv", HEADER.encode() + dirt + (BODY * 4).encode())
    with open_events(path) as events:
        events.write_rejected(tmp_path / "rejected.jsonl")
        assert (events.read, events.usable) == (14, 8)
        with pytest.raises(SettingsError, match="an input"):
            events.write_rejected(path)
    written = [json.loads(line) for line in (tmp_path / "rejected.jsonl").read_text().splitlines()]
    reasons = ["bad_time", "no_id", "malformed", "no_cell", "bad_encoding", "too_large"]
    assert [(line["row"], line["reason"]) for line in written] == list(enumerate(reasons, 2))
    assert json.loads(written[0]["value"]) == {"device": "a", "ts": "soon", "cell": "A"}
    assert stat.S_IMODE((tmp_path / "rejected.jsonl").stat().st_mode) == 0o600


def test_json_line_longer_than_a_block_is_one_rejected_row(tmp_path):
    assert read(saved(tmp_path / "a.jsonl", LINES + "x" * 5_000_000 + "\n" + LINES))[1] == {"too_large": 1}


def test_json_field_that_first_appears_late_is_read(tmp_path):
    late = '{"pseudonym": "p", "ts": 1717250000, "cell": "A"}'
    assert read(saved(tmp_path / "a.jsonl", LINES * 1000 + late))[0][-1] == (None, "p", 1_717_250_000_000, "A")


@pytest.mark.parametrize(("dates", "day"), [(("01/06", "13/06"), 13), (("6/1", "6/30"), 30)])
def test_one_telling_date_settles_the_order_of_day_and_month(tmp_path, dates, day):
    events, _ = read(saved(tmp_path / "a.csv", HEADER + "".join(f"a,{date}/2024 12:00,A\n" for date in dates)))
    assert [event[2] for event in events] == [NOON_MS, NOON_MS + (day - 1) * 86_400_000]


@pytest.mark.parametrize("by_device", [False, True])
@pytest.mark.parametrize("start_s", [1_711_839_600, 1_729_980_000], ids=["spring", "autumn"])
def test_clock_times_in_order_give_the_true_times_on_both_daylight_saving_days(tmp_path, start_s, by_device):
    events = [(device, None, (start_s + step * 600) * 1000, f"c{step}") for step in range(36) for device in "ab"]
    rows = sorted(events, key=lambda event: event[0]) if by_device else events
    zone = ZoneInfo("Europe/Berlin")
    lines = (f"{device},{datetime.fromtimestamp(ms / 1000, zone):%F %T},{cell}\n" for device, _, ms, cell in rows)
    assert read(saved(tmp_path / "a.csv", HEADER + "".join(lines)), timezone=zone.key) == (events, {})


def test_times_in_a_repeated_hour_that_order_cannot_settle_are_noted(tmp_path):
    path = saved(tmp_path / "a.csv", HEADER + "a,2024-10-27 02:30,A\na,2024-10-27 03:30,A\n")
    with open_events(path, Layout(timezone="Europe/Berlin")) as events:
        assert "1 times fall in an hour that daylight saving repeats" in events.notes[0]


REFUSED = {
    "ambiguous.csv": (HEADER + "secret,01/06/2024 12:00,A\n", "row 2: the order of day, month and year"),
    "both-orders.csv": (HEADER + "secret,13/06/2024,A\nsecret,06/13/2024,A\n", "--time-format"),
    "stray-date.csv": (HEADER + "secret,06/01/2024,A\n" * 200 + "secret,31/01/2024,A\n", "--time-format"),
    "short-years.csv": (HEADER + "secret,24-06-13,A\nsecret,24-06-14,A\n", "--time-format"),
    "day-numbers.csv": (HEADER + "secret,45444.51,A\n", "--time-format excel"),
    "digit-dates.csv": (HEADER + "secret,20240601,A\n", "%Y%m%d"),
    "mostly-bad.csv": (CSV + "secret,soon,A\n" * 3, "only 2 of 5 rows can be used. 3 are bad_time, first in row 4"),
    "other-names.csv": ("who,ts,cell\nsecret,1,A\n", "no column for device or pseudonym. Its columns are who, ts"),
    "no-header.csv": ("secret,1717243200,A\n", "row of column names"),
    "no-header-words.csv": ("secret,5,A\n", "row of column names"),
    "twice.csv": ("device,ts,cell,cell\nsecret,1,A,B\n", "two columns named cell"),
    "open-quote.csv": (CSV + '"secret,1,A\n' + BODY, "a quote opens in row 4"),
    "open-note.csv": ('device,ts,cell,note\na,1,A,"x\nsecret,2,A,y\n', "a quote opens in row 2"),
    "long-open-quote.csv": (CSV + '"secret,1,A\n' + BODY * 20_000, "a quote opens in row 4"),
    "utf-16.csv": (CSV.encode("utf-16"), "--encoding"),
    "one-long-word.csv": ("secret" * 100_000, "row of column names"),
    "empty.csv": ("", "no rows"),
    "cut.csv.gz": (gzip.compress((CSV + "secret,1,A\n" * 99_999).encode())[:-20], "cut short"),
    "text.parquet": ("secret,1,A", "cannot be read as Parquet"),
    "text.jsonl": ("secret,1,A", "JSON objects"),
    "cut.json": ('[{"device": "secret", "ts": 1,', "cut short"),
    "book.xlsx": ("secret", "save it as one"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_unreadable_file_is_refused_with_its_cause_and_no_id(tmp_path, name):
    content, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause) as refusal:
        read(saved(tmp_path / name, content))
    assert "secret" not in str(refusal.value)


def test_missing_paths_and_columns_are_named(tmp_path):
    with pytest.raises(InputError, match="holds no file"):
        read(tmp_path)
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "*.csv")
    with pytest.raises(InputError, match="no column for tmsi"):
        read(saved(tmp_path / "a.csv", CSV), columns={"pseudonym": "tmsi"})


def test_nothing_is_left_in_the_temporary_folder(tmp_path, monkeypatch):
    path = saved(tmp_path / "in/a.csv", CSV + BODY)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with open_events(path):
        (private,) = tmp_path.glob("cellprint-*")
        assert stat.S_IMODE(private.stat().st_mode) == 0o700
    assert list(tmp_path.iterdir()) == [path.parent]


@pytest.mark.parametrize("frame", [pa.table, pd.DataFrame, pl.DataFrame])
def test_tables_follow_the_rules_of_files(frame):
    table = frame({"user_id": [7.0, None, 262011234567890.0], "ts": [NOON] * 3, "cell": ["A", "A", "B"]})
    with events_from_table(table, Layout(timezone="Etc/GMT-1")) as events:
        at_ms = NOON_MS - 3_600_000
        assert rows_of(events.batches()) == [("7", None, at_ms, "A"), ("262011234567890", None, at_ms, "B")]
        assert events.rejected == {"no_id": 1}


def test_what_is_not_a_table_is_refused():
    with pytest.raises(InputError, match="list cannot be read"), events_from_table([1]):
        pass
