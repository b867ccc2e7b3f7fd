"""`replay`, the sender and the reader, against kafka-python as an independent client."""

import json
import time
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource

from cellprint.feed.events import Begin, EventBatch
from cellprint_stream.kafka import feeder
from cellprint_stream.kafka.connection import COMPRESSIONS, COUNTS, EVENTS, MATCHES, REJECTED, BrokerError
from cellprint_stream.kafka.feeder import feed_topic
from cellprint_stream.kafka.topics import TopicPlan, ensure_topics
from tests.support.commands import cellprint, write_events
from tests.support.workers import on, records, send


def consumed(connection, partitions):
    """Each partition's (key, JSON value) pairs, as kafka-python reads them."""
    with closing(KafkaConsumer(bootstrap_servers=connection.broker, auto_offset_reset="earliest")) as consumer:
        consumer.assign(places := [TopicPartition(connection.name(EVENTS), number) for number in range(partitions)])
        ends, logs = consumer.end_offsets(places), [[] for _ in places]
        while sum(map(len, logs)) < sum(ends.values()):
            for place, batch in consumer.poll(1000).items():
                logs[place.partition] += [(record.key, json.loads(record.value)) for record in batch]
    return logs


def test_replay_frames_each_partition_and_keys_its_events_in_time_order(connection, town, tmp_path):
    events = town.days(0, 0.5)
    file = write_events(tmp_path / "backwards.parquet", events[events.ts_ms.argsort()[::-1]])
    assert f"{len(events):,}" in cellprint("replay", file, *on(connection), "--partitions", 3).output
    logs = consumed(connection, 3)
    for (_, begin), *middle, (_, end) in logs:
        assert (begin["cellprint"], end["cellprint"]) == ("begin", "end")
        assert all(key.decode() == event["device"] for key, event in middle)
        assert [event["ts"] for _, event in middle] == sorted(event["ts"] for _, event in middle)
    assert sum(map(len, logs)) == len(events) + 6
    assert sum(len({key for key, _ in log if key}) for log in logs) == len(set(events.device.to_pylist()))


def test_keep_open_sends_no_end(connection, town):
    cellprint("replay", town.file, *on(connection), "--keep-open", "--partitions", 1)
    assert b"device" in records(connection, EVENTS, last=1)[0][1]


def test_resume_sends_exactly_what_is_missing_even_among_equal_times(connection):
    events = EventBatch.of({"device": f"d{row % 7}", "ts": row // 2500, "cell": f"c{row}"} for row in range(6000))
    feed_topic(connection, [Begin(0, 0), events[:4900]], partitions=2)
    assert feed_topic(connection, [Begin(0, 0), events[:3000], events[3000:]], resume=True) == 1100
    cells = [json.loads(value).get("cell") for _, value in records(connection, EVENTS)]
    assert cells.count(None) == 2 and sorted(filter(None, cells)) == sorted(events.cell.to_pylist())


def test_speed_spreads_events_over_wall_time_and_does_not_wait_for_wrong_clocks(connection):
    events = EventBatch.of({"device": "d", "ts": ts, "cell": "A"} for ts in (5, 1000, 1050, 1100, 10**9))
    slices = feeder._slices([events], 100, (1000_000, 1100_000))
    assert [(due_s, len(batch)) for due_s, batch in slices] == [(0, 2), (0.5, 1), (1, 2)]
    started = time.monotonic()
    assert feed_topic(connection, [events], speed=100, believed_ms=(1000_000, 1100_000)) == 5
    assert time.monotonic() - started >= 1


@pytest.mark.parametrize("codec", COMPRESSIONS)
def test_each_codec_is_written_and_read(connection, town, codec):
    events = town.days(0, 1)
    assert feed_topic(connection, [events], partitions=1, compression=codec) == len(events)
    assert [json.loads(value)["cell"] for _, value in records(connection, EVENTS)] == events.cell.to_pylist()


@pytest.mark.parametrize("codec", COMPRESSIONS[1:])
def test_batches_that_the_broker_compressed_are_read(connection, codec):
    with closing(KafkaAdminClient(bootstrap_servers=connection.broker)) as admin:
        admin.create_topics(
            {connection.name("theirs"): {"configs": {"compression.type": codec}}}, wait_for_metadata=True
        )
    pairs = [(None, f"record {number}".encode()) for number in range(20_000)]
    send(connection, "theirs", pairs)
    assert records(connection, "theirs") == pairs


def test_only_committed_records_are_read(connection):
    name = ensure_topics(connection, TopicPlan(1))[EVENTS].name
    with closing(KafkaProducer(bootstrap_servers=connection.broker, transactional_id=name)) as producer:
        producer.init_transactions()
        for value in (b"kept", b"aborted", b"kept too", b"aborted too", b"open"):
            producer.begin_transaction()
            producer.send(name, value).get(60)
            if value != b"open":
                (producer.commit_transaction if b"kept" in value else producer.abort_transaction)()
        assert records(connection, EVENTS) == [(None, b"kept"), (None, b"kept too")]


def test_a_batch_that_the_broker_refuses_is_an_error(connection):
    ensure_topics(connection, TopicPlan(1))
    with pytest.raises(BrokerError, match="MessageSizeTooLarge"):
        send(connection, EVENTS, [(None, bytes(2_000_000)), (None, b"after")])
    assert not records(connection, EVENTS)


def test_topics_are_made_with_their_retention_and_then_left_alone(connection, town):
    made = ensure_topics(connection, TopicPlan(3, retention_s=3600))
    assert [made[base].partitions for base in (EVENTS, MATCHES, COUNTS, REJECTED)] == [3, 3, 1, 1]
    assert ensure_topics(connection, TopicPlan()) == made
    with closing(KafkaAdminClient(bootstrap_servers=connection.broker)) as admin:
        configs = admin.describe_configs([ConfigResource("TOPIC", topic.name) for topic in made.values()])["topic"]
    kept_ms = {base: int(configs[topic.name]["retention.ms"]["value"]) for base, topic in made.items()}
    assert kept_ms.pop(COUNTS) == 400 * 86_400_000 and set(kept_ms.values()) == {3_600_000}
    assert (
        "has 3: leave the option out"
        in cellprint("replay", town.file, *on(connection), "--partitions", 4, status=2).output
    )
