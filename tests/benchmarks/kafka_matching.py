"""The whole job on Kafka: an epoch of profiles, then an epoch of hourly top-5, beside two peers.

A worker reads 8 partitions with its defaults: checkpoints, horizon records, public counts and the next epoch's
profiles. The peers read the same records from one partition and do none of those. Stock Faust is slow, so it reads
one subscriber in `--faust-one-in`, scored against all profiles. Start-up is given apart for everyone.
"""

import math

from tests.benchmarks.measure import print_table
from tests.benchmarks.rig import as_report, finish, rigged
from tests.benchmarks.workload import parser

COLUMNS = [
    "", "events", "events per CPU-second", "times the faster peer", "with start-up", "start-up CPU s", "peak MB",
    "tick records that agree",
]  # fmt: skip

# A peer lists only profiles that share a transition with the trace; the rest score -8 a transition.
_RECORDS = """
    SELECT DISTINCT ON (pseudonym, as_of) pseudonym, as_of, transitions, candidates[1].device AS best,
        [coalesce(candidates[rank].score, -8 * transitions) FOR rank IN [1, 2, 3, 4, 5]] AS scores
    FROM read_json('{}', columns = {{pseudonym: 'TEXT', as_of: 'TEXT', horizon: 'TEXT', transitions: 'BIGINT',
        candidates: 'STRUCT(device TEXT, score DOUBLE)[]'}})
    WHERE horizon IS NULL AND transitions > 0
"""
_DISAGREEMENTS = """
    WITH ours AS ({}), theirs AS ({}), last AS (SELECT max(as_of) FROM theirs)
    SELECT count(*), count(*) FILTER (
        ours.transitions IS DISTINCT FROM theirs.transitions
        OR list_distance(ours.scores, theirs.scores) > 1e-4 * ours.transitions
        OR (ours.best != theirs.best AND ours.scores[1] - ours.scores[2] > 1e-4 * ours.transitions)
    )
    FROM (FROM ours WHERE pseudonym IN (SELECT pseudonym FROM events WHERE {})) ours
    FULL JOIN theirs USING (pseudonym, as_of)
    WHERE as_of < (FROM last)
"""


def agreeing(rig, ours, name, subscribers="true"):
    """Return the number of a peer's tick records, having checked that ours are the same records with the same scores.

    The feed's last tick is left out: there our traces end instead.
    """
    query = _DISAGREEMENTS.format(_RECORDS.format(ours), _RECORDS.format(rig.tail(name)[0]), subscribers)
    compared, different = rig.workload.database.sql(query).fetchall()[0]
    if different or not compared:
        raise SystemExit(f"{name} disagrees with the worker on {different:,} of {compared:,} tick records")
    return compared


def run_worker(rig, model, events):
    replay = rig.replay(model, events)
    with rig.workers(model, "--model", model) as workers:
        return replay, *finish(workers, events)


def run_quix(rig, events, ours):
    rig.replay("quix", events, "--partitions", 1)
    report = rig.peer("quix_matching", "quix", split_s=rig.workload.split_s)
    return report | {"events": events.count, "agreeing": agreeing(rig, ours, "quix")}


def run_faust(rig, one_in, ours):
    workload, others = rig.workload, rig.folder / "other-counts.csv"
    chosen = (
        f"device IN (SELECT device FROM events GROUP BY 1 QUALIFY row_number() OVER (ORDER BY device) % {one_in} = 0)"
    )
    events = workload.write("share", chosen)
    workload.database.sql(
        "SELECT device, origin, cell, count(*) FROM ("
        "    SELECT device, lag(cell) OVER (PARTITION BY device ORDER BY rowid) AS origin, cell FROM events"
        f"   WHERE ts < {1000 * workload.split_s} AND NOT {chosen}"
        ") WHERE origin != cell GROUP BY ALL"
    ).write_csv(str(others), header=False)
    rig.replay("faust", events, "--partitions", 1)
    report = rig.peer("faust_matching", "faust", split_s=workload.split_s, other_counts=str(others), share=1 / one_in)
    return report | {"events": events.count, "agreeing": agreeing(rig, ours, "faust", chosen)}


def main():
    options = parser(__doc__)
    options.add_argument("--faust-one-in", type=int, help="by default, what leaves about 100,000 events")
    options = options.parse_args()
    with rigged(options) as rig:
        events, ready = rig.workload.write("events"), rig.start_up()
        replay, sequence = run_worker(rig, "sequence", events)
        _, smoothed = run_worker(rig, "smoothed", events)
        ours, tail = rig.tail("sequence")
        one_in = options.faust_one_in or min(math.ceil(events.count / 100_000), rig.workload.devices)
        peers = {
            "Quix Streams, sparse_dot_topn": run_quix(rig, events, ours),
            f"stock Faust, scipy (1 subscriber in {one_in})": run_faust(rig, one_in, ours),
        }
        costs = {"worker --model sequence": sequence, "worker --model smoothed": smoothed}
        print_job(rig, {name: as_report(events.count, cost, ready) for name, cost in costs.items()}, peers)
        with ours.open() as lines:
            print_commands(
                ready,
                [
                    ("replay", events.count, replay),
                    ("worker", events.count, sequence),
                    ("tail", sum(1 for _ in lines), tail),
                ],
            )


def print_job(rig, runs, peers):
    """On a small input start-up is most of the cost, and only the ratio that includes it can be trusted."""

    def rates(run):
        return run["events"] / run["cpu_s"], run["events"] / (run["cpu_s"] + run["start_up_cpu_s"])

    best, best_in_all = max(map(rates, peers.values()))
    rows = []
    for name, run in (runs | peers).items():
        rate, in_all = rates(run)
        ratios, costs = [rate / best, in_all / best_in_all], [run["start_up_cpu_s"], run["peak_mb"]]
        rows.append([name, run["events"], rate, *ratios, *costs, run.get("agreeing")])
    print_table(f"Whole job on Kafka: {rig.workload.name}", COLUMNS, rows)


def print_commands(ready, commands):
    rows = [
        [name, count, count / cost.wall_s, count / cost.cpu_s, cost.wall_s, cost.peak_mb]
        for name, count, cost in commands
    ]
    rows.append(["worker, until ready", None, None, None, ready.wall_s, ready.peak_mb])
    columns = ["", "records", "per second", "per CPU-second", "wall s", "peak MB"]
    print_table("The same run's commands, start-up included", columns, rows)


if __name__ == "__main__":
    main()
