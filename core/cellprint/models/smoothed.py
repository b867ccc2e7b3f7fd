"""The default model: a natural-log likelihood ratio of a profile against the population."""

from collections.abc import Mapping

import numpy as np

from cellprint.arrays import Floats, Int32s, Int64s
from cellprint.models.base import Fit, Weights, grouping, softmax
from cellprint.profiles.observations import TRANSITION, VISIT, pack, unpack
from cellprint.profiles.profiles import Counts, Profiles
from cellprint.tables.numbering import ABSENT, positions_in

_MOVE, _DEPARTURE, _PLACE, _PLACE_AT_TIME = range(4)
_PRIOR_MOVES, _VISIT_WEIGHT, _VISIT_ODDS = 10.0, 0.3, 4.0
_BLOCK = 32_768


class Smoothed:
    """A transition scores log((n_ij + 10 q_ij) / (n_i + 10) / q_ij), and a visit 0.3 log(1 + 4 r / r0) twice."""

    name = "smoothed"
    kinds: tuple[int, ...] = (TRANSITION, VISIT)
    per_transition = 0.0

    def fit(self, profiles: Profiles) -> Fit:
        """Find the population's shares, with devices weighted equally."""
        keys = _feature_keys(profiles.observations)
        features = np.unique(keys)
        kind, cell, _ = unpack(features)
        to_features = grouping(positions_in(features, keys), len(features))
        is_visit = unpack(profiles.observations)[0] == VISIT
        total_of = np.column_stack([~is_visit, is_visit]).astype(np.float64)

        def shares(counts: Counts) -> tuple[Weights, Floats]:
            summed = counts @ to_features
            rows = np.repeat(np.arange(counts.shape[0]), np.diff(summed.indptr))
            return summed, summed.data / (counts @ total_of)[rows, (kind[summed.indices] >= _PLACE).astype(np.intp)]

        usual = np.zeros(len(features))
        for block in profiles.blocks(_BLOCK):
            summed, share = shares(block)
            usual += np.bincount(summed.indices, share, len(features)) / len(profiles)
        moves = kind == _MOVE
        usual[moves] /= usual[positions_in(features, pack(_DEPARTURE, cell[moves], 0))]

        def weigh(counts: Counts) -> Weights:
            summed, share = shares(counts)
            of, count, expected = kind[summed.indices], summed.data, usual[summed.indices]
            ratio = np.where(of >= _PLACE, _VISIT_ODDS * share, count / _PRIOR_MOVES)
            ratio /= np.where(of == _DEPARTURE, 1, expected)
            summed.data = np.array([1, -1, _VISIT_WEIGHT, _VISIT_WEIGHT])[of] * np.log1p(ratio)
            return summed

        return Fit(features, weigh, {})

    def columns(self, observations: Int64s, features: Int64s) -> Int32s:
        """An observation whose first feature no profile has is skipped whole."""
        columns = positions_in(features, _feature_keys(observations))
        columns[columns[:, 0] == ABSENT] = ABSENT
        return columns

    def probability(self, scores: Floats, totals: Int64s, constants: Mapping[str, float]) -> Floats:
        """Share one among the candidates by their likelihoods."""
        return softmax(scores)


def _feature_keys(observations: Int64s) -> Int64s:
    kind, cell, second = unpack(observations)
    moved = (kind == TRANSITION)[:, None]
    of_move = np.column_stack([pack(_MOVE, cell, second), pack(_DEPARTURE, cell, 0)])
    of_visit = np.column_stack([pack(_PLACE, cell, 0), pack(_PLACE_AT_TIME, cell, second % 24 // 4)])
    return np.where(moved, of_move, of_visit)
