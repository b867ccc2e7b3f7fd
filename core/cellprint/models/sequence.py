"""Equation 6 of De Mulder, Danezis, Batina and Preneel, "Identification via location-profiling in GSM networks"."""

from collections.abc import Mapping

import numpy as np

from cellprint.arrays import Floats, Int32s, Int64s
from cellprint.models.base import Fit, Weights, grouping, softmax
from cellprint.profiles.observations import TRANSITION, unpack
from cellprint.profiles.profiles import Counts, Profiles
from cellprint.tables.numbering import positions_in

UNSEEN_LOG10 = -8.0


class Sequence:
    """The sum over a trace's transitions of log10 p, where p is n_ij / n_i in the profile, or 1e-8 if n_ij is 0."""

    name = "sequence"
    kinds: tuple[int, ...] = (TRANSITION,)
    per_transition = UNSEEN_LOG10

    def fit(self, profiles: Profiles) -> Fit:
        """Each transition is a feature, weighted by how far its log10 p is above that of an unseen one."""
        features = profiles.observations[unpack(profiles.observations)[0] == TRANSITION]
        origin = unpack(features)[1]
        by_origin = grouping(origin.astype(np.int32)[:, None], len(profiles.cells))

        def weigh(counts: Counts) -> Weights:
            moves = counts[:, : len(features)].astype(np.float64)
            departures = moves @ by_origin
            departures.sort_indices()
            if moves.nnz:
                rows = np.repeat(np.arange(moves.shape[0]), np.diff(moves.indptr))
                moves.data = np.log10(moves.data / departures[rows, origin[moves.indices]]) - UNSEEN_LOG10
            return moves

        return Fit(features, weigh, {})

    def columns(self, observations: Int64s, features: Int64s) -> Int32s:
        """A transition is its own feature."""
        return positions_in(features, observations)[:, None]

    def probability(self, scores: Floats, totals: Int64s, constants: Mapping[str, float]) -> Floats:
        """Share one among the candidates by their likelihoods."""
        return softmax(scores * np.log(10))
