"""A paced feed on Kafka: how long a tick's matches take, and what small batches cost.

One worker reads the second epoch against stored profiles of the first: as a backlog, which gives its full load, and
then paced at half of that on average. A tick's latency runs from the first event, in any partition, that is
`--lateness` past it, to its last match record; the broker stamps both. A slow feed then shows the cost of tiny batches.
Last, a worker that has read the first epoch is given two more days at that pace: it must seal and index profiles first.
"""

import asyncio
import time
from collections import defaultdict

import msgspec
import numpy as np
from aiokafka import AIOKafkaConsumer

from cellprint.settings import Settings
from cellprint.times import DAY_S, HOUR_S, parse_instant
from cellprint_stream.kafka.connection import EVENTS, MATCHES
from tests.benchmarks.measure import CELLPRINT, measure_command, print_table
from tests.benchmarks.rig import finish, rigged, samples
from tests.benchmarks.workload import parser

BROKER = {"log.message.timestamp.type": "LogAppendTime"}
SLOW_S = 15
"""The slow feed is an hour from noon, spread over this much wall time."""


class Fields(msgspec.Struct, gc=False):
    ts: float = 0
    as_of: str = ""


async def stamped(address, topic):
    """Return the broker's time of each appended batch, in ms, with the fields of that batch's records."""
    batches, decoder = defaultdict(list), msgspec.json.Decoder(Fields)
    async with AIOKafkaConsumer(topic, bootstrap_servers=address, auto_offset_reset="earliest") as consumer:
        left = sum((await consumer.end_offsets(list(consumer.assignment()))).values())
        while left:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                left -= len(records)
                for record in records:
                    batches[record.timestamp].append(decoder.decode(record.value))
    return sorted(batches.items())


def latencies_s(rig, name):
    """Return the latency of each tick that an event closed, by the tick's time."""
    events, matches = (asyncio.run(stamped(rig.broker.address, f"{name}.{topic}")) for topic in (EVENTS, MATCHES))
    reached_s = np.maximum.accumulate([max(record.ts for record in records) for _, records in events])
    last_ms = {as_of: at_ms for at_ms, records in matches for as_of in {record.as_of for record in records}}
    ticks = {parse_instant(as_of): at_ms for as_of, at_ms in last_ms.items() if as_of.endswith(":00:00Z")}
    closers = np.searchsorted(reached_s, np.array(list(ticks)) + Settings.lateness_s)
    closed = ((tick_s, closer) for tick_s, closer in zip(ticks, closers, strict=True) if closer < len(events))
    return {tick_s: (ticks[tick_s] - events[closer][0]) / 1000 for tick_s, closer in closed}


def run(rig, name, events, speed=None):
    """Return a worker's cost from when it is ready. Without a speed, the events are all there by then."""
    if speed is None:
        rig.replay(name, events)
    with rig.workers(name, "--profiles", rig.folder / "profiles") as workers:
        ready = workers[0].await_ready()
        if speed is not None:
            rig.replay(name, events, "--speed", speed)
        return finish(workers, events)[0] - ready


def run_past_epoch(rig, first, speed):
    days = rig.workload.write(
        "days", f"ts >= {1000 * rig.workload.split_s} AND ts < {1000 * (rig.workload.split_s + 2 * DAY_S)}"
    )
    rig.replay("past", first, "--keep-open")
    with rig.workers("past") as workers:
        workers[0].await_ready()
        while sum(samples(workers)["lag_records"] or [1]):
            time.sleep(1)
        rig.replay("past", days, "--speed", speed)
        finish(workers, days)


def main():
    with rigged(parser(__doc__).parse_args(), BROKER) as rig:
        workload, noon_ms = rig.workload, 1000 * (rig.workload.split_s + 12 * HOUR_S)
        first = workload.write("first", f"ts < {1000 * workload.split_s}")
        measure_command([CELLPRINT, "profiles", "build", first.path, "--out", rig.folder / "profiles"])
        events = workload.write("second", f"ts >= {1000 * workload.split_s}")
        hour = workload.write("hour", f"ts >= {noon_ms} AND ts < {noon_ms + 1000 * HOUR_S}")
        backlog = run(rig, "backlog", events)
        half_s = 2 * backlog.wall_s
        feeds = [
            ("backlog", events, backlog.wall_s, backlog),
            ("half load", events, half_s, run(rig, "half", events, workload.epoch_s / half_s)),
            ("slow", hour, SLOW_S, run(rig, "slow", hour, HOUR_S / SLOW_S)),
        ]
        print_costs(workload, feeds)
        run_past_epoch(rig, first, workload.epoch_s / half_s)
        print_latencies(
            {
                "an epoch, against stored profiles": latencies_s(rig, "half"),
                "two days, from an epoch's end": latencies_s(rig, "past"),
            }
        )


def print_costs(workload, feeds):
    rows = [
        [name, fed.count / wall_s, fed.count / cost.cpu_s, cost.cpu_s / wall_s] for name, fed, wall_s, cost in feeds
    ]
    print_table(f"Paced feeds: {workload.name}", ["feed", "events per second", "per CPU-second", "cores used"], rows)


def print_latencies(feeds):
    rows = [
        [name, len(ticks), *np.percentile(list(ticks.values()), [50, 90, 99, 100])] for name, ticks in feeds.items()
    ]
    title = "From a tick's closing event to its last match, at half load"
    print_table(title, ["ticks", "number", "median s", "p90", "p99", "most"], rows)


if __name__ == "__main__":
    main()
