"""Districts, cells, and which cell serves each spot. A place is `x + iy`, in metres from the centre."""

import math
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from cellprint.arrays import Floats, Int32s

Places: TypeAlias = NDArray[np.complex128]

_COVERAGE_SHARE = 0.4
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_PIXELS_ACROSS_CELL = 12


def scatter(rng: np.random.Generator, count: int) -> Places:
    """Draw places from the standard normal distribution in the plane."""
    return rng.standard_normal(2 * count).view(np.complex128)


def fold(places: Places, radius_m: float) -> Places:
    """Mirror the places beyond the city's edge back inside, so that none pile up on it."""
    return np.asarray(places / np.maximum(np.abs(places) / radius_m, 1) ** 2)


@dataclass(frozen=True)
class Districts:
    """Bell-shaped districts of one kind; the k-th draws a share proportional to 1/k^`skew`."""

    centres: Places
    spread_m: float
    skew: float
    radius_m: float

    def draw(self, rng: np.random.Generator, count: int) -> Places:
        """Draw places in the districts."""
        centres = self.centres[ranked(rng, len(self.centres), self.skew, count)]
        return fold(centres + self.spread_m * scatter(rng, count), self.radius_m)


def ranked(rng: np.random.Generator, choices: int, skew: float, count: int) -> NDArray[np.int64]:
    """Draw positions below `choices` by Zipf's law with exponent `skew`."""
    weights = np.arange(1, choices + 1) ** -skew
    return rng.choice(choices, count, p=weights / weights.sum())


@dataclass(frozen=True)
class Town:
    """A round city. `serving` is a square raster over it, of the nearest cell; `reach_m` is each cell's size."""

    radius_m: float
    housing: Districts
    business: Districts
    nightlife: Districts
    cells: Places
    reach_m: Floats
    serving: Int32s
    venues: Places

    @classmethod
    def build(cls, rng: np.random.Generator, cells: int, radius_m: float) -> Self:
        """Lay an even layer of cells for coverage, and add the rest where people live, work and go out."""
        housing = Districts(_spiral(rng, 14, 0.85 * radius_m), 0.17 * radius_m, 0.3, radius_m)
        business = Districts(_spiral(rng, 5, 0.7 * radius_m), 0.08 * radius_m, 1.3, radius_m)
        nightlife = Districts(_spiral(rng, 4, 0.6 * radius_m)[1:], 0.03 * radius_m, 0.7, radius_m)
        even = math.ceil(_COVERAGE_SHARE * cells)
        shares = rng.multinomial(cells - even, (0.55, 0.37, 0.08))
        busy = [kind.draw(rng, share) for kind, share in zip((housing, business, nightlife), shares, strict=True)]
        sites = rng.permutation(np.concatenate([_spiral(rng, even, radius_m), *busy]))
        reach_m, serving = _coverage(sites, radius_m)
        venues = fold(sites + 0.4 * reach_m * scatter(rng, cells), radius_m)
        return cls(radius_m, housing, business, nightlife, sites, reach_m, serving, venues)

    def venue_near(self, rng: np.random.Generator, anchors: Places, typical_m: float) -> Places:
        """Pick a venue for each anchor, mostly close by and sometimes across town. Each cell has one, shared by all."""
        spots = fold(
            anchors + typical_m * rng.lognormal(0, 0.8, len(anchors)) * scatter(rng, len(anchors)), self.radius_m
        )
        pixels = (spots / self.radius_m + 1 + 1j) * (len(self.serving) - 1) / 2
        cells: Int32s = self.serving[np.rint(pixels.real).astype(int), np.rint(pixels.imag).astype(int)]
        return self.venues[cells]


def _spiral(rng: np.random.Generator, count: int, radius_m: float) -> Places:
    """Spread places evenly over a disc, from its centre outwards, like the seeds of a sunflower but less tidily."""
    steps = np.arange(count)
    even = np.sqrt(steps / count) * np.exp(1j * (_GOLDEN_ANGLE * steps + rng.uniform(0, math.tau)))
    return fold(radius_m * (even + 0.15 / math.sqrt(count) * scatter(rng, count)), radius_m)


def _coverage(sites: Places, radius_m: float) -> tuple[Floats, Int32s]:
    tree = KDTree(sites.view(np.float64).reshape(-1, 2))
    neighbours_m, _ = tree.query(tree.data, k=[2, 3, 4])
    axis = np.linspace(-radius_m, radius_m, _PIXELS_ACROSS_CELL * math.isqrt(len(sites)))
    _, serving = tree.query(np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1))
    return np.mean(neighbours_m, axis=1) / 2, np.asarray(serving, np.int32)
