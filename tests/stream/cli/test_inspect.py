import json
import re
import shlex

import pytest
from click.testing import CliRunner

from cellprint_stream.cli.main import main
from tests.support.commands import cellprint
from tests.support.reading import saved


def commuters(path, hours):
    rows = (
        f"secret{device},{1_717_200_000 + hour * 3600 + step * 900},{f'home{device}' if step % 2 else 'hub'}\n"
        for device in range(4)
        for hour in range(hours)
        for step in range(4)
    )
    return saved(path, "who,ts,cell\n" + "".join(rows))


def test_inspect_shows_how_a_file_was_understood_and_no_id(tmp_path):
    plan = saved(tmp_path / "cells.csv", "cell,lat,lon\nhub,52.5,13.4\nhome0,52.6,13.4\n")
    result = cellprint("inspect", commuters(tmp_path / "a.csv", 48), "--columns", "device=who", "--cells", plan)
    shown = re.sub(r" +", " ", result.output)
    for line in (
        "Columns device=who, ts=ts, cell=cell",
        "Rows 768 read, 768 usable, 0 set aside",
        "Span 2024-06-01T00:00:00Z to 2024-06-02T23:45:00Z",
        "Devices 4",
        "Events per device-day 96 (median)",
        "Lateness up to 47.8 hours; 74.6% of events",
        "Cells 5; the busiest, hub, has 50.0% of events",
        "Not on the map 37.5% of events",
    ):
        assert line in shown
    assert "secret" not in shown


def test_cell_names_neither_steer_nor_break_a_plain_terminal(tmp_path):
    events = saved(tmp_path / "a.csv", "device,ts,cell\n" + "".join(f"{device},5,K\x1bö\n" for device in "abc"))
    assert r"K\x1b\xf6" in CliRunner("ascii").invoke(main, ["inspect", str(events)]).output


def test_ids_taken_for_cells_are_not_shown(tmp_path):
    result = cellprint("inspect", commuters(tmp_path / "a.csv", 2), "--columns", "device=who,cell=who")
    assert "secret" not in result.output


@pytest.mark.parametrize("hours", [6, 5 * 24, 40 * 24])
def test_suggested_commands_score_traces(tmp_path, monkeypatch, hours):
    monkeypatch.chdir(tmp_path)
    shown = cellprint("inspect", commuters(tmp_path / "my events.csv", hours), "--columns", "device=who").output
    run, audit = (shlex.split(line)[1:] for line in shown.partition("Next:\n")[2].splitlines())
    assert cellprint(*run).output and cellprint(*audit).output
    assert json.loads((tmp_path / "results/summary.json").read_text())["accuracy"]["end"]["top1"] == 1


def test_file_of_bad_rows_is_described_and_written_out_before_it_is_refused(tmp_path):
    events = saved(tmp_path / "a.csv", "device,time,cell\na,noon,A\n")
    result = cellprint("inspect", events, "--rejected", tmp_path / "rejected.jsonl", status=2)
    assert "ts=time" in result.output and "--time-format" in result.output
    assert json.loads((tmp_path / "rejected.jsonl").read_text())["reason"] == "bad_time"


def test_area_that_holds_no_cell_is_refused(tmp_path):
    plan = saved(tmp_path / "cells.csv", "cell,lat,lon\nhub,52.5,13.4\n")
    result = cellprint("inspect", "unread.csv", "--cells", plan, "--area", "52.4,13.3,52.6,13.5", status=2)
    assert "longitude comes first" in result.output
