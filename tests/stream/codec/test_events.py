import json
import random

import h3
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellprint.errors import SettingsError
from cellprint.feed.events import MAX_TS_MS, Advance, Begin, End, EventBatch, SetAside
from cellprint_stream.codec import records
from cellprint_stream.codec.events import (
    MAX_QUOTED_BYTES,
    EventDecoder,
    Unusable,
    encode_control,
    encode_events,
    encode_rejected,
)
from cellprint_stream.codec.layout import Layout
from cellprint_stream.codec.rows import MAX_ID_BYTES, MAX_NESTING, MAX_RECORD_BYTES
from tests.support.reading import NOON_MS, decoded, read, rows_of, saved

GOOD = b'{"device":"d1","ts":1717243200,"cell":"A"}'
EVENT = ("d1", None, NOON_MS, "A")


def record(**fields):
    return json.dumps(json.loads(GOOD) | fields).encode()


def nested(depth):
    return GOOD[:-1] + b',"x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


BAD = {
    "empty": (b"", "malformed"),
    "tombstone": (None, "malformed"),
    "cut short": (GOOD[:-1], "malformed"),
    "two in one": (GOOD + b"\n" + GOOD, "malformed"),
    "a list": (b"[1]", "malformed"),
    "not UTF-8": (GOOD.replace(b"d1", b"\xff"), "bad_encoding"),
    "too large": (record(note="x" * MAX_RECORD_BYTES), "too_large"),
    "too deep": (nested(MAX_NESTING + 1), "too_deep"),
    "far too deep": (nested(100_000), "too_deep"),
    "boolean": (record(device=True), "wrong_type"),
    "blank id": (record(device=" "), "no_id"),
    "long id": (record(device="x" * (MAX_ID_BYTES + 1)), "long_id"),
    "rounded text": (record(device="2.62011E+14"), "rounded_id"),
    "rounded float": (record(device=8.94901e19), "rounded_id"),
    "no time": (record(ts=None), "no_time"),
    "bad time": (record(ts="soon"), "bad_time"),
    "huge time": (record(ts=10**400), "bad_time"),
    "no cell": (record(cell=""), "no_cell"),
    "off the earth": (record(cell=None, lat=91, lon=0), "bad_position"),
    "null island": (record(cell=None, lat=0, lon=0), "bad_position"),
    "ignored": (record(cell=38), "ignored_cell"),
    "later control": (b'{"cellprint":"pause","version":2,"at_s":5}', "later_version"),
    "false control": (b'{"cellprint":"advance","version":1,"at_s":-5}', "no_id"),
}


@pytest.mark.parametrize("others", [1, 300])
@pytest.mark.parametrize(("value", "reason"), BAD.values(), ids=BAD)
def test_bad_record_is_set_aside_and_its_neighbours_stay_one_batch(value, reason, others):
    batch, unusable = EventDecoder(Layout(ignore_cells=("38",))).decode([*[GOOD] * others, value, GOOD])
    assert rows_of([batch]) == [EVENT] * (others + 1)
    assert unusable == Unusable(reason, None, value)


def test_records_at_the_limits_are_events():
    padded = record(note="x" * (MAX_RECORD_BYTES - len(record(note=""))))
    values = [nested(MAX_NESTING), record(note="[" * 999), padded, record(device="x" * MAX_ID_BYTES)]
    assert not EventDecoder().check(values).faults.any()


def test_ids_are_text_and_numbers_keep_every_digit():
    ids = ["007", 7, 7.0, 89490200001234567890123, " a b "]
    events, _ = decoded(EventDecoder().decode([record(device=device) for device in ids]))
    assert [event[0] for event in events] == ["007", "7", "7", "89490200001234567890123", "a b"]


def test_position_stands_in_only_for_a_missing_cell():
    values = [record(lat=1, lon=2), record(cell=None, lat="52,52", lon=13.4)]
    events, _ = decoded(EventDecoder(Layout(cell_resolution=9)).decode(values))
    assert [event[3] for event in events] == ["A", h3.latlng_to_cell(52.52, 13.4, 9)]


def test_columns_reach_nested_fields_and_join_them():
    layout = Layout({"pseudonym": "device", "ts": r"at\.utc", "cell": "radio.area.lac+radio.ci"})
    values = [b'{"device":"p","at.utc":1717243200,"radio":{"area":{"lac":12},"ci":"03"}}']
    values.append(b'{"device":"p","at.utc":1717243200,"radio":{"area":null,"ci":3}}')
    assert decoded(EventDecoder(layout).decode(values)) == ([(None, "p", NOON_MS, "12-03")], ["no_cell"])


@pytest.mark.parametrize("columns", [{"msisdn": "device"}, {"device": "a", "cell": "a.b"}, {"lat": "a+b"}])
def test_impossible_columns_stop_start_up(columns):
    with pytest.raises(SettingsError):
        EventDecoder(Layout(columns))


