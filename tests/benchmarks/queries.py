"""The query API on a month of a simulated city: how fast it answers, and whether night buses can be planned from it."""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import h3
import httpx
import numpy as np
import pyarrow.parquet as pq

from cellprint.publishing.grid import Grid
from cellprint.publishing.laplace import add_noise
from cellprint.queries.flows import between_zones
from cellprint.queries.levels import to_micro
from cellprint.queries.noise import noise_floor
from cellprint.settings import Settings
from cellprint.simulation.city import City
from cellprint.simulation.scenario import START_S
from cellprint.tables.hashing import text_keys
from cellprint.times import DAY_S
from cellprint_stream.api.keys import Key, KeyRing
from cellprint_stream.state.store import StateStore
from examples import night_buses
from tests.benchmarks.measure import cost_so_far, print_table
from tests.support.analytics import api_process, area, hours
from tests.support.presence import hourly_presence

DAYS, NIGHTS = 30, 28


def build(folder, city, grid):
    """Write the month's presence and the homes, unless the folder has them. Earlier answers in it stay charged."""
    if not (folder / "homes.parquet").exists():
        with StateStore.open(folder / "state", Settings(), grid, 1) as store:
            keys = text_keys(city.devices)
            for start_s, who, hexagon in hourly_presence(city, grid, DAYS):
                store.presence.write(start_s, keys[who], hexagon)
        pq.write_table(city.homes, folder / "homes.parquet")
    return StateStore.existing(folder / "state")


def true_flows(store, city, zones):
    """Count device-nights away from home at 01:00, row by row."""
    zone = {hexagon: one["id"] for one in zones["features"] for hexagon in one["properties"]["hexagons"]}
    places = (h3.latlng_to_cell(row["lat"], row["lon"], 8) for row in city.homes.to_pylist())
    homes = dict(zip(text_keys(city.devices).tolist(), places, strict=True))
    near = {
        home: [one for one in (home, *sorted(h3.grid_ring(home, 1))) if one in zone] for home in set(homes.values())
    }
    table = np.zeros((len(zones["features"]),) * 2, np.int64)
    for day in range(DAYS - NIGHTS, DAYS):
        rows = pq.read_table(store.presence.path(START_S + day * DAY_S)).to_pydict()
        pairs = Counter(zip(map(homes.get, rows["device_key"]), rows["hexagon"], strict=True))
        for (home, position), count in pairs.items():
            if near[home] and (hexagon := store.grid.hexagons[position]) not in near[home]:
                table[zone[hexagon], zone[near[home][0]]] += count
    return table


def found(corridors, truth):
    return len({one[1:] for one in corridors} & {one[1:] for one in night_buses.busiest(truth.tolist(), 1, 10)})


def redrawn(truth, epsilon):
    """Rank corridors from fresh noise, which the API would never give for the same question."""
    table = add_noise(truth.ravel(), 1 / epsilon).reshape(truth.shape)
    floor = noise_floor(between_zones(table.ravel().tolist(), len(table)), to_micro(epsilon))
    return night_buses.busiest(table.tolist(), floor, 10)


def plan_buses(url, keys, store, city, folder):
    truth, rows = true_flows(store, city, night_buses.call(f"{url}/zones", "")), []
    for level, epsilon in (("high", 0.05), ("medium", 0.02), ("low", 0.005)):
        corridors = night_buses.plan(url, keys[level], folder / f"night-buses-{level}.html", NIGHTS)
        mean = np.mean([found(redrawn(truth, epsilon), truth) for _ in range(20)])
        rows.append([level, f"{epsilon}", found(corridors, truth), mean])
    print_table(
        "Of the true top 10 corridors", ["clearance", "epsilon a night", "found", "mean of 20 more draws"], rows
    )
    print("The true top 12:", [one.riders for one in night_buses.busiest(truth.tolist(), 1, 12)])


def time_queries(client, pid, grid):
    def timed(name, path, clauses, repeats=1):
        before, walls_s = cost_so_far(pid), []
        for _ in range(repeats):
            began_s = time.perf_counter()
            client.post(path, json=clauses).raise_for_status()
            walls_s.append(time.perf_counter() - began_s)
        return [name, 1000 * np.median(walls_s), 1000 * (cost_so_far(pid) - before).cpu_s / repeats]

    paper = [area(grid.hexagons[::20]), {"type": "NOT_AT_HOME"}, hours(*range(3, 14))]
    rows = [
        timed("the first after start-up, which reads the month", "/query", [{"type": "AT_HOME"}]),
        timed("every device, every hour", "/query", []),
        timed("half of the grid, not at home", "/query", [area(grid.hexagons[::2]), {"type": "NOT_AT_HOME"}]),
        timed("a twentieth of the grid, 11 hours, not at home", "/query", paper),
        timed("the same, stored", "/query", paper, repeats=50),
        timed("night flows", "/flows?hour=1", []),
    ]
    print_table(f"Queries over {DAYS} days", ["query", "wall ms", "server CPU ms"], rows)
    print(f"The server's peak memory: {cost_so_far(pid).peak_mb:,.0f} MB")


def main(subscribers, seed, folder):
    city = City(subscribers, seed)
    grid = Grid.of(8, city.plan)
    store = build(folder, city, grid)
    ring = KeyRing(store.root)
    keys = {
        level: ring.create(Key(f"{level}-{len(ring.all())}", level, 10_000, 0)) for level in ("high", "medium", "low")
    }
    print(f"{subscribers:,} subscribers, {len(grid):,} hexagons")
    with api_process(store.root, "--homes", folder / "homes.parquet") as (process, url):
        with httpx.Client(base_url=url, headers={"X-API-Key": keys["high"]}, timeout=600, trust_env=False) as client:
            time_queries(client, process.pid, grid)
        plan_buses(url, keys, store, city, folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subscribers", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="A new folder in which to keep the state and the maps.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.subscribers, options.seed, options.keep or Path(scratch))
