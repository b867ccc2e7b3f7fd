"""Turns a trace's best scores into probabilities that mean what they say.

A softmax of the scores is far too sure: a trace's observations are not independent, and the owner may be further down
the list, or have no profile. So the odds of a candidate that is `gap` behind the first are (1 + gap / T)^-4, and they
compete with the odds of all profiles past the fifth, and of no profile at all. T and those two odds come from one
small network, fitted for each model by `python -m tests.benchmarks.calibration`.

The first five probabilities do not depend on how many candidates are asked for. Later ones are scaled down together,
if need be, to fit the odds of all profiles past the fifth, so a row adds up to less than one.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cellprint.arrays import Floats, Int64s, compiled
from cellprint.models.base import CEILING, HOURS, SCALE, UNSEEN_MOVES, UNSEEN_VISITS
from cellprint.profiles.observations import KINDS, TRANSITION, VISIT, unpack
from cellprint.profiles.profiles import Profiles

SCORES_READ = 5
"""Probabilities come from this many top scores, so that a small top-k does not change them."""
INPUTS, HIDDEN, OUTPUTS = 16, 12, 3
TAIL_POWER = 4
_LARGEST_LOG = 30


def gallery_constants(profiles: Profiles) -> dict[str, float]:
    """Return the number of profiles, and how many visits and transitions the mean profile has."""
    kind, totals = unpack(profiles.observations)[0].astype(np.int8), np.zeros(KINDS)
    for part in profiles.parts():
        totals += np.bincount(kind[part.indices], part.data, KINDS)
    transitions, visits = (totals / max(len(profiles), 1)).tolist()
    return {"profiles": len(profiles), "transitions": transitions, "visits": visits}


def inputs(scores: Floats, totals: Int64s, constants: Mapping[str, float]) -> Floats:
    """Describe each trace by `INPUTS` numbers of order one, in a column. Zero is the score of no evidence."""
    best, second, last = (scores[:, min(rank, scores.shape[1] - 1)] for rank in (0, 1, SCORES_READ - 1))
    described = np.ones((INPUTS, len(scores)))
    total, ceiling = totals.T, totals[:, CEILING] / SCALE
    described[1:4] = np.log1p(total[[TRANSITION, VISIT, HOURS]]) / 2 - 1
    described[4:8] = np.arcsinh([best, best - second, best - last, ceiling - best]) / 2 - 1
    described[8] = 3 * (best - second) / (np.abs(best) + best - second + 1)
    described[9] = 4 * best / (np.maximum(ceiling, np.abs(best)) + 1) - 2
    described[10] = 2 / np.maximum(total[HOURS], 1) - 1
    described[11:13] = 3 * total[[UNSEEN_MOVES, UNSEEN_VISITS]] / (total[[TRANSITION, VISIT]] + 1) - 1
    described[13:] = np.log1p([[constants[name]] for name in ("profiles", "visits", "transitions")]) / 2 - 3
    return described


@dataclass(frozen=True)
class Calibration:
    """`hidden` maps the inputs to units x / sqrt(1 + x^2), and `output` maps both to the three logarithms."""

    hidden: Floats
    output: Floats

    @classmethod
    def of(cls, numbers: Sequence[float] | Floats) -> Self:
        """Shape a flat list of coefficients."""
        hidden, output = np.split(np.array(numbers, np.float64), [HIDDEN * INPUTS])
        return cls(hidden.reshape(HIDDEN, INPUTS), output.reshape(OUTPUTS, INPUTS + HIDDEN))

    def probability(self, scores: Floats, totals: Int64s, constants: Mapping[str, float]) -> Floats:
        """Return the probability of each candidate, given rows of scores with the best first."""
        probability = np.empty(scores.shape)
        if scores.size:
            described = np.ascontiguousarray(inputs(scores, totals, constants).T)
            _share(scores, described, self.hidden, self.output, constants["profiles"] > SCORES_READ, probability)
        return probability


@compiled
def _share(scores: Floats, described: Floats, hidden: Floats, output: Floats, more: bool, odds: Floats) -> None:
    """Loops, where a matrix product might round a row differently in another batch."""
    read, logs = min(SCORES_READ, scores.shape[1]), np.empty(OUTPUTS)
    for row in range(len(scores)):
        _network(described[row], hidden, output, logs)
        sharpness, listed, later = math.exp(-logs[0]), 0.0, 0.0
        for rank in range(scores.shape[1]):
            odds[row, rank] = 1 / (1 + (scores[row, 0] - scores[row, rank]) * sharpness) ** TAIL_POWER
            listed += odds[row, rank] * (rank < read)
            later += odds[row, rank] * (rank >= read)
        rest = math.exp(logs[1]) * odds[row, read - 1] * more
        total = listed + rest + math.exp(logs[2])
        for rank in range(scores.shape[1]):
            odds[row, rank] *= (rest / later if rank >= read and later > rest else 1) / total


@compiled
def _network(described: Floats, hidden: Floats, output: Floats, logs: Floats) -> None:
    logs[:] = 0
    for unit in range(INPUTS + HIDDEN):
        if unit < INPUTS:
            value = described[unit]
        else:
            value = 0.0
            for at in range(INPUTS):
                value += hidden[unit - INPUTS, at] * described[at]
            value /= math.sqrt(1 + value * value)
        for at in range(OUTPUTS):
            logs[at] += output[at, unit] * value
    for at in range(OUTPUTS):
        logs[at] = min(max(logs[at], -_LARGEST_LOG), _LARGEST_LOG)
