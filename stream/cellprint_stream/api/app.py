"""The analysts' web app."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi_offline import FastAPIOffline

from cellprint.errors import CellprintError, StateError
from cellprint_stream.api import private, public
from cellprint_stream.api.access import MAX_BODY_BYTES
from cellprint_stream.api.curator import Curator
from cellprint_stream.api.keys import KeyRing
from cellprint_stream.api.ledger import BudgetError
from cellprint_stream.api.rates import RateLimiter
from cellprint_stream.web.server import add_assets

_STATIC = Path(__file__).parent / "static"
_DESCRIPTION = """Counts of mobile devices under differential privacy.

Published counts are free. A fresh answer is charged to the budget of each day that it covers, which all the keys of
a clearance level share. Asking the same question about the same days again returns the same answer, free."""
_PAGE_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"
_MAX_DETAIL = 400

_log = logging.getLogger(__name__)


def create_app(curator: Curator) -> FastAPI:
    """Build the API, its documentation at /docs and the analyst's page at /."""
    app = FastAPIOffline(
        title="Cellprint",
        version=version("cellprint"),
        description=_DESCRIPTION,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        max_body_size=MAX_BODY_BYTES,
        lifespan=_lifespan,
        exception_handlers={CellprintError: _refuse, StateError: _apologise, RequestValidationError: _explain},
    )
    app.state.curator, app.state.keys, app.state.limiter = curator, KeyRing(curator.store.root), RateLimiter()
    app.add_middleware(GZipMiddleware, minimum_size=4096, compresslevel=1)
    app.include_router(private.router)
    app.include_router(public.router)
    app.add_api_route("/", _page, include_in_schema=False)
    app.add_api_route("/healthz", lambda: {"status": "ok"}, include_in_schema=False)
    add_assets(app, {name: _STATIC / name for name in ("analyst.js", "analyst.css")})
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    with app.state.curator.days.kept_warm():
        yield


def _page() -> FileResponse:
    return FileResponse(_STATIC / "analyst.html", headers={"Content-Security-Policy": _PAGE_POLICY})


def _problem(status: int, detail: str) -> JSONResponse:
    # The detail may quote the request, and JSON text can hold lone surrogates, which UTF-8 cannot.
    return JSONResponse({"detail": detail[:_MAX_DETAIL].encode(errors="replace").decode()}, status)


async def _refuse(request: Request, error: Exception) -> JSONResponse:
    return _problem(403 if isinstance(error, BudgetError) else 422, str(error))


async def _apologise(request: Request, error: Exception) -> JSONResponse:
    _log.error("%s", error)
    return _problem(503, "the server cannot use its state; its operator's log says why")


async def _explain(request: Request, error: RequestValidationError) -> JSONResponse:
    first = error.errors()[0]
    if isinstance(first.get("input"), bytes):
        return _problem(422, "send the clauses as JSON, with the header Content-Type: application/json")
    return _problem(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
