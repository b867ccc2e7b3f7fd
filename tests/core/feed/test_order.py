import numpy as np
import pyarrow as pa
import pytest

from cellprint.feed.clock import QUORUM, RECENT, Clock
from cellprint.feed.events import Advance, Begin, End, EventBatch, Fence
from cellprint.feed.orderer import CHECK_EVERY, Orderer
from cellprint.feed.span import FeedSpan
from cellprint.settings import Settings

DAY_MS = 86_400_000


def plain_late(subjects, ts_ms, lateness_ms):
    clock, late = 0, []
    for row, ts in enumerate(ts_ms):
        late.append(ts < clock)
        recent = slice(max(0, row + 1 - RECENT), row + 1)
        votes = sorted(dict(zip(subjects[recent], ts_ms[recent], strict=True)).values(), reverse=True)
        quorum = max(QUORUM, len(votes) // 4)
        if len(votes) >= quorum:
            clock = max(clock, votes[quorum - 1] - lateness_ms)
    return late


@pytest.mark.parametrize("subjects", [3, 5, 40, 5000])
def test_clock_agrees_with_a_plain_count_of_votes(subjects):
    rng, clock = np.random.default_rng(subjects), Clock(lateness_s=20)
    who, ts_ms = rng.integers(1, subjects + 1, 2000), np.arange(2000) * 1000 + rng.integers(90_000, size=2000)
    clock.advance(0)
    late = clock.update(who, ts_ms)
    assert late.any()
    assert late.tolist() == plain_late(who.tolist(), ts_ms.tolist(), 20_000)


def test_one_subject_in_fifty_years_ahead_makes_nobody_late():
    rng, clock = np.random.default_rng(0), Clock(lateness_s=0)
    who = rng.integers(1, 5000, 200_000)
    clock.advance(0)
    assert not clock.update(who, np.arange(200_000) * 1000 + (who % 50 == 0) * 1000 * DAY_MS).any()
    assert clock.at_s < 200_000


@pytest.mark.parametrize("batch_size", [9999, 10**6])
def test_the_furthest_of_too_many_waiting_events_are_set_aside(batch_size):
    size, orderer = CHECK_EVERY + 10, Orderer(Settings(max_waiting=1000))
    same = pa.array(["a"] * size)
    events = EventBatch(same, same, np.arange(size)[::-1] * 1000, same)
    (aside,) = [part for at in range(0, size, batch_size) for part in orderer.update(events[at : at + batch_size])]
    assert (aside.reason, len(aside.events), len(orderer.waiting)) == ("ahead_of_clock", CHECK_EVERY - 1000, 1010)
    assert aside.events.ts_ms.min() > orderer.waiting.events.ts_ms.max()


def test_a_control_record_never_moves_the_clock_back():
    orderer = Orderer(Settings())
    for control in (Advance(500), Advance(100), End(200, 200)):
        orderer.update(control)
    assert (orderer.clock.at_s, orderer.ends) == (500, [])


def test_span_leaves_out_a_lone_subject_far_from_the_rest():
    ts_ms = np.array([5, 1000, 1000, 1001, 1001, 1002, 3000]) * DAY_MS
    batches = [EventBatch.of([{"device": "d", "ts": ts / 1000, "cell": "c"}]) for ts in ts_ms]
    span = FeedSpan.of(ts_ms[[0, 1, 2, 3]], ts_ms[[3, 4, 5, 6]])
    first, *events, last = span.frame(batches)
    assert (first, events) == (Begin(1000 * 86400, 1000 * 86400), [*batches[:-1], Fence(1002 * 86400 + 1), batches[-1]])
    assert last == End(1002 * 86400 + 1, 1002 * 86400 + 1)


@pytest.mark.parametrize("keep_open", [False, True])
def test_enough_strays_for_a_quorum_still_do_not_move_a_files_clock(keep_open):
    times = [1_000_000 + number for number in range(1000)] + [900_000_000 + number for number in range(200)]
    events = EventBatch.of({"device": str(ts if ts < 9e8 else ts % 8), "ts": ts, "cell": "c"} for ts in times)
    edges, orderer = events.ts_ms[:1008], Orderer(Settings())
    items = FeedSpan.of(edges, edges).frame((events[at : at + 70] for at in range(0, 1200, 70)), keep_open)
    aside = [part for item in items for part in orderer.update(item)]
    assert (sum(len(part.events) for part in aside), len(orderer.waiting)) == (200, 1000)
    assert orderer.clock.at_s <= 1_001_000
    assert orderer.update(events[-1:]) == []
