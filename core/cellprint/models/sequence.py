"""Equation 6 of De Mulder, Danezis, Batina and Preneel, "Identification via location-profiling in GSM networks"."""

from collections.abc import Mapping

import numpy as np

from cellprint.arrays import Floats, Int32s, Int64s
from cellprint.models import fitted
from cellprint.models.base import Fit, Weights, entry_rows, grouped, grouping
from cellprint.models.calibration import Calibration, gallery_constants
from cellprint.profiles.observations import TRANSITION, pack, unpack
from cellprint.profiles.profiles import Counts, Profiles
from cellprint.tables.numbering import positions_in

UNSEEN_LOG10 = -8.0


class Sequence:
    """The sum over a trace's transitions of log10 p, where p is n_ij / n_i in the profile, or 1e-8 if n_ij is 0."""

    name = "sequence"
    kinds: tuple[int, ...] = (TRANSITION,)
    per_transition = UNSEEN_LOG10
    calibration = Calibration.of(fitted.SEQUENCE)

    def fit(self, profiles: Profiles) -> Fit:
        """Each transition is a feature, weighted by how far its log10 p is above that of an unseen one."""
        features, to_features = transitions(profiles)
        origin = unpack(features)[1]
        by_origin = grouping(origin.astype(np.int32)[:, None], len(profiles.cells))

        def weigh(counts: Counts) -> Weights:
            moves = grouped(counts, to_features)
            departures = moves @ by_origin
            departures.sort_indices()
            if moves.nnz:
                moves.data = np.log10(moves.data / departures[entry_rows(moves), origin[moves.indices]]) - UNSEEN_LOG10
            return moves

        return Fit(features, weigh, gallery_constants(profiles))

    def columns(self, observations: Int64s, features: Int64s) -> Int32s:
        """A transition is its own feature, whatever its dwell."""
        return positions_in(features, pack(*unpack(observations)))[:, None]

    def probability(self, scores: Floats, totals: Int64s, constants: Mapping[str, float]) -> Floats:
        """Calibrate each score's lead over a profile that has none of the transitions."""
        return self.calibration.probability(scores - UNSEEN_LOG10 * totals[:, TRANSITION, None], totals, constants)


def transitions(profiles: Profiles) -> tuple[Int64s, Weights]:
    """Return the sorted keys of the transitions, without their dwell, and the matrix that sums counts into them."""
    plain = pack(*unpack(profiles.observations))
    keys = np.unique(plain[unpack(plain)[0] == TRANSITION])
    return keys, grouping(positions_in(keys, plain)[:, None], len(keys))
