"""Workers as processes, on the real broker."""

import json
import shutil
import signal
from collections import Counter
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, TopicPartition

from cellprint.feed.events import Begin, End, EventBatch
from cellprint.simulation.scenario import START_S
from cellprint.times import DAY_S, HOUR_S, parse_instant
from cellprint_stream.codec.events import encode_control, encode_events
from cellprint_stream.kafka.connection import COUNTS, EVENTS, GROUP, MATCHES, REJECTED
from cellprint_stream.kafka.feeder import feed_topic
from cellprint_stream.kafka.partitioner import partitions_of
from cellprint_stream.kafka.topics import TopicPlan, ensure_topics
from cellprint_stream.state.galleries import Galleries
from cellprint_stream.state.store import StateStore
from tests.support.commands import cellprint
from tests.support.faults import QUICK, compare_with_run
from tests.support.workers import Worker, by_key, on, published_until_s, records, send, until


@pytest.fixture
def start(connection, town, tmp_path):
    def worker(*options, state="state", **how):
        return Worker(connection, tmp_path / state, *town.settings, *QUICK, *options, **how)

    return worker


@pytest.fixture
def admin(broker):
    with closing(KafkaAdminClient(bootstrap_servers=broker)) as client:
        yield client


def put(connection, partition, item):
    if isinstance(item, EventBatch):
        send(connection, EVENTS, zip(item.subject.to_pylist(), encode_events(item).to_pylist(), strict=True), partition)
    else:
        send(connection, EVENTS, [(None, encode_control(item))], partition)


def publishes(worker, connection, until_s):
    worker.until(lambda: published_until_s(connection) >= until_s, "a window")


def refusal(worker):
    assert worker.wait() == 2 and "Traceback" not in worker.log and worker.lines[-1].startswith("Error: "), worker.log
    return worker.lines[-1]


def test_replay_and_worker_give_the_records_of_run(connection, town, start, admin, tmp_path):
    with start() as worker:
        cellprint("replay", town.file, *on(connection))
        outcome = compare_with_run(
            connection, tmp_path / "state", town.file, town.settings, tmp_path / "run", worker.until
        )
        assert outcome.windows == 72 and not outcome.repeats
        assert worker.get("/healthz") == worker.get("/readyz") == (200, "ok\n")
        assert worker.metric("events_total")['outcome="accepted"'] == len(town.events)
        group = connection.name(GROUP)

        def committed():
            offsets = admin.list_group_offsets(group)[group]
            return sum(at.offset for place, at in offsets.items() if place.topic == connection.name(EVENTS))

        worker.until(lambda: committed() == len(town.events) + 16, "offsets for lag tools")
        assert worker.end(signal.SIGINT) == 0 and len(worker.lines) == 3, worker.log
    tailed = cellprint("tail", MATCHES, *on(connection)).stdout_bytes.splitlines()
    assert sorted(tailed) == sorted((tmp_path / "run" / "matches.jsonl").read_bytes().splitlines())


