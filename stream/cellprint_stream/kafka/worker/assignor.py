"""Shares partitions out evenly among workers, and moves as few as it can: a move costs a restore and a replay."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata

from cellprint_stream.kafka.reader import Place


def share_out(places: Sequence[Place], held: Mapping[str, Sequence[Place]]) -> dict[str, list[Place]]:
    """Give each place to one member, with each topic spread evenly. `held` has members with older claims last.

    >>> share_out([("t", 0), ("t", 1), ("t", 2)], {"old": [("t", 0), ("t", 1), ("t", 2)], "new": []})
    {'old': [('t', 0), ('t', 1)], 'new': [('t', 2)]}
    """
    shares: dict[str, list[Place]] = {member: [] for member in held}
    for topic in dict.fromkeys(topic for topic, _ in places):
        free = {place for place in places if place[0] == topic}
        least, spare = divmod(len(free), len(held))
        kept = {}
        for member, claimed in held.items():
            kept[member] = sorted(free.intersection(claimed))
            free.difference_update(claimed)
        ranked = sorted(held, key=lambda member: (-len(kept[member]), len(shares[member])))
        quotas = {member: least + (rank < spare) for rank, member in enumerate(ranked)}
        moving = sorted(free.union(*(kept[member][quota:] for member, quota in quotas.items())))
        for member, quota in quotas.items():
            staying = kept[member][:quota]
            shares[member] += staying + [moving.pop() for _ in range(quota - len(staying))]
    return shares


class StickyAssignor:
    """aiokafka's assignor interface for `share_out`.

    Kafka admits only members whose assignor has the group's name for it. The name holds the state store's id, so
    workers with different stores can never split one feed between them.
    """

    version = 0

    def __init__(self, store_id: str, topics: Sequence[str]) -> None:
        self.name = f"cellprint-{store_id}"
        self.generation = 0
        self._topics = topics
        self._held: list[Place] = []

    def metadata(self, topics: Iterable[str]) -> Any:
        """Tell the group's leader what this member holds, and since when."""
        claim = json.dumps([self.generation, self._held]).encode()
        return ConsumerProtocolMemberMetadata(self.version, list(topics), claim)

    def assign(self, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
        """Decide for the group. A member that wakes from a freeze claims what has since been given to others."""
        claims = {member: json.loads(metadata.user_data) for member, metadata in members.items()}
        newest_first = sorted(claims, key=lambda member: (-claims[member][0], member))
        held = {member: [(topic, number) for topic, number in claims[member][1]] for member in newest_first}
        places = [(topic, number) for topic in self._topics for number in cluster.partitions_for_topic(topic) or ()]
        return {member: self._assignment(share) for member, share in share_out(places, held).items()}

    def on_assignment(self, assignment: Any) -> None:
        """Remember this member's share."""
        self._held = [(topic, number) for topic, number in assignment.partitions()]

    def _assignment(self, share: Sequence[Place]) -> Any:
        by_topic = [(topic, [number for name, number in share if name == topic]) for topic in self._topics]
        return ConsumerProtocolMemberAssignment(self.version, by_topic, b"")
