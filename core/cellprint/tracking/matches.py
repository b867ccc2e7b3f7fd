"""Match records as columns."""

from dataclasses import dataclass

from cellprint.arrays import Floats, Int32s, Int64s, Texts
from cellprint.tracking.tally import HORIZONS

TICK = len(HORIZONS)
"""The `horizon` code of a tick record; the other codes are positions in `HORIZONS`."""
NO_CANDIDATE = -1


@dataclass(frozen=True)
class MatchBatch:
    """One row for each match record, in order of `as_of_s`.

    `candidate`, `score` and `probability` have a column for each rank. `candidate` holds positions in `devices`,
    the gallery's ids, and is `NO_CANDIDATE` throughout a row while nothing tells profiles apart. `owner` is the
    position of the trace's true device, or `NO_CANDIDATE` if it is unknown or has no profile; it is no part of the
    published record.
    """

    model: str
    devices: Texts
    pseudonym: Texts
    as_of_s: Int64s
    horizon: Int32s
    elapsed_s: Int64s
    transitions: Int64s
    candidate: Int32s
    score: Floats
    probability: Floats
    owner: Int32s

    def __len__(self) -> int:
        return len(self.as_of_s)
