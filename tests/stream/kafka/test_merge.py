"""The bridge's merge, driven as the bridge drives it."""

import numpy as np
import pyarrow as pa
import pytest

from cellprint.feed.events import MAX_TS_MS, EventBatch
from cellprint_stream.kafka.bridge import merge
from cellprint_stream.kafka.bridge.merge import Position, Source, take_due, wanted


def log(name, ts_ms):
    names = pa.array([f"{name}-{offset}" for offset in range(len(ts_ms))], pa.string())
    return EventBatch(names, pa.nulls(len(names), pa.string()), np.array(ts_ms, np.int64), names)


def copy(logs, fetch=2000, restart_every=None):
    """Return what is copied, and the most that was held at once."""
    sources, taken, most = {number: Source(Position(0)) for number in range(len(logs))}, [], 0
    while not all(source.idle for source in sources.values()):
        for number, offset in wanted(sources).items():
            end = min(offset + fetch, len(logs[number]))
            sources[number].add(logs[number][offset:end], np.arange(offset, end), end)
            sources[number].idle = sources[number].at_end = end == len(logs[number])
        taken.append(take_due(sources))
        most = max(most, sum(map(len, sources.values())))
        if restart_every and len(taken) % restart_every == 0:
            sources = {number: Source(source.position) for number, source in sources.items()}
    return EventBatch.concat(taken), most


def uneven_logs():
    random = np.random.default_rng(0)
    sizes = {"busy": 60_000, "slow": 5000, "rare": 3, "empty": 0}
    return [log(name, np.sort(random.integers(10**12, 10**12 + 10**9, size))) for name, size in sizes.items()]


def ids(*batches):
    return sorted(EventBatch.concat(batches).device.to_pylist())


@pytest.mark.parametrize("restart_every", [None, 3, 7])
def test_each_event_is_copied_once_in_time_order(restart_every):
    logs = uneven_logs()
    copied, _ = copy(logs, restart_every=restart_every)
    assert ids(copied) == ids(*logs)
    assert (np.diff(copied.ts_ms) >= 0).all()


@pytest.mark.parametrize("wrong_ms", [0, MAX_TS_MS - 1])
def test_wrong_clocks_neither_reorder_the_rest_nor_pile_up(wrong_ms):
    logs = uneven_logs()
    logs[0].ts_ms[::10] = logs[0].ts_ms[3900:4000] = wrong_ms
    copied, most = copy(logs)
    assert ids(copied) == ids(*logs)
    assert (np.diff(copied.ts_ms[copied.ts_ms != wrong_ms]) >= 0).all()
    assert most < 8000


def test_partition_far_ahead_is_not_read_on(monkeypatch):
    monkeypatch.setattr(merge, "_ENOUGH_HELD", 3000)
    _, most = copy([log("early", np.arange(50_000)), log("late", np.arange(50_000) + 10**6)])
    assert most < 6000


def test_partition_that_runs_backwards_is_copied_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(merge, "MOST_HELD", 5000)
    backwards = log("backwards", np.arange(50_000)[::-1])
    copied, most = copy([backwards])
    assert ids(copied) == ids(backwards) and most <= 5000
