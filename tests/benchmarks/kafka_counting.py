"""Profiles and public counts on Kafka with no pseudonyms, beside clients that only read or count the same topic.

The input is the first epoch and an hour more, so that the profiles are sealed. Start-up is given apart for everyone.
"""

from cellprint.times import HOUR_S
from cellprint_stream.kafka.connection import DEFAULT_PARTITIONS
from tests.benchmarks.measure import print_table
from tests.benchmarks.rig import as_report, finish, rigged, samples
from tests.benchmarks.workload import parser

PEERS = {"aiokafka and msgspec, only decoding": "aiokafka_reading", "Pathway, only counting": "pathway_counting"}


def run_worker(rig, events):
    ready = rig.start_up()
    with rig.workers("counts") as workers:
        (cost,) = finish(workers, events)
        counted = int(sum(samples(workers)["events_total"]))
    return as_report(counted, cost, ready)


def main():
    with rigged(parser(__doc__).parse_args()) as rig:
        events = rig.workload.write("devices", f"ts < {1000 * (rig.workload.split_s + HOUR_S)}", "device, ts, cell")
        rig.replay("counts", events)
        ours = run_worker(rig, events)
        peers = {name: rig.peer(script, "counts", partitions=DEFAULT_PARTITIONS) for name, script in PEERS.items()}
    rows = []
    for name, run in {"worker": ours, **peers}.items():
        if run["events"] != events.count:
            raise SystemExit(f"{name} counted {run['events']:,} of {events.count:,} events")
        rate = events.count / run["cpu_s"]
        rows.append([name, run["events"], rate, run["cpu_s"] / ours["cpu_s"], run["start_up_cpu_s"], run["peak_mb"]])
    columns = ["", "events counted", "events per CPU-second", "the worker is, times", "start-up CPU s", "peak MB"]
    print_table(f"No pseudonyms, on Kafka: {rig.workload.name}", columns, rows)


if __name__ == "__main__":
    main()
