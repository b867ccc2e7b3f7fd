"""The inverted index: for each feature, the profiles that have a weight for it.

Weights are fixed-point integers, because integer sums do not depend on their order: a running score equals a fresh
scan bit for bit. Profiles are cut into blocks whose scores fit in a core's cache.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cellprint.arrays import Int32s, Int64s, compiled
from cellprint.models.base import SCALE, Weights
from cellprint.profiles.profiles import PART

BLOCK = 65_536


class Index(NamedTuple):
    """In block `b`, feature `f` has the postings from `offsets[b, f]` up to `offsets[b, f + 1]`.

    A posting is a profile's position within its block, in rising order, and its weight. `reach` is each feature's
    weight furthest from zero.
    """

    offsets: Int64s
    profile: NDArray[np.uint16]
    weight: Int32s
    reach: Int32s

    @classmethod
    def frozen(cls, **arrays: NDArray[Any]) -> "Index":
        """Make the arrays read-only, as memory-mapped ones are, so that one compiled kernel serves both."""
        views = {name: array.view() for name, array in arrays.items()}
        for view in views.values():
            view.flags.writeable = False
        return cls(**views)


def invert(parts: Iterator[Weights], features: int) -> Index:
    """Index weights that come `PART` profiles at a time."""
    offsets, reach = [], np.zeros(features, np.int32)
    profile, weight = np.empty(0, np.uint16), np.empty(0, np.int32)
    while block := [_rounded(part) for part in islice(parts, BLOCK // PART)]:
        ends = np.zeros(features + 1, np.int64)
        for _, columns, units in block:
            _count(columns, units, ends[1:], reach)
        offsets.append(len(profile) + np.cumsum(ends))
        # Growing in place lets the allocator remap pages, where joining the blocks would hold everything twice.
        profile.resize(offsets[-1][-1], refcheck=False)
        weight.resize(offsets[-1][-1], refcheck=False)
        filled = offsets[-1].copy()
        for number, part in enumerate(block):
            _place(*part, number * PART, filled, profile, weight)
    table = np.array(offsets, np.int64).reshape(len(offsets), features + 1)
    return Index.frozen(offsets=table, profile=profile, weight=weight, reach=reach)


def _rounded(weights: Weights) -> tuple[Int32s, Int32s, Int32s]:
    return weights.indptr, weights.indices.copy(), np.rint(weights.data * SCALE).astype(np.int32)


@compiled
def _count(columns: Int32s, units: Int32s, postings: Int64s, reach: Int32s) -> None:
    for at in range(len(columns)):
        feature = np.uint32(columns[at])
        postings[feature] += 1
        reach[feature] = units[at] if abs(units[at]) > abs(reach[feature]) else reach[feature]


@compiled
def _place(
    starts: Int32s,
    columns: Int32s,
    units: Int32s,
    first: int,
    filled: Int64s,
    profile: NDArray[np.uint16],
    weight: Int32s,
) -> None:
    for row in range(len(starts) - 1):
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            to = np.uint64(filled[np.uint32(columns[at])])
            profile[to], weight[to] = first + row, units[at]
            filled[np.uint32(columns[at])] += 1
