"""The location profile of De Mulder et al. (2008), and their first indicator (equation 3)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from cellprint.arrays import Floats, Int64s, Texts
from cellprint.audit.clusters import cosines
from cellprint.audit.stationary import stationary
from cellprint.models.base import Weights, entry_rows, grouped, grouping
from cellprint.models.sequence import transitions
from cellprint.profiles.observations import UNKNOWN_CELL, renumber_cells, unpack
from cellprint.profiles.profiles import Profiles
from cellprint.tables.numbering import positions_among, positions_in

_NONE = csr_array((0, 0))


@dataclass(frozen=True)
class Chains:
    """A row for each subject: `residence` is its stationary share of each cell, and `flow` is that times p_ij.

    The indicator of a trace and a profile is the dot product of their flows. A subject that never moves has neither.
    """

    cells: Texts
    transitions: Int64s
    residence: Weights
    flow: Weights

    @classmethod
    def of(cls, profiles: Profiles) -> Self:
        """Solve each profile's chain."""
        keys, columns = transitions(profiles)
        parts = [_solve(grouped(part, columns, len(keys)), keys, len(profiles.cells)) for part in profiles.parts()]
        residence, flow = (csr_array(vstack(part)) for part in zip(*parts, strict=True)) if parts else (_NONE, _NONE)
        return cls(profiles.cells, keys, residence, flow)

    def flow_within(self, other: Self) -> Weights:
        """Return the flows with the columns of `other`; those that it lacks add nothing to an indicator."""
        keys = renumber_cells(self.transitions, positions_among(self.cells, other.cells, UNKNOWN_CELL).astype(np.int64))
        return self.flow @ grouping(positions_in(other.transitions, keys)[:, None], len(other.transitions))

    def similarity(self, other: Self) -> Floats:
        """Return the cosine similarity of each residence here with each of `other`."""
        cells = pa.concat_arrays([self.cells, other.cells]).unique()
        return cosines(
            *(c.residence @ grouping(positions_among(c.cells, cells)[:, None], len(cells)) for c in (self, other))
        )


def _solve(moves: Weights, keys: Int64s, cells: int) -> tuple[Weights, Weights]:
    _, origin, target = unpack(keys[moves.indices])
    subject = entry_rows(moves)
    states, ends = np.unique([subject * cells + origin, subject * cells + target], return_inverse=True)
    source, destination = ends.reshape(2, -1)
    counts = csr_array((moves.data, (source, destination)), shape=(len(states), len(states)))
    share = stationary(counts, states // cells)
    flow = share[source] * moves.data / counts.sum(axis=1)[source]
    residence = csr_array((share, np.divmod(states, cells)), shape=(moves.shape[0], cells))
    return residence, csr_array((flow, moves.indices, moves.indptr), shape=moves.shape)
