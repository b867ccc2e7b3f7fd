import numpy as np

from cellprint.audit.traces import NO_TRACE, Traces
from cellprint.feed.events import EventBatch
from tests.support.audit import moves_of, walks


def test_rotation_cuts_each_device_and_a_move_across_the_cut_is_no_transition():
    traces = Traces.rotating(moves_of(walks({"a": "AABB", "b": "ABB"}, 100, 10)), 100, 40, 20)
    assert sorted(zip(traces.device, traces.window, traces.moving, strict=True)) == [
        (0, 0, False),
        (0, 1, False),
        (1, 0, True),
        (1, 1, False),
    ]


def test_last_window_under_a_quarter_of_the_rotation_is_left_out_and_counted():
    moves = moves_of(walks({"a": "AB" * 6, "b": "AB"}, 0, 10))
    short, kept = Traces.rotating(moves, 0, 120, 100), Traces.rotating(moves, 0, 125, 100)
    assert (len(short), short.cut_short, len(kept), kept.cut_short) == (2, 1, 3, 0)


def test_pseudonym_that_two_devices_share_is_two_traces():
    rows = [("a", "p"), ("b", "p"), ("a", "q"), ("a", None), ("a", "p")]
    batch = EventBatch.of({"device": d, "pseudonym": p, "ts": at, "cell": "A"} for at, (d, p) in enumerate(rows))
    assert Traces.as_given(moves_of(batch)).of_event.tolist() == [0, 1, 2, NO_TRACE, 0]


def test_samples_keep_whole_traces_or_whole_windows():
    traces = Traces.rotating(moves_of(walks(dict.fromkeys("abc", "AB" * 10), 0, 10)), 0, 200, 20)
    some = traces.sample(7, np.random.default_rng(0))
    assert np.bincount(some.of_event[some.of_event != NO_TRACE]).tolist() == [2] * 7
    windows = traces.sample_windows(7, np.random.default_rng(0)).window
    assert np.unique(windows, return_counts=True)[1].tolist() == [3, 3, 3]
