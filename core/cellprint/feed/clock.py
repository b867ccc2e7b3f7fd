"""A partition's clock, which trails its events and which no lone subject can move.

Each subject among the last `RECENT` events votes with the time that it last reported. The lead is the latest time
that a quorum has reached: a quarter of the voters, and at least three. The clock is the lead less the lateness
allowance, and never goes back. It is worked out event by event, so batch boundaries do not matter.
"""

from typing import Self

import numpy as np

from cellprint.arrays import Bools, Int64s, Snapshot, compiled
from cellprint.feed.span import LONE_MS

RECENT = 64
QUORUM = 3
_NEVER = -(2**62)
_LEAD_MS, _CLOCK_MS, _NEXT = range(3)


class Clock:
    """An event is late if it is before the clock when it arrives.

    >>> clock = Clock(lateness_s=10)
    >>> clock.update(np.array([1, 2, 3]), np.array([60_000, 61_000, 62_000])).tolist(), clock.at_s
    ([False, False, False], 50)
    >>> clock.update(np.array([4]), np.array([49_000])).tolist()
    [True]
    """

    def __init__(self, lateness_s: int) -> None:
        self._lateness_ms = lateness_s * 1000
        self._voter, self._vote = np.zeros(RECENT, np.int64), np.full(RECENT, _NEVER, np.int64)
        self._state = np.array([_NEVER, _NEVER, 0], np.int64)

    @property
    def at_s(self) -> int | None:
        """No event before this second will be accepted any more; None until the clock starts."""
        return None if self._state[_CLOCK_MS] == _NEVER else int(self._state[_CLOCK_MS]) // 1000

    @property
    def vouched_s(self) -> int:
        """The time that a quorum of this partition's own subjects has reached, or 0."""
        return max(0, int(self._state[_LEAD_MS]) // 1000)

    def update(self, subject_keys: Int64s, ts_ms: Int64s) -> Bools:
        """Take events in log order, and return which are late. If the clock starts, the rest are left for later."""
        late = np.empty(len(ts_ms), np.bool_)
        return late[: _vote(subject_keys, ts_ms, self._voter, self._vote, self._state, self._lateness_ms, late)]

    def advance(self, at_s: int) -> None:
        """Move the clock to `at_s`, unless it is already later."""
        self._state[_CLOCK_MS] = max(self._state[_CLOCK_MS], at_s * 1000)

    def forget(self, subject_keys: Int64s) -> None:
        """Keep these subjects' votes, so that the clock goes on as it would have, but not who cast them."""
        self._voter[np.isin(self._voter, subject_keys)] = 0

    def snapshot(self) -> Snapshot:
        """Copy the state."""
        return {"voter": self._voter.copy(), "vote": self._vote.copy(), "state": self._state.copy()}

    @classmethod
    def restore(cls, lateness_s: int, snapshot: Snapshot) -> Self:
        """Rebuild from a snapshot, sharing nothing with it."""
        clock = cls(lateness_s)
        clock._voter, clock._vote, clock._state = (np.array(snapshot[name]) for name in ("voter", "vote", "state"))
        return clock


@compiled
def _vote(keys: Int64s, ts_ms: Int64s, voter: Int64s, vote: Int64s, state: Int64s, lateness: int, late: Bools) -> int:
    lead, clock, seat = state[_LEAD_MS], state[_CLOCK_MS], state[_NEXT]
    started, done = clock != _NEVER, 0
    while done < len(keys) and started == (clock != _NEVER):
        key, ts = keys[done], ts_ms[done]
        late[done], vote[seat] = ts < clock, _NEVER
        voters, ahead = 1, int(ts > lead)
        for other in range(RECENT):
            cast = _NEVER if voter[other] == key else vote[other]
            vote[other] = cast
            voters += cast != _NEVER
            ahead += cast > lead
        voter[seat], vote[seat], seat, done = key, ts, (seat + 1) % RECENT, done + 1
        quorum = max(QUORUM, voters // 4)
        if ahead >= quorum:
            reached = _reached(vote, lead, quorum)
            # The first lead must not be the lowest vote of all if that stands alone, as a clock far behind would.
            if started or voters > quorum or _reached(vote, lead, quorum - 1) - reached <= LONE_MS:
                lead, clock = reached, max(clock, reached - lateness)
    state[_LEAD_MS], state[_CLOCK_MS], state[_NEXT] = lead, clock, seat
    return done


@compiled
def _reached(vote: Int64s, floor: int, quorum: int) -> int:
    """Return the highest vote that `quorum` votes reach, given that so many are above `floor`."""
    while True:
        lowest, ahead = -_NEVER, 0
        for seat in range(RECENT):
            lowest = min(lowest, vote[seat] if vote[seat] > floor else -_NEVER)
        for seat in range(RECENT):
            ahead += vote[seat] > lowest
        if ahead < quorum:
            return lowest
        floor = lowest
