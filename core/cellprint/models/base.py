"""The shape that every live model has.

A trace's score against a profile is `per_transition` for each of its transitions, plus the profile's weight for each
feature of each of its observations. Weights are sparse, so scores can be kept running over an inverted index.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from cellprint.arrays import Floats, Int32s, Int64s, compiled
from cellprint.prefetch import prefetch
from cellprint.profiles.observations import KINDS
from cellprint.profiles.profiles import Counts, Profiles

Weights: TypeAlias = "csr_array[np.float64, tuple[int, int]]"

SCALE = 1 << 17
"""Units of weight in a score of 1. Rounding costs under 4e-6 a feature."""

_AHEAD = 12
TOTALS = KINDS + 4
UNSEEN_MOVES, UNSEEN_VISITS, CEILING, HOURS = range(KINDS, TOTALS)
"""A trace's totals: its observations of each kind; its transitions that no profile has, and its visits to cells that
none has; its score, in units of weight, if one profile had the best weight for every feature; and the hours of the
week in which it was seen."""


@dataclass(frozen=True)
class Fit:
    """A model's view of one set of profiles.

    `features` are sorted keys. `weigh` turns the counts of any part of the devices into their weights, with a column
    for each feature. `constants` are stored with the gallery, for `Model.probability`.
    """

    features: Int64s
    weigh: Callable[[Counts], Weights]
    constants: dict[str, float]


class Model(Protocol):
    """`kinds` are the kinds of observation that count as new evidence."""

    name: str
    kinds: tuple[int, ...]
    per_transition: float

    def fit(self, profiles: Profiles) -> Fit:
        """Prepare to weigh these profiles."""

    def columns(self, observations: Int64s, features: Int64s) -> Int32s:
        """Return a row for each observation with the positions of its features, padded with `ABSENT`.

        The keys use the profiles' cell numbers, or `UNKNOWN_CELL`.
        """

    def probability(self, scores: Floats, totals: Int64s, constants: Mapping[str, float]) -> Floats:
        """Return how likely each candidate is to own its trace, from a row of top scores and a row of totals."""


def grouping(columns: Int32s, width: int) -> Weights:
    """Return the 0/1 matrix that sums observations into the features that `columns` gives them."""
    rows, places = np.nonzero(columns >= 0)
    return csr_array((np.ones(len(rows)), (rows, columns[rows, places])), shape=(len(columns), width))


def grouped(part: Counts, columns: Int32s, width: int) -> Weights:
    """Return `part @ grouping(columns, width)` for a part of some profiles, several times faster than scipy."""
    room = part.nnz * columns.shape[1]
    features, sums, offsets = np.empty(room, np.int32), np.empty(room), np.zeros(len(part.indptr), np.int32)
    seen_at = np.full(width, -1, np.int32)
    _group(part.indptr, part.indices, part.data, columns, seen_at, offsets, features, sums)
    return csr_array((sums[: offsets[-1]], features[: offsets[-1]], offsets), shape=(part.shape[0], width))


@compiled
def _group(
    starts: Int32s, items: Int32s, counts: Int32s, columns: Int32s, seen_at: Int32s, offsets: Int32s, features: Int32s,
    sums: Floats,
) -> None:  # fmt: skip
    for row in range(len(starts) - 1):
        first = end = offsets[row]
        for entry in range(starts[row], starts[row + 1]):
            prefetch(columns, items[min(entry + 2 * _AHEAD, len(items) - 1)] * columns.shape[1])
            coming = np.uint32(items[min(entry + _AHEAD, len(items) - 1)])
            for place in range(columns.shape[1]):
                prefetch(seen_at, columns[coming, place])
                feature = columns[np.uint32(items[entry]), place]
                if feature < 0:
                    continue
                # Without a branch on `new`, which is hard to foresee, the next lookups need not wait for this one.
                new = seen_at[np.uint32(feature)] < first
                at = np.uint64(end if new else seen_at[np.uint32(feature)])
                sums[np.uint64(end)] = 0
                seen_at[np.uint32(feature)], features[at] = at, feature
                sums[at] += counts[entry]
                end += new
        offsets[row + 1] = end


def entry_rows(matrix: Weights) -> Int64s:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
