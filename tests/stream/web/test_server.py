import h3
import httpx
import pytest
from fastapi import FastAPI

from cellprint.errors import SettingsError
from cellprint_stream.web.hexagons import outline
from cellprint_stream.web.server import add_assets, listen, serving


def test_a_busy_port_is_named():
    with listen(0) as taken, pytest.raises(SettingsError, match=r"port \d+: Address already in use; choose another"):
        listen(taken.getsockname()[1])


def test_only_listed_assets_are_served_and_on_loopback():
    app = FastAPI()
    add_assets(app, {})
    with serving(app, listen(0)) as url, httpx.Client(base_url=url, trust_env=False) as client:
        assert url.startswith("http://127.0.0.1:")
        assert [client.get(f"/assets/{name}").status_code for name in ("plotly.min.js", "server.py")] == [200, 404]


def test_a_hexagon_on_the_date_line_stays_in_one_piece():
    longitudes = [lon for lon, _ in outline(h3.latlng_to_cell(-16.8, 180, 8))["coordinates"][0]]
    assert max(longitudes) - min(longitudes) < 0.02
