from click.testing import CliRunner

from cellprint_stream.cli.main import main


def budget(*options):
    result = CliRunner().invoke(main, ["budget", "--subscribers", "100000", *options])
    return result.exit_code, " ".join(result.output.split())


def test_it_shows_the_errors_and_what_a_year_adds_up_to():
    _, shown = budget("--hexagons", "1000", "--window", "2h", "--epsilon", "0.5")
    assert "2h (chosen) 24.0 24.0 72 72% 720" in shown
    assert "low 0.1 0.005 20 599 0.60%" in shown
    assert "a year 182.5 365 547.5" in shown


def test_the_grid_may_come_from_a_cell_plan(tmp_path):
    (tmp_path / "cells.csv").write_text("cell,lat,lon\nA,52.5,13.4\nB,52.6,13.4\n")
    assert "2 hexagons hold 50,000.0 devices" in budget("--cells", str(tmp_path / "cells.csv"))[1]


def test_it_asks_for_a_grid():
    assert budget() == (2, "Error: give the grid: --cells, --area, or its size as --hexagons")
