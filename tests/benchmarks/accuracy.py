"""Top-1 accuracy and calibration error of the live models: the figures of docs/models.md.

    python -m tests.benchmarks.accuracy                              # simulated galleries of 50 to 10,000
    python -m tests.benchmarks.accuracy --subscribers 1000000 --profile-days 1 --trace-days 1
    python -m tests.benchmarks.accuracy --real reality.csv foursquare.csv

Each real set's second pair of months is scored, with the first beside it. Nothing was fitted on the second pair, or on
this seed of the simulator.
"""

import argparse

import numpy as np

from cellprint.audit.attack import NOBODY, Attack
from cellprint.audit.linking import trace_limit
from cellprint.audit.statistics import rate, reliability
from cellprint.audit.whatif import assigned
from cellprint.models import MODELS
from cellprint.times import DAY_S
from tests.benchmarks.measure import print_table
from tests.benchmarks.pairs import FOURSQUARE, REALITY, read, real, simulated

REMOVALS = 20
FEWEST_TRACES = 1000
LARGEST_ASSIGNMENT = 2000


def horizons_of(pair):
    names = ("1h", "1d", "1w", "end") if pair.length_s > 7 * DAY_S else ("1h", "end")
    return {name: pair.traces(name).sample(trace_limit(len(pair.profiles)), np.random.default_rng(0)) for name in names}


def written(found):
    return f"{100 * found.share:.1f} ({100 * found.low:.0f}-{100 * found.high:.0f})"


def accuracy_rows(pair, horizons):
    attacks = {model: Attack(model, pair.profiles) for model in ("sequence", "smoothed")}
    for name, traces in horizons.items():
        traces = traces[attacks["smoothed"].owners(traces) != NOBODY]
        paper, ours = (rate(attack.rank(traces, deep=False).right, traces.device) for attack in attacks.values())
        whole = name == "end" and len(pair.profiles) <= LARGEST_ASSIGNMENT
        worst = written(assigned(attacks["smoothed"], traces)) if whole else ""
        fewer = f"{(ours.share - paper.share) / (1 - paper.share):.0%}" if paper.share < 1 else ""
        yield [pair.name, name, len(traces), written(paper), written(ours), fewer, worst]


def errors(attack, traces):
    """Return the calibration error of all traces with a candidate, and of those whose device has a profile."""
    outcome = attack.rank(traces, deep=False)
    answered = outcome.first != NOBODY
    chosen = (answered, answered & (outcome.owner != NOBODY))
    return [reliability(outcome.probability[rows], outcome.right[rows]).error for rows in chosen]


def calibration_rows(pair, horizons):
    horizons = {name: traces for name, traces in horizons.items() if len(traces) >= FEWEST_TRACES}
    for model in MODELS:
        removed = []
        for seed in range(REMOVALS if len(pair.profiles) <= LARGEST_ASSIGNMENT else 1):
            attack = Attack(model, pair.less_a_fifth(seed).profiles)
            removed.append({name: errors(attack, traces)[0] for name, traces in horizons.items()})
        attack = Attack(model, pair.profiles)
        for name, traces in horizons.items():
            found = [*errors(attack, traces), np.mean([each[name] for each in removed])]
            absent = f"{np.mean(attack.owners(traces) == NOBODY):.0%}"
            yield [pair.name, model, name, absent, *(f"{error:.3f}" for error in found)]


def pairs(options):
    if options.real:
        for name, path, days in zip(("Reality", "Foursquare"), options.real, (REALITY, FOURSQUARE), strict=True):
            moves = read(path)
            yield from (real(f"{name}, pair {first + 1}", moves, days[first : first + 3]) for first in (0, 1))
    else:
        yield from (simulated(size, options.profile_days, options.trace_days, seed=11) for size in options.subscribers)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--real", nargs=2, metavar=("REALITY", "FOURSQUARE"))
    parser.add_argument("--subscribers", nargs="+", type=int, default=[50, 1000, 10_000])
    parser.add_argument("--profile-days", type=int, default=14)
    parser.add_argument("--trace-days", type=int, default=14)
    accuracy, calibration = [], []
    for pair in pairs(parser.parse_args()):
        horizons = horizons_of(pair)
        accuracy.extend(accuracy_rows(pair, horizons))
        calibration.extend(calibration_rows(pair, horizons))
    columns = ["data", "horizon", "traces", "sequence", "smoothed", "fewer errors", "one to one"]
    print_table("Top-1 in %, with 95% intervals", columns, accuracy)
    columns = ["data", "model", "horizon", "no profile", "all traces", "those with a profile", "a fifth removed"]
    print_table("Expected calibration error", columns, calibration)


if __name__ == "__main__":
    main()
