"""Runs our commands and the peers against a real broker, and reads off what they cost."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from cellprint_stream.kafka.connection import EVENTS, MATCHES
from deploy.kafka.broker import free_port
from tests.benchmarks.measure import CELLPRINT, Cost, cost_so_far, measure_command
from tests.benchmarks.workload import Workload
from tests.support.kafka import running_broker

PEERS = Path(__file__).parent / "peers"
PEER_PYTHON = Path(__file__).parents[2] / ".venv-peers/bin/python"
TIMEOUT_S = 3600
_LOOK_S = 0.1
_LOOKS_BEFORE_ASKING = 15


@contextmanager
def rigged(options, broker_settings=None):
    """Yield a Rig with a new broker and the workload that the options choose."""
    with tempfile.TemporaryDirectory() as folder, running_broker(properties=broker_settings) as broker:
        rig = Rig(broker, Workload(options, Path(folder)))
        rig.warm_up()
        yield rig


class Rig:
    """Each run has a `name`, which is the prefix of its topics."""

    def __init__(self, broker, workload):
        self.broker, self.workload, self.folder = broker, workload, workload.folder

    def warm_up(self):
        """Put a few subscribers through, so that no timed run compiles a kernel or meets a cold broker."""
        few = self.workload.write("few", "device IN (SELECT DISTINCT device FROM events ORDER BY 1 LIMIT 20)")
        self.replay("warm", few)
        with self.workers("warm") as workers:
            finish(workers, few)

    def start_up(self):
        """Return what a worker costs until it is ready, with nothing to read."""
        with self.workers("empty") as (worker,):
            return worker.await_ready()

    def command(self, subcommand, name, *arguments):
        connection = ["--broker", self.broker.address, "--prefix", f"{name}."]
        return [CELLPRINT, subcommand, *connection, *map(str, arguments)]

    def replay(self, name, events, *arguments):
        """Feed the events, and return what that cost."""
        return measure_command(self.command("replay", name, events.path, *arguments))[1]

    def tail(self, name, topic=MATCHES):
        """Save an output topic as JSON Lines, and return the file and what that cost."""
        path = self.folder / f"{name}.{topic}.jsonl"
        with path.open("w") as output:
            return path, measure_command(self.command("tail", name, topic), stdout=output)[1]

    def peer(self, script, name, **job):
        """Run a peer on a run's topics. Return its report, to which the peak of its memory is added."""
        if not PEER_PYTHON.exists():
            sys.exit("the peers are not installed: run this benchmark through `make bench`")
        job |= {"broker": self.broker.address, "input": f"{name}.{EVENTS}", "output": f"{name}.{MATCHES}"}
        output, cost = measure_command([PEER_PYTHON, PEERS / f"{script}.py", json.dumps(job)], cwd=self.folder)
        return json.loads(output.splitlines()[-1]) | {"peak_mb": cost.peak_mb}

    @contextmanager
    def workers(self, name, *arguments, cores=(None,)):
        """Start a worker for each core given, held to it unless it is None."""
        arguments = ["--state", self.folder / f"{name}.state", *self.workload.settings, *arguments]
        started = [Worker(self.command("worker", name, *arguments), core) for core in cores]
        try:
            yield started
        finally:
            for worker in started:
                worker.process.terminate()
            for worker in started:
                worker.process.wait(60)


class Worker:
    """A `cellprint worker` process."""

    def __init__(self, command, core):
        self.port = free_port()
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.started = Cost(0, time.perf_counter(), 0)
        pin = None if core is None else lambda: os.sched_setaffinity(0, {core})
        self.process = subprocess.Popen([*command, "--port", str(self.port)], stderr=self.log, preexec_fn=pin)

    @property
    def cost(self):
        """What it has cost since it was started."""
        if self.process.poll() is not None or time.perf_counter() - self.started.wall_s > TIMEOUT_S:
            self.log.seek(0)
            raise RuntimeError(f"a worker failed or hung:\n{self.log.read()}")
        return cost_so_far(self.process.pid) - self.started

    def get(self, path):
        """Return the body of a page, or None if it is not served yet."""
        with suppress(OSError), urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=30) as answer:
            return answer.read().decode()
        return None

    def await_ready(self):
        """Return what start-up cost. On a backlog, that includes a little work."""
        while (cost := self.cost) and self.get("/readyz") is None:
            time.sleep(0.05)
        return cost


def finish(workers, events):
    """Wait until the workers have nothing left to do, and return what each had cost when the last fell idle.

    They are asked only when they have seemed idle for a while, so that the asking is hardly timed.
    """
    busy = costs = [worker.cost for worker in workers]
    idle_looks = 0
    while True:
        time.sleep(_LOOK_S)
        before, costs = costs, [worker.cost for worker in workers]
        idle_looks += 1
        if any((now - then).cpu_s > _LOOK_S / 4 for now, then in zip(costs, before, strict=True)):
            busy, idle_looks = costs, 0
        elif idle_looks % _LOOKS_BEFORE_ASKING == 0:
            if _done(samples(workers), events):
                return busy
            costs = [worker.cost for worker in workers]


def as_report(events, cost, start_up):
    """Put a worker's cost in the form of a peer's report."""
    cpu_s = (cost - start_up).cpu_s
    return {"events": events, "cpu_s": cpu_s, "start_up_cpu_s": start_up.cpu_s, "peak_mb": cost.peak_mb}


def samples(workers):
    """Return the values of all series by metric name, without its prefix."""
    values = defaultdict(list)
    for worker in workers:
        for family in text_string_to_metric_families(worker.get("/metrics") or ""):
            for sample in family.samples:
                values[sample.name.removeprefix("cellprint_")].append(sample.value)
    return values


def _done(values, events):
    clocks_s = values["watermark_timestamp_seconds"]
    ended = [len(clocks_s)] == values["partitions"] and min(clocks_s) >= events.last_s
    return ended and not any(values["lag_records"] + values["publisher_lag_records"] + values["open_traces"])
