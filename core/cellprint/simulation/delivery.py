"""The way from the network to the reader: events as numbers, delayed, repeated and cut into batches."""

from collections.abc import Iterable, Iterator

import numpy as np

from cellprint.arrays import Int64s
from cellprint.simulation.scenario import Faults

# A log has one column for each event, and these rows.
AT_S, SUBSCRIBER, CELL = range(3)

_RESENT_WITHIN_S = 10


def deliver(rng: np.random.Generator, logs: Iterable[Int64s], faults: Faults) -> Iterator[Int64s]:
    """Put non-empty logs that follow each other in time in order of arrival. Only events under way are held."""
    held, held_until_s = np.empty((3, 0), np.int64), np.empty(0, np.int64)
    for log in logs:
        count = log.shape[1]
        due_s = log[AT_S] + (rng.random(count) < faults.late) * rng.integers(1, faults.late_by_s + 1, count)
        twice = np.flatnonzero(rng.random(count) < faults.duplicates)
        again_s = due_s[twice] + rng.integers(_RESENT_WITHIN_S, size=len(twice))
        due_s = np.concatenate([held_until_s, due_s, again_s])
        order = np.argsort(due_s, kind="stable")
        events, due_s = np.hstack([held, log, log[:, twice]]).take(order, axis=1), due_s[order]
        arrived = np.searchsorted(due_s, log[AT_S, -1], side="right")
        yield events[:, :arrived]
        held, held_until_s = events[:, arrived:], due_s[arrived:]
    yield held


def rebatch(logs: Iterable[Int64s], size: int) -> Iterator[Int64s]:
    """Cut logs into pieces of `size` events, and a shorter last one."""
    parts: list[Int64s] = []
    room = size
    for log in logs:
        while log.shape[1] >= room:
            yield np.hstack([*parts, log[:, :room]])
            log, parts, room = log[:, room:], [], size
        parts.append(log)
        room -= log.shape[1]
    if room < size:
        yield np.hstack(parts)
