import pytest
from click.testing import CliRunner

from cellprint.settings import Settings
from cellprint_stream.cli.main import main
from cellprint_stream.state.store import StateStore
from tests.support.analytics import left, make_world


def api(state, *options):
    return CliRunner().invoke(main, ["api", "--state", str(state), "--port", "0", *options])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--timezone", "Berlin"], "an IANA name"),
        (["--origin", "152,13"], "--origin must be a latitude"),
        (["--shares", "0.1"], "three epsilons"),
        (["--costs", "1,1,1"], "--costs must not exceed --shares"),
        (["--homes", "nowhere.csv"], "nowhere.csv"),
    ],
)
def test_a_bad_option_stops_start_up(tmp_path, options, message):
    result = api(make_world(tmp_path, windows=0).store.root, *options)
    assert result.exit_code == 2 and message in result.stderr


def test_a_state_without_counts_is_refused(tmp_path):
    assert "is not a state store" in api(tmp_path).stderr
    StateStore.open(tmp_path, Settings(), None, 1).close()
    assert "neither --cells nor --area" in api(tmp_path).stderr


def test_a_lost_ledger_stops_start_up_until_its_days_are_written_off(tmp_path):
    world = make_world(tmp_path)
    world.client()
    (tmp_path / "ledger.sqlite").unlink()
    refused = api(tmp_path)
    assert refused.exit_code == 2 and "--write-off" in refused.stderr
    assert "before 2024-06-05T00:00:00Z" in api(tmp_path, "--write-off").stdout
    assert left(world.client()) == [0, 0]
