"""Looks topics up, and creates ours with their retention. A topic that exists is left as it is."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient, errors

from cellprint.errors import SettingsError
from cellprint.times import DAY_S, HOUR_S
from cellprint_stream.kafka.connection import (
    BRIDGE,
    COUNTS,
    DEFAULT_PARTITIONS,
    DEFAULT_RETENTION_S,
    EVENTS,
    INTERNAL,
    MATCHES,
    REJECTED,
    RETRY_S,
    BrokerError,
    Connection,
)
from cellprint_stream.kafka.probe import probe

PIPELINE = (EVENTS, MATCHES, COUNTS, REJECTED, INTERNAL)
COUNTS_RETENTION_S = 400 * DAY_S
_READY_S = 30


@dataclass(frozen=True)
class Topic:
    """A topic as the cluster describes it. A topic that is deleted and made again has a new `id`."""

    name: str
    partitions: int
    id: str


@dataclass(frozen=True)
class TopicPlan:
    """How missing topics are made. `partitions`, if given, must also fit an input topic that exists."""

    partitions: int | None = None
    retention_s: int = DEFAULT_RETENTION_S

    def options(self, base: str, partitions: int) -> dict[str, Any]:
        """Return kafka-python's description of one of our topics; the cluster decides on replication."""
        retention_s = COUNTS_RETENTION_S if base == COUNTS else self.retention_s
        # Kafka deletes only whole segments, so a long segment would keep ids past their retention.
        configs = {"retention.ms": str(retention_s * 1000), "segment.ms": str(min(retention_s, DAY_S) * 1000)}
        if base == BRIDGE:
            configs = {"cleanup.policy": "compact", "segment.ms": str(HOUR_S * 1000)}
        return {"num_partitions": partitions if base in (EVENTS, MATCHES) else 1, "configs": configs}


def find_topic(connection: Connection, name: str) -> Topic:
    """Describe a topic that must exist."""
    with _admin(connection) as admin:
        found = _describe(admin, [name])
    if name not in found:
        raise BrokerError(f"there is no topic {name} at {connection.broker}")
    return found[name]


def ensure_topics(connection: Connection, plan: TopicPlan, bases: Sequence[str] = PIPELINE) -> Mapping[str, Topic]:
    """Create those of our topics that are missing, and describe them all by their names without the prefix.

    `bases` includes the input. Other processes may be making the same topics meanwhile.
    """
    names = {base: connection.name(base) for base in bases}
    deadline = time.monotonic() + _READY_S
    with _admin(connection) as admin:
        while len(found := _describe(admin, list(names.values()))) < len(names):
            if time.monotonic() > deadline:
                raise BrokerError(f"the topics at {connection.broker} were not ready within {_READY_S} s")
            events = found.get(names[EVENTS])
            partitions = _partitions(plan, events)
            _create(admin, {name: plan.options(base, partitions) for base, name in names.items() if name not in found})
    _partitions(plan, found[names[EVENTS]])
    return {base: found[name] for base, name in names.items()}


def _partitions(plan: TopicPlan, events: Topic | None) -> int:
    if events and plan.partitions not in (None, events.partitions):
        raise SettingsError(
            f"--partitions is {plan.partitions}, but {events.name} has {events.partitions}: leave the option out, "
            "or start afresh under another --prefix"
        )
    return events.partitions if events else plan.partitions or DEFAULT_PARTITIONS


@contextmanager
def _admin(connection: Connection) -> Iterator[KafkaAdminClient]:
    probe(connection)
    try:
        with closing(KafkaAdminClient(**connection.client_options)) as admin:
            yield admin
    except errors.KafkaError as error:
        raise BrokerError(f"cannot look up topics at {connection.broker}: {type(error).__name__}") from None


def _describe(admin: KafkaAdminClient, names: Sequence[str]) -> dict[str, Topic]:
    described = admin.describe_topics(names)
    for topic in described:
        if topic["error_code"] == errors.TopicAuthorizationFailedError.errno:
            raise BrokerError(f"not authorized to describe the topic {topic['name']}: grant the ACLs in docs/kafka.md")
    ready = (topic for topic in described if not topic["error_code"])
    return {
        topic["name"]: Topic(topic["name"], len(topic["partitions"]), str(topic.get("topic_id"))) for topic in ready
    }


def _create(admin: KafkaAdminClient, wanted: Mapping[str, Any]) -> None:
    for topic in admin.create_topics(dict(wanted), raise_errors=False)["topics"]:
        if topic["error_code"] == errors.TopicAlreadyExistsError.errno:
            time.sleep(RETRY_S / 5)
        elif topic["error_code"]:
            reason = topic["error_message"] or errors.for_code(topic["error_code"]).__name__
            raise BrokerError(f"cannot create the topic {topic['name']}: {reason}")
