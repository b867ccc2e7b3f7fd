"""The default model: a tempered natural-log likelihood ratio of a profile against the population.

| feature     | a trace counts                               | weight                                       |
|-------------|----------------------------------------------|----------------------------------------------|
| move        | each transition from i to j                  | 0.8 log(1 + n_ij / (9 q_ij))                 |
| dwell       | each transition out of i, by dwell class d   | 1.5 log(1 + n_id / (8 q_id))                 |
| departure   | each transition out of i                     | -0.8 log(1 + n_i / 9) - 1.5 log(1 + n_i / 8) |
| place       | its first visit to a cell                    | 0.85 log(1 + 2.5 z^0.25 r / r0)              |
| part of day | each visit, by cell and four hours of day    | 0.45 log(1 + 1.25 z^-0.75 r / r0)            |
| hour        | each visit, by cell and hour of the week     | 0.2 log(1 + 1.25 z^-0.75 r / r0)             |

n are the profile's counts, and q the population's probability of that move or dwell on leaving i. r is the feature's
share of the profile's visits of that kind, each count raised to the power 1.5 so that habits outweigh passing
through, and r0 is the mean of r. z is (t + 0.1) / 1.1, where t is the profile's sum of those powers over the mean
sum. Devices weigh equally in q and r0. A weight nearer to zero than 0.25 is dropped.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from cellprint.arrays import Floats, Int32s, Int64s, compiled, distinct
from cellprint.models import fitted
from cellprint.models.base import Fit, Weights, grouped
from cellprint.models.calibration import Calibration, gallery_constants
from cellprint.prefetch import prefetch
from cellprint.profiles.observations import TRANSITION, VISIT, detail, pack, unpack
from cellprint.profiles.profiles import Counts, Profiles
from cellprint.tables.numbering import ABSENT, positions_in

_MOVE, _DWELL, _DEPARTURE, _PLACE, _PART_OF_DAY, _HOUR = range(6)
_FEATURE_KINDS = 6
_STRENGTH = np.array([0.8, 1.5, 0.0, 0.85, 0.45, 0.2])
_ODDS = (1 / 9, 1 / 8, 0.0, 2.5, 1.25, 1.25)
_SIZE_POWER = (0.0, 0.0, 0.0, 0.25, -0.75, -0.75)
_SMALLEST_SIZE = 0.1
_SMALLEST_WEIGHT = 0.25


class Smoothed:
    """Scores where a trace goes, how long it lingers, and where it is at which times."""

    name = "smoothed"
    kinds: tuple[int, ...] = (TRANSITION, VISIT)
    per_transition = 0.0
    calibration = Calibration.of(fitted.SMOOTHED)

    def fit(self, profiles: Profiles) -> Fit:
        """Find the population's shares, a part of the devices at a time."""
        keys = _feature_keys(profiles.observations)
        features = distinct(keys)
        kind, cell = unpack(features)[0].astype(np.int8), unpack(features)[1]
        columns = positions_in(features, keys)
        usual, usual_size = np.zeros(len(features)), np.zeros(_FEATURE_KINDS)
        for part in profiles.parts():
            summed = grouped(part, columns, len(features))
            _add_shares(summed.indptr, summed.indices, summed.data, kind, 1 / len(profiles), usual, usual_size)
        on_leaving = kind < _DEPARTURE
        usual[on_leaving] /= usual[positions_in(features, pack(_DEPARTURE, cell[on_leaving], 0))]

        def weigh(counts: Counts) -> Weights:
            summed = grouped(counts, columns, len(features))
            _weigh(summed.indptr, summed.indices, summed.data, kind, usual, usual_size)
            summed.eliminate_zeros()
            return summed

        return Fit(features, weigh, gallery_constants(profiles))

    def columns(self, observations: Int64s, features: Int64s) -> Int32s:
        """A move that no profile has made says nothing by its departure or its dwell either, and is skipped whole."""
        columns = positions_in(features, _feature_keys(observations))
        columns[columns[:, 0] == ABSENT] = ABSENT
        columns[(unpack(observations)[0] == VISIT) & (detail(observations) == 0), 0] = ABSENT
        return columns

    def probability(self, scores: Floats, totals: Int64s, constants: Mapping[str, float]) -> Floats:
        """Calibrate the scores, of which zero means no evidence either way."""
        return self.calibration.probability(scores, totals, constants)


def _feature_keys(observations: Int64s) -> Int64s:
    kind, cell, second = unpack(observations)
    of_move = [pack(_MOVE, cell, second), pack(_DWELL, cell, detail(observations)), pack(_DEPARTURE, cell, 0)]
    of_visit = [pack(_PLACE, cell, 0), pack(_PART_OF_DAY, cell, second % 24 // 4), pack(_HOUR, cell, second)]
    return np.where((kind == TRANSITION)[:, None], np.column_stack(of_move), np.column_stack(of_visit))


@compiled
def _mass(count: float, kind: int) -> float:
    return count * math.sqrt(count) if kind >= _PLACE else count


@compiled
def _sizes(features: Int32s, counts: Floats, kind: NDArray[np.int8], usual: Floats) -> Floats:
    """Sum one profile's masses by kind of feature, and start to fetch those features' usual shares."""
    sizes = np.zeros(_FEATURE_KINDS)
    for at in range(len(features)):
        prefetch(kind, features[min(at + 24, len(features) - 1)])
        prefetch(usual, features[at])
        of = kind[np.uint32(features[at])]
        sizes[of] += _mass(counts[at], of)
    return sizes


@compiled
def _add_shares(
    offsets: Int32s, features: Int32s, counts: Floats, kind: NDArray[np.int8], part: float, usual: Floats, size: Floats
) -> None:
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        sizes = _sizes(features[start:stop], counts[start:stop], kind, usual)
        for of in range(_FEATURE_KINDS):
            size[of] += part * sizes[of]
        for at in range(start, stop):
            of = kind[features[at]]
            usual[features[at]] += part * _mass(counts[at], of) / sizes[of]


@compiled
def _weigh(
    offsets: Int32s, features: Int32s, counts: Floats, kind: NDArray[np.int8], usual: Floats, size: Floats
) -> None:
    """Turn counts into weights, in place. `odds` is what multiplies a mass over its usual share, by kind."""
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        odds = _sizes(features[start:stop], counts[start:stop], kind, usual)
        for of in range(_FEATURE_KINDS):
            relative = (odds[of] / size[of] + _SMALLEST_SIZE) / (1 + _SMALLEST_SIZE)
            odds[of] = _ODDS[of] * (relative ** _SIZE_POWER[of] / odds[of] if of >= _PLACE else 1)
        for at in range(start, stop):
            of, count = kind[features[at]], counts[at]
            if of == _DEPARTURE:
                weight = -_STRENGTH[_MOVE] * math.log(1 + odds[_MOVE] * count)
                weight -= _STRENGTH[_DWELL] * math.log(1 + odds[_DWELL] * count)
            else:
                weight = _STRENGTH[of] * math.log(1 + odds[of] * _mass(count, of) / usual[features[at]])
            counts[at] = weight if abs(weight) >= _SMALLEST_WEIGHT else 0
