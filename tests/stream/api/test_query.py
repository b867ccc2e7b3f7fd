"""What questions mean: every clause against a plain reference, before noise."""

import random
from collections import Counter

import h3
import pytest

from cellprint.times import parse_instant
from tests.support.analytics import (
    CENTRE,
    EMPTY,
    GRID,
    NO_NOISE,
    OCCUPIED,
    area,
    hours,
    left,
    make_world,
    on,
    reference_count,
)  # fmt: skip


def random_clauses(rng, days):
    def times(kind, values):
        values = list(values)
        return {"type": f"TIME_{kind}", "times": rng.sample(values, rng.randint(1, len(values)))}

    pool = [
        area(rng.sample(GRID.hexagons, rng.randint(13, 30))),
        area(rng.sample(GRID.hexagons, 26)),
        {"type": rng.choice(["AT_HOME", "NOT_AT_HOME"])},
        hours(*rng.sample(range(24), rng.randint(1, 8))),
        times("HOUROFDAY", range(24)),
        times("DAYOFWEEK", range(1, 8)),
        times("DAYOFMONTH", range(1, 32)),
        times("MONTHOFYEAR", range(1, 13)),
        times("YEAR", range(2023, 2026)),
        on(*sorted(rng.choices(days, k=2))),
    ]
    return rng.sample(pool, rng.randint(0, 4))


@pytest.mark.parametrize(
    ("zone", "start", "window_s", "windows"),
    [
        ("UTC", "2023-12-01", 6 * 3600, 4 * 40),
        ("Europe/Berlin", "2024-03-29", 3600, 100),
        ("Europe/Berlin", "2024-10-25", 3600, 100),
        ("Asia/Kolkata", "2024-02-27", 3600, 100),
        ("America/St_Johns", "2024-11-02", 1200, 230),
    ],
)
def test_every_clause_equals_the_plain_reference(tmp_path, zone, start, window_s, windows):
    world = make_world(tmp_path, start, windows, window_s, devices=120, present=0.04)
    client, rng = world.client(zone=zone, **NO_NOISE), random.Random(1)
    days, answers = client.get("/about").json()["days"], set()
    for _ in range(60):
        clauses = random_clauses(rng, days)
        reply, expected = client.post("/query", json=clauses), reference_count(world, clauses, zone)
        assert reply.status_code == (422 if expected is None else 200), (clauses, reply.text)
        assert reply.json().get("count") == expected, clauses
        answers.add(expected)
    assert len(answers) > 15


def test_pairs_and_coarser_indexes_name_the_same_hexagons(world):
    client = world.client(**NO_NOISE)
    i, j = h3.cell_to_local_ij(CENTRE, CENTRE)
    parent = h3.cell_to_parent(OCCUPIED[10], 7)
    children = h3.cell_to_children(parent)
    pairs = [[x - i, y - j] for x, y in (h3.cell_to_local_ij(CENTRE, child) for child in children)]
    replies = [client.post("/query", json=[area(names), hours(3)]).json() for names in (children, pairs, [parent])]
    assert [reply["stored"] for reply in replies] == [False, True, True]
    assert replies[0]["count"] == reference_count(world, [area(children), hours(3)]) > 0


def test_a_day_is_held_only_once_its_last_window_has_closed(tmp_path):
    world = make_world(tmp_path, windows=23)
    client = world.client()
    assert client.post("/query", json=[hours(0)]).json() == {"detail": "no complete day is held yet"}
    world.close_window(parse_instant("2024-06-03T23:00"), {})
    assert client.post("/query", json=[hours(0)]).json()["days"] == ["2024-06-03"]


def test_expired_and_rewritten_presence_is_noticed_while_running(world):
    client = world.client(**NO_NOISE)
    assert client.post("/query", json=[]).json()["count"] == 40
    for start_s, places in world.seen.items():
        world.close_window(start_s, {device: place for device, place in places.items() if device != "secret-7"})
    world.store.presence.expire(parse_instant("2024-06-03T01:00"))
    reply = client.post("/query", json=[]).json()
    assert (reply["count"], reply["days"]) == (39, ["2024-06-04"])


def test_damaged_presence_is_not_charged_or_quoted(world, caplog):
    client = world.client()
    world.store.presence.path(max(world.seen)).write_bytes(b"secret-1")
    reply = client.post("/query", json=[])
    assert reply.status_code == 503 and left(client) == [0.6, 0.6]
    assert "presence files of 2024-06-04" in caplog.text and "secret" not in caplog.text + reply.text


def test_presence_from_a_later_release_is_refused(world, caplog, monkeypatch):
    monkeypatch.setattr("cellprint_stream.state.windows.PRESENCE_VERSION", 99)
    world.close_window(max(world.seen), {})
    assert world.client().post("/query", json=[]).status_code == 503
    assert "format version 99" in caplog.text


