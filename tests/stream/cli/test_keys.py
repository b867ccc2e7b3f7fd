import time

import pytest
from click.testing import CliRunner

from cellprint_stream.cli.main import main
from tests.support.analytics import make_world


@pytest.fixture
def world(tmp_path):
    return make_world(tmp_path / "state", windows=0)


def keys(world, *arguments):
    return CliRunner().invoke(main, ["keys", *arguments, "--state", str(world.store.root)])


def budget(client, key):
    return client.get("/budget", headers={"X-API-Key": key})


def test_a_key_is_printed_once_stored_hashed_and_revoked_at_once(world):
    client = world.client()
    key = keys(world, "create", "bus planner", "--clearance", "medium").stdout.strip()
    assert budget(client, key).json()["clearance"] == "medium"
    files = [path for path in world.store.root.rglob("*") if path.is_file()]
    assert not any(key.encode() in path.read_bytes() or path.stat().st_mode & 0o077 for path in files)
    assert keys(world, "revoke", "bus planner").exit_code == 0
    assert budget(client, key).status_code == 401
    listed = keys(world, "list").stdout
    assert "bus planner" in listed and "revoked" in listed and key not in listed
    assert keys(world, "create", "bus planner", "--clearance", "low").exit_code == 0


def test_a_key_expires(world, monkeypatch):
    client, key = world.client(), keys(world, "create", "ann", "--clearance", "low", "--expires", "2d").stdout.strip()
    assert budget(client, key).is_success
    later_s = time.time() + 2 * 86400
    monkeypatch.setattr(time, "time", lambda: later_s)
    assert budget(client, key).json() == {"detail": "the key in the X-API-Key header is expired"}


def test_each_key_has_its_own_rate(world):
    client = world.client()
    ann, bob = (keys(world, "create", name, "--clearance", "low", "--rate", "2").stdout.strip() for name in "ab")
    replies = [budget(client, key) for key in (ann, ann, ann, bob, "", "cp_guess")]
    assert [reply.status_code for reply in replies] == [200, 200, 429, 200, 401, 401]
    assert 0 < int(replies[2].headers["Retry-After"]) <= 30


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["create", "ann", "--clearance", "low"], "there is an active key named 'ann'"),
        (["create", "a\nb", "--clearance", "low"], "a key's name"),
        (["create", "bob", "--clearance", "low", "--expires", "2001-01-01"], "in the future"),
        (["create", "bob", "--clearance", "low", "--expires", "999999999w"], "before the year 2200"),
        (["revoke", "bob"], "no key named 'bob'"),
    ],
)
def test_mistakes_are_named(world, arguments, message):
    keys(world, "create", "ann", "--clearance", "low")
    result = keys(world, *arguments)
    assert result.exit_code == 2 and message in result.stderr
