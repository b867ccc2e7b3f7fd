"""The events of a sample of devices, held in memory as numbers."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from cellprint.arrays import Bools, Int32s, Int64s, Texts
from cellprint.feed.events import EventBatch
from cellprint.tables.numbering import positions_among

NO_PSEUDONYM = -1


@dataclass(frozen=True)
class Moves:
    """Events in time order. `device` and `cell` are positions in the sorted `devices` and in `cells`."""

    devices: Texts
    cells: Texts
    device: Int32s
    pseudonym: Int32s
    ts_ms: Int64s
    cell: Int32s

    @classmethod
    def collect(cls, batches: Iterable[EventBatch], devices: Texts) -> Self:
        """Keep the events of `devices`, which are sorted."""
        kept = []
        for batch in batches:
            device = positions_among(batch.device, devices)
            rows = np.flatnonzero(device >= 0)
            texts = (column.take(rows).dictionary_encode() for column in (batch.pseudonym, batch.cell))
            kept.append((device[rows], batch.ts_ms[rows], *texts))
        numbers, ts_ms, pseudonym, cell = zip(*kept, strict=True)
        pseudonyms, cells = (pa.chunked_array(column).combine_chunks() for column in (pseudonym, cell))
        return cls(
            devices,
            cells.dictionary,
            np.concatenate(numbers),
            pseudonyms.indices.fill_null(NO_PSEUDONYM).to_numpy(),
            np.concatenate(ts_ms),
            cells.indices.to_numpy(),
        )

    def __len__(self) -> int:
        return len(self.ts_ms)

    def __getitem__(self, rows: slice | Bools) -> Self:
        columns = {name: getattr(self, name)[rows] for name in ("device", "pseudonym", "ts_ms", "cell")}
        return replace(self, **columns)

    def between(self, from_s: int, until_s: int) -> Self:
        """Select the events from one instant up to another."""
        return self[slice(*np.searchsorted(self.ts_ms, [from_s * 1000, until_s * 1000]))]
