"""Runs a command in this process, and writes the files that commands read."""

import csv

import pyarrow as pa
import pyarrow.parquet as pq
from click.testing import CliRunner

from cellprint.feed.events import EventBatch
from cellprint_stream.cli.main import main


def cellprint(*arguments, status=0, **options):
    """Return click's result, having checked the exit status. `options` are those of `CliRunner.invoke`."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def table_of(*batches):
    batch = EventBatch.concat(batches)
    return pa.table({"device": batch.device, "pseudonym": batch.pseudonym, "ts": batch.ts_ms, "cell": batch.cell})


def write_events(path, *batches):
    pq.write_table(table_of(*batches), path)
    return path


def write_plan(path, plan):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("cell", "lat", "lon"), *((cell, *place) for cell, place in plan.items())])
    return path
