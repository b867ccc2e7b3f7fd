import h3
import numpy as np
import pytest

from cellprint.publishing.grid import Grid
from cellprint.queries.areas import Areas
from cellprint.queries.flows import Zones


def disk(lat, lon, rings):
    return Areas(Grid.of(8, {}, h3.grid_disk(h3.latlng_to_cell(lat, lon, 8), rings)))


@pytest.mark.parametrize("place", [(52.5, 13.4), (-16.8, 180.0)])
def test_zones_are_compact_and_even_also_across_the_date_line(place):
    areas = disk(*place, rings=18)
    zones = Zones.of(areas.points)
    hexagons, sizes = areas.grid.hexagons, np.bincount(zones.zone)
    assert len(zones) == 50 and sizes.max() < 3 * sizes.min()
    assert zones.zone[zones.hub].tolist() == list(range(50))
    assert (
        max(h3.grid_distance(one, hexagons[zones.hub[zone]]) for one, zone in zip(hexagons, zones.zone, strict=True))
        <= 4
    )


@pytest.mark.parametrize(("rings", "hexagons"), [(0, 1), (2, 19)])
def test_a_small_grid_has_a_zone_for_each_hexagon(rings, hexagons):
    assert sorted(Zones.of(disk(52.5, 13.4, rings).points).zone) == list(range(hexagons))