def test_flows_equal_the_plain_reference_with_one_pair_a_device_and_night(tmp_path):
    world = make_world(tmp_path, "2024-10-25", windows=100, devices=200)
    client = world.client(zone="Europe/Berlin", **NO_NOISE)
    features = client.get("/zones?zones=6").json()["features"]
    zone = {hexagon: feature["id"] for feature in features for hexagon in feature["properties"]["hexagons"]}
    expected = Counter()
    # On 27 October the hour from two o'clock comes twice.
    for start in ("2024-10-26T00:00Z", "2024-10-27T01:00Z", "2024-10-28T01:00Z"):
        for device, hexagon in world.seen[parse_instant(start)].items():
            home = world.homes.get(device)
            near = [one for one in (home, *sorted(h3.grid_ring(home, 1))) if one in zone] if home else []
            if near:
                expected[zone[near[0] if hexagon in near else hexagon], zone[near[0]]] += 1
    table = client.post("/flows?hour=2&zones=6").json()["table"]
    assert table == [[expected[night, home] for home in range(6)] for night in range(6)]
    assert expected.total() > 200


def test_every_pair_of_zones_is_noised_and_each_night_charged(world):
    client = world.client(draw=lambda counts, scale: counts + round(100 * scale))
    reply = client.post("/flows", json=[on("2024-06-04")]).json()
    assert min(map(min, reply["table"])) == 2000 and len(reply["table"]) == len(GRID)
    assert left(client) == [0.6, 0.55]
    assert client.post("/flows", json=[{"type": "TIME_DAYOFWEEK", "times": [3]}]).json()["stored"]


@pytest.mark.parametrize(
    ("path", "clauses", "message"),
    [
        ("/query", [{"type": "AT_HOME"}, {"type": "NOT_AT_HOME"}], "exclude each other"),
        ("/query", [hours(24)], "less than or equal to 23"),
        ("/query", [hours(True)], "valid integer"),
        ("/query", [hours(1), hours(2)], "no window of 1h ends in those hours"),
        ("/query", [{"type": "TIME_DAYOFWEEK", "times": [0]}], "greater than or equal to 1"),
        (
            "/query",
            [{"type": "TIME_YEAR", "times": [2016]}],
            "held from 2024-06-03 to 2024-06-04; without a DATE_RANGE",
        ),
        ("/query", [on("2024-06-04", "2024-06-03")], "`from` must not be after `to`"),
        ("/query", [on("03/06/2024")], "written like 2024-06-01"),
        ("/query", [{"type": "DATE_RANGE", "until": "2024-06-03"}], "until: Extra inputs"),
        ("/query", [{"type": "NEAR"}], "'AREA'"),
        ("/query", [area(["f" * 15])], "not an H3 index"),
        ("/query", [area([h3.cell_to_center_child(CENTRE)])], "finer than the grid's 8"),
        ("/query", [area([[500, 10**30]])], "no hexagon of the grid"),
        ("/query", [area(EMPTY), area(OCCUPIED)], "no hexagon of the grid"),
        ("/query", [hours(1)] * 65, "at most 64 items"),
        ("/query", {"type": "AT_HOME"}, "valid list"),
        ("/query?epsilon=0.06", [], "at most 0.05"),
        ("/query?epsilon=0", [], "epsilon"),
        ("/query?epsilon=nan", [], "epsilon"),
        ("/query?dryrun=true", [], "dryrun: Extra inputs"),
        ("/flows", [area(OCCUPIED)], "'DATE_RANGE'"),
        ("/flows?zones=51", [], "less than or equal to 50"),
    ],
)
def test_a_bad_request_is_told_why_and_costs_nothing(shared_client, path, clauses, message):
    reply = shared_client.post(path, json=clauses)
    assert reply.status_code == 422 and message in reply.json()["detail"]
    assert left(shared_client) == [0.6, 0.6]


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"[" * 200_000, 400), (b" " * 600_000, 413), (b"[{", 422), (b"\xff\xfe\xfd", 400), (b'[{"type":"\\ud800"}]', 422),
     (b'[{"type":"TIME_YEAR","times":[NaN]}]', 422), (b'[{"type":"AT_HOME","\\ud800":1}]', 422)],
    ids=["nested", "large", "cut", "binary", "surrogate", "nan", "surrogate-name"],
)  # fmt: skip
def test_a_body_past_the_limits_or_not_json_is_refused(shared_client, body, status):
    assert (
        shared_client.post("/query", content=body, headers={"Content-Type": "application/json"}).status_code == status
    )


def test_a_body_sent_as_a_form_is_told_which_header_is_missing(shared_client):
    assert "Content-Type: application/json" in shared_client.post("/query", content=b"[]").json()["detail"]


def test_home_questions_need_homes(world):
    client = world.client(homes=False)
    for reply in (client.post("/query", json=[{"type": "AT_HOME"}]), client.post("/flows")):
        assert reply.status_code == 422 and "--homes" in reply.text


@pytest.fixture(scope="module")
def shared_client(tmp_path_factory):
    return make_world(tmp_path_factory.mktemp("state")).client()
