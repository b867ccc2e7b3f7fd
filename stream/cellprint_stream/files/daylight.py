"""Tells the two passes through an hour that daylight saving repeats apart, where the order of rows shows them."""

import numpy as np

from cellprint.arrays import Int64s


class RepeatedHours:
    """Holds three numbers for each event whose clock time is repeated, and nothing for the others.

    Such events come in runs: one in an input that is in time order, and one a subject in an input that is in order
    of subject and time. If a run follows an earlier event and steps back exactly once, that is where the clocks did.

    >>> hours = RepeatedHours()
    >>> hours.update(0, np.array([50, 110, 150, 120, 230]), np.array([0, 60, 60, 60, 0]))
    >>> [column.tolist() for column in hours.settle()], hours.unsettled
    ([[3], [60]], 0)
    """

    def __init__(self) -> None:
        self.unsettled = 0
        self._found = [np.zeros((3, 0), np.int64)]
        self._last_ms = 0

    def update(self, position: int, ts_ms: Int64s, repeat_ms: Int64s) -> None:
        """Note events from `position` on, read as the first pass. `repeat_ms` is how much later the second is."""
        if len(rows := np.flatnonzero(repeat_ms)):
            steps_ms = np.diff(ts_ms, prepend=self._last_ms)
            self._found.append(np.stack([position + rows, steps_ms[rows], repeat_ms[rows]]))
        self._last_ms = int(ts_ms[-1])

    def settle(self) -> tuple[Int64s, Int64s]:
        """Return the positions of the second pass, and how far to move it. Count the events in doubt as `unsettled`."""
        positions, steps_ms, repeat_ms = np.concatenate(self._found, axis=1)
        starts = np.diff(positions, prepend=-2) > 1
        run = np.cumsum(starts) - 1
        back = (steps_ms < 0) & ~starts
        settled = ((np.bincount(run, back) == 1) & (steps_ms[starts] > 0))[run]
        passed = np.cumsum(back)
        moved = settled & (passed > passed[starts][run])
        self.unsettled = int(np.count_nonzero(~settled))
        return positions[moved], repeat_ms[moved]
