"""`run` and `profiles build` on simulated cities, a tenth of the size and full size, through the command line.

python -m tests.benchmarks.run [SUBSCRIBERS]
"""

import json
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import CELLPRINT, measure_command, print_table


def simulate(folder, subscribers, days, *more):
    measure_command([CELLPRINT, "simulate", "--subscribers", subscribers, "--days", days, "--out", folder, *more])
    return folder / "events.parquet"


def rows(folder, subscribers):
    events = simulate(folder, subscribers, 14, "--epoch", "7d")
    run = [CELLPRINT, "run", events, "--epoch", "7d", "--cells", folder / "cells.csv"]
    commands = {
        "run": run,
        "run --partitions 8": [*run, "--partitions", 8],
        "profiles build": [CELLPRINT, "profiles", "build", events],
    }
    for name, command in commands.items():
        with tempfile.TemporaryDirectory(dir=folder) as out:
            _, cost = measure_command([*command, "--out", out])
            if command is run:
                read = json.loads(Path(out, "summary.json").read_text())["events"]["read"]
        yield name, subscribers, read, cost.cpu_s, cost.wall_s, read / cost.cpu_s, cost.peak_mb


def main(subscribers=10_000):
    with tempfile.TemporaryDirectory() as folder:
        list(rows(Path(folder), 20))  # Compiles every loop, once.
        table = [row for size in (subscribers // 10, subscribers) for row in rows(Path(folder), size)]
    columns = ["command", "subscribers", "events", "CPU s", "wall s", "events per CPU-second", "peak MB"]
    print_table("A week of profiles, then a week of hourly top-5 and hourly counts", columns, table)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
