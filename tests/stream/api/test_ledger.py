import shutil
import sqlite3
from contextlib import closing

import pytest

from cellprint.errors import SettingsError, StateError
from cellprint.times import parse_instant
from cellprint_stream.api.ledger import Ledger
from tests.support.analytics import CENTRE, hours, left, make_world, on


def path_of(world):
    return world.store.root / "ledger.sqlite"


@pytest.mark.parametrize(("level", "answers", "error95"), [("low", 20, 599), ("medium", 15, 150), ("high", 12, 60)])
def test_a_share_buys_exactly_its_number_of_answers(world, level, answers, error95):
    client = world.client(level)
    replies = [client.post("/query", json=[hours(hour), on("2024-06-03")]) for hour in range(answers + 1)]
    assert [reply.json().get("error95") for reply in replies] == [error95] * answers + [None]
    assert replies[-1].status_code == 403 and f"{level} clearance has less than" in replies[-1].text
    assert client.post("/query", json=[hours(0), on("2024-06-03")]).json()["cost"] == 0
    assert client.post("/query", json=[on("2024-06-04")]).is_success


def test_levels_share_neither_budget_nor_answers(world):
    high, low = world.client("high"), world.client("low")
    high.post("/query", json=[])
    assert left(low) == [0.1, 0.1]
    assert not low.post("/query", json=[]).json()["stored"]


def test_a_refused_question_charges_none_of_its_days_and_says_what_would_fit(world):
    client = world.client(costs="0.1,0.1,0.4")
    client.post("/query", json=[on("2024-06-04")])
    assert "ask for epsilon 0.2 or less" in client.post("/query", json=[]).json()["detail"]
    assert left(client) == [0.6, 0.2]
    assert client.post("/query?epsilon=0.2", json=[]).is_success


def test_asking_for_less_costs_less_and_a_better_stored_answer_is_free(world):
    client = world.client()
    replies = [client.post(f"/query?epsilon={epsilon}", json=[]).json() for epsilon in (0.01, 0.01, 0.03, 0.0200009)]
    assert [(reply["epsilon"], reply["cost"]) for reply in replies] == [
        (0.01, 0.01),
        (0.01, 0),
        (0.03, 0.03),
        (0.03, 0),
    ]
    assert left(client) == [0.56, 0.56]


def test_a_dry_run_shows_the_cost_and_spends_nothing(world):
    client = world.client(costs="0.1,0.1,0.5")
    before = client.post("/query?dry_run=true", json=[]).json()
    assert (before["cost"], before["error95"], before["affordable"], "count" in before) == (0.5, 6, True, False)
    assert left(client) == [0.6, 0.6]
    client.post("/query", json=[])
    assert client.post("/query?dry_run=true", json=[]).json() == before | {"cost": 0, "stored": True, "remaining": 0.1}
    assert not client.post("/flows?dry_run=true").json()["affordable"]


def test_a_withheld_answer_is_charged_and_stays_withheld(world):
    reply = world.client(draw=lambda counts, _: counts * 0 + 59).post("/query", json=[]).json()
    assert (reply["count"], reply["withheld"], reply["cost"]) == (None, True, 0.05)
    assert world.client(draw=lambda counts, _: counts + 999).post("/query", json=[]).json()["withheld"]


def test_terms_are_remembered_and_fixed_from_the_first_answer(world):
    world.client(zone="Asia/Seoul")
    world.client(zone="Europe/Berlin", shares="0.1,0.1,0.1").post("/query", json=[])
    for change in ({"zone": "UTC"}, {"shares": "0.1,0.3,0.6"}):
        with pytest.raises(SettingsError, match=r"--timezone Europe/Berlin --shares 0\.1,0\.1,0\.1"):
            world.client(**change)
    assert left(world.client()) == [0.05]


def test_two_servers_cannot_charge_under_different_zones(world):
    first, second = world.client(zone="UTC"), world.client(zone="Asia/Seoul")
    assert [client.post("/query", json=[]).status_code for client in (first, second)] == [503, 200]


def test_other_homes_redraw_nothing(world):
    ask = {"url": "/query", "json": [{"type": "NOT_AT_HOME"}]}
    first = world.client(costs="0.1,0.1,0.5").post(**ask).json()
    world.homes = {"secret-1": CENTRE}
    assert world.client().post(**ask).json() == first | {"stored": True, "cost": 0}


def lose(world, old):
    path_of(world).unlink()


def replace_by_another(world, old):
    other = make_world(old.with_name("other"), windows=0)
    other.client()
    shutil.copy(path_of(other), path_of(world))


def roll_back(world, old):
    shutil.copy(old, path_of(world))


def truncate(world, old):
    path_of(world).write_bytes(b"")


def garble(world, old):
    path_of(world).write_bytes(b"not a database" * 99)


@pytest.mark.parametrize(
    ("mishap", "message"),
    [(lose, "is missing"), (replace_by_another, "not this state's"), (roll_back, "older copy"),
     (truncate, "cannot use"), (garble, "cannot use")],
)  # fmt: skip
def test_a_ledger_that_is_not_the_newest_answers_nothing_until_it_is_written_off(world, tmp_path, mishap, message):
    running = world.client()
    old = shutil.copy(path_of(world), tmp_path / "backup")
    running.post("/query", json=[])
    mishap(world, old)
    assert running.post("/query", json=[]).status_code == 503
    with pytest.raises(StateError, match=message):
        world.client()

    Ledger.write_off(world.store, parse_instant("2024-06-05"))
    for hour in range(48):
        world.close_window(parse_instant("2024-06-05") + hour * 3600, {})
    # In Seoul, 5 June began before the write-off.
    assert left(world.client(zone="Asia/Seoul")) == [0, 0, 0.6]


def test_the_ledger_from_before_a_write_off_cannot_come_back(world):
    world.client().post("/query", json=[])
    Ledger.write_off(world.store, parse_instant("2024-06-05"))
    (kept,) = world.store.root.glob("ledger.before-*.sqlite")
    kept.replace(path_of(world))
    with pytest.raises(StateError, match="older copy"):
        world.client()


def test_a_ledger_from_a_later_release_is_refused(world):
    world.client()
    with closing(sqlite3.connect(path_of(world))) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(StateError, match="format version 2"):
        world.client()
