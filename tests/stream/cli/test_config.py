import json

import click
import pytest
from click.testing import CliRunner

from cellprint.errors import SettingsError
from cellprint_stream.cli.config import MAX_CONFIG_BYTES, Configurable
from cellprint_stream.cli.main import main
from tests.support.reading import saved


@click.group()
def root():
    pass


@root.command(cls=Configurable)
@click.option("--top-k", default=5)
@click.option("--start")
@click.option("--columns")
@click.option("--area")
@click.option("--keys")
@click.option("--ignore-cell", multiple=True)
@click.option("--keep-open", is_flag=True)
def run(**options):
    click.echo(json.dumps(options))


@root.group()
def keys():
    pass


@keys.command(cls=Configurable)
@click.option("--level", required=True)
@click.option("--name")
def add(**options):
    click.echo(json.dumps(options))


@pytest.fixture
def invoke(tmp_path):
    def invoke(content, *arguments, **env):
        path = saved(tmp_path / "c.toml", content)
        result = CliRunner().invoke(root, [*arguments, "--config", str(path)], env=env, catch_exceptions=False)
        return result.output if result.exit_code else json.loads(result.output)

    return invoke


def test_flag_beats_variable_beats_table_beats_top_of_file(invoke):
    both = "top_k = 1\n[run]\ntop-k = 2"
    assert invoke("top_k = 1", "run")["top_k"] == 1
    assert invoke(both, "run")["top_k"] == 2
    assert invoke(both, "run", CELLPRINT_TOP_K="3")["top_k"] == 3
    assert invoke(both, "run", "--top-k", "4", CELLPRINT_TOP_K="3")["top_k"] == 4


def test_toml_values_mean_what_their_flags_do(invoke):
    content = '\ufeffstart = 2024-06-01\narea = [1.5, 2, 3, 4]\nignore-cell = 38\nkeep-open = true\nkeys = "k"\n'
    assert invoke(content + '[columns]\ndevice = "msisdn"\nts = "at"', "run") == {
        "top_k": 5, "start": "2024-06-01", "area": "1.5,2,3,4", "ignore_cell": ["38"], "keep_open": True, "keys": "k",
        "columns": "device=msisdn,ts=at",
    }  # fmt: skip


def test_one_file_serves_every_command_and_group(invoke):
    content = 'top-k = 1\n[keys]\nlevel = "low"\n[keys.add]\nname = "n"'
    assert invoke(content, "keys", "add") == {"level": "low", "name": "n"}
    assert invoke(content, "run")["keys"] is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("topk = 1", "unknown option 'topk'; did you mean 'top-k'"),
        ("[rnu]\ntop-k = 1", "did you mean 'run'"),
        ("[keys.add]\ntop-k = 1", r"\[add\] of \[keys\] of .* unknown option 'top-k'"),
        ("top-k = 1\ntop_k = 2", "two spellings"),
        ("top-k = true", "text or a number"),
        ("start = 1h", "line 1"),
        ("area = " + "[" * 5000, "nested|TOML"),
        ("#" * (MAX_CONFIG_BYTES + 1), "over the limit"),
        ("top-k = 1".encode("utf-16"), "UTF-8"),
    ],
    ids=range(9),
)
def test_bad_file_is_refused_with_its_cause(invoke, content, cause):
    with pytest.raises(SettingsError, match=cause):
        invoke(content, "run")


def test_bad_value_is_traced_to_its_file_or_variable(invoke):
    assert "top-k in " in invoke("top-k = 2.5", "run")
    assert "CELLPRINT_TOP_K" in invoke("", "run", CELLPRINT_TOP_K="many")


def test_real_command_takes_its_options_from_a_file_shared_with_others(tmp_path):
    events = saved(tmp_path / "a.csv", "who,ts,cell\na,2024-06-01 14:00,A\n")
    content = 'timezone = "Europe/Berlin"\ncolumns = "device=who"\nepsilon = 0.5\n[worker]\nbroker = "kafka:9092"'
    env = {"CELLPRINT_CONFIG": str(saved(tmp_path / "c.toml", content))}
    assert "2024-06-01T12:00:00Z" in CliRunner().invoke(main, ["inspect", str(events)], env=env).output
