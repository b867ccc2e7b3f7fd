"""The routes that need no key and cost no budget, because all that they show is public already."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal

import h3
import msgspec
import numpy as np
from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from cellprint.queries.areas import Areas
from cellprint.queries.flows import MAX_ZONES
from cellprint.queries.levels import MILLION
from cellprint.queries.question import QuestionError
from cellprint.times import format_instant, parse_instant
from cellprint_stream.api.access import TheCurator, limit_address, problems
from cellprint_stream.api.clauses import H3_PATTERN
from cellprint_stream.api.curator import Curator
from cellprint_stream.api.history import History
from cellprint_stream.api.replies import About
from cellprint_stream.web.hexagons import hexagon_features

router = APIRouter(tags=["Public"], dependencies=[Depends(limit_address)], responses=problems(422, 429, 503))

_GEOJSON = "application/geo+json"
_FEATURES: dict[int | str, dict[str, Any]] = {200: {"content": {_GEOJSON: {"schema": {"type": "object"}}}}}
_NUMBER = r"-?[0-9]{1,3}(\.[0-9]+)?"


class GeoJSON(Response):
    """A reply that is a feature collection."""

    media_type = _GEOJSON


class Selection(BaseModel):
    """Which published counts are wanted."""

    model_config = ConfigDict(extra="forbid")

    since: str | None = Field(
        None, alias="from", description="Windows that start from this time: ISO 8601, local unless it names an offset."
    )
    until: str | None = Field(None, description="And before this time. Without `from`, only the last such window.")
    hex: str | None = Field(
        None, pattern=f"^{H3_PATTERN}(,{H3_PATTERN})*$", description="H3 indexes, at the grid's resolution or coarser."
    )
    bbox: str | None = Field(
        None, pattern=f"^{_NUMBER}(,{_NUMBER}){{3}}$", description="WEST,SOUTH,EAST,NORTH of the hexagons' centres."
    )
    format: Literal["json", "csv", "geojson"] = "json"


@router.get("/about")
def about(curator: TheCurator) -> About:
    """Describe the data that is held."""
    settings, last_s, grid = curator.store.settings, curator.store.releases.last_s, curator.areas.grid
    return About(
        timezone=curator.ledger.calendar.zone.key,
        days=curator.days.held(),
        window_s=settings.window_s,
        published_until=None if last_s is None else format_instant(last_s + settings.window_s),
        hexagons=len(grid),
        resolution=grid.resolution,
        origin=curator.areas.origin,
        homes=curator.homes is not None,
        stream_epsilon=settings.epsilon,
        shares={level: share / MILLION for level, share in curator.ledger.shares.items()},
    )


@router.get("/counts", responses={200: {"content": {"text/csv": {}, _GEOJSON: {}}}})
def counts(selection: Annotated[Selection, Query()], curator: TheCurator) -> Response:
    """Return published counts by time and area. `count` is unbiased, so use it for sums; `estimate` is less noisy."""
    releases = curator.store.releases.between(*_period(selection, curator))
    history = History(releases, curator.areas.grid, _positions(selection, curator.areas))
    if selection.format == "csv":
        headers = {"Content-Disposition": 'attachment; filename="hex-counts.csv"'}
        return Response(history.as_csv(), media_type="text/csv", headers=headers)
    if selection.format == "geojson":
        return GeoJSON(history.as_geojson())
    return Response(history.as_json(), media_type="application/json")


@router.get("/grid", response_class=Response, responses=_FEATURES)
def grid(curator: TheCurator) -> Response:
    """Return the public hexagons, each with its H3 index as `id` and its [x, y] as `xy`."""
    return GeoJSON(_grid_features(curator.areas))


@router.get("/zones", response_class=Response, responses=_FEATURES)
def zones(curator: TheCurator, zones: Annotated[int, Query(ge=2, le=MAX_ZONES)] = MAX_ZONES) -> Response:
    """Return the zones of night flows in the table's order, each with its `hexagons`, and its hub's `lat` and `lon`."""
    return GeoJSON(_zone_features(curator, zones))


def _period(selection: Selection, curator: Curator) -> tuple[int, int]:
    window_s, zone = curator.store.settings.window_s, curator.ledger.calendar.zone
    published_s = (curator.store.releases.last_s or 0) + window_s
    until_s = published_s if selection.until is None else parse_instant(selection.until, zone)
    if selection.since is None:
        return min(until_s, published_s) - window_s, until_s
    from_s = parse_instant(selection.since, zone)
    if selection.until is not None and until_s <= from_s:
        raise QuestionError("`until` must be after `from`")
    return from_s, until_s


def _positions(selection: Selection, areas: Areas) -> Sequence[int]:
    wanted = np.ones(len(areas.grid), np.bool_)
    if selection.hex is not None:
        wanted &= np.isin(np.arange(len(wanted)), list(areas.positions(selection.hex.split(","))))
    if selection.bbox is not None:
        (west, south, east, north), (lat, lon) = map(float, selection.bbox.split(",")), areas.centres.T
        across = (west <= lon) & (lon <= east) if west <= east else (west <= lon) | (lon <= east)
        wanted &= across & (south <= lat) & (lat <= north)
    if not wanted.any():
        raise QuestionError("no hexagon of the grid lies in that area; GET /grid lists them, and longitude comes first")
    return list(np.flatnonzero(wanted).tolist())


@lru_cache(maxsize=1)
def _grid_features(areas: Areas) -> bytes:
    collection = hexagon_features(areas.grid.hexagons)
    for feature, pair in zip(collection["features"], areas.coordinates, strict=True):
        feature["properties"]["xy"] = pair
    return msgspec.json.encode(collection)


@lru_cache(maxsize=4)
def _zone_features(curator: Curator, most: int) -> bytes:
    zones, areas = curator.zones(most), curator.areas
    features: list[dict[str, Any]] = []
    for zone, hub in enumerate(zones.hub):
        hexagons = [areas.grid.hexagons[position] for position in np.flatnonzero(zones.zone == zone)]
        lat, lon = areas.centres[hub].round(6).tolist()
        properties = {"hub": areas.grid.hexagons[hub], "lat": lat, "lon": lon, "hexagons": hexagons}
        features.append(
            {"type": "Feature", "id": zone, "properties": properties, "geometry": h3.cells_to_geo(hexagons)}
        )
    return msgspec.json.encode({"type": "FeatureCollection", "features": features})
