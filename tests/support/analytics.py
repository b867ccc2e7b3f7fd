"""A small state store with presence made up by hand, the API in front of it, and a plain reference for queries."""

import random
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from zoneinfo import ZoneInfo

import h3
import numpy as np
import pyarrow as pa
from fastapi.testclient import TestClient

from cellprint.publishing.estimate import Estimator
from cellprint.publishing.grid import Grid
from cellprint.publishing.laplace import add_noise, error95
from cellprint.publishing.noise import release
from cellprint.queries.areas import Areas
from cellprint.queries.homes import Homes
from cellprint.queries.levels import COSTS, parse_per_level
from cellprint.settings import Settings
from cellprint.tables.hashing import text_keys
from cellprint.times import parse_instant
from cellprint_stream.api.app import create_app
from cellprint_stream.api.curator import Curator
from cellprint_stream.api.keys import Key, KeyRing
from cellprint_stream.api.ledger import Ledger
from cellprint_stream.state.store import StateStore

CENTRE = h3.latlng_to_cell(52.52, 13.40, 8)
GRID = Grid.of(8, {cell: h3.cell_to_latlng(cell) for cell in h3.grid_disk(CENTRE, 3)})
OCCUPIED, EMPTY = GRID.hexagons[:25], GRID.hexagons[25:]
NO_NOISE = {"shares": "1000000,1000000,1000000", "costs": "100,100,100"}
"""At epsilon 100, one answer in 10^43 is off."""


@dataclass
class World:
    """`seen` maps each window's start to each device's hexagon."""

    store: StateStore
    seen: dict
    homes: dict

    def close_window(self, start_s, places):
        self.seen[start_s] = places
        hexagon = np.array([GRID.positions[place] for place in places.values()], np.int32)
        self.store.presence.write(start_s, text_keys(pa.array(list(places), pa.string())), hexagon, once=False)

    def publish(self):
        settings = self.store.settings
        estimator = Estimator(len(GRID), settings)
        for start_s, places in self.seen.items():
            counts = np.array([list(places.values()).count(hexagon) for hexagon in GRID.hexagons])
            made = release(counts, start_s, settings, estimator)
            estimator.update(self.store.releases.once(start_s, lambda made=made: made))
        return self

    def curator(self, zone=None, shares=None, costs=None, homes=True, draw=add_noise):
        ledger = Ledger.open(self.store, zone, shares and parse_per_level(shares))
        known = Homes.of(GRID, self.homes) if homes else None
        return Curator(self.store, ledger, Areas(GRID), known, parse_per_level(costs) if costs else COSTS, draw)

    def key(self, level="high", per_minute=1_000_000):
        ring = KeyRing(self.store.root)
        return ring.create(Key(f"analyst-{len(ring.all())}", level, per_minute, 0))

    def client(self, level="high", **options):
        """Start the API afresh, and return a client with a new key."""
        return TestClient(create_app(self.curator(**options)), headers={"X-API-Key": self.key(level)})


def make_world(root, start="2024-06-03", windows=48, window_s=3600, devices=40, present=0.8, seed=0):
    """Put devices in random hexagons of `OCCUPIED`. Some have no home, and some live off the grid."""
    rng = random.Random(seed)
    StateStore.open(root, Settings(window_s=window_s), GRID, 1).close()
    names = [f"secret-{number}" for number in range(devices)]
    homes = {name: rng.choice(sorted(h3.grid_disk(CENTRE, 5))) for name in names if rng.random() < 0.9}
    world = World(StateStore.existing(root), {}, homes)
    for window in range(windows):
        places = {name: rng.choice(OCCUPIED) for name in names if rng.random() < present}
        world.close_window(parse_instant(start) + window * window_s, places)
    return world


def lucky(counts, scale):
    """Noise that takes one pair of different zones to twice `error95`, as it does some pair in most tables."""
    noisy = counts.copy()
    noisy[1] = 2 * error95(scale)
    return noisy


def area(hexagons):
    return {"type": "AREA", "hexagons": list(hexagons)}


def hours(*times):
    return {"type": "TIME_HOUROFDAY", "times": list(times)}


def on(first, last=None):
    return {"type": "DATE_RANGE", "from": first, "to": last or first}


def left(client):
    """Return the budget that is left on each day."""
    return [day["remaining"] for day in client.get("/budget").json()["days"]]


def reference_count(world, clauses, zone="UTC"):
    """Count row by row. Returns None where no window of a complete day meets the time clauses."""
    window_s = world.store.settings.window_s

    def moment(start_s):
        return datetime.fromtimestamp(start_s + window_s - 1, ZoneInfo(zone))

    incomplete = {moment(start_s + step).date() for start_s in world.seen for step in (-window_s, window_s)
                  if start_s + step not in world.seen}  # fmt: skip
    days = sorted({moment(start_s).date() for start_s in world.seen} - incomplete)
    if not any(clause["type"] == "DATE_RANGE" for clause in clauses):
        days = days[-30:]
    windows = [
        start_s
        for start_s in world.seen
        if moment(start_s).date() in days and all(_in_time(clause, moment(start_s)) for clause in clauses)
    ]
    found = {
        device
        for start_s in windows
        for device, hexagon in world.seen[start_s].items()
        if all(_in_place(clause, hexagon, world.homes.get(device)) for clause in clauses)
    }
    return len(found) if windows else None


def _in_time(clause, moment):
    if clause["type"] == "DATE_RANGE":
        return date.fromisoformat(clause["from"]) <= moment.date() <= date.fromisoformat(clause["to"])
    parts = {
        "TIME_HOUROFDAY": moment.hour,
        "TIME_DAYOFWEEK": ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"].index(moment.strftime("%a")) + 1,
        "TIME_DAYOFMONTH": moment.day,
        "TIME_MONTHOFYEAR": moment.month,
        "TIME_YEAR": moment.year,
    }
    return clause["type"] not in parts or parts[clause["type"]] in clause["times"]


def _in_place(clause, hexagon, home):
    if clause["type"] == "AREA":
        return hexagon in clause["hexagons"]
    if clause["type"] in ("AT_HOME", "NOT_AT_HOME"):
        return home is not None and (h3.grid_distance(home, hexagon) <= 1) == (clause["type"] == "AT_HOME")
    return True


@contextmanager
def api_process(state, *options, before=""):
    """Run `cellprint api` on a free port, after the Python code `before`, and give the process and its address."""
    program = f"{before}\nfrom cellprint_stream.cli.main import main\nmain()"
    command = [sys.executable, "-c", program, "api", "--state", str(state), "--port", "0", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, next(found[0] for line in process.stdout if (found := re.search(r"http://[^/]+", line)))
        finally:
            process.terminate()
