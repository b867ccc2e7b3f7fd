"""The experiment of Navarro, Bekce and Tortamis, "Addressing Privacy Concerns of Telecommunication Data with
Differential Privacy": 10,000 random records of 250 clients on a 10 x 10 grid, and one query at three clearance levels.

    python examples/paper_query.py
"""

import csv
import json
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import Request, urlopen

import h3

CELLPRINT = [sys.executable, "-m", "cellprint_stream"]
SEOUL = (37.5665, 126.978)
JUNE = datetime(2016, 6, 1, tzinfo=UTC)
AREA = [(3, 2), (4, 3), (2, 3), (5, 2), (6, 3)]
WEEKDAYS, HOURS = [2, 3, 4, 5, 6], list(range(3, 14))
QUERY = [
    {"type": "AREA", "hexagons": AREA},
    {"type": "NOT_AT_HOME"},
    {"type": "TIME_DAYOFWEEK", "times": WEEKDAYS},
    {"type": "TIME_HOUROFDAY", "times": HOURS},
]
# The default levels suit a city: at low clearance their error is 599, more than there are clients.
LEVELS = ["--costs", "0.1,0.25,1", "--shares", "0.2,0.5,2"]


class Record(NamedTuple):
    """A client seen in a hexagon."""

    time: datetime
    client: str
    hexagon: str


def hexagon_at(x: int, y: int) -> str:
    """Return the hexagon [x, y], counted from the one that holds the middle of Seoul."""
    origin = h3.latlng_to_cell(*SEOUL, 8)
    i, j = h3.cell_to_local_ij(origin, origin)
    return str(h3.local_ij_to_cell(origin, i + x, j + y))


def invent(folder: Path) -> tuple[list[Record], dict[str, str]]:
    """Write the grid, the homes and the records, and return the last two."""
    rng = random.Random(2016)
    grid = [hexagon_at(x, y) for x in range(10) for y in range(10)]
    homes = {f"client-{number}": rng.choice(grid) for number in range(250)}
    times = (JUNE + timedelta(seconds=second) for second in rng.sample(range(30 * 86400), 10_000))
    records = sorted(Record(time, rng.choice(list(homes)), rng.choice(grid)) for time in times)
    write(folder / "cells.csv", ["cell", "lat", "lon"], ([cell, *h3.cell_to_latlng(cell)] for cell in grid))
    write(folder / "homes.csv", ["device", "cell"], homes.items())
    write(folder / "events.csv", ["ts", "device", "cell"], records)
    return records, homes


def write(path: Path, header: list[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def real_result(records: list[Record], homes: dict[str, str]) -> int:
    """Answer the query exactly. Of a client's records in one hour, Cellprint keeps the last."""
    area = {hexagon_at(x, y) for x, y in AREA}
    last = {(client, time.date(), time.hour): hexagon for time, client, hexagon in records}
    return len(
        {
            client
            for (client, day, hour), hexagon in last.items()
            if hexagon in area
            and h3.grid_distance(hexagon, homes[client]) > 1
            and day.isoweekday() % 7 + 1 in WEEKDAYS
            and hour in HOURS
        }
    )


def cellprint(folder: Path, *arguments: str) -> str:
    """Run a command in `folder`, and return what it prints."""
    done = subprocess.run([*CELLPRINT, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout.strip()


@contextmanager
def api(folder: Path, *arguments: str) -> Iterator[str]:
    """Run `cellprint api` on a free port, and give its address."""
    command = [*CELLPRINT, "api", "--port", "0", *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[0] for line in server.stdout or () if (found := re.search(r"http://[^/]+", line)))
        finally:
            server.terminate()


def ask(url: str, key: str) -> Any:
    """Send the paper's query."""
    headers = {"X-API-Key": key, "Content-Type": "application/json"}
    with urlopen(Request(f"{url}/query", json.dumps(QUERY).encode(), headers), timeout=60) as reply:
        return json.load(reply)


def experiment(folder: Path, levels: list[str]) -> None:
    """Run the pipeline and the API in `folder`, and print the paper's Table 2."""
    records, homes = invent(folder)
    cellprint(folder, "run", "events.csv", "--cells", "cells.csv", "--stay", "1h", "--out", "out")
    state = ["--state", "out/state"]
    with api(folder, *state, "--homes", "homes.csv", "--origin", ",".join(map(str, SEOUL)), *levels) as url:
        print("clearance  epsilon  count  95% error")
        for level in ("high", "medium", "low"):
            answer = ask(url, cellprint(folder, "keys", "create", level, "--clearance", level, *state))
            print(f"{level:9}  {answer['epsilon']:7g}  {answer['count']!s:>5}  {answer['error95']:9}")
    print(f"(real result)       {real_result(records, homes):5}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        experiment(Path(scratch), LEVELS)
