"""Tells the records that a recovery has repeated from new ones, in bounded memory."""

import pyarrow as pa
import pyarrow.compute as pc

from cellprint.arrays import Int64s
from cellprint.tables.hashing import text_keys
from cellprint.tables.numbering import KeyNumbers, first_rows
from cellprint_stream.kafka.records import Records


class Repeats:
    """Remembers a 64-bit hash of the last `remember` distinct records, and of at most half as many again.

    A record repeats another if both its key and its value do, so a key with two values would show twice.
    """

    def __init__(self, remember: int) -> None:
        self._remember = remember
        self._seen = KeyNumbers()

    def __len__(self) -> int:
        return len(self._seen)

    def fresh_rows(self, records: Records) -> Int64s:
        """Return the rows that have not been seen before, and remember them."""
        if 2 * len(self) > 3 * self._remember:
            self._seen = KeyNumbers(self._seen.keys[-self._remember :])
        both = pc.binary_join_element_wise(records.keys, records.values, b"\n", null_handling="replace")
        known = len(self)
        return first_rows(self._seen.number(text_keys(both.view(pa.string()))), known)
