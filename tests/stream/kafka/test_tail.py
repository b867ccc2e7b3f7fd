import csv
import io
import json
import signal

import numpy as np
import pyarrow as pa
import pytest

from cellprint_stream.kafka.connection import COUNTS, MATCHES, REJECTED
from cellprint_stream.kafka.records import Records
from cellprint_stream.kafka.repeats import Repeats
from cellprint_stream.kafka.topics import TopicPlan, ensure_topics
from tests.support.commands import cellprint
from tests.support.workers import Process, on, send


@pytest.fixture
def topics(connection):
    ensure_topics(connection, TopicPlan(2))
    return connection


def match(pseudonym, *devices):
    candidates = [{"device": device, "score": -1.5, "probability": 0.25} for device in devices]
    record = {"pseudonym": pseudonym, "as_of": "2024-06-02T12:00:00Z", "horizon": None, "elapsed_s": 60}
    return pseudonym.encode(), json.dumps(record | {"transitions": 2, "model": "m", "candidates": candidates}).encode()


def rows(connection, base):
    return list(csv.DictReader(io.StringIO(cellprint("tail", base, *on(connection), "--format", "csv").stdout, "")))


def test_repeats_are_removed_but_a_second_value_is_not_hidden(topics):
    send(topics, MATCHES, [(b"a", b"1"), (b"b", b"2"), (b"a", b"1")])
    send(topics, MATCHES, [(b"b", b"2"), (b"c", b"1"), (b"a", b"3")])
    assert cellprint("tail", MATCHES, *on(topics)).stdout == "1\n2\n1\n3\n"


def test_memory_of_repeats_is_bounded_and_reaches_as_far_as_promised():
    repeats = Repeats(remember=1000)

    def fresh(first, stop):
        values = pa.array([b"%d" % number for number in range(first, stop)])
        return len(repeats.fresh_rows(Records(values, values, np.arange(first, stop), np.zeros(stop - first), stop)))

    for start in range(0, 50_000, 100):
        assert fresh(start, start + 100) == 100
        assert fresh(max(0, start - 900), start + 100) == 0
    assert len(repeats) <= 1600


def test_csv_has_a_row_for_each_candidate_and_for_a_match_without_any(topics):
    send(topics, MATCHES, [match("p1", "d1", "d2"), match("p2"), match("p3", "d3"), match("p4")])
    assert [(row["pseudonym"], row["rank"], row["device"], row["score"]) for row in rows(topics, MATCHES)] == [
        ("p1", "1", "d1", "-1.5"), ("p1", "2", "d2", "-1.5"), ("p2", "", "", ""), ("p3", "1", "d3", "-1.5"),
        ("p4", "", "", ""),
    ]  # fmt: skip


def test_csv_keeps_ids_as_text_in_a_spreadsheet(topics):
    risky = ["=1+1", "+4917012", "-2", "@SUM(A1)", " =x", "\tx", "007", "262011234567890", "12e34"]
    plain = ['a,"b"', "line\nbreak", "é", "17"]
    send(topics, MATCHES, [match(text, text) for text in risky + plain])
    expected = [f"'{text}" for text in risky] + plain
    assert [(row["pseudonym"], row["device"]) for row in rows(topics, MATCHES)] == list(
        zip(expected, expected, strict=True)
    )


def test_empty_topic_gives_only_the_header(topics):
    printed = cellprint("tail", topics.name(COUNTS), *on(topics), "--format", "csv").stdout
    assert printed == '"window_start","window_end","hex","count","estimate","error95","epsilon"\n'


def test_foreign_record_is_named_but_not_quoted(topics):
    send(topics, REJECTED, [(None, b"secret")])
    printed = cellprint("tail", REJECTED, *on(topics), "--format", "csv", status=2).output
    assert "Cellprint did not write" in printed and "secret" not in printed


def test_missing_or_unknown_topic_is_an_error(connection):
    assert (
        f"there is no topic {connection.prefix}hex-counts"
        in cellprint("tail", COUNTS, *on(connection), status=2).output
    )
    assert "must be one of" in cellprint("tail", "other", *on(connection), status=2).output


def test_follow_prints_new_records_until_interrupted(topics):
    send(topics, COUNTS, [(b"a", b"old")])
    with Process("tail", COUNTS, *on(topics), "--follow") as tail:
        tail.logs("old")
        send(topics, COUNTS, [(b"a", b"old"), (b"b", b"new")])
        tail.logs("new")
        assert tail.end(signal.SIGINT) == 0 and tail.log == "old\nnew\n"
