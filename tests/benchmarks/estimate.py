"""The error of `estimate` beside that of `count`, and how much of a one-off crowd it shows."""

import argparse
import time

import numpy as np

from cellprint.publishing.estimate import Estimator
from cellprint.publishing.grid import Grid
from cellprint.publishing.laplace import add_noise
from cellprint.publishing.noise import release, window_scale
from cellprint.settings import Settings
from cellprint.simulation.city import City
from tests.benchmarks.measure import print_table
from tests.support.noise import crowd_share
from tests.support.presence import hourly_presence

TRIALS = 200


def main(subscribers, days, seed):
    city, settings = City(subscribers, seed), Settings()
    grid = Grid.of(8, city.plan)
    estimator, errors, crowds, own_s = Estimator(len(grid), settings), [], [], []
    trials = np.bincount(np.random.default_rng(seed).integers(7 * 24, days * 24, TRIALS), minlength=days * 24)
    for window, (start_s, _, hexagon) in enumerate(hourly_presence(city, grid, days)):
        truth = np.bincount(hexagon, minlength=len(grid))
        noisy, began_s = add_noise(truth, window_scale(settings)), time.thread_time()
        made = release(truth, start_s, settings, estimator, lambda *_, noisy=noisy: noisy)
        own_s.append(time.thread_time() - began_s)
        crowds += (
            [crowd_share(estimator, truth, start_s, settings, trials[window])] * trials[window]
            if trials[window]
            else []
        )
        began_s = time.thread_time()
        estimator.update(made)
        own_s[-1] += time.thread_time() - began_s
        errors.append([np.abs(values - truth)[truth > 0].mean() for values in (made.count, made.estimate)])
    periods = {"day 1": slice(0, 24), "days 2 to 7": slice(24, 7 * 24), f"days 8 to {days}": slice(7 * 24, None)}
    means = {name: np.mean(errors[windows], axis=0) for name, windows in periods.items()}
    print_table(
        f"Mean absolute error in occupied hexagons: {subscribers:,} subscribers, {len(grid):,} hexagons",
        ["period", "count", "estimate", "ratio"],
        [[name, count, estimate, estimate / count] for name, (count, estimate) in means.items()],
    )
    print(f"A crowd of ten noise scales shows at {np.mean(crowds):.0%} of its size, over {len(crowds)} trials.")
    print(f"A window takes {1000 * np.median(own_s):.2f} ms of CPU besides OpenDP's draw.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subscribers", type=int, default=50_000)
    parser.add_argument("--days", type=int, default=14, help="At least 8.")
    parser.add_argument("--seed", type=int, default=1)
    main(**vars(parser.parse_args()))