def test_key_must_be_the_subject():
    values = [GOOD, GOOD, GOOD, record(pseudonym="p"), record(device=None, pseudonym="p"), record(device=" d1")]
    items = EventDecoder().decode(pa.array(values), pa.array([b"d1", b"\xff", None, b"p", b"p", b" d1"]))
    assert decoded(items) == ([EVENT, (None, "p", NOON_MS, "A"), EVENT], ["wrong_key"] * 3)


def test_control_records_keep_their_place_among_events():
    controls = [Begin(5, 7), Advance(9), End(11, 12)]
    begin, advance, end = map(encode_control, controls)
    items = EventDecoder().decode([begin, GOOD, b"?", GOOD, advance, GOOD, end])
    shown = [len(item) if isinstance(item, EventBatch) else item for item in items]
    assert shown == [controls[0], 2, Unusable("malformed", None, b"?"), controls[1], 1, controls[2]]


def test_rejected_records_quote_what_was_set_aside_within_a_bound():
    (unusable,) = encode_rejected(Unusable("too_large", b"\xff", b"x" * 10**6))
    assert json.loads(unusable) == {"reason": "too_large", "key": "\\xff", "value": "x" * MAX_QUOTED_BYTES}
    event = {"device": 'a"\\\n', "ts": 5, "cell": "A"}
    (late,) = map(json.loads, encode_rejected(SetAside("late", EventBatch.of([event]))))
    assert (late["reason"], late["key"], json.loads(late["value"])) == ("late", event["device"], event)


_ids = st.text(min_size=1, max_size=6).map(lambda text: f"<{text}>")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.none() | _ids, _ids, st.integers(0, MAX_TS_MS - 1), _ids), max_size=6), st.booleans())
def test_encoded_events_decode_to_themselves(rows, many):
    rows = rows * (300 if many else 1)
    device, pseudonym, cell = (pa.array([row[at] for row in rows], pa.string()) for at in (0, 1, 3))
    batch = EventBatch(device, pseudonym, np.array([row[2] for row in rows], np.int64), cell)
    assert decoded(EventDecoder().decode(encode_events(batch), batch.subject)) == (rows, [])


_tokens = st.sampled_from(
    [
        '"a"', '" a"', '""', '"é"', r'"\u0041"', '"\t"', '"2024-06-01"', '"52.5"', "7", "-7", "0", "-0", "07", "7.0",
        "7.50", "-0.5", "7.", "1e3", "1717243200123456789", "1717243200.25", "null", "nul", "true", "[]", "", "-",
    ]
)  # fmt: skip
_members = st.tuples(st.sampled_from(["device", "pseudonym", "ts", "cell", "lat", "lon", "x", "t"]), _tokens)


@settings(derandomize=True, max_examples=120, deadline=None)
@given(
    st.lists(st.tuples(st.lists(_members, max_size=3), st.sampled_from(["}", " } ", "}", ",}", "}x", ""])), max_size=9)
)
def test_compiled_short_cut_reads_records_as_msgspec_does_one_by_one(drafts):
    members = ("".join(f', "{name}" : {token}' for name, token in pairs) + end for pairs, end in drafts)
    values = [GOOD[:-1] + text.encode() for text in members]
    decoder = EventDecoder()
    alone = [decoded(decoder.decode([value])) for value in values]
    events, reasons = decoded(decoder.decode(values + [GOOD] * 300))
    assert events[:-300] == [event for found, _ in alone for event in found]
    assert reasons == [reason for _, found in alone for reason in found]


def test_compiled_short_cut_and_msgspec_agree_on_damaged_records(monkeypatch, count=20_000):
    chance = random.Random(0)
    seeds = [GOOD, record(device=17, ts=1717243200.25, x=None), record(cell=None, lat=-0.5, lon="2", ts="2024-06-01")]
    values = [bytearray(chance.choice(seeds)) for _ in range(count)]
    for value in values * 2:
        at = chance.randrange(len(value))
        value[at : at + chance.randrange(2)] = chance.choices(b'0019-+.eE"\\{}[]:, \tnul\0\xff', k=chance.randrange(2))
    quick = decoded(EventDecoder().decode(list(map(bytes, values))))
    monkeypatch.setattr(records, "_WORTH_SCANNING", count + 1)
    assert decoded(EventDecoder().decode(list(map(bytes, values)))) == quick
    assert count / 10 < len(quick[0]) < count * 0.9


def test_values_mean_the_same_in_csv_json_lines_and_on_a_topic(tmp_path):
    rows = [("007", "1717243200.5", "1"), ("7", "2024-06-01 14:00:01", "01"), ("x", "20240601140002", "é")]
    values = [record(device=device, ts=ts, cell=cell) for device, ts, cell in rows]
    expected = [("007", None, NOON_MS + 500, "1"), ("7", None, NOON_MS + 1000, "01"), ("x", None, NOON_MS + 2000, "é")]
    assert decoded(EventDecoder(Layout(timezone="Europe/Berlin")).decode(values)) == (expected, [])
    files = {"a.jsonl": b"\n".join(values), "a.csv": "\n".join(map(",".join, [("device", "ts", "cell"), *rows]))}
    for name, content in files.items():
        assert read(saved(tmp_path / name, content), timezone="Europe/Berlin") == (expected, {})
