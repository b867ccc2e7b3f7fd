"""What a checkpoint costs, and whether memory and the state store stop growing when pseudonyms change daily.

python -m tests.benchmarks.state [SUBSCRIBERS]
"""

import sys
import tempfile
from pathlib import Path

from cellprint.settings import Settings
from cellprint.simulation.city import City, framed
from cellprint.simulation.scenario import START_S
from cellprint.times import WEEK_S
from cellprint_stream.pipeline.tracking import TrackerStage
from cellprint_stream.state.store import StateStore
from tests.benchmarks.measure import CELLPRINT, measure, measure_command, print_table
from tests.benchmarks.run import simulate


def size_mb(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 2**20


def restored(store):
    stage = TrackerStage(store, 0)
    list(stage.poll())
    return stage


def checkpoint_row(subscribers):
    """One partition at its fullest, just before its second week ends."""
    with (
        tempfile.TemporaryDirectory() as folder,
        StateStore.open(Path(folder), Settings(epoch_s=WEEK_S), None, 1) as store,
    ):
        stage = TrackerStage(store, 0)
        for item in framed(City(subscribers).events(13.9, epoch_s=WEEK_S), START_S, keep_open=True):
            for _ in stage.feed(item):
                pass
        save, snapshot = measure(lambda: stage.checkpoint(1), repeats=3)
        _, saving = measure(save, repeats=3)
        _, restore = measure(lambda: restored(store))
        sizes_mb = size_mb(store.checkpoints(0).folder), size_mb(store.galleries.folder)
        store.close()
        _, forget = measure_command([CELLPRINT, "forget", "d0000007", "--state", store.root])
    return subscribers, *sizes_mb, *(cost.wall_s * 1000 for cost in (snapshot, saving, restore, forget))


def growth_row(subscribers, weeks):
    """The feed stops just before an epoch ends, when the store holds a gallery as well as its shards."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        events = simulate(folder, subscribers, 7 * weeks - 0.1, "--epoch", "7d", "--rotate", "1d")
        options = ["--epoch", "7d", "--rotate", "1d", "--keep-releases", "7d", "--keep-presence", "7d"]
        _, cost = measure_command(
            [CELLPRINT, "run", events, "--cells", folder / "cells.csv", "--out", folder, *options]
        )
        return weeks, cost.cpu_s, cost.peak_mb, size_mb(folder / "state")


def main(subscribers=10_000):
    checkpoint_row(20)  # Compiles every loop, once.
    columns = [
        "subscribers",
        "checkpoint MB",
        "profiles and gallery MB",
        "snapshot ms",
        "store ms",
        "restore ms",
        "forget ms",
    ]
    print_table(
        "One partition's checkpoint", columns, [checkpoint_row(size) for size in (subscribers // 10, subscribers)]
    )
    title = f"run on {subscribers // 5:,} subscribers with daily pseudonyms, keeping windows for a week"
    rows = [growth_row(subscribers // 5, weeks) for weeks in (2, 3, 6)]
    print_table(title, ["weekly epochs", "CPU s", "peak MB", "state store MB"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
