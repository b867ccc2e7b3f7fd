import csv
import io
import json

import h3
import pytest

from cellprint_stream.api import access, history
from cellprint_stream.codec.releases import encode_release
from tests.support.analytics import CENTRE, GRID, left, make_world


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return make_world(tmp_path_factory.mktemp("state")).publish()


@pytest.fixture
def client(world):
    client = world.client(zone="Europe/Berlin")
    del client.headers["X-API-Key"]
    return client


def test_all_formats_hold_the_published_records_and_cost_nothing(world, client):
    values = (encode_release(release, GRID)[1].to_pylist() for release in world.store.releases.between())
    published = [json.loads(value) for window in values for value in window]
    ask = "/counts?from=2024-01-01&format="
    assert client.get(ask + "json").json() == published and len(published) == 48 * len(GRID)
    features = client.get(ask + "geojson").json()["features"]
    assert [feature["properties"] for feature in features] == published
    assert h3.geo_to_cells(features[5]["geometry"], 8) == [published[5]["hex"]]
    rows = csv.DictReader(io.StringIO(client.get(ask + "csv").text))
    assert [{name: type(published[0][name])(text) for name, text in row.items()} for row in rows] == published
    assert left(world.client()) == [0.6]


@pytest.mark.parametrize(
    ("period", "starts"),
    [
        ("", ["04T23"]),
        ("from=2024-06-04&until=2024-06-04T02:00", ["03T22", "03T23"]),
        ("until=2024-06-04T00:00Z", ["03T23"]),
        ("from=2024-06-04T22:00Z", ["04T22", "04T23"]),
        ("from=2030-01-01", []),
    ],
)
def test_times_are_local_unless_they_say_otherwise(client, period, starts):
    records = client.get(f"/counts?hex={CENTRE}&{period}").json()
    assert [record["window_start"] for record in records] == [f"2024-06-{start}:00:00Z" for start in starts]


def test_a_box_selects_hexagons_by_their_centres(client):
    lat, lon = h3.cell_to_latlng(CENTRE)
    records = client.get(f"/counts?bbox={lon - 0.001},{lat - 0.001},{lon + 0.001},{lat + 0.001}").json()
    assert [record["hex"] for record in records] == [CENTRE]


@pytest.mark.parametrize(
    ("query", "message"),
    [("from=today", "ISO 8601"), ("bbox=52,13,53,14", "longitude comes first"), ("start=2024-06-01", "Extra inputs"),
     ("from=2024-06-04&until=2024-06-03", "after `from`"), ("format=xml", "'csv'")],
)  # fmt: skip
def test_a_bad_selection_is_told_why(client, query, message):
    reply = client.get(f"/counts?{query}")
    assert reply.status_code == 422 and message in reply.json()["detail"]


def test_too_long_a_history_is_refused_with_the_place_to_stop(client, monkeypatch):
    monkeypatch.setattr(history, "MAX_RECORDS", 10 * len(GRID))
    assert "until=2024-06-03T10:00:00Z" in client.get("/counts?from=2024-01-01").json()["detail"]
    assert client.get("/counts?from=2024-01-01&until=2024-06-03T10:00:00Z").is_success


def test_the_grid_gives_each_hexagon_its_pair_and_zones_cover_it(client):
    pairs = {feature["id"]: feature["properties"]["xy"] for feature in client.get("/grid").json()["features"]}
    assert list(pairs) == list(GRID.hexagons) and pairs[CENTRE] == [0, 0]
    zones = client.get("/zones?zones=5").json()["features"]
    assert sorted(cell for zone in zones for cell in h3.geo_to_cells(zone["geometry"], 8)) == list(GRID.hexagons)


def test_requests_without_a_key_are_limited_by_address(client, monkeypatch):
    monkeypatch.setattr(access, "PUBLIC_PER_MINUTE", 2)
    assert [client.get("/about").status_code for _ in range(3)] == [200, 200, 429]


def test_a_store_with_no_window_yet_serves_empty_history(tmp_path):
    client = make_world(tmp_path, windows=0).client()
    assert (client.get("/counts").json(), client.get("/about").json()["published_until"], left(client)) == (
        [],
        None,
        [],
    )
