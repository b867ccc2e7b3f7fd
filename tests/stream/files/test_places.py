import json

import h3
import pytest

from cellprint.errors import InputError, LimitError, SettingsError
from cellprint.publishing.grid import Grid
from cellprint_stream.files.area import area_hexagons
from cellprint_stream.files.places import read_homes, read_plan
from tests.support.reading import saved

BERLIN, PARIS = (52.5, 13.4), (48.9, 2.3)
SQUARE = [[13.3, 52.4], [13.5, 52.4], [13.5, 52.6], [13.3, 52.6], [13.3, 52.4]]


def test_plan_accounts_for_repeated_unplaced_and_impossible_cells(tmp_path):
    rows = "A;52,5;13,4\nA;52,501;13,4\nA;48,9;2,3\nB;;\nC;0;0\nD;152;13\n;1;1\n007;\N{MINUS SIGN}1,5;2\n"
    plan = read_plan(saved(tmp_path / "a.csv", "cell_id;Latitude;Longitude\n" + rows))
    assert plan.cells == {"A": BERLIN, "007": (-1.5, 2)}
    assert plan.left_out == {"repeated": 1, "moved": 1, "unplaced": 2, "bad_position": 1, "no_cell": 1}
    assert "2 of 8 rows of the cell plan have no position" in plan.notes


def test_opencellid_cell_is_its_four_numbers_with_the_network_spelled_either_way(tmp_path):
    rows = "radio,mcc,net,area,cell,unit,lon,lat\nLTE,262,1,4711,9,0,13.4,52.5\nGSM,208,10,5,9,0,2.3,48.9\n"
    expected = {"262-1-4711-9": BERLIN, "262-01-4711-9": BERLIN, "208-10-5-9": PARIS}
    assert read_plan(saved(tmp_path / "a.csv", rows)).cells == expected


def test_plan_in_metres_is_refused(tmp_path):
    path = saved(tmp_path / "a.csv", "site,x,y\nA,391000,5820000\n")
    with pytest.raises(InputError, match="1 of 1 rows of the cell plan have a bad position"):
        read_plan(path, {"cell": "site", "lat": "y", "lon": "x"})


def test_device_has_one_home_which_may_lie_off_the_grid(tmp_path):
    rows = "device,cell,lat,lon\n1,A,,\n1,,48.9,2.3\n2,,48.9,2.3\n3,unknown,,\n4,,,\n"
    homes = read_homes(saved(tmp_path / "a.csv", rows), Grid.of(7, {"A": BERLIN}))
    assert homes == {"1": h3.latlng_to_cell(*BERLIN, 7), "2": h3.latlng_to_cell(*PARIS, 7)}


@pytest.mark.parametrize(
    ("row", "cause"), [("1,13.4,52.5", "order of lat and lon"), ("1,x,y", "row 2 .* bad_position")]
)
def test_homes_that_cannot_be_placed_are_refused(tmp_path, row, cause):
    with pytest.raises(InputError, match=cause):
        read_homes(saved(tmp_path / "a.csv", f"device,lat,lon\n{row}\n"), Grid.of(7, {"A": BERLIN}))


def test_box_and_geojson_cover_every_point_of_the_area(tmp_path):
    features = [
        {"type": "Feature", "geometry": it} for it in (None, {"type": "MultiPolygon", "coordinates": [[SQUARE]]})
    ]
    path = saved(tmp_path / "a.geojson", "\ufeff" + json.dumps({"type": "FeatureCollection", "features": features}))
    hexagons = area_hexagons("13.3, 52.4, 13.5, 52.6", 8)
    assert hexagons == area_hexagons(str(path), 8)
    assert {h3.latlng_to_cell(lat, lon, 8) for lon, lat in [*SQUARE, BERLIN[::-1]]} <= hexagons
    assert h3.latlng_to_cell(52.5, 13.55, 8) not in hexagons


def test_hole_is_left_out(tmp_path):
    hole = [[13.35, 52.45], [13.45, 52.45], [13.45, 52.55], [13.35, 52.55], [13.35, 52.45]]
    path = saved(tmp_path / "a.json", json.dumps({"type": "Polygon", "coordinates": [SQUARE, hole]}))
    assert h3.latlng_to_cell(*BERLIN, 8) in area_hexagons("13.3,52.4,13.5,52.6", 8) - area_hexagons(str(path), 8)


def test_box_may_cross_the_antimeridian():
    hexagons = area_hexagons("179.9,-17,-179.9,-16.9", 6)
    assert h3.latlng_to_cell(-16.95, 180, 6) in hexagons and len(hexagons) < 50


@pytest.mark.parametrize("box", ["1,2,3", "13,53,14,52", "14,52,13,53", "nan,1,2,3", "berlin", ""])
def test_bad_box_is_refused(box):
    with pytest.raises(SettingsError, match="WEST,SOUTH,EAST,NORTH"):
        area_hexagons(box, 8)


@pytest.mark.parametrize(("box", "resolution"), [("-80,-80,80,80", 8), ("13,52,14,53", 15), ("0,1,170,1.00000001", 13)])
def test_area_past_the_limit_is_refused_before_it_is_listed(box, resolution):
    with pytest.raises(LimitError, match="--hex-resolution"):
        area_hexagons(box, resolution)


@pytest.mark.parametrize(
    "text",
    ["", "[" * 100_000, '{"type": "Point"}', json.dumps({"type": "Polygon", "coordinates": [[[4e5, 5e6]] * 4]})],
    ids=["empty", "deep", "point", "metres"],
)  # fmt: skip
def test_file_that_is_no_area_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"Polygon|GeoJSON"):
        area_hexagons(str(saved(tmp_path / "a.geojson", text)), 8)
