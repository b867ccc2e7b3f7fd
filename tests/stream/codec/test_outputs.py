import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellprint.errors import InputError, StateError
from cellprint.publishing.grid import Grid
from cellprint.publishing.noise import Release
from cellprint.times import format_instant
from cellprint.tracking.matches import MatchBatch
from cellprint.tracking.reports import CHUNK_DEVICES, PresenceChunk, Progress
from cellprint.tracking.tally import HORIZONS, Accuracy, Tally
from cellprint_stream.codec.matches import encode_matches
from cellprint_stream.codec.releases import encode_release
from cellprint_stream.codec.reports import decode_report, encode_report

IDS = st.text(st.sampled_from('"\\\n\0\x1f /a7é😀') | st.characters(codec="utf-8"), min_size=1, max_size=40)
NUMBERS = st.integers(-(10**15), 10**15).map(lambda millionths: millionths / 1e6)
RECORDS = st.fixed_dictionaries(
    {
        "pseudonym": IDS,
        "as_of": st.integers(0, 7_258_118_400),
        "horizon": st.sampled_from([*HORIZONS, None]),
        "elapsed_s": st.integers(0, 2**63 - 1),
        "transitions": st.integers(0, 2**63 - 1),
        "model": st.just("smoothed"),
        "candidates": st.lists(
            st.fixed_dictionaries({"device": IDS, "score": NUMBERS, "probability": NUMBERS}), max_size=3
        ),
    }
)


def batch_of(records):
    devices = sorted({candidate["device"] for record in records for candidate in record["candidates"]})
    candidate, (score, probability) = np.full((len(records), 3), -1, np.int32), np.full((2, len(records), 3), np.nan)
    for row, record in enumerate(records):
        for rank, named in enumerate(record["candidates"]):
            candidate[row, rank] = devices.index(named["device"])
            score[row, rank], probability[row, rank] = named["score"], named["probability"]
    as_of, elapsed, transitions = (
        np.array([record[name] for record in records], np.int64) for name in ("as_of", "elapsed_s", "transitions")
    )
    horizon = np.array([[*HORIZONS, None].index(record["horizon"]) for record in records], np.int32)
    pseudonym = pa.array(["sliced off", *(record["pseudonym"] for record in records)])[1:]
    columns = (pseudonym, as_of, horizon, elapsed, transitions, candidate, score, probability, candidate[:, 0])
    return MatchBatch("smoothed", pa.array(devices, pa.string()), *columns)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(RECORDS, max_size=4))
def test_match_records_read_back_as_they_were(records):
    keys, values = encode_matches(batch_of(records))
    keys.validate(full=True)
    values.validate(full=True)
    expected = [record | {"as_of": format_instant(record["as_of"])} for record in records]
    assert [json.loads(value) for value in values.to_pylist()] == expected
    assert [json.loads(key) for key in keys.to_pylist()] == [
        [r["pseudonym"], r["as_of"], r["horizon"]] for r in expected
    ]


EXAMPLE = {
    "pseudonym": "9f3a", "as_of": 1717329600, "horizon": "1d", "elapsed_s": 86400, "transitions": 57,
    "candidates": [{"device": "d17", "score": 41.2, "probability": 0.9999996},
                   {"device": "007", "score": -1e-9, "probability": 4e-7}],
}  # fmt: skip


def test_match_record_has_one_text():
    assert encode_matches(batch_of([EXAMPLE]), end="\n")[1].to_pylist() == [
        '{"pseudonym":"9f3a","as_of":"2024-06-02T12:00:00Z","horizon":"1d","elapsed_s":86400,"transitions":57,'
        '"model":"smoothed","candidates":[{"device":"d17","score":41.2,"probability":1.0},'
        '{"device":"007","score":0.0,"probability":0.0}]}\n'
    ]


def test_score_that_json_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="finite"):
        encode_matches(replace(batch_of([EXAMPLE]), score=np.full((1, 3), np.inf)))


def test_release_has_a_record_for_every_hexagon():
    grid = Grid.of(8, {"A": (52.52, 13.40), "B": (52.6, 13.5), "C": (52.7, 13.6)})
    release = Release(1717326000, 3600, np.array([812, -40, 0]), np.array([803.44, -0.25001, -0.01]), 72, 1)
    keys, values = encode_release(release, grid)
    shared = {"window_start": "2024-06-02T11:00:00Z", "window_end": "2024-06-02T12:00:00Z", "error95": 72, "epsilon": 1}
    assert [json.loads(value) for value in values.to_pylist()] == [
        shared | {"hex": hexagon, "count": count, "estimate": estimate}
        for hexagon, count, estimate in zip(grid.hexagons, [812, -40, 0], [803.4, -0.3, 0.0], strict=True)
    ]
    assert json.loads(keys[2].as_py()) == ["2024-06-02T11:00:00Z", grid.hexagons[2]]


PROGRESS = Progress(3, 7200, None, 3600, Tally({"accepted": 9}, {"late": 1}, {"1h": Accuracy(4, 2, 3)}, {60: 2}))


def test_progress_reads_back():
    assert decode_report(encode_report(PROGRESS)) == PROGRESS


def test_fullest_chunk_reads_back_and_fits_a_kafka_record():
    keys = np.arange(CHUNK_DEVICES) - 2**62
    chunk = PresenceChunk(1, 3600, 0, 2, keys, keys.astype(np.int32), keys[::-1].astype(np.int32))
    value = encode_report(chunk)
    assert len(value) < 600_000
    np.testing.assert_equal(vars(decode_report(value)), vars(chunk))


@pytest.mark.parametrize("value", [b"", b"{}", b"\xc1", b"\xc1\x01\x80", encode_report(PROGRESS)[:-1]])
def test_stray_internal_record_is_told_apart(value):
    with pytest.raises(InputError):
        decode_report(value)


def test_report_from_a_later_release_is_refused():
    with pytest.raises(StateError, match="upgrade"):
        decode_report(b"\xc1\x02" + encode_report(PROGRESS)[2:])
