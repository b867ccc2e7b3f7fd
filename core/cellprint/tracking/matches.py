"""Match records as columns."""

from dataclasses import dataclass, replace
from typing import Self

from cellprint.arrays import Floats, Int32s, Int64s, Texts
from cellprint.tracking.tally import HORIZONS

TICK = len(HORIZONS)
"""The `horizon` code of a tick record; the other codes are positions in `HORIZONS`."""
NO_CANDIDATE = -1
PIECE_ROWS = 8192
"""So many records of the longest kind still fit in the 2 GB of one column of text."""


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

    def pieces(self) -> list[Self]:
        """Cut the batch into batches of at most `PIECE_ROWS`."""
        columns = {name: column for name, column in vars(self).items() if name not in ("model", "devices")}
        starts = range(0, len(self), PIECE_ROWS)
        return [replace(self, **{name: it[at : at + PIECE_ROWS] for name, it in columns.items()}) for at in starts]
