"""Equation 6 of De Mulder, Danezis, Batina and Preneel, "Identification via location-profiling in GSM networks"."""

import math
from collections.abc import Mapping

import numpy as np

from cellprint.arrays import Floats, Int32s, Int64s, compiled, distinct
from cellprint.models import fitted
from cellprint.models.base import Fit, Weights, grouped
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
        features, columns = transitions(profiles)
        origin = unpack(features)[1]

        def weigh(counts: Counts) -> Weights:
            moves = grouped(counts, columns, len(features))
            _weigh(moves.indptr, moves.indices, moves.data, origin, np.zeros(len(profiles.cells)))
            return moves

        return Fit(features, weigh, gallery_constants(profiles))

    def columns(self, observations: Int64s, features: Int64s) -> Int32s:
        """A transition is its own feature, whatever its dwell."""
        return positions_in(features, pack(*unpack(observations)))[:, None]

    def probability(self, scores: Floats, totals: Int64s, constants: Mapping[str, float]) -> Floats:
        """Calibrate each score's lead over a profile that has none of the transitions."""
        return self.calibration.probability(scores - UNSEEN_LOG10 * totals[:, TRANSITION, None], totals, constants)


def transitions(profiles: Profiles) -> tuple[Int64s, Int32s]:
    """Return the sorted keys of the transitions, without their dwell, and the column of each observation among them."""
    plain = pack(*unpack(profiles.observations))
    keys = distinct(plain[unpack(plain)[0] == TRANSITION])
    return keys, positions_in(keys, plain)[:, None]


@compiled
def _weigh(offsets: Int32s, features: Int32s, counts: Floats, origin: Int64s, departures: Floats) -> None:
    """Turn counts into weights, in place. `departures` has a zero for each cell between profiles."""
    for row in range(len(offsets) - 1):
        entries = range(offsets[row], offsets[row + 1])
        for at in entries:
            departures[origin[features[at]]] += counts[at]
        for at in entries:
            counts[at] = math.log10(counts[at] / departures[origin[features[at]]]) - UNSEEN_LOG10
        for at in entries:
            departures[origin[features[at]]] = 0
