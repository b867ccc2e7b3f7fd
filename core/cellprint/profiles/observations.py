"""What an event adds to its subject's counts, whichever model reads them later.

An observation is one 64-bit key: a kind, a detail, a cell number and a second number. Profiles and traces are both
counts of observations, so stored profiles serve every model.

| kind         | when                                      | cell     | second                           | detail      |
|--------------|-------------------------------------------|----------|----------------------------------|-------------|
| `TRANSITION` | the cell differs from the subject's last  | from     | to                               | dwell class |
| `VISIT`      | the first event in a cell and clock hour  | the cell | hour of the week, 0 = Monday UTC | 1 if first  |

The dwell class counts the `DWELLS_MS` that have passed since the subject's previous event. A visit is marked first
if the trace has never been in that cell; profiles have no use for the mark, and leave it out.
"""

from typing import Self

import numpy as np

from cellprint.arrays import Int32s, Int64s, Snapshot, compiled, grown
from cellprint.tables.numbering import ABSENT, KeyNumbers, first_rows

TRANSITION, VISIT = range(2)
KINDS = 2
DWELLS_MS = (120_000, 900_000, 10_800_000)

_BITS = 28
_MASK = (1 << _BITS) - 1
_DETAIL_SHIFT, _KIND_SHIFT = 2 * _BITS, 2 * _BITS + 2
_DETAIL = 3 << _DETAIL_SHIFT
UNKNOWN_CELL = _MASK
"""Stands for any cell that a gallery has never seen."""

_HOUR_MS = 3_600_000
_LAST_CELL, _HOUR, _NEWEST_VISIT, _MS_INTO_HOUR = range(4)
_VISIT_CELL, _EARLIER_VISIT = range(2)


def pack(kind: int | Int64s, cell: Int64s, second: int | Int64s) -> Int64s:
    """Build keys with no detail. Models use the same form for their features, with kinds of their own, up to 31."""
    return np.asarray((np.int64(1) << _KIND_SHIFT) * kind | cell << _BITS | second)


def unpack(keys: Int64s) -> tuple[Int64s, Int64s, Int64s]:
    """Return the kind, cell and second number of each key.

    >>> [int(part[0]) for part in unpack(pack(VISIT, np.array([7]), 30))]
    [1, 7, 30]
    """
    return keys >> _KIND_SHIFT, keys >> _BITS & _MASK, keys & _MASK


def detail(keys: Int64s) -> Int64s:
    """Return the detail of each key."""
    return (keys & _DETAIL) >> _DETAIL_SHIFT


def renumber_cells(keys: Int64s, new_number: Int64s) -> Int64s:
    """Rewrite keys for another numbering of the cells."""
    kind, cell, second = unpack(keys)
    moved = kind == TRANSITION
    second[moved] = new_number[second[moved]]
    return pack(kind, new_number[cell], second) | keys & _DETAIL


class Observer:
    """Turns events into observations. It keeps each subject's last event, and the cells of the current clock hour.

    To `mark_firsts`, it also keeps every cell that a subject has been in, in 16 to 32 bytes each.

    >>> keys = Observer().update(np.zeros(3, np.int32), np.array([0, 1, 2]), np.array([5, 6, 5], np.int32))
    >>> (keys != ABSENT).tolist()
    [[False, True], [True, True], [True, False]]
    """

    def __init__(self, mark_firsts: bool = True) -> None:
        self._been = KeyNumbers() if mark_firsts else None
        self._subjects: Int32s = np.zeros((0, 4), np.int32)
        self._visits: Int32s = np.zeros((0, 2), np.int32)
        self._visits_used = 0
        self._hour = ABSENT

    def update(self, subjects: Int32s, ts_ms: Int64s, cells: Int32s) -> Int64s:
        """Return a row for each event with a key or `ABSENT` for each kind. Events must come in time order."""
        self._subjects = grown(self._subjects, int(subjects.max(initial=-1)) + 1, ABSENT)
        self._visits = grown(self._visits, self._visits_used + len(subjects))
        keys = np.full((len(subjects), KINDS), ABSENT, np.int64)
        self._hour, self._visits_used = _observe(
            subjects, ts_ms, cells, self._subjects, self._visits, self._hour, self._visits_used, keys
        )
        if self._been is not None:
            rows, known = np.flatnonzero(keys[:, VISIT] != ABSENT), len(self._been)
            numbers = self._been.number(subjects[rows].astype(np.int64) << _BITS | cells[rows])
            keys[rows[first_rows(numbers, known)], VISIT] |= 1 << _DETAIL_SHIFT
        return keys

    def keep(self, subjects: Int64s) -> None:
        """Drop every other subject, and number these from 0."""
        if self._been is not None:
            new_number = np.full(len(self._subjects), ABSENT, np.int64)
            new_number[subjects] = np.arange(len(subjects))
            owner, cell = new_number[self._been.keys >> _BITS], self._been.keys & _MASK
            self._been = KeyNumbers((owner << _BITS | cell)[owner != ABSENT])
        self._subjects = self._subjects[subjects]

    def snapshot(self) -> Snapshot:
        """Copy the state."""
        visits = self._visits[: self._visits_used].copy()
        been = None if self._been is None else self._been.keys.copy()
        return {"subjects": self._subjects.copy(), "visits": visits, "hour": self._hour, "been": been}

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        """Rebuild from a snapshot, sharing nothing with it."""
        observer = cls()
        observer._been = None if snapshot["been"] is None else KeyNumbers(snapshot["been"])
        observer._subjects, observer._visits = np.array(snapshot["subjects"]), np.array(snapshot["visits"])
        observer._visits_used, observer._hour = len(observer._visits), snapshot["hour"]
        return observer


@compiled
def _observe(
    subjects: Int32s, ts_ms: Int64s, cells: Int32s, state: Int32s, visits: Int32s, hour: int, used: int, keys: Int64s
) -> tuple[int, int]:
    """Each subject's visits of the current hour are a linked list in `visits`, which starts afresh every hour."""
    for row in range(len(subjects)):
        subject, cell = subjects[row], cells[row]
        if ts_ms[row] // _HOUR_MS != hour:
            hour, used = ts_ms[row] // _HOUR_MS, 0
        last = state[subject, _LAST_CELL]
        if last != cell and last != ABSENT:
            gap_ms = ts_ms[row] - state[subject, _HOUR] * _HOUR_MS - state[subject, _MS_INTO_HOUR]
            dwell = (gap_ms >= DWELLS_MS[0]) + (gap_ms >= DWELLS_MS[1]) + (gap_ms >= DWELLS_MS[2])
            keys[row, TRANSITION] = TRANSITION << _KIND_SHIFT | dwell << _DETAIL_SHIFT | last << _BITS | cell
        newest = state[subject, _NEWEST_VISIT] if state[subject, _HOUR] == hour else ABSENT
        visit = newest
        while visit != ABSENT and visits[visit, _VISIT_CELL] != cell:
            visit = visits[visit, _EARLIER_VISIT]
        if visit == ABSENT:
            # The first of January 1970 was a Thursday, 72 hours into its week.
            keys[row, VISIT] = VISIT << _KIND_SHIFT | cell << _BITS | (hour + 72) % 168
            visits[used, _VISIT_CELL], visits[used, _EARLIER_VISIT] = cell, newest
            state[subject, _HOUR], state[subject, _NEWEST_VISIT] = hour, used
            used += 1
        state[subject, _LAST_CELL], state[subject, _MS_INTO_HOUR] = cell, ts_ms[row] - hour * _HOUR_MS
    return hour, used
