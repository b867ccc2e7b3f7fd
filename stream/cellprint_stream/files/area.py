"""The hexagons of `--area`: a bounding box or a GeoJSON file."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import h3
import numpy as np

from cellprint.arrays import Floats
from cellprint.errors import InputError, LimitError, SettingsError
from cellprint.publishing.grid import MAX_HEXAGONS

MAX_GEOJSON_BYTES = 32 * 1024 * 1024
_KM_A_DEGREE = 111.2

Polygon: TypeAlias = list[Floats]
"""An outline and then its holes, each as rows of longitude and latitude."""


def area_hexagons(area: str, resolution: int) -> set[str]:
    """Return every hexagon that touches `WEST,SOUTH,EAST,NORTH`, or the polygons of a GeoJSON file.

    >>> len(area_hexagons("13.3,52.4,13.5,52.6", 6))
    19
    """
    polygons = _read_geojson(Path(area)) if Path(area[:4096]).suffix.lower().endswith("json") else [_box(area)]
    _refuse_if_too_large(polygons, resolution)
    hexagons: set[str] = set()
    for polygon in polygons:
        shape = h3.LatLngPoly(*(ring[:, ::-1].tolist() for ring in polygon))
        hexagons.update(h3.h3shape_to_cells_experimental(shape, resolution, contain="overlap"))
    return hexagons


def _box(text: str) -> Polygon:
    try:
        west, south, east, north = map(float, text.split(","))
    except ValueError:
        raise SettingsError(f"--area is WEST,SOUTH,EAST,NORTH in degrees, or a .geojson file; got {text!r}") from None
    if not (-90 <= south < north <= 90 and max(abs(west), abs(east)) <= 180 and 0 < (east - west) % 360 < 180):
        raise SettingsError(f"--area is WEST,SOUTH,EAST,NORTH in degrees, under 180 degrees wide; got {text!r}")
    return [np.array([(west, south), (east, south), (east, north), (west, north)])]


def _read_geojson(path: Path) -> list[Polygon]:
    try:
        if path.stat().st_size > MAX_GEOJSON_BYTES:
            raise LimitError(f"{path} is over the limit of {MAX_GEOJSON_BYTES >> 20} MiB for an area: simplify it")
        polygons = [[_ring(ring) for ring in rings] for rings in _polygons(json.loads(path.read_bytes())) if rings]
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError):
        raise InputError(f"{path} is not GeoJSON with positions as longitude and latitude in degrees") from None
    if not polygons:
        raise InputError(f"{path} holds no Polygon or MultiPolygon")
    return polygons


def _polygons(node: Any) -> Iterator[Any]:
    if node["type"] == "Polygon":
        yield node["coordinates"]
    elif node["type"] == "MultiPolygon":
        yield from node["coordinates"]
    for child in node.get("features") or node.get("geometries") or filter(None, [node.get("geometry")]):
        yield from _polygons(child)


def _ring(positions: Any) -> Floats:
    ring = np.array([position[:2] for position in positions], np.float64)
    if len(ring) < 4 or ring.shape[1] != 2 or not (np.abs(ring) <= (180, 90)).all():
        raise ValueError("not a ring of degrees")
    return ring


def _refuse_if_too_large(polygons: list[Polygon], resolution: int) -> None:
    """Estimate the hexagons from area and outline, before any is listed."""
    hexagon_km2 = h3.average_hexagon_area(resolution, "km^2")
    estimate = 0.0
    for polygon in polygons:
        (area_km2, outline_km), *holes = map(_measure, polygon)
        estimate += max(0, area_km2 - sum(hole for hole, _ in holes)) / hexagon_km2 + outline_km / math.sqrt(
            hexagon_km2
        )
    if estimate > 1.5 * MAX_HEXAGONS:
        raise LimitError(
            f"--area has about {float(f'{estimate:.2g}'):,.0f} hexagons, over the limit of {MAX_HEXAGONS:,}: "
            "lower --hex-resolution (each step divides it by 7), or give a smaller area"
        )


def _measure(ring: Floats) -> tuple[float, float]:
    """Return a ring's area in km2 and its length in km."""
    east, north = (np.roll(ring, -1, axis=0) - ring).T
    east = np.where(np.abs(east) > 180, east - np.copysign(360, east), east)
    middle = np.radians(ring[:, 1] + north / 2)
    area = abs(np.sum(east * np.degrees(np.sin(middle)))) * _KM_A_DEGREE**2
    return float(area), float(np.hypot(east * np.cos(middle), north).sum() * _KM_A_DEGREE)
