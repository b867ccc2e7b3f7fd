import json
from collections import Counter

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from cellprint.publishing.grid import Grid
from cellprint.simulation.city import City
from cellprint.simulation.scenario import START_S, Faults
from cellprint.times import DAY_S, HOUR_S
from cellprint_stream.cli.main import main
from cellprint_stream.codec.layout import Layout
from cellprint_stream.files.events import open_events
from cellprint_stream.files.places import read_homes, read_plan
from cellprint_stream.kafka.connection import EVENTS
from tests.support.reading import rows_of
from tests.support.workers import on, records


def simulate(*arguments):
    return CliRunner().invoke(main, ["simulate", "--subscribers", "40", "--seed", "7", *map(str, arguments)])


def test_files_read_back_as_the_city(tmp_path):
    result = simulate("--days", 3, "--out", tmp_path / "new" / "city")
    assert result.exit_code == 0, result.output
    city, out = City(40, 7), tmp_path / "new" / "city"
    expected = rows_of(city.events(3))
    with open_events([out / "events.parquet"], Layout()) as files:
        assert rows_of(files.batches(1000)) == expected
    assert read_plan(out / "cells.csv").cells == city.plan
    assert list(read_homes(out / "homes.csv", Grid.of(8, city.plan))) == city.devices.to_pylist()
    assert f"{len(expected):,}" in result.output


def test_every_option_reaches_the_city(tmp_path):
    result = simulate(
        *("--days", 2.5, "--start", "2024-07-03", "--epoch", "1d", "--rotate", "6h", "--blind", "--out", tmp_path),
        *("--cell-count", 50, "--radius-km", 2, "--late", 0.1, "--late-by", "1h", "--duplicates", 0.2),
    )
    assert result.exit_code == 0, result.output
    options = {"epoch_s": DAY_S, "rotate_s": 6 * HOUR_S, "blind": True, "faults": Faults(0.1, HOUR_S, 0.2)}
    written = [tuple(row.values()) for row in pq.read_table(tmp_path / "events.parquet").to_pylist()]
    assert [(device, name, 1000 * ts, cell) for device, name, ts, cell in written] == rows_of(
        City(40, 7, 50, 2).events(2.5, START_S + 2 * DAY_S, **options)
    )


def test_plan_only_writes_the_same_plan_and_no_events(tmp_path):
    assert simulate("--days", 1, "--start", "2025-01-01", "--out", tmp_path / "whole").exit_code == 0
    assert simulate("--plan-only", "--out", tmp_path / "plan").exit_code == 0
    assert {path.name for path in (tmp_path / "plan").iterdir()} == {"cells.csv", "homes.csv"}
    assert (tmp_path / "plan" / "cells.csv").read_bytes() == (tmp_path / "whole" / "cells.csv").read_bytes()


@pytest.mark.parametrize(
    "wrong", [("--days", "nan"), ("--subscribers", 0), ("--late", 2), ("--start", "soon"), ("--rotate", "0")]
)
def test_bad_option_is_refused_before_anything_is_written(tmp_path, wrong):
    result = simulate("--out", tmp_path / "city", *wrong)
    assert result.exit_code == 2
    assert wrong[0] in result.output or "a time is ISO 8601" in result.output
    assert not (tmp_path / "city").exists()


def test_a_destination_is_needed():
    result = simulate()
    assert (result.exit_code, "--out DIR, --broker HOST:PORT" in result.output) == (2, True)


def test_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    result = simulate("--out", tmp_path / "file" / "city")
    assert (result.exit_code, "cannot write" in result.output) == (2, True)


def topic(connection):
    """The input topic's events, counted, and its number of control records."""
    pairs = records(connection, EVENTS)
    events = [json.loads(value) for key, value in pairs if key is not None]
    return Counter((event["device"], event["pseudonym"], event["cell"]) for event in events), len(pairs) - len(events)


def test_kafka_gets_the_files_events_between_begin_and_end_on_every_partition(connection, tmp_path):
    result = simulate("--days", 1, "--out", tmp_path, "--partitions", 3, *on(connection))
    assert result.exit_code == 0, result.output
    written = pq.read_table(tmp_path / "events.parquet").drop_columns("ts").to_pylist()
    assert topic(connection) == (Counter(tuple(row.values()) for row in written), 2 * 3)


def test_open_feed_can_be_resumed_without_repeats(connection):
    for days in (1, 2):
        result = simulate("--days", days, "--keep-open", "--resume", "--partitions", 3, *on(connection))
        assert result.exit_code == 0, result.output
    expected = Counter((device, pseudonym, cell) for device, pseudonym, _, cell in rows_of(City(40, 7).events(2)))
    assert topic(connection) == (expected, 3)


def test_feed_that_is_out_of_order_cannot_be_resumed(connection):
    result = simulate("--resume", "--late", 0.1, *on(connection))
    assert (result.exit_code, "--resume goes by event time" in result.output) == (2, True)
