"""Keeps the partitions' clocks together: an idle one is moved on, and those far ahead of a lagging one wait.

These rules read wall time, but they only decide when to fetch and which control records to write. A Tracker's output
still depends on its log alone.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from cellprint.feed.span import STRAY_MS, vouched_last
from cellprint_stream.state.bundle import require_version

VERSION = 1
_LONGEST_BEAT_S = 1.0


@dataclass(frozen=True)
class Standing:
    """What the other partitions need to know of one. The default is that of a partition nobody has read yet.

    It is `unread` while it has records to read or to work through, and `fed` once it has accepted an event.
    """

    clock_s: int | None = None
    unread: bool = True
    fed: bool = False
    idle: bool = False

    @classmethod
    def of(cls, note: dict[str, Any]) -> Self:
        """Read another worker's `note`."""
        require_version(note["version"], VERSION, "another worker's note of its clock")
        return cls(**note["standing"])

    def note(self) -> dict[str, Any]:
        """Return what is posted in the state store."""
        return {"version": VERSION, "standing": asdict(self)}


def advance_target_s(standings: Iterable[Standing]) -> int | None:
    """Return the time to which idle partitions may be moved: the lowest clock of the active ones.

    If all are idle, time stands still where the feed stopped, and partitions that fell silent earlier catch up.

    >>> advance_target_s([Standing(10, idle=True), Standing(70), Standing(50)])
    50
    """
    everyone = list(standings)
    if active := [standing.clock_s for standing in everyone if not standing.idle]:
        return None if None in active else min(clock_s for clock_s in active if clock_s is not None)
    reached = [standing.clock_s for standing in everyone if standing.fed and standing.clock_s is not None]
    return vouched_last(np.array(reached), STRAY_MS // 1000) if reached else None


def fetch_limit_s(standings: Iterable[Standing], lead_s: int) -> float:
    """Return the clock beyond which a partition must wait for the others. The slowest never has to."""
    holding = (standing for standing in standings if not standing.idle and (standing.unread or standing.fed))
    return min((-np.inf if one.clock_s is None else one.clock_s + lead_s for one in holding), default=np.inf)


class IdleTimer:
    """Decides when one partition is idle, and how far to move it.

    After half the timeout with a clock that its own events have not moved, it is idle. It then follows the target
    as that stood another half earlier, so events that were sent along with the others' have had that long to arrive.
    Only time in which the partition was seen to be read to its end counts: not an outage, nor a freeze.
    """

    def __init__(self, timeout_s: float) -> None:
        self._half_s = timeout_s / 2
        self._rested_s = 0.0
        self._seen_at_s: float | None = None
        self._targets: deque[tuple[float, int]] = deque()

    @property
    def idle(self) -> bool:
        """Whether the partition has rested long enough to stop holding the others back."""
        return self._rested_s >= self._half_s

    def saw_end(self, now_s: float) -> None:
        """Note that the broker had nothing more, not even in an open transaction."""
        if self._seen_at_s is not None and now_s - self._seen_at_s <= _LONGEST_BEAT_S + self._half_s / 4:
            self._rested_s += now_s - self._seen_at_s
        self._seen_at_s = now_s

    def saw_move(self) -> None:
        """Note that the partition's own events moved its clock."""
        self._rested_s = 0.0
        self._targets.clear()

    def advance_s(self, target_s: int | None) -> int | None:
        """Take the present target, and return the latest one that has stood long enough, once."""
        if self.idle and target_s is not None and (not self._targets or target_s > self._targets[-1][1]):
            self._targets.append((self._rested_s + self._half_s, target_s))
        due_s = None
        while self._targets and self._targets[0][0] <= self._rested_s:
            due_s = self._targets.popleft()[1]
        return due_s
