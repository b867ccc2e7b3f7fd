"""The partition that Kafka's Java producer picks for a key, so that our feeders can share a topic with one."""

import numpy as np
import pyarrow as pa

from cellprint.arrays import Bytes, Int32s, compiled, text_buffers

_SEED, _MIX, _WORD = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF


def partitions_of(keys: pa.Array, partitions: int) -> Int32s:
    """Return each key's MurmurHash2, made positive, modulo `partitions`.

    >>> partitions_of(pa.array(["d17", "d18"]), 8).tolist()
    [4, 6]
    """
    return _murmur2(*text_buffers(keys)) % np.int32(partitions)


@compiled
def _murmur2(starts: Int32s, data: Bytes) -> Int32s:
    hashes = np.empty(len(starts) - 1, np.int32)
    for row in range(len(hashes)):
        state = _SEED ^ int(starts[row + 1] - starts[row])
        for at in range(starts[row], starts[row + 1], 4):
            size, word = min(4, starts[row + 1] - at), 0
            for byte in range(size):
                word |= int(data[at + byte]) << 8 * byte
            if size == 4:
                word = word * _MIX & _WORD
                state = (state * _MIX ^ (word ^ word >> 24) * _MIX) & _WORD
            else:
                state = (state ^ word) * _MIX & _WORD
        state = (state ^ state >> 13) * _MIX & _WORD
        hashes[row] = (state ^ state >> 15) & 0x7FFFFFFF
    return hashes
