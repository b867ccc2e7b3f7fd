"""The wire format, against aiokafka's own reader and writer."""

import numpy as np
import pyarrow as pa
import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from crc32c import crc32c
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka.partitioner.default import murmur2

from cellprint_stream.kafka.connection import COMPRESSIONS, BrokerError
from cellprint_stream.kafka.partitioner import partitions_of
from cellprint_stream.kafka.records import MAX_BATCH_BYTES, _columns, pack, unpack

quick = settings(derandomize=True, deadline=None, max_examples=60)
blobs = st.binary(max_size=20) | st.integers(60, 9000).map(bytes)


def written_by_aiokafka(pairs, compression="none", base=0):
    builder = DefaultRecordBatchBuilder(2, COMPRESSIONS.index(compression), 0, -1, -1, -1, 1 << 24)
    for delta, (key, value) in enumerate(pairs):
        builder.append(2 * delta, 1_700_000_000_000 + 999 * delta, key, value, [("trace", b"id")] * (delta % 2))
    return base.to_bytes(8) + bytes(builder.build())[8:]


def pairs_of(records):
    return list(zip(records.keys.to_pylist(), records.values.to_pylist(), strict=True))


@quick
@given(st.lists(st.tuples(st.none() | blobs, blobs), min_size=2, max_size=200), st.sampled_from(COMPRESSIONS))
def test_aiokafka_reads_what_we_pack(pairs, compression):
    keys, values = (pa.array(column, pa.binary())[1:] for column in zip(*pairs, strict=True))
    read = []
    for packed in pack(keys, values, compression):
        batch = MemoryRecords(packed.batch(7, 0, 0, transactional=False)).next_batch()
        assert batch.validate_crc()
        read += [(record.key, record.value) for record in batch]
    assert read == pairs[1:]


@quick
@given(
    st.lists(st.tuples(st.none() | blobs, st.none() | blobs), min_size=1, max_size=99), st.sampled_from(COMPRESSIONS)
)
def test_we_read_what_aiokafka_writes_with_nulls_headers_and_gaps(pairs, compression):
    records = unpack(written_by_aiokafka(pairs, compression, base=10), 11, [], 1 << 30)
    assert pairs_of(records) == pairs[1:]
    assert records.offsets.tolist() == list(range(12, 10 + 2 * len(pairs), 2))
    assert records.stamps_ms.tolist() == [1_700_000_000_000 + 999 * delta for delta in range(1, len(pairs))]
    assert records.next_offset == 9 + 2 * len(pairs)


def test_long_columns_are_cut_into_batches_that_a_broker_accepts():
    values = pa.array([f"{row:0300}" for row in range(10_000)], pa.large_string())[5:]
    batches = [packed.batch(1, 0, 0, False) for packed in pack(values, values, "none")]
    assert len(batches) == 7 and max(map(len, batches)) <= MAX_BATCH_BYTES + 61
    assert [value for it in batches for value in unpack(it, 0, [], 1).values.cast(pa.string()).to_pylist()] == (
        values.to_pylist()
    )


def test_reading_stops_before_a_cut_batch_and_after_enough_bytes():
    first, second = written_by_aiokafka([(b"a", b"1")]), written_by_aiokafka([(b"b", b"2")], base=1)
    for data, enough in ((first + second[:-1], 1000), (first + second[:30], 1000), (first + second, 1)):
        records = unpack(data, 0, [], enough)
        assert (pairs_of(records), records.next_offset) == ([(b"a", b"1")], 1)


def test_time_of_appending_replaces_the_stamps_of_a_batch():
    data = bytearray(written_by_aiokafka([(b"a", b"1"), (b"b", b"2")]))
    data[22] |= 0x08
    data[17:21] = crc32c(data[21:]).to_bytes(4)
    assert unpack(bytes(data), 0, [], 1000).stamps_ms.tolist() == [1_700_000_000_999] * 2


def test_damaged_batch_is_refused():
    with pytest.raises(BrokerError, match="offset 0 is damaged"):
        unpack(written_by_aiokafka([(b"key", b"value")]).replace(b"value", b"VALUE"), 0, [], 1000)


def test_malformed_records_are_refused_or_stay_within_their_data():
    sound = written_by_aiokafka([(b"key", b"value" * 40)] * 3)[61:]
    random, refused = np.random.default_rng(0), 0
    for _ in range(3000):
        data = bytearray(sound)
        start = random.choice([0, 2, 4, 8, 212, 216])
        data[start : start + 9] = random.integers(random.choice([0, 128]), 256, 9, np.uint8).tobytes()
        try:
            keys, values, _ = _columns(np.frombuffer(bytes(data), np.uint8), 3)
            assert all(not part or part in data for part in keys.to_pylist() + values.to_pylist())
        except BrokerError:
            refused += 1
    assert refused > 1000


@quick
@given(st.lists(st.text(max_size=30), min_size=1), st.integers(1, 100))
def test_keys_go_where_the_java_producer_puts_them(keys, partitions):
    expected = [(murmur2(key.encode()) & 0x7FFFFFFF) % partitions for key in keys]
    assert partitions_of(pa.array(keys), partitions).tolist() == expected
