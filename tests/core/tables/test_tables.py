from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from cellprint.tables.bags import Bags
from cellprint.tables.hashing import text_keys
from cellprint.tables.numbering import KeyNumbers, TextNumbers, positions_in


def test_keys_that_stored_presence_relies_on_never_change():
    assert text_keys(pa.array(["d17", "262-01-4711-9", "ü"])).tolist() == [
        -3003680217755500221,
        -7272559912404856535,
        2001199054964628107,
    ]


def test_keys_do_not_depend_on_slicing_or_on_nulls():
    texts = pa.array(["a", None, "bb", "ccc", None])
    whole = text_keys(texts).tolist()
    assert [text_keys(texts[at : at + 2]).tolist() for at in range(4)] == [whole[at : at + 2] for at in range(4)]


def test_millions_of_similar_ids_have_distinct_keys():
    numbers = pa.array(np.arange(2_000_000) + 262_010_000_000_000).cast(pa.string())
    keys = np.sort(text_keys(numbers))
    assert (keys[1:] != keys[:-1]).all()


def test_numbers_are_given_in_order_of_first_appearance():
    rng, keys, texts, plain = np.random.default_rng(0), KeyNumbers(), TextNumbers(), {}
    for size in (0, 5, 3000, 1, 20_000):
        batch = rng.integers(8000, size=size) << 28
        expected = [plain.setdefault(key, len(plain)) for key in batch.tolist()]
        assert keys.number(batch).tolist() == expected
        assert texts.number(pa.array(batch).cast(pa.string())).tolist() == expected
    assert texts.texts.to_pylist() == [str(key) for key in plain]


@pytest.mark.parametrize("seed", range(5))
def test_bags_count_as_counters_do(seed):
    rng, bags, plain = np.random.default_rng(seed), Bags(), [Counter() for _ in range(30)]
    for step in range(40):
        size = rng.integers(400)
        owners, items = rng.integers(30, size=size, dtype=np.int32), rng.integers(-9, 5 * step + 1, (size, 2), np.int32)
        bags.add(owners, items)
        for owner, row in zip(owners, items.tolist(), strict=True):
            plain[owner].update(item for item in row if item >= 0)
        if step % 7 == 0:
            order = rng.permutation(30)
            bags.keep(order)
            bags, plain = Bags.restore(bags.snapshot(30)), [plain[owner] for owner in order]
    offsets, entries = bags.merged(30)
    assert [sorted(map(tuple, part.tolist())) for part in np.split(entries, offsets[1:-1])] == [
        sorted(counter.items()) for counter in plain
    ]


@pytest.mark.parametrize("size", [0, 1, 2, 7, 1000])
def test_positions_are_those_of_a_plain_search(size):
    rng = np.random.default_rng(size)
    ordered, keys = np.sort(rng.permutation(3 * size)[:size] - size), rng.integers(-2 - size, 2 + 2 * size, (77, 3))
    plain = {key: position for position, key in enumerate(ordered.tolist())}
    assert positions_in(ordered, keys).tolist() == [[plain.get(key, -1) for key in row] for row in keys.tolist()]
