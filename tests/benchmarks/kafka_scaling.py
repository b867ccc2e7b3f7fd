"""Two workers against one on the same backlog, each held to one core.

Times run from when the workers are ready. The broker shares their cores, so its CPU time is given apart: the last
column takes off the part of it that had to fall on the workers' cores.
"""

import os

from tests.benchmarks.measure import cost_so_far, print_table
from tests.benchmarks.rig import finish, rigged
from tests.benchmarks.workload import parser

# The group waits for both workers, so that neither has a head start.
BROKER = {"group.initial.rebalance.delay.ms": 2000}


def run(rig, events, cores):
    name = f"workers-{len(cores)}"
    rig.replay(name, events)
    with rig.workers(name, cores=cores) as workers:
        for worker in workers:
            worker.await_ready()
        ready, broker = [worker.cost for worker in workers], cost_so_far(rig.broker.process.pid)
        costs = [done - before for done, before in zip(finish(workers, events), ready, strict=True)]
        broker_cpu_s = (cost_so_far(rig.broker.process.pid) - broker).cpu_s
    # With no core to spare, the broker takes its time from the workers, on average evenly.
    taken_s = broker_cpu_s / len(cores) if len(cores) == len(os.sched_getaffinity(0)) else 0
    wall_s = costs[0].wall_s
    return wall_s, wall_s - taken_s, [cost.cpu_s for cost in costs], broker_cpu_s, digest(rig, name)


def digest(rig, name):
    """Return the number of match records, and a hash of them that ignores their order."""
    path, _ = rig.tail(name)
    return rig.workload.database.sql(
        f"SELECT count(*), bit_xor(hash(json)) FROM read_ndjson_objects('{path}')"
    ).fetchall()[0]


def main():
    cores = sorted(os.sched_getaffinity(0))
    with rigged(parser(__doc__).parse_args(), BROKER) as rig:
        events = rig.workload.write("events")
        one, two = run(rig, events, cores[:1]), run(rig, events, [cores[0], cores[-1]])
    if one[-1] != two[-1]:
        raise SystemExit("two workers gave other match records than one")
    rows = [
        [
            count,
            events.count / wall_s,
            " + ".join(f"{each:.1f}" for each in cpus_s),
            broker_s,
            one[0] / wall_s,
            one[1] / apart_s,
        ]
        for count, (wall_s, apart_s, cpus_s, broker_s, _) in enumerate((one, two), 1)
    ]
    columns = ["workers", "events per second", "workers' CPU s", "broker's CPU s", "speed-up", "with the broker apart"]
    print_table(f"Scaling out: {rig.workload.name}; {one[-1][0]:,} match records agree", columns, rows)


if __name__ == "__main__":
    main()
