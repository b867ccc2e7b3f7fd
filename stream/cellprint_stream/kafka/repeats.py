"""Tells the records that a recovery has repeated from new ones, in bounded memory."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from cellprint.tables.hashing import text_keys

from cellprint.arrays import Bools, Int64s, compiled
from cellprint_stream.kafka.records import Records


class Repeats:
    """Remembers a 64-bit hash of at least the last `remember` distinct records, in at most 64 bytes for each.

    A record repeats another if both its key and its value do, so a key with two values would show twice.
    """

    def __init__(self, remember: int) -> None:
        self._remember = remember
        self._newer, self._older, self._count = np.zeros(1, np.int64), np.zeros(1, np.int64), 0

    def fresh(self, records: Records) -> Bools:
        """Return which records have not been seen before, and remember them."""
        if self._count >= self._remember:
            self._newer, self._older, self._count = np.zeros(1, np.int64), self._newer, 0
        self._make_room(self._count + len(records))
        both = pc.binary_join_element_wise(records.keys, records.values, b"\n", null_handling="replace")
        hashes = text_keys(both.view(pa.string()))
        fresh = _insert(np.where(hashes == 0, 1, hashes), self._newer, self._older)
        self._count += int(fresh.sum())
        return fresh

    def _make_room(self, count: int) -> None:
        if 4 * count > 3 * len(self._newer):
            known = self._newer[self._newer != 0]
            self._newer = np.zeros(1 << (count * 4 // 3).bit_length(), np.int64)
            _insert(known, self._newer, np.zeros(1, np.int64))


@compiled
def _slot(table: Int64s, key: int) -> int:
    slot = key & (len(table) - 1)
    while table[slot] != 0 and table[slot] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@compiled
def _insert(keys: Int64s, newer: Int64s, older: Int64s) -> Bools:
    fresh = np.zeros(len(keys), np.bool_)
    for row, key in enumerate(keys):
        slot = _slot(newer, key)
        if newer[slot] == 0 and older[_slot(older, key)] == 0:
            newer[slot], fresh[row] = key, True
    return fresh
