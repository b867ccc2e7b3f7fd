"""What `replay`, `bridge` and `tail` cost beside a worker on the same events. Start-up is included."""

from cellprint_stream.kafka.connection import EVENTS, MATCHES
from tests.benchmarks.measure import measure_command, print_table
from tests.benchmarks.rig import finish, rigged
from tests.benchmarks.workload import parser


def main():
    with rigged(parser(__doc__).parse_args()) as rig:
        events = rig.workload.write("all")
        costs = {"replay": (events.count, rig.replay("fed", events))}
        bridge = rig.command("bridge", "copy", f"fed.{EVENTS}", "--once")
        costs["bridge"] = (events.count, measure_command(bridge)[1])
        with rig.workers("fed") as workers:
            costs["worker"] = (events.count, *finish(workers, events))
        path, tailing = rig.tail("fed")
        with path.open("rb") as lines:
            matches = sum(1 for _ in lines)
        costs["tail, JSON Lines"] = (matches, tailing)
        with path.open("w") as output:
            as_csv = rig.command("tail", "fed", MATCHES, "--format", "csv")
            costs["tail, CSV"] = (matches, measure_command(as_csv, stdout=output)[1])
    rows = [
        [name, count, count / cost.cpu_s, count / cost.wall_s, cost.peak_mb] for name, (count, cost) in costs.items()
    ]
    print_table(f"On Kafka: {rig.workload.name}", ["", "records", "per CPU-second", "per second", "peak MB"], rows)


if __name__ == "__main__":
    main()
