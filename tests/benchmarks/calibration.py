"""Fits the coefficients in cellprint/models/fitted.py, on each real set's first pair of months and on the simulator.

    python -m tests.benchmarks.calibration reality.csv foursquare.csv > fitted.py

Each pair is scored as it is, and with a random fifth of the profiles removed; the two count equally. Both get the same
gallery constants, blurred, or the network would learn to tell them apart by the gallery's size.
`tests.benchmarks.accuracy` measures the result.
"""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from cellprint.audit.attack import NOBODY, Attack, score_live
from cellprint.models import MODELS
from cellprint.models.calibration import HIDDEN, INPUTS, OUTPUTS, SCORES_READ, TAIL_POWER, Calibration, inputs
from cellprint.profiles.observations import TRANSITION
from tests.benchmarks.pairs import FOURSQUARE, REALITY, read, real, simulated

TRACES = 800
RIDGE = 1e-4
BLUR = 0.25


@dataclass(frozen=True)
class Cases:
    """A column for each trace."""

    described: np.ndarray
    gaps: np.ndarray
    owned: np.ndarray
    weight: np.ndarray


def training_pairs(reality_path, foursquare_path):
    """Yield the real sets as they are and made smaller, sparser, coarser and finer, each with its weight."""
    reality, foursquare = read(reality_path), read(foursquare_path)
    for _ in range(8):
        yield real("", reality, REALITY[:3]), 1.25
    for _ in range(4):
        yield real("", foursquare, FOURSQUARE[:3]), 2
    for seed in range(3):
        yield real("", reality, REALITY[:3], devices=20, seed=seed), 0.5
        yield real("", reality, REALITY[:3], kept=(0.3, 0.05, 0.01)[seed], seed=seed), 1
        yield real("", foursquare, FOURSQUARE[:3], devices=(30, 100, 300)[seed], seed=seed), 1
        yield simulated(40, 28, 28, seed=seed), 0.3
    yield real("", reality, ("2004-09-24", *REALITY[1:3])), 1
    for resolution in (7, 9):
        yield real("", read(foursquare_path, resolution), FOURSQUARE[:3]), 1
    for city in ((400, 28, 28), (400, 3, 7), (1000, 28, 28, 0.05), (5000, 7, 7), (20_000, 7, 7, 0.1), (100_000, 2, 2)):
        yield simulated(*city, seed=7), 1
    yield simulated(20_000, 21, 7, seed=7), 1


def cases_of(pair, model, weight, seed):
    rng = np.random.default_rng(seed)
    attacks = [Attack(model, profiles) for profiles in (pair.profiles, pair.less_a_fifth(seed).profiles)]
    for horizon in ("1h", "6h", "1d", "1w", "end"):
        traces = pair.traces(horizon).sample(TRACES, rng)
        for attack in attacks:
            ranked = score_live(attack.gallery, traces)[1]
            rows = ranked.candidate[:, 0] != NOBODY
            scores = (ranked.score - MODELS[model].per_transition * ranked.totals[:, TRANSITION, None])[rows]
            described = inputs(scores, ranked.totals[rows], attacks[1].gallery.constants)
            owned = (ranked.candidate == attack.owners(traces)[:, None])[rows]
            yield Cases(described, (scores[:, :1] - scores).T, owned.T, np.full(rows.sum(), weight))


def loss(numbers, cases):
    """Return the mean log loss of the outcome (which candidate is the owner, or none) and its gradient."""
    shaped = Calibration.of(numbers)
    hidden, output = shaped.hidden.astype(np.float32), shaped.output.astype(np.float32)
    raw = hidden @ cases.described
    slope = 1 / np.sqrt(1 + raw * raw)
    units = np.vstack([cases.described, raw * slope])
    logs = np.clip(output @ units, -12, 12)
    scaled = cases.gaps * np.exp(-logs[0])
    odds = np.exp(-TAIL_POWER * np.log1p(scaled)) + 1e-20
    odds = np.vstack([odds, np.exp(logs[1]) * odds[-1], np.exp(logs[2])])
    happened = odds * np.vstack([cases.owned, *[~cases.owned.any(axis=0)] * 2])
    pull = (odds / odds.sum(axis=0) - happened / happened.sum(axis=0)) * cases.weight
    pull[SCORES_READ - 1] += pull[SCORES_READ]
    by_log = np.vstack([(pull[:SCORES_READ] * TAIL_POWER * scaled / (1 + scaled)).sum(axis=0), pull[SCORES_READ:]])
    by_unit = output[:, INPUTS:].T @ by_log * (slope * slope * slope)
    gradient = np.concatenate([(by_unit @ cases.described.T).ravel(), (by_log @ units.T).ravel()])
    mean = (np.log(odds.sum(axis=0) / happened.sum(axis=0)) * cases.weight).sum(dtype=np.float64)
    return mean + RIDGE * numbers @ numbers, gradient + 2 * RIDGE * numbers


def fit(parts):
    joined = {name: np.concatenate([vars(part)[name] for part in parts], axis=-1) for name in vars(parts[0])}
    constants = joined["described"][-3:]
    constants += np.random.default_rng(0).normal(0, BLUR, constants.shape)
    joined["weight"] = joined["weight"] / joined["weight"].sum()
    cases = Cases(
        **{name: np.ascontiguousarray(a, bool if name == "owned" else np.float32) for name, a in joined.items()}
    )
    start = np.random.default_rng(0).normal(0, 0.2, HIDDEN * INPUTS + OUTPUTS * (INPUTS + HIDDEN))
    return minimize(loss, start, (cases,), "L-BFGS-B", jac=True, options={"maxiter": 400, "maxcor": 40}).x


def source(coefficients):
    text = '"""Each model\'s `Calibration`, as written by `python -m tests.benchmarks.calibration`."""\n'
    for model, numbers in coefficients.items():
        rows = (" ".join(f"{number:.3f}," for number in numbers[at : at + 14]) for at in range(0, len(numbers), 14))
        text += f"\n{model.upper()} = (\n" + "".join(f"    {row}\n" for row in rows) + ")  # fmt: skip\n"
    return text


def main(reality_path, foursquare_path):
    parts = {model: [] for model in MODELS}
    for seed, (pair, weight) in enumerate(training_pairs(reality_path, foursquare_path)):
        for model in MODELS:
            parts[model].extend(cases_of(pair, model, weight, seed))
    print(source({model: fit(cases) for model, cases in parts.items()}), end="")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else print(__doc__)
