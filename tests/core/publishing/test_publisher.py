import numpy as np

from cellprint.publishing.publisher import Publisher
from cellprint.settings import Settings
from cellprint.tracking.reports import PresenceChunk, Progress
from cellprint.tracking.tally import Tally


def chunk(partition, keys, hexagons, age_s):
    return PresenceChunk(partition, 0, 0, 1, np.array(keys), np.array(hexagons, np.int32), np.array(age_s, np.int32))


def closing(partition):
    return Progress(partition, 3600, 0, 3600, Tally(events={"accepted": 2}))


def feed(publisher, *reports):
    for report in reports:
        publisher.update(report)
    return [window.counts(3).tolist() for window in publisher.closed()]


def test_a_window_waits_for_every_partition_and_is_given_out_once():
    publisher, first = Publisher(Settings(), 2), [chunk(0, [1, 2], [0, 1], [5, 5]), closing(0)]
    assert feed(publisher, *first, *first) == []
    assert feed(publisher, closing(1)) == [[1, 1, 0]]
    assert feed(publisher, *first, closing(1)) == []
    assert (publisher.tally.events, publisher.windows) == ({"accepted": 4}, 1)


def test_a_device_in_two_partitions_counts_once_where_it_was_seen_last():
    publisher = Publisher(Settings(), 2)
    reports = chunk(0, [1, 2], [0, 0], [50, 5]), chunk(1, [1], [2], [10]), closing(0), closing(1)
    assert (feed(publisher, *reports), publisher.split_devices) == ([[1, 0, 1]], 1)
