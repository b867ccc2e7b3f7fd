"""The fault suite's long form, and how quickly workers recover: python -m tests.benchmarks.faults --faults 100."""

import argparse
import random
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.measure import print_table
from tests.support.faults import FAULTS, Site
from tests.support.kafka import running_broker

OUTAGE_S = 60
WEIGHTS = {"kill": 7, "terminate": 3, "freeze": 3, "join": 3, "restart_broker": 2, "fill_disk": 2}


def endure(broker, folder, count, seed):
    chance = random.Random(seed)
    faults = [*FAULTS, *chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=count)][:count]
    chance.shuffle(faults)
    started = time.monotonic()
    with Site(broker, folder, seed) as site:
        site.suffer(faults, lambda fault: print(f"{site.done.total()}/{count} {fault}", file=sys.stderr, flush=True))
        outcome = site.finish()
    rows = [
        *site.done.items(),
        ("events", sum(map(len, site.fed))),
        ("match records, equal to run's", outcome.matches),
        ("windows, none missing", outcome.windows),
        ("repeated records, each identical", outcome.repeats),
        ("longest worker log, in lines", max(len(worker.lines) for worker in site.everyone)),
        ("seconds", round(time.monotonic() - started)),
    ]
    print_table(f"{count} faults, seed {seed}", ["", "count"], rows)


def time_recovery(broker, folder, rounds):
    """With default timing. Output has resumed once a window is published that was open at the kill."""
    resumed_s, stopped_s = [], []
    with Site(broker, folder, subscribers=1000, timing=()) as site:
        for _ in range(rounds):
            site.settle()
            site.kill()
            started = time.monotonic()
            site.catch_up()
            resumed_s.append(time.monotonic() - started)
            site.settle()
            started = time.monotonic()
            site.terminate(signal.SIGINT)
            stopped_s.append(time.monotonic() - started)
        site.settle()
        before = {worker: len(worker.lines) for worker in site.workers}
        site.restart_broker(OUTAGE_S)
        site.catch_up()
        logs = [worker.lines[count:] for worker, count in before.items()]
        site.finish()
    times = {"new output after kill -9": resumed_s, "exit after Ctrl-C": stopped_s}
    rows = [(name, f"{statistics.median(took):.1f}", f"{max(took):.1f}") for name, took in times.items()]
    print_table(f"Three workers, 1,000 subscribers, {rounds} rounds", ["seconds until", "median", "longest"], rows)
    print(f"The longest log of a {OUTAGE_S} s broker outage:\n{''.join(max(logs, key=len))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=12)
    parser.add_argument("--rounds", type=int, default=5, help="kills and interrupts to time")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with running_broker() as local:
        if options.faults:
            with tempfile.TemporaryDirectory() as temporary:
                endure(local, Path(temporary), options.faults, options.seed)
        if options.rounds:
            with tempfile.TemporaryDirectory() as temporary:
                time_recovery(local, Path(temporary), options.rounds)
