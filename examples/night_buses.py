"""Plan night buses from the query API alone: rank the busiest night corridors, and draw them on a map.

    python examples/night_buses.py --url http://127.0.0.1:8070 --key KEY --out night-buses.html

It asks one question. Running it again gets the stored answer, free.
"""

import argparse
import json
from pathlib import Path
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from cellprint_stream.web.assets import inline_assets

PAGE = """<!doctype html>
<meta charset="utf-8"><title>Night corridors</title><link rel="icon" href="data:,">{assets}
<header><h1>The busiest night corridors</h1><p class="muted">{caption}</p></header>
<main class="card"><div id="map" style="height: 700px"></div></main>
<script>
const zones = {zones};
const outlines = {{ showscale: false, hovertemplate: "zone %{{location}}<extra></extra>",
  marker: {{ line: {{ color: "#fff" }} }} }};
charts.map("map", [charts.shapes(zones, zones.features.map(() => 0.1), outlines), ...{lines}], {{ showlegend: true }});
</script>
"""


class Corridor(NamedTuple):
    """Device-nights spent in one zone by people who live in another."""

    riders: int
    night_zone: int
    home_zone: int


def call(url: str, key: str, clauses: list[dict[str, Any]] | None = None) -> Any:
    """GET a route of the API, or POST clauses to it."""
    body = None if clauses is None else json.dumps(clauses).encode()
    try:
        with urlopen(Request(url, body, {"X-API-Key": key, "Content-Type": "application/json"}), timeout=60) as reply:
            return json.load(reply)
    except HTTPError as refusal:
        raise SystemExit(f"the API refused: {json.load(refusal)['detail']}") from None


def busiest(table: list[list[int | None]], floor: int, top: int) -> list[Corridor]:
    """Rank the pairs of different zones, leaving out those under `floor`, which noise alone could have made."""
    pairs = (Corridor(count, night, home) for night, row in enumerate(table) for home, count in enumerate(row) if count)
    return sorted(pair for pair in pairs if pair.riders >= floor and pair.night_zone != pair.home_zone)[::-1][:top]


def draw(corridors: list[Corridor], zones: dict[str, Any], caption: str) -> str:
    """Return a page that needs no network, with a line for each corridor and a dot at its night end."""
    hubs = [feature["properties"] for feature in zones["features"]]
    lines = [
        {
            "type": "scattergeo",
            "name": f"{rank}. zone {night} to zone {home}: {riders:,}",
            "lat": [hubs[night]["lat"], hubs[home]["lat"]],
            "lon": [hubs[night]["lon"], hubs[home]["lon"]],
            "mode": "lines+markers",
            "line": {"width": 1 + 7 * riders / corridors[0].riders},
            "marker": {"size": [14, 0]},
        }
        for rank, (riders, night, home) in enumerate(corridors, 1)
    ]
    return PAGE.format(assets=inline_assets(), caption=caption, zones=json.dumps(zones), lines=json.dumps(lines))


def plan(url: str, key: str, out: Path, nights: int = 28, top: int = 10) -> list[Corridor]:
    """Ask where devices were at 01:00 on the latest nights, write the map, and return the corridors."""
    days = call(f"{url}/about", key)["days"][-nights:]
    flows = call(f"{url}/flows?hour=0", key, [{"type": "DATE_RANGE", "from": day} for day in days[:1]])
    corridors = busiest(flows["table"], flows["floor"], top)
    caption = (
        f"Device-nights at 01:00 over {len(flows['days'])} nights, each within {flows['error95']} of the truth 95% of "
        f"the time. Epsilon is {flows['epsilon']} a night. A dot marks the night end, and the line leads home. "
        f"{len(corridors)} corridors are shown: any under {flows['floor']} could be noise alone."
    )
    out.write_text(draw(corridors, call(f"{url}/zones", key), caption), encoding="utf-8")
    print(caption)
    return corridors


def main() -> None:
    """Plan from the command line."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--url", default="http://127.0.0.1:8070")
    parser.add_argument("--key", required=True)
    parser.add_argument("--out", type=Path, default=Path("night-buses.html"))
    options = parser.parse_args()
    for rank, (riders, night, home) in enumerate(plan(options.url.rstrip("/"), options.key, options.out), 1):
        print(f"{rank:2}. zone {night:2} to zone {home:2}: {riders:6,}")
    print(f"The map is in {options.out}")


if __name__ == "__main__":
    main()
