"""A cluster of two nodes, whose partitions change leader under a feeder and a worker."""

from contextlib import closing

from kafka import KafkaAdminClient, TopicPartition

from cellprint.feed.events import Begin, End
from cellprint_stream.kafka.connection import EVENTS, Connection
from cellprint_stream.kafka.feeder import feed_topic
from cellprint_stream.kafka.topics import TopicPlan, ensure_topics
from deploy.kafka.broker import free_port
from tests.support.faults import compare_with_run
from tests.support.kafka import running_broker
from tests.support.workers import Worker, records, until


def leaders(admin, names):
    topics = admin.describe_topics(names)
    return {
        TopicPartition(it["name"], at["partition_index"]): at["leader_id"] for it in topics for at in it["partitions"]
    }


def swap_leaders(admin, names):
    wanted = {place: 3 - leader for place, leader in leaders(admin, names).items()}
    admin.alter_partition_reassignments({place: [leader] for place, leader in wanted.items()})
    until(lambda: leaders(admin, names) == wanted, "the leaders to move")


def test_nothing_is_lost_or_sent_twice_when_every_partition_moves_to_another_node(town, tmp_path):
    port, (first_s, last_s) = free_port(), (town.events.ts_ms[[0, -1]] // 1000).tolist()
    with running_broker() as first:
        joining = {"node.id": 2, "process.roles": "broker", "listeners": f"PLAINTEXT://127.0.0.1:{port}"}
        joining["controller.quorum.voters"] = first.properties["controller.quorum.voters"]
        with (
            running_broker(port=port, properties=joining),
            closing(KafkaAdminClient(bootstrap_servers=first.address)) as admin,
        ):
            until(lambda: len(admin.describe_cluster()["brokers"]) == 2, "both nodes")
            connection = Connection(f"127.0.0.1:{free_port()},{first.address}")
            names = [topic.name for topic in ensure_topics(connection, TopicPlan(4)).values()]
            assert set(leaders(admin, names).values()) == {1, 2}

            def items():
                yield Begin(first_s, first_s)
                for day in range(3):
                    yield town.days(day, day + 0.5)
                    swap_leaders(admin, names)
                    yield town.days(day + 0.5, day + 1)
                yield End(last_s + 1, last_s + 1)

            with Worker(connection, tmp_path / "state", *town.settings) as worker:
                worker.logs("holding")
                feed_topic(connection, items())
                compare_with_run(
                    connection, tmp_path / "state", town.file, town.settings, tmp_path / "run", worker.until
                )
            assert len(records(connection, EVENTS)) == len(town.events) + 8
