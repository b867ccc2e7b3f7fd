"""`run` on Reality Mining: October 2004's profiles against November, cut into pseudonyms of four lengths.

    python -m tests.benchmarks.reality_mining EVENTS.csv

The file has the columns device, ts and cell, without the "no signal" cell 38. The data was collected by Eagle and
Pentland ("Reality mining: sensing complex social systems", 2006), and is not distributed with Cellprint.
"""

import json
import sys
import tempfile
from pathlib import Path

from cellprint.settings import LIVE_MODELS
from cellprint.times import parse_instant
from cellprint_stream.files.events import open_events
from cellprint_stream.files.simulated import write_events
from tests.benchmarks.measure import CELLPRINT, measure_command, print_table

ROTATIONS = ("1h", "1d", "1w", "30d")


def write_november(source, path):
    from_ms, until_ms = (parse_instant(day) * 1000 for day in ("2004-11-01", "2004-12-01"))
    with open_events(source) as events:
        write_events((batch[(batch.ts_ms >= from_ms) & (batch.ts_ms < until_ms)] for batch in events.batches()), path)


def row(folder, model, rotation):
    out = folder / f"{model}-{rotation}"
    options = ["--profiles", folder / "october", "--model", model, "--rotate", rotation, "--out", out]
    _, cost = measure_command([CELLPRINT, "run", folder / "november.parquet", *options])
    end = json.loads((out / "summary.json").read_text())["accuracy"]["end"]
    return model, rotation, end["traces"], 100 * end["top1"], 100 * end["topk"], cost.cpu_s


def main(source):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        october = ["--from", "2004-10-01", "--until", "2004-11-01", "--out", folder / "october"]
        measure_command([CELLPRINT, "profiles", "build", source, *october])
        write_november(source, folder / "november.parquet")
        rows = [row(folder, model, rotation) for model in LIVE_MODELS for rotation in ROTATIONS]
    print_table("Traces linked at their end", ["model", "--rotate", "traces", "top-1 %", "top-5 %", "CPU s"], rows)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else print(__doc__)
