"""The demo's server. It starts before the pipeline is loaded, and only ever reads what the player has put up."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from cellprint_stream.web.server import add_assets

_STATIC = Path(__file__).parent / "static"


@dataclass
class Screen:
    """What is on show. The player replaces a field whole, so the server's thread needs no lock."""

    frame: dict[str, Any] = field(default_factory=lambda: {"phase": "starting"})
    city: dict[str, Any] = field(default_factory=dict)
    metrics: Callable[[], bytes] = bytes


def make_app(screen: Screen) -> FastAPI:
    """Serve the page, what it draws, and `/metrics`."""
    app = FastAPI(openapi_url=None)
    add_assets(app, {name: _STATIC / name for name in ("demo.css", "demo.js")})
    app.get("/")(lambda: FileResponse(_STATIC / "index.html"))
    app.get("/city.json")(lambda: _json(screen.city))
    app.get("/frame.json")(lambda: _json(screen.frame))
    app.get("/metrics")(lambda: Response(screen.metrics(), media_type=CONTENT_TYPE_PLAIN_0_0_4))
    return app


def _json(value: dict[str, Any]) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json", headers={"Cache-Control": "no-store"})
