"""Dense numbers for keys and for texts, given out in order of first appearance."""

from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.arrays import Int32s, Int64s, Texts, compiled, grown
from cellprint.tables.hashing import text_keys

ABSENT = -1
"""The number of no key. The key -1 is never stored, and always has this number."""
_IN_STEP = 64


class KeyNumbers:
    """An open-addressing table from 64-bit keys to 0, 1, 2 and so on. It takes 16 to 26 bytes a key.

    >>> KeyNumbers().number(np.array([50, 7, 50, -1])).tolist()
    [0, 1, 0, -1]
    """

    def __init__(self, keys: Int64s | None = None) -> None:
        self._keys = np.empty(0, np.int64)
        self._slots = np.full(16, ABSENT, np.int32)
        self._size = 0
        if keys is not None:
            self.number(np.array(keys))

    def __len__(self) -> int:
        return self._size

    @property
    def keys(self) -> Int64s:
        """The key of each number. Later calls never change this array."""
        return self._keys[: self._size]

    def number(self, keys: Int64s) -> Int32s:
        """Return the number of each key, in the shape of `keys`, adding those that are new."""
        flat, numbers = keys.ravel(), np.empty(keys.size, np.int32)
        done = 0
        while done < len(flat):
            if self._size == len(self._keys):
                self._grow()
            taken, self._size = _number(flat[done:], numbers[done:], self._slots, self._keys, self._size)
            done += taken
        return numbers.reshape(keys.shape)

    def _grow(self) -> None:
        known = self.keys
        self._keys = grown(self._keys, max(256, 2 * self._size))
        self._slots = np.full(2 * len(self._keys), ABSENT, np.int32)
        _number(known.copy(), np.empty(len(known), np.int32), self._slots, self._keys, 0)


@compiled
def _number(keys: Int64s, numbers: Int32s, slots: Int32s, known: Int64s, size: int) -> tuple[int, int]:
    """Number keys until `known` is full; return how many were done, and the new size."""
    mask = np.uint64(len(slots) - 1)
    for row in range(len(keys)):
        key = keys[row]
        if key == ABSENT:
            numbers[row] = ABSENT
            continue
        mixed = np.uint64(key ^ (key >> 29)) * np.uint64(0x9E3779B97F4A7C15)
        slot = (mixed >> np.uint64(32)) & mask
        while slots[slot] != ABSENT and known[np.uint32(slots[slot])] != key:
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] == ABSENT:
            if size == len(known):
                return row, size
            slots[slot], known[size] = size, key
            size += 1
        numbers[row] = slots[slot]
    return len(keys), size


class TextNumbers:
    """Numbers for texts, which are told apart by `text_keys`.

    >>> cells = TextNumbers()
    >>> cells.number(pa.array(["B", "A", "B"])).tolist(), cells.texts.to_pylist()
    ([0, 1, 0], ['B', 'A'])
    """

    def __init__(self) -> None:
        self._numbers = KeyNumbers()
        self.texts: Texts = pa.array([], pa.string())

    @classmethod
    def of(cls, texts: Texts) -> Self:
        """Number distinct texts in the order given."""
        table = cls()
        table.number(texts)
        return table

    def __len__(self) -> int:
        return len(self._numbers)

    def number(self, texts: Texts) -> Int32s:
        """Return the number of each text, adding those that are new."""
        known = len(self)
        numbers = self._numbers.number(text_keys(texts))
        if len(self) > known:
            self.texts = pa.concat_arrays([self.texts, texts.take(first_rows(numbers, known))])
        return numbers


def first_rows(numbers: Int32s, known: int) -> Int64s:
    """Return where each number from `known` upwards first appears, given that they appear in rising order."""
    highest = np.maximum.accumulate(np.maximum(numbers, known - 1))
    return np.flatnonzero(np.diff(highest, prepend=known - 1))


def positions_in(ordered: Int64s, keys: Int64s) -> Int32s:
    """Return the position of each key in a sorted array, or `ABSENT`.

    >>> positions_in(np.array([3, 8]), np.array([8, 5])).tolist()
    [1, -1]
    """
    positions = np.full(keys.size, ABSENT, np.int32)
    if len(ordered):
        view = ordered.view()
        view.flags.writeable = False
        _search(view, keys.flatten(), positions)
    return positions.reshape(keys.shape)


@compiled
def _search(ordered: Int64s, keys: Int64s, positions: Int32s) -> None:
    """Bisect for many keys in step, so that their reads of a large array overlap."""
    for first in range(0, len(keys), _IN_STEP):
        wanted, low, size = keys[first : first + _IN_STEP], positions[first : first + _IN_STEP], len(ordered)
        low[:] = 0
        while size > 1:
            half = size // 2
            for at in range(len(wanted)):
                low[at] += half * (ordered[np.uint64(low[at] + half)] <= wanted[at])
            size -= half
        for at in range(len(wanted)):
            low[at] = low[at] if ordered[np.uint64(low[at])] == wanted[at] else ABSENT


def positions_among(values: pa.Array, among: pa.Array, absent: int = ABSENT) -> Int32s:
    """Return the position of each value in an Arrow array in any order, or `absent`."""
    found: Int32s = pc.index_in(values, among).fill_null(absent).to_numpy()
    return found
