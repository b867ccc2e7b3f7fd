"""Time and memory of `cellprint audit`: the figures of docs/audit.md.

    python -m tests.benchmarks.audit                        # 1,000 and 10,000 simulated subscribers
    python -m tests.benchmarks.audit --subscribers 100000
    python -m tests.benchmarks.audit --subscribers --reality reality.csv

A small audit runs first, so that no figure includes the one-time compilation of the kernels.
"""

import argparse
import json
import tempfile
from pathlib import Path

from cellprint.simulation.scenario import START_S
from cellprint.times import DAY_S
from tests.benchmarks.measure import CELLPRINT, measure_command, print_table
from tests.benchmarks.pairs import REALITY


def audited(name, folder, *arguments):
    _, cost = measure_command([CELLPRINT, "audit", *arguments, "--out", folder])
    summary = json.loads((folder / "summary.json").read_text())
    return [name, summary["events"]["read"], summary["devices"], cost.wall_s, cost.cpu_s, cost.peak_mb]


def audited_city(folder, subscribers, days):
    city = folder / str(subscribers)
    measure_command([CELLPRINT, "simulate", "--subscribers", subscribers, "--days", 2 * days, "--out", city])
    arguments = (city / "events.parquet", "--split", START_S + days * DAY_S, "--cells", city / "cells.csv")
    return audited(f"simulated, {days} + {days} days", city, *arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--subscribers", nargs="*", type=int, default=[1000, 10_000])
    parser.add_argument("--days", type=int, default=7, help="of profiles, and again of traces")
    parser.add_argument("--reality")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        audited_city(folder, 20, 1)
        rows = [audited_city(folder, subscribers, options.days) for subscribers in options.subscribers]
        if options.reality:
            splits = (f"--split={day}" for day in REALITY[1:3])
            rows.append(audited("Reality Mining, two splits", folder, options.reality, *splits))
    print_table("cellprint audit", ["input", "events", "devices", "wall s", "CPU s", "peak MB"], rows)


if __name__ == "__main__":
    main()
