"""Densities of cosine similarity, and how two of them overlap: Figures 1-4 and Tables 3 and 7 of the paper."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from cellprint.arrays import Floats

STEPS = 200
"""A density is given at the middle of each of this many equal steps from 0 to 1."""
_NARROWEST = 0.01
_NEGLIGIBLE_AREA = 0.005


def density(similarities: Floats) -> Floats:
    """Return a Gaussian kernel estimate with Scott's bandwidth, reflected at 0 and 1 so that its area is one."""
    heights, _ = np.histogram(similarities, STEPS, (0.0, 1.0), density=True)
    bandwidth = max(float(similarities.std()) * len(similarities) ** -0.2, _NARROWEST)
    return gaussian_filter1d(heights, bandwidth * STEPS, mode="reflect")


@dataclass(frozen=True)
class Densities:
    """The similarity of traces to their `own` profiles, and to `other` profiles.

    The curves cross at `intersection`, and `own_above` and `other_above` are their areas from there to 1. Of several
    crossings, it is the one at which `own_above` leads by most or, if it never leads, trails by most. `distance` is
    that between the two peaks.
    """

    own: list[float]
    other: list[float]
    intersection: float
    own_above: float
    other_above: float
    distance: float


def compare(own: Floats, other: Floats) -> Densities | None:
    """Estimate both densities, or return None if either has fewer than two values."""
    if min(len(own), len(other)) < 2:
        return None
    curves = np.array([density(own), density(other)])
    above = np.cumsum(curves[:, ::-1], axis=1)[:, ::-1] / STEPS
    lead = above[0] - above[1]
    gap = lead if lead.max() > _NEGLIGIBLE_AREA else -lead
    widest = np.flatnonzero(gap >= gap.max() - 1e-9)
    crossing = int(widest[len(widest) // 2])
    own_above, other_above = np.clip(above[:, crossing], 0, 1).tolist()
    own_curve, other_curve = curves.round(4).tolist()
    distance = float(np.ptp(curves.argmax(axis=1))) / STEPS
    return Densities(own_curve, other_curve, crossing / STEPS, own_above, other_above, distance)
