"""Repeatable noise for tests, and the measure of how well a crowd shows in the estimate."""

import math

import numpy as np

from cellprint.publishing.laplace import add_noise
from cellprint.publishing.noise import release, window_scale


def seeded_noise(seed):
    """Return a source of discrete Laplace noise: the difference of two geometric draws."""
    rng = np.random.default_rng(seed)

    def draw(counts, scale):
        up, down = rng.geometric(-math.expm1(-1 / scale), (2, len(counts)))
        return counts + up - down

    return draw


def crowd_share(estimator, true_counts, window_start_s, settings, trials, draw=add_noise):
    """Put ten noise scales of devices in a random hexagon, and return the mean share that the estimate shows."""
    rng, crowd, shares = np.random.default_rng(window_start_s), round(10 * window_scale(settings)), []
    for hexagon in rng.integers(len(true_counts), size=trials):
        crowded = true_counts.copy()
        crowded[hexagon] += crowd
        estimate = release(crowded, window_start_s, settings, estimator, draw).estimate
        shares.append((estimate[hexagon] - true_counts[hexagon]) / crowd)
    return np.mean(shares)
