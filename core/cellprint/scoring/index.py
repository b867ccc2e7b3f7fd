"""The inverted index: for each feature, the profiles that have a weight for it.

Weights are fixed-point integers, because integer sums do not depend on their order: a running score equals a fresh
scan bit for bit. Profiles are cut into blocks whose scores fit in a core's cache.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cellprint.arrays import Int32s, Int64s
from cellprint.models.base import Weights

SCALE = 1 << 17
"""Units of weight in a score of 1. Rounding costs under 4e-6 a feature."""
BLOCK = 32_768


class Index(NamedTuple):
    """In block `b`, feature `f` has the postings from `offsets[b, f]` up to `offsets[b, f + 1]`.

    A posting is a profile's position within its block, in rising order, and its weight. `reach` is each feature's
    largest absolute weight.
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


def invert(blocks: Iterable[Weights], features: int) -> Index:
    """Index weights that come `BLOCK` profiles at a time."""
    offsets, reach = [], np.zeros(features, np.int32)
    profile, weight = np.empty(0, np.uint16), np.empty(0, np.int32)
    for block in blocks:
        postings, start = block.tocsc(), len(profile)
        offsets.append(postings.indptr.astype(np.int64) + start)
        # Growing in place lets the allocator remap pages, where joining the blocks would hold everything twice.
        profile.resize(start + postings.nnz, refcheck=False)
        weight.resize(start + postings.nnz, refcheck=False)
        profile[start:], weight[start:] = postings.indices, np.rint(postings.data * SCALE)
        used = np.flatnonzero(np.diff(postings.indptr))
        reach[used] = np.maximum(reach[used], np.maximum.reduceat(np.abs(weight[start:]), postings.indptr[used]))
    table = np.array(offsets, np.int64).reshape(len(offsets), features + 1)
    return Index.frozen(offsets=table, profile=profile, weight=weight, reach=reach)
