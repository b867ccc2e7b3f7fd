"""The rows that were set aside: counted, and kept on disk until they are written out."""

import os
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from cellprint.arrays import Bytes, Int64s
from cellprint_stream.codec.events import rejected_record
from cellprint_stream.codec.layout import format_source
from cellprint_stream.codec.rows import REASON_OF
from cellprint_stream.codec.values import as_texts
from cellprint_stream.files.database import Spool
from cellprint_stream.files.sources import Rows
from cellprint_stream.state.disk import writing


class RejectedRows:
    """`counts` rows by reason, and says where the `first` of each is."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.first: dict[str, str] = {}
        self._spool = Spool(pa.schema({"record": pa.large_binary()}))

    def add(self, rows: Rows, faults: Bytes) -> None:
        """Keep those of the rows that have a fault."""
        faulty = np.flatnonzero(faults)
        if not len(faulty):
            return
        for code, first, count in zip(*np.unique(faults[faulty], return_index=True, return_counts=True), strict=True):
            self.counts[REASON_OF[code]] += int(count)
            self.first.setdefault(REASON_OF[code], f"in row {rows.numbers[faulty[first]]} of {rows.origin}")
        origin = os.fsencode(rows.origin).decode(errors="replace")
        described = zip(faults[faulty].tolist(), rows.numbers[faulty].tolist(), _texts(rows, faulty), strict=True)
        records = [rejected_record(REASON_OF[code], text, file=origin, row=row) for code, row, text in described]
        self._spool.append(pa.record_batch([records], schema=self._spool.schema))

    def write(self, path: Path) -> None:
        """Write a line for each row, to a file that only its owner can read."""
        with writing(path) as file:
            for batch in self._spool:
                file.write(b"\n".join(batch["record"].to_pylist()) + b"\n")

    def close(self) -> None:
        """Free the disk space."""
        self._spool.close()


def _texts(rows: Rows, chosen: Int64s) -> list[bytes | None]:
    """The rows as written or, where only some columns were read, as an object of those."""
    if rows.texts is not None:
        return [rows.texts[row] for row in chosen.tolist()]
    columns = {
        format_source((path,)): as_texts(column.take(chosen)).to_pylist()
        for name, paths in rows.sources.items()
        for path, column in zip(paths, rows.fields[name], strict=True)
    }
    return [msgspec.json.encode(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]
