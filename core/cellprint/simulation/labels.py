"""The ids and pseudonyms that the simulated operator hands out. A fixed width makes them quick to write."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cellprint.arrays import Int64s, Texts
from cellprint.settings import Epochs

_HEX_OF_TWO_BYTES = np.frombuffer(np.arange(1 << 16, dtype=np.uint16).tobytes().hex().encode(), np.uint32)
_ROUNDS = 3
_CELLS_AN_AREA = 256


def as_texts(labels: NDArray[np.bytes_]) -> Texts:
    """View ASCII labels that fill their width as an Arrow array."""
    offsets = np.arange(0, labels.nbytes + 1, labels.itemsize, dtype=np.int32)
    return pa.StringArray.from_buffers(len(labels), pa.py_buffer(offsets), pa.py_buffer(labels))


def device_ids(count: int) -> NDArray[np.bytes_]:
    """Number the devices.

    >>> as_texts(device_ids(2)).to_pylist()
    ['d0000000', 'd0000001']
    """
    return np.array([b"d%07d" % number for number in range(count)])


def cell_ids(count: int) -> NDArray[np.bytes_]:
    """Name cells by country, network, area and number, in the network 001-01 that is set aside for tests."""
    return np.array([b"001-01-%04d-%04d" % divmod(_CELLS_AN_AREA + cell, _CELLS_AN_AREA) for cell in range(count)])


class Pseudonyms:
    """One for each subscriber and period: an epoch, or `rotate_s` counted from the epoch's start.

    A pseudonym is a seeded permutation of (period, subscriber), so no two are equal, and neither its digits nor its
    rank tell of the device. It is no cipher: whoever has the seed can simulate the answers anyway.
    """

    def __init__(self, rng: np.random.Generator, epochs: Epochs, rotate_s: int | None) -> None:
        self._epochs, self._rotate_s = epochs, rotate_s
        self._odd_keys = rng.integers(1 << 64, size=_ROUNDS, dtype=np.uint64) | np.uint64(1)

    def of(self, subscriber: Int64s, at_s: Int64s) -> Texts:
        """Return the pseudonym of each event's subscriber at its time. There must be an event."""
        mixed = ((self._period_start_s(at_s) << 24) | subscriber).view(np.uint64)
        for key in self._odd_keys:
            mixed *= key
            mixed ^= mixed >> np.uint64(32)
        return as_texts(_HEX_OF_TWO_BYTES.take(mixed.view(np.uint16)).view("S16"))

    def _period_start_s(self, at_s: Int64s) -> Int64s:
        spanned = range(self._epochs.at(int(at_s.min())), self._epochs.at(int(at_s.max())) + 1)
        starts_s = np.array([self._epochs.start_of(epoch) for epoch in spanned])
        start_s: Int64s = starts_s[np.searchsorted(starts_s, at_s, side="right") - 1]
        return start_s if self._rotate_s is None else at_s - (at_s - start_s) % self._rotate_s
