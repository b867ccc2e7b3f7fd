"""Three workers under a live feed, with faults thrown at them, and the check that nothing was lost or changed."""

import json
import random
import resource
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

import pyarrow.parquet as pq

from cellprint.feed.events import Begin, End, EventBatch
from cellprint.simulation.city import City
from cellprint.times import DAY_S
from cellprint_stream.kafka.connection import COUNTS, MATCHES, REJECTED, Connection
from cellprint_stream.kafka.feeder import feed_topic
from cellprint_stream.kafka.topics import TopicPlan, ensure_topics
from cellprint_stream.state.store import StateStore
from tests.support.commands import cellprint, write_events, write_plan
from tests.support.workers import Worker, by_key, published_until_s, records, until

FAULTS = ("kill", "terminate", "freeze", "join", "restart_broker", "fill_disk")
SESSION_S = 6
QUICK = ("--checkpoint-every", "2s", "--session-timeout", f"{SESSION_S}s")


class Outcome(NamedTuple):
    matches: int
    repeats: int
    windows: int


def compare_with_run(connection, state, events, settings, out, until=until):
    """Wait for the workers to publish the last window, and check their output against `run` on the same file."""
    cellprint("run", events, "--out", out, *settings)
    wanted = (out / "matches.jsonl").read_bytes().splitlines()
    counts = [json.loads(line) for line in (out / "hex-counts.jsonl").read_bytes().splitlines()]
    until(lambda: len(by_key(records(connection, COUNTS))) >= len(counts), "the last window")
    until(lambda: len(by_key(records(connection, MATCHES))) >= len(wanted), "the last matches")
    sent, released = records(connection, MATCHES), records(connection, COUNTS)
    assert wanted and sorted(by_key(sent).values()) == sorted(wanted)
    assert {tuple(json.loads(key)) for key in by_key(released)} == {(it["window_start"], it["hex"]) for it in counts}
    presence = _presence(state)
    assert presence == _presence(out / "state")
    return Outcome(len(wanted), len(sent) + len(released) - len(wanted) - len(counts), len(presence))


def _presence(state):
    """Who was where in each window. The counts themselves differ by their noise."""
    files = StateStore.existing(state).presence.windows()
    return {start_s: pq.read_table(path).sort_by("device_key").to_pydict() for start_s, path in files.items()}


class Site(ExitStack):
    """A broker, a paced feed that goes on until `finish`, and workers. Each of `FAULTS` is a method."""

    def __init__(self, broker, folder, seed=0, workers=3, subscribers=100, speed=3600, timing=QUICK):
        super().__init__()
        self.broker, self.folder, self.random = broker, folder, random.Random(seed)
        self.connection = Connection(broker.address, prefix=f"{folder.name}.", connect_timeout_s=120)
        self.city, self.speed, self.size = City(subscribers, seed), speed, workers
        plan = write_plan(folder / "cells.csv", self.city.plan)
        self.settings = ("--epoch", "1d", "--cells", plan, "--hex-resolution", 7)
        self.options = (*self.settings, *timing, "--keep-presence", "forever", "--connect-timeout", "2m")
        self.workers, self.everyone, self.fed, self.done = [], [], [], Counter()
        self._over = threading.Event()

    def __enter__(self):
        ensure_topics(self.connection, TopicPlan())
        self._feeding = self.enter_context(ThreadPoolExecutor(1)).submit(
            feed_topic, self.connection, self._items(), None, self.speed
        )
        self.callback(self._over.set)
        for _ in range(self.size):
            self._start()
        return self

    def _items(self):
        for batch in self.city.events(3000, epoch_s=DAY_S, batch_size=len(self.city.devices) * 2):
            if not self.fed:
                yield Begin(int(batch.ts_ms[0]) // 1000, int(batch.ts_ms[0]) // 1000)
            self.fed.append(batch)
            yield batch
            if self._over.is_set():
                break
        yield End(self.fed_s + 1, self.fed_s + 1)

    @property
    def fed_s(self):
        return int(self.fed[-1].ts_ms[-1]) // 1000 if self.fed else 0

    def _start(self):
        self.workers.append(self.enter_context(Worker(self.connection, self.folder / "state", *self.options)))
        self.everyone.append(self.workers[-1])

    def _pick(self):
        """Choose a worker that has joined the group, so that the fault hits work in progress."""
        return self.random.choice(until(lambda: self._check() or [it for it in self.workers if it.held], "a worker"))

    def _replace(self, worker):
        self.workers.remove(worker)
        if len(self.workers) < self.size:
            self._start()

    def _check(self):
        """Restart a worker that lost the broker before it had joined, as a supervisor would. No other may end."""
        for worker in [worker for worker in self.workers if not worker.alive]:
            status, joined = worker.wait(), "holding" in worker.log
            assert status == 2 and not joined and self.broker.address in worker.lines[-1], worker.log
            self._replace(worker)
        assert not self._feeding.done() or self._feeding.result()

    def catch_up(self):
        """Wait until a window is published that was still open at the call, which takes every stage."""
        fed_s = self.fed_s
        until(lambda: self._check() or published_until_s(self.connection) > fed_s, "output to resume")

    def settle(self):
        until(lambda: self._check() or all(worker.held for worker in self.workers), "every worker to join")
        self.catch_up()

    def kill(self):
        (worker := self._pick()).end(signal.SIGKILL)
        self._replace(worker)

    def terminate(self, number=signal.SIGTERM):
        worker = self._pick()
        assert worker.end(number) == 0, worker.log
        self._replace(worker)

    def freeze(self):
        (worker := self._pick()).signal(signal.SIGSTOP)
        time.sleep(SESSION_S + self.random.uniform(2, 6))
        worker.signal(signal.SIGCONT)

    def join(self):
        if len(self.workers) > self.size:
            self.terminate()
        self._start()
        self.settle()

    def restart_broker(self, outage_s=None):
        self.broker.stop(gently=self.random.random() < 0.5)
        time.sleep(outage_s or self.random.uniform(0, 3))
        self.broker.start()

    def fill_disk(self):
        """Make every write to a file fail for one worker, which must then stop and say why."""
        worker = self._pick()
        resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (0, 0))
        assert worker.wait() == 2 and worker.lines[-1].startswith("Error: cannot write"), worker.log
        self._replace(worker)

    def suffer(self, faults, report=lambda fault: None):
        """Throw each fault at a random moment. Half of them come before the last has been recovered from."""
        self.settle()
        for fault in faults:
            time.sleep(self.random.uniform(0, 2))
            getattr(self, fault)()
            self.done[fault] += 1
            if self.random.random() < 0.5:
                self.catch_up()
            report(fault)

    def finish(self):
        """End the feed, and compare the output with an undisturbed run."""
        self.catch_up()
        self._over.set()
        self._feeding.result()
        events = write_events(self.folder / "events.parquet", EventBatch.concat(self.fed))
        outcome = compare_with_run(self.connection, self.folder / "state", events, self.settings, self.folder / "run")
        self._check()
        assert not records(self.connection, REJECTED)
        logs = "".join(worker.log for worker in self.everyone)
        assert not [device for device in self.city.devices.to_pylist() if device in logs]
        return outcome
