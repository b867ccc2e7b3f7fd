"""Workers as real processes, and ways to look at their topics."""

import asyncio
import json
import multiprocessing
import os
import re
import signal
import sys
import threading
import time
import urllib.error
import urllib.request
from collections import defaultdict

import pyarrow as pa

from cellprint.times import parse_instant
from cellprint_stream.cli.main import main
from cellprint_stream.kafka.connection import COUNTS
from cellprint_stream.kafka.reader import Bounds, Reader
from cellprint_stream.kafka.sender import Parcel, Sender

PATIENCE_S = 180
# Commands are forked from a process that has done their imports, which saves each some seconds of CPU.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preload"])


def until(condition, what="the condition", timeout_s=PATIENCE_S):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return value


def on(connection):
    return ["--broker", connection.broker, "--prefix", connection.prefix]


def _run(arguments, output, env, killed_after):
    for stream in (1, 2):
        os.dup2(output.fileno(), stream)
    sys.stdout = os.fdopen(1, "w", closefd=False)  # The inherited object may believe that it can seek.
    os.environ.update(env)
    if killed_after:
        owner, name = killed_after
        method = getattr(owner, name)
        setattr(owner, name, lambda *given: (method(*given), os.kill(os.getpid(), signal.SIGKILL)))
    main(arguments)


class Process:
    """A `cellprint` command in the background, whose log is in `lines`. Leaving the block kills it.

    With `killed_after`, a class and the name of a method, it gets SIGKILL as soon as that has first returned.
    """

    def __init__(self, *arguments, env=(), killed_after=None):
        reading, writing = _FORKS.Pipe(duplex=False)
        self._process = _FORKS.Process(target=_run, args=([*map(str, arguments)], writing, env, killed_after))
        with writing:
            self._process.start()
        self.pid, self.lines = self._process.pid, []
        self._reading = threading.Thread(target=self._read, args=(reading,), daemon=True)
        self._reading.start()

    def _read(self, pipe):
        with pipe, open(pipe.fileno(), closefd=False) as lines:
            self.lines.extend(lines)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        self.end(signal.SIGKILL)
        if kind:
            print(f"--- log of process {self.pid}\n{self.log}")

    @property
    def log(self):
        return "".join(self.lines)

    @property
    def alive(self):
        return self._process.is_alive()

    def wait(self):
        self._process.join(PATIENCE_S)
        assert not self.alive, f"the process did not end:\n{self.log}"
        self._reading.join()
        return self._process.exitcode

    def signal(self, number):
        if self.alive:
            os.kill(self.pid, number)

    def end(self, number):
        self.signal(number)
        return self.wait()

    def until(self, condition, what="the condition"):
        def met():
            ended = not self.alive and self.wait() is not None
            value = condition()
            assert value or not ended, f"the process ended before {what}:\n{self.log}"
            return value

        return until(met, what)

    def logs(self, pattern):
        return self.until(lambda: re.search(pattern, self.log), f"a line with {pattern!r}")


class Worker(Process):
    def __init__(self, connection, state, *options, **how):
        super().__init__("worker", *on(connection), "--state", state, "--port", 0, *options, **how)

    @property
    def held(self):
        """The partitions that it last said it holds, as text, with "publisher" among them."""
        shares = re.findall(r"holding: (.*)", self.log)
        return set(re.findall(r"\d+|publisher", shares[-1])) if shares else set()

    def get(self, path):
        try:
            with urllib.request.urlopen(self.logs(r"http://\S+")[0] + path, timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name):
        """Each value of a metric, by the text of its labels."""
        found = re.findall(rf"^cellprint_{name}(?:{{(.*)}})? (\S+)$", self.get("/metrics")[1], re.MULTILINE)
        return {labels: float(value) for labels, value in found}


def records(connection, base, last=None):
    """Every (key, value) of a topic, with repeats; or the `last` few of each partition."""

    async def read(name):
        async with Reader(connection, [name], PATIENCE_S) as reader:
            spans = await reader.bounds((name, number) for number in reader.partitions(name))
            if last:
                spans = {at: Bounds(max(span.first, span.end - last), span.end) for at, span in spans.items()}
            batches = [batch async for batch in reader.read(spans)]
        return [pair for it in batches for pair in zip(it.keys.to_pylist(), it.values.to_pylist(), strict=True)]

    return asyncio.run(read(connection.name(base)))


def send(connection, base, pairs, partition=0):
    """Write (key, value) pairs of bytes to one partition."""

    async def write():
        keys, values = (pa.array(column, pa.binary()) for column in zip(*pairs, strict=True))
        async with Sender(connection, PATIENCE_S) as sender:
            await sender.send([Parcel.of(connection.name(base), partition, keys, values, "none")])
            await sender.flush()

    asyncio.run(write())


def by_key(pairs):
    """Map each key to its one value."""
    values = defaultdict(set)
    for key, value in pairs:
        values[key].add(value)
    assert not (torn := [key for key, seen in values.items() if len(seen) > 1]), f"{len(torn)} keys have two values"
    return {key: seen.pop() for key, seen in values.items()}


def published_until_s(connection):
    """The end of the window that was written last, or 0."""
    return max(
        (parse_instant(json.loads(value)["window_end"]) for _, value in records(connection, COUNTS, 1)), default=0
    )
