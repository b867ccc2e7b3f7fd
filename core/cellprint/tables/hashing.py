"""A stable 64-bit key for each text.

Stored presence is keyed by it, so it must never change. Two of a million texts share a key with probability 3e-8.
The hash has no secret: a key needs the same protection as the id that it stands for.
"""

import numpy as np

from cellprint.arrays import Bytes, Int32s, Int64s, Texts, compiled, text_buffers

NO_KEY = 0
"""The key of a null or empty text."""


def text_keys(texts: Texts) -> Int64s:
    """Hash each text of an Arrow string array.

    >>> import pyarrow as pa
    >>> keys = text_keys(pa.array(["7", "007", None, "7"]))
    >>> bool(keys[0] == keys[3] != keys[1]), int(keys[2])
    (True, 0)
    """
    if texts.null_count == len(texts):
        return np.zeros(len(texts), np.int64)
    return _hash(*text_buffers(texts.fill_null("") if texts.null_count else texts))


@compiled
def _hash(bounds: Int32s, data: Bytes) -> Int64s:
    keys = np.empty(len(bounds) - 1, np.int64)
    for row in range(len(keys)):
        state = np.uint64(bounds[row + 1] - bounds[row])
        for at in range(bounds[row], bounds[row + 1]):
            rotated = state << np.uint64(8) | state >> np.uint64(56)
            state = (rotated ^ data[np.uint64(at)]) * np.uint64(0x9E3779B97F4A7C15)
        keys[row] = state ^ (state >> np.uint64(32))
    return keys
