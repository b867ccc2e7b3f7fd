"""The files of a simulated city. Each appears whole or not at all."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, parquet

from cellprint.feed.events import EventBatch
from cellprint.simulation.city import City
from cellprint_stream.state.disk import writing

_EVENTS = pa.schema({"device": pa.string(), "pseudonym": pa.string(), "ts": pa.int64(), "cell": pa.string()})
_ENCODING = {
    "compression": "zstd",
    "use_dictionary": ["device", "pseudonym", "cell"],
    "column_encoding": {"ts": "DELTA_BINARY_PACKED"},
    "write_statistics": ["ts"],
}


def write_places(city: City, folder: Path) -> list[Path]:
    """Write the cell plan and the subscribers' homes, and return their paths."""
    lat, lon = zip(*city.plan.values(), strict=True)
    cells = pa.table({"cell": list(city.plan), "lat": lat, "lon": lon})
    tables = {folder / "cells.csv": cells, folder / "homes.csv": city.homes}
    for path, table in tables.items():
        with writing(path, durable=False) as file:
            csv.write_csv(table, file, csv.WriteOptions(quoting_style="none", quoting_header="none"))
    return list(tables)


def write_events(batches: Iterable[EventBatch], path: Path) -> int:
    """Write events as Parquet, with `ts` in epoch seconds, and return their number."""
    count = 0
    with writing(path, durable=False) as file, parquet.ParquetWriter(file, _EVENTS, **_ENCODING) as writer:
        for batch in batches:
            writer.write_batch(
                pa.record_batch([batch.device, batch.pseudonym, batch.ts_ms // 1000, batch.cell], _EVENTS)
            )
            count += len(batch)
    return count
