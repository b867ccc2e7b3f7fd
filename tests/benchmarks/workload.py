"""The input of the Kafka benchmarks: two epochs of a simulated city or of an event file."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from cellprint.simulation.city import City
from cellprint.simulation.scenario import START_S
from cellprint.times import DAY_S, parse_instant
from cellprint_stream.codec.layout import Layout
from cellprint_stream.files.events import open_events
from tests.support.commands import write_plan


def parser(description):
    """Return a parser of the options that choose a workload."""
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--subscribers", type=int, default=10_000)
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--events", help="an event file with devices, in place of the simulated city")
    options.add_argument("--cells", type=Path, help="its cell plan; without one there are no public counts")
    options.add_argument("--start", type=parse_instant, default=START_S, help="where the first epoch begins")
    options.add_argument("--epoch-days", type=int, default=7)
    return options


@dataclass(frozen=True)
class Events:
    """A file of events in time order."""

    path: Path
    count: int
    last_s: float


class Workload:
    """In the second epoch, each device also has one pseudonym. The table `events` of `database` holds both epochs."""

    def __init__(self, options, folder):
        self.folder = folder
        self.start_s, self.epoch_s = options.start, options.epoch_days * DAY_S
        self.split_s = self.start_s + self.epoch_s
        self.database = duckdb.connect(config={"temp_directory": str(folder / "duckdb")})
        self.database.execute("SET enable_progress_bar = false")
        if options.events:
            self.cells, source = options.cells, Path(options.events).name
            with open_events([options.events], Layout()) as files:
                self._load(files.batches())
        else:
            city, source = City(options.subscribers, options.seed), f"simulated city, seed {options.seed}"
            self.cells = folder / "cells.csv"
            write_plan(self.cells, city.plan)
            self._load(city.events(2 * options.epoch_days, self.start_s))
        (self.devices,) = self.database.sql("SELECT count(DISTINCT device) FROM events").fetchall()[0]
        self.name = f"{source}, {self.devices:,} subscribers with events, epochs of {options.epoch_days} days"

    def _load(self, batches):
        parts = [pa.record_batch({"device": each.device, "ts": each.ts_ms, "cell": each.cell}) for each in batches]
        self.database.register("source", pa.Table.from_batches(parts))
        self.database.execute(
            "CREATE TABLE events AS SELECT device, if(ts >= $2, md5(device)[:16], NULL) AS pseudonym, ts, cell "
            "FROM source WHERE ts >= $1 AND ts < $3",
            [1000 * at_s for at_s in (self.start_s, self.split_s, self.split_s + self.epoch_s)],
        )
        self.database.unregister("source")

    def write(self, name, where="true", columns="*"):
        """Write the events that meet an SQL condition, in which `ts` is in milliseconds."""
        chosen, path = self.database.sql(f"SELECT {columns} FROM events WHERE {where}"), self.folder / f"{name}.parquet"
        chosen.write_parquet(str(path))
        return Events(path, *chosen.aggregate("count(*), max(ts) / 1000").fetchall()[0])

    @property
    def settings(self):
        """The options of `worker` that fit this input."""
        return [
            "--epoch",
            f"{self.epoch_s}s",
            "--start",
            self.start_s,
            *(["--cells", self.cells] if self.cells else []),
        ]
