"""The simulator's speed and memory, as a library and through `cellprint simulate --out`, small and large.

python -m tests.benchmarks.simulate [SUBSCRIBERS:DAYS ...]
"""

import sys
import tempfile

from cellprint.publishing.grid import Grid
from cellprint.simulation.city import City
from tests.benchmarks.measure import CELLPRINT, measure, measure_command, print_table

SIZES = ("100:62", "10000:14", "100000:14", "1000000:2")


def row(subscribers, days):
    city = City(subscribers)
    events, alone = measure(lambda: sum(map(len, city.events(days))))
    with tempfile.TemporaryDirectory() as out:
        _, cost = measure_command([CELLPRINT, "simulate", "--subscribers", subscribers, "--days", days, "--out", out])
    sizes = [subscribers, days, len(city.plan), len(Grid.of(8, city.plan)), events]
    return [*sizes, events / alone.cpu_s / 1e6, cost.cpu_s, cost.peak_mb]


if __name__ == "__main__":
    list(City(1).events(1))
    columns = ["subscribers", "days", "cells", "hexagons", "events", "library, million events per CPU-second"]
    rows = [row(*map(int, size.split(":"))) for size in sys.argv[1:] or SIZES]
    print_table("Simulate", [*columns, "command, CPU-seconds", "command, peak MB"], rows)
