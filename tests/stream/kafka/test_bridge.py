import json
import signal
from collections import Counter
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from kafka import KafkaAdminClient, KafkaProducer

from cellprint.times import HOUR_S, format_instant, parse_instant
from cellprint_stream.kafka.connection import EVENTS, REJECTED
from tests.support.commands import cellprint
from tests.support.workers import Process, on, records, send

COLUMNS = ("--columns", "device=user.imsi,ts=at,cell=net.lac+net.ci")


@pytest.fixture
def theirs(connection):
    with closing(KafkaAdminClient(bootstrap_servers=connection.broker)) as admin:
        admin.create_topics(
            {connection.name("theirs"): {"num_partitions": 4, "configs": {"retention.ms": "-1"}}},
            wait_for_metadata=True,
        )
    return connection.name("theirs")


def produce(connection, seconds):
    """Write unkeyed records: most to one partition, some to two others, and none to the fourth."""
    for partition, remainders in enumerate((range(8), [8], [9])):
        events = (
            {"user": {"imsi": f"00{at % 97}"}, "at": format_instant(at), "net": {"lac": 5, "ci": at}, "pad": "x" * 150}
            for at in seconds
            if at % 10 in remainders
        )
        send(connection, "theirs", [(None, json.dumps(event).encode()) for event in events], partition)


def copied_times(connection):
    pairs = [(key.decode(), json.loads(value)) for key, value in records(connection, EVENTS)]
    assert all(key == event["device"] == f"00{event['ts'] % 97}" for key, event in pairs)
    assert all(event["cell"] == f"5-{event['ts']}" for _, event in pairs)
    return [event["ts"] for _, event in pairs]


def test_unkeyed_nested_records_are_copied_keyed_and_in_time_order_and_then_only_the_new_ones(connection, theirs):
    produce(connection, range(10**9, 10**9 + 30_000))
    send(connection, "theirs", [(None, b"{"), (None, b"{"), (b"k", b'{"at": 5}')], partition=1)
    bridge = ("bridge", theirs, *on(connection), "--source-broker", connection.broker, *COLUMNS, "--once")
    assert "30,000" in cellprint(*bridge, "--partitions", 1).stdout
    produce(connection, range(10**9 + 30_000, 10**9 + 30_100))
    cellprint(*bridge)
    assert copied_times(connection) == list(range(10**9, 10**9 + 30_100))
    rejects = cellprint("tail", REJECTED, *on(connection)).stdout.splitlines()
    assert Counter(json.loads(line)["reason"] for line in rejects) == {"malformed": 2, "no_id": 1}


def test_killed_bridge_neither_repeats_nor_loses_the_events_it_held(connection, theirs):
    bridge = ("bridge", theirs, *on(connection), *COLUMNS, "--partitions", 1)
    produce(connection, range(10**9, 10**9 + 5000))
    send(connection, "theirs", [(None, b'{"user":{"imsi":"0034"},"at":1000000000,"net":{"lac":5,"ci":1000000000}}')], 3)
    with Process(*bridge, "--source-idle-timeout", "1h") as first:
        first.logs("copying")
        first.until(lambda: records(connection, EVENTS), "the first events")
    assert len(records(connection, EVENTS)) < 5000
    with Process(*bridge, "--source-idle-timeout", "1s") as second:
        second.until(lambda: len(records(connection, EVENTS)) >= 5001, "the held events")
        assert second.end(signal.SIGTERM) == 0
    assert copied_times(connection) == [10**9, *range(10**9, 10**9 + 5000)]


def test_stamps_tell_the_two_passes_of_a_repeated_hour_apart(connection, theirs):
    berlin, change_s = ZoneInfo("Europe/Berlin"), parse_instant("2024-10-27T01:00Z")
    seconds = range(change_s - 2 * HOUR_S, change_s + 2 * HOUR_S, 60)
    with closing(KafkaProducer(bootstrap_servers=connection.broker)) as producer:
        for at in seconds:
            clock = datetime.fromtimestamp(at, berlin).strftime("%Y-%m-%d %H:%M")
            event = {"user": {"imsi": f"00{at % 97}"}, "at": clock, "net": {"lac": 5, "ci": at}}
            producer.send(theirs, json.dumps(event).encode(), partition=0, timestamp_ms=(at + 90) * 1000)
    cellprint("bridge", theirs, *on(connection), *COLUMNS, "--timezone", berlin, "--partitions", 1, "--once")
    assert copied_times(connection) == list(seconds)


def test_wrong_mapping_stops_the_bridge_before_it_has_passed_over_anything(connection, theirs):
    produce(connection, range(10**9, 10**9 + 100))
    assert "are no_id" in cellprint("bridge", theirs, *on(connection), "--once", status=2).output
    cellprint("bridge", theirs, *on(connection), *COLUMNS, "--once")
    assert len(copied_times(connection)) == 100 and not records(connection, REJECTED)


def test_bridge_refuses_its_own_output_and_a_missing_topic(connection, theirs):
    cellprint("bridge", theirs, *on(connection), "--once")
    assert "Cellprint writes to" in cellprint("bridge", connection.name(EVENTS), *on(connection), status=2).output
    assert "there is no topic absent" in cellprint("bridge", "absent", *on(connection), status=2).output