def test_epochs_pass_an_empty_partition_one_a_day_behind_and_a_kill_while_sealing(connection, town, start, tmp_path):
    """Of five partitions, 0 and 1 are ordinary, 2 lags, 3 has one subject and 4 is empty."""
    ensure_topics(connection, TopicPlan(5))

    def share(partition, first, stop):
        events = town.days(first, stop)
        homes = partitions_of(events.device, 3)
        homes[events.device.to_numpy(zero_copy_only=False) == town.events.device[0].as_py()] = 3
        return events[homes == partition]

    first_s, last_s = (int(ts_ms) // 1000 for ts_ms in town.events.ts_ms[[0, -1]])
    for partition in range(5):
        put(connection, partition, Begin(first_s, first_s))
    for partition, days in enumerate((1.6, 1.6, 0.6, 1.6)):
        put(connection, partition, share(partition, 0, days))
    with start(killed_after=(Galleries, "seal")) as sealing:
        assert sealing.wait() == -signal.SIGKILL
    with start("--idle-timeout", "1h") as waiting:
        waiting.until(lambda: sum(waiting.metric("waiting_for_gallery").values()) >= 2, "two partitions to wait")
        waiting.until(lambda: len(list(tmp_path.glob("state/epochs/*/shards/*.bundle"))) == 2, "them to seal")
        assert not records(connection, MATCHES) and not records(connection, COUNTS)
        put(connection, 2, share(2, 0.6, 1.6))
        assert waiting.end(signal.SIGTERM) == 0
    with start("--idle-timeout", "2s", killed_after=(Galleries, "_profiles")) as building:
        assert building.wait() == -signal.SIGKILL
    with start("--idle-timeout", "2s") as first, start("--idle-timeout", "2s"):
        publishes(first, connection, START_S + 1.5 * DAY_S)
        assert records(connection, MATCHES) and published_until_s(connection) < START_S + 1.6 * DAY_S
        for partition in range(4):
            put(connection, partition, share(partition, 1.6, 3))
        feed_topic(connection, [End(last_s + 1, last_s + 1)])
        compare_with_run(connection, tmp_path / "state", town.file, town.settings, tmp_path / "run")
    assert not records(connection, REJECTED)


def test_partition_far_ahead_waits_for_a_lagging_one(connection, town, tmp_path):
    ensure_topics(connection, TopicPlan(2))
    ahead, behind = (town.events[partitions_of(town.events.device, 2) == number] for number in range(2))
    put(connection, 1, behind[:300])
    put(connection, 0, ahead[:5000])
    with Worker(connection, tmp_path, "--idle-timeout", "1h", "--max-lead", "6h") as worker:
        worker.until(lambda: len(worker.metric("watermark_timestamp_seconds")) == 2, "both clocks")
        put(connection, 0, ahead[5000:5001])
        worker.until(lambda: worker.metric("watermark_timestamp_seconds")['partition="0"'] > START_S + DAY_S)
        put(connection, 0, ahead[5001:])
        worker.until(lambda: worker.metric("lag_records")['partition="0"'] >= len(ahead) - 5001, "the lag to show")
        put(connection, 1, behind[300:])
        worker.until(lambda: set(worker.metric("lag_records").values()) == {0}, "both to be read")


def test_bad_records_are_set_aside_once_each_and_logged_without_ids(connection, town, start):
    feed_topic(connection, [Begin(START_S, START_S), town.days(0, 0.5)], partitions=1)
    event = b'{"device": "secret-id", "ts": %d, "cell": "A"}'
    bad = [(b"secret-id", b"secret-id")] * 2 + [(None, event % (START_S + DAY_S)), (b"secret-id", event % START_S)]
    send(connection, EVENTS, bad)
    feed_topic(connection, [town.days(0.5, 1)])
    with start("--checkpoint-every", "1h") as worker:
        publishes(worker, connection, START_S + 23 * HOUR_S)
        worker.until(lambda: worker.metric("events_total")['outcome="rejected"'] == 4)
        assert "secret-id" not in worker.log + worker.get("/metrics")[1] and "cellprint bridge" in worker.log
    with start() as worker:
        worker.until(lambda: len(records(connection, REJECTED)) == 8, "the replay's repeats")
    rejects = cellprint("tail", REJECTED, *on(connection)).stdout.splitlines()
    assert Counter(json.loads(line)["reason"] for line in rejects) == {"malformed": 2, "wrong_key": 1, "late": 1}


def test_no_window_is_noised_again_when_the_store_is_lost(connection, town, start, tmp_path):
    feed_topic(connection, [Begin(START_S, START_S), town.days(0, 1.01)], partitions=2)
    with start() as worker:
        publishes(worker, connection, START_S + DAY_S)
        shutil.move(tmp_path / "state", tmp_path / "lost")
        assert "deleted or replaced" in refusal(worker)
    # A thawed Publisher may repeat an old window last.
    send(connection, COUNTS, records(connection, COUNTS)[:1])
    feed_topic(connection, [town.days(1.01, 2.01)])
    with start() as worker:
        publishes(worker, connection, START_S + 2 * DAY_S)
        assert "did not release" in worker.log
    starts = {parse_instant(json.loads(key)[0]) for key in by_key(records(connection, COUNTS))}
    assert starts == set(range(START_S, START_S + 2 * DAY_S, HOUR_S))
    stored = [release.window_start_s for release in StateStore.existing(tmp_path / "state").releases.between()]
    assert min(stored) == START_S + DAY_S


def test_forgotten_device_stays_out_of_a_restarted_worker(connection, town, start, tmp_path):
    state = tmp_path / "state"

    def candidates():
        matches = [json.loads(value) for _, value in records(connection, MATCHES)]
        return [(match["as_of"], one["device"]) for match in matches for one in match["candidates"]]

    feed_topic(connection, [Begin(START_S, START_S), town.days(0, 1.51)], partitions=2)
    with start() as worker:
        publishes(worker, connection, START_S + 1.5 * DAY_S)
        ((device, _),) = Counter(device for _, device in candidates()).most_common(1)
        assert "in use" in cellprint("forget", device, "--state", state, status=2).output
        assert worker.end(signal.SIGTERM) == 0
    before = Counter(candidates())
    cellprint("forget", device, "--state", state)
    feed_topic(connection, [town.days(1.51, 2.51)])
    with start() as worker:
        publishes(worker, connection, START_S + 2.5 * DAY_S)
        assert worker.metric("rejected_events_total")['reason="forgotten"'] > 0
        assert worker.end(signal.SIGTERM) == 0
    named = {device for _, device in Counter(candidates()) - before}
    assert len(named) > 50 and device not in named
    assert not [path for path in state.rglob("*") if path.is_file() and device.encode() in path.read_bytes()]


def test_supplied_profiles_are_indexed_before_the_worker_is_ready(town, start, tmp_path):
    cellprint("profiles", "build", town.file, "--out", tmp_path / "profiles")
    with start("--profiles", tmp_path / "profiles") as worker:
        worker.logs("holding")
        assert (tmp_path / "state/epochs/supplied/gallery.bundle").exists()


def test_a_second_worker_takes_half_and_one_with_another_store_is_refused(connection, start):
    ensure_topics(connection, TopicPlan(4))
    with start() as first:
        first.until(lambda: len(first.held) == 5)
        with start(state="other") as stranger, start() as second:
            second.until(lambda: len(second.held) == 2)
            assert stranger.get("/readyz")[0] == 503
            assert "another state store" in refusal(stranger)
            assert first.held | second.held == {"0", "1", "2", "3", "publisher"} and "publisher" in first.held


def test_worker_refuses_what_would_corrupt_its_state(connection, town, start, admin, tmp_path):
    name = connection.name(EVENTS)

    def refused(*options):
        command = ("worker", *on(connection), "--state", tmp_path / "state", "--port", 0, *town.settings, *options)
        return cellprint(*command, status=2).output

    with start("--partitions", 2) as worker:
        worker.logs("holding")
        assert worker.end(signal.SIGTERM) == 0
    assert "--window 1h (now 2h)" in refused("--window", "2h")
    assert "--model smoothed (now sequence)" in refused("--model", "sequence")
    assert "--timezone UTC" in refused("--timezone", "Europe/Berlin")
    assert "another grid" in refused("--hex-resolution", 6)
    feed_topic(connection, [town.days(0, 1)])
    admin.delete_records({TopicPartition(name, 1): 100})
    with start() as worker:
        assert "retention has deleted records that were never read" in refusal(worker)
    admin.create_partitions({name: 3})
    until(lambda: ensure_topics(connection, TopicPlan())[EVENTS].partitions == 3)
    assert "partition count of 2 (now 3)" in refused()
    admin.delete_topics([name])
    until(lambda: name not in admin.list_topics())
    assert "deleted and made again" in refused("--partitions", 2)
