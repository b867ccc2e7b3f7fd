from collections import Counter

import pyarrow as pa

from cellprint.feed.events import EventBatch
from cellprint.profiles.builder import ProfileBuilder
from cellprint.profiles.observations import TRANSITION, unpack
from cellprint.profiles.profiles import Profiles
from tests.core.tracking.reference import random_feed, transitions

FEED = [*random_feed(0), {"device": "3", "ts": 2e9, "cell": "only 3 goes here"}]


def built(events):
    builder = ProfileBuilder()
    builder.update(EventBatch.of(events))
    return builder.profiles()


def test_transition_counts_equal_a_plain_count():
    profiles = built(FEED)
    cells, observations = profiles.cells.to_pylist(), list(zip(*unpack(profiles.observations), strict=True))
    for device, row in zip(profiles.devices.to_pylist(), profiles.counts.toarray(), strict=True):
        found = Counter()
        for (kind, a, b), count in zip(observations, row, strict=True):
            if kind == TRANSITION:
                found[cells[a], cells[b]] += count
        assert found == Counter(transitions([event for event in FEED if event["device"] == device]))


def test_merged_shards_equal_profiles_built_in_one_piece():
    shards = [built([event for event in FEED if int(event["device"]) % 3 == part]) for part in (2, 0, 1, 99)]
    assert Profiles.merge(shards).digest() == built(FEED).digest()


def test_a_device_in_two_shards_has_one_summed_profile():
    one = built(FEED)
    assert (Profiles.merge([one, one]).counts != 2 * one.counts).nnz == 0


def test_a_removed_device_leaves_no_trace_not_even_its_cells():
    others = built([event for event in FEED if event["device"] != "3"])
    assert built(FEED).without(pa.array(["3"])).digest() == others.digest()
    assert len(others.without(others.devices)) == 0
