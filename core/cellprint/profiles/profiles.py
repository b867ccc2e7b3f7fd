"""Sealed profiles: how often each device made each observation."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from cellprint.arrays import Int32s, Int64s, Snapshot, Texts, compiled, distinct
from cellprint.profiles.observations import TRANSITION, renumber_cells, unpack
from cellprint.tables.hashing import text_keys
from cellprint.tables.numbering import positions_in

Counts: TypeAlias = "csr_array[np.int32, tuple[int, int]]"
PART = 1024


@dataclass(frozen=True)
class Profiles:
    """`counts` has a row for each of `devices` and a column for each of `observations`, in 8 bytes an entry.

    Devices and cells are sorted by their UTF-8 bytes, and observation keys by value; every cell and observation is in
    use. So the same events give the same arrays, however they were batched or partitioned.
    """

    devices: Texts
    cells: Texts
    observations: Int64s
    counts: Counts

    def __len__(self) -> int:
        return len(self.devices)

    @classmethod
    def merge(cls, shards: Sequence[Self]) -> Self:
        """Join shards, which may be in any order inside. A device that is in several has its counts summed."""
        if not shards:
            nothing, no_entries = pa.array([], pa.string()), np.empty(0, np.int32)
            counts = counts_from(np.zeros(1, np.int64), no_entries, no_entries, 0)
            return cls(nothing, nothing, np.empty(0, np.int64), counts)
        cells, observations, columns = _merge_observations(shards)
        devices, rows = _merge_texts([shard.devices for shard in shards])
        sizes = np.zeros(len(devices) + 1, np.int64)
        for shard, row in zip(shards, rows, strict=True):
            sizes[row + 1] += np.diff(shard.counts.indptr)
        offsets = np.cumsum(sizes)
        indices, data, filled = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int32), offsets.copy()
        for shard, row, column in zip(shards, rows, columns, strict=True):
            part = shard.counts
            _place(part.indptr.astype(np.int64), column[part.indices], np.array(part.data), row, filled, indices, data)
        counts = counts_from(offsets, indices, data, len(observations))
        counts.sum_duplicates()
        return cls(devices, cells, observations, counts)

    def without(self, devices: Texts) -> Self:
        """Return the profiles as they would be had these devices sent nothing."""
        kept = np.flatnonzero(~np.isin(text_keys(self.devices), text_keys(devices)))
        return self.merge([type(self)(self.devices.take(kept), self.cells, self.observations, self.counts[kept])])

    def parts(self) -> Iterator[Counts]:
        """Yield the counts of `PART` devices at a time, so that work on them needs little memory."""
        counts = self.counts
        for start in range(0, len(self), PART):
            offsets = counts.indptr[start : start + PART + 1]
            entries = slice(offsets[0], offsets[-1])
            yield counts_from(offsets - offsets[0], counts.indices[entries], counts.data[entries], counts.shape[1])

    def digest(self) -> str:
        """Return a hash that only someone who holds these profiles can compute."""
        digest = hashlib.sha256()
        for part in (text_keys(self.devices), text_keys(self.cells), self.observations, self.counts.indices):
            digest.update(part.data)
        digest.update(self.counts.data.data)
        return digest.hexdigest()

    def snapshot(self) -> Snapshot:
        """Return the arrays, which are never changed and so are not copied."""
        counts = {"offsets": self.counts.indptr, "columns": self.counts.indices, "counts": self.counts.data}
        return {"devices": self.devices, "cells": self.cells, "observations": self.observations, **counts}

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        """Wrap a snapshot's arrays without copying them."""
        observations = snapshot["observations"]
        counts = counts_from(snapshot["offsets"], snapshot["columns"], snapshot["counts"], len(observations))
        return cls(snapshot["devices"], snapshot["cells"], observations, counts)


def counts_from(offsets: Int64s, columns: Int32s, counts: Int32s, width: int) -> Counts:
    """Wrap rows of entries as a matrix. Narrow offsets keep scipy from widening the columns to match them."""
    narrow = offsets.astype(np.int32) if offsets[-1] < 2**31 else offsets
    return csr_array((counts, columns, narrow), shape=(len(offsets) - 1, width))


def _merge_texts(parts: Sequence[Texts]) -> tuple[Texts, list[Int64s]]:
    """Return the sorted distinct texts, and where each part's texts are among them."""
    joined = pa.concat_arrays(parts)
    ranks = pc.rank(joined, tiebreaker="dense").to_numpy().astype(np.int64) - 1
    merged = joined.take(np.unique(ranks, return_index=True)[1])
    return merged, np.split(ranks, np.cumsum([len(part) for part in parts[:-1]], dtype=np.int64))


def _merge_observations(shards: Sequence[Profiles]) -> tuple[Texts, Int64s, list[Int32s]]:
    """Return the cells and observations in use, and the new column of each shard's old columns."""
    used, used_cells = [], []
    for shard in shards:
        in_use = np.zeros(len(shard.observations), np.bool_)
        in_use[shard.counts.indices] = True
        kind, cell, second = unpack(shard.observations[in_use])
        used.append(in_use)
        used_cells.append(distinct(np.concatenate([cell, second[kind == TRANSITION]])))
    cells, ranks = _merge_texts([shard.cells.take(old) for shard, old in zip(shards, used_cells, strict=True)])
    keys = []
    for shard, old, new in zip(shards, used_cells, ranks, strict=True):
        new_number = np.zeros(len(shard.cells), np.int64)
        new_number[old] = new
        keys.append(renumber_cells(shard.observations, new_number))
    observations = distinct(np.concatenate([part[in_use] for part, in_use in zip(keys, used, strict=True)]))
    return cells, observations, [positions_in(observations, part) for part in keys]


@compiled
def _place(
    offsets: Int64s, columns: Int32s, counts: Int32s, rows: Int64s, filled: Int64s, to_columns: Int32s, to: Int32s
) -> None:
    for row in range(len(rows)):
        at = filled[rows[row]]
        for entry in range(offsets[row], offsets[row + 1]):
            to_columns[at], to[at] = columns[entry], counts[entry]
            at += 1
        filled[rows[row]] = at
