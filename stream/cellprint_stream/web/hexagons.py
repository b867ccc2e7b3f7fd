"""H3 hexagons as GeoJSON (RFC 7946): longitude first, outer rings anticlockwise."""

from collections.abc import Iterable
from typing import Any

import h3


def outline(hexagon: str) -> dict[str, Any]:
    """Return a hexagon's polygon. One that straddles the 180th meridian runs past it, so that it stays in one piece."""
    corners = h3.cell_to_boundary(hexagon)
    first = corners[0][1]
    ring = [[round(first + (lon - first + 180) % 360 - 180, 6), round(lat, 6)] for lat, lon in corners]
    return {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}


def hexagon_features(hexagons: Iterable[str]) -> dict[str, Any]:
    """Return a feature collection in the order given. Each feature's `id` is its H3 index."""
    features = [{"type": "Feature", "id": name, "properties": {}, "geometry": outline(name)} for name in hexagons]
    return {"type": "FeatureCollection", "features": features}
