"""The shape that every live model has.

A trace's score against a profile is `per_transition` for each of its transitions, plus the profile's weight for each
feature of each of its observations. Weights are sparse, so scores can be kept running over an inverted index.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from cellprint.arrays import Floats, Int32s, Int64s
from cellprint.profiles.profiles import Counts, Profiles

Weights: TypeAlias = "csr_array[np.float64, tuple[int, int]]"


@dataclass(frozen=True)
class Fit:
    """A model's view of one set of profiles.

    `features` are sorted keys. `weigh` turns the counts of any block of the devices into their weights, with a column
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
        """Return how likely each candidate is to own its trace, from a row of top scores and of counts by kind."""


def grouping(columns: Int32s, width: int) -> Weights:
    """Return the 0/1 matrix that sums observations into the features that `columns` gives them."""
    rows, places = np.nonzero(columns >= 0)
    return csr_array((np.ones(len(rows)), (rows, columns[rows, places])), shape=(len(columns), width))


def grouped(counts: Counts, groups: Weights) -> Weights:
    """Sum each row's counts as a `grouping` says."""
    return counts.astype(np.float64) @ groups


def entry_rows(matrix: Weights) -> Int64s:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
