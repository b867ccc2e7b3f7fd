"""Who may ask, and how often."""

import time
from collections.abc import Hashable
from typing import Annotated, Any, TypeAlias

from fastapi import Depends, HTTPException, Request, Security
from fastapi.security import APIKeyHeader

from cellprint_stream.api.curator import Curator
from cellprint_stream.api.keys import ACTIVE, Key
from cellprint_stream.api.replies import Problem

MAX_BODY_BYTES = 512_000
PUBLIC_PER_MINUTE = 600

_PROBLEMS = {
    400: "The body is not JSON.",
    401: "The key is missing, unknown, expired or revoked.",
    403: "The level's budget for one of the days is spent.",
    413: f"The body is over {MAX_BODY_BYTES:,} bytes.",
    422: "The request is malformed, or selects nothing.",
    429: "Too many requests: wait for as many seconds as Retry-After says.",
    503: "The server cannot use its state.",
}
_header = APIKeyHeader(name="X-API-Key", auto_error=False, description="From `cellprint keys create`.")


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describe refusals for the OpenAPI document."""
    return {status: {"model": Problem, "description": _PROBLEMS[status]} for status in statuses}


async def limit_address(request: Request) -> None:
    """Limit the requests that need no key by the address that they come from."""
    _limit(request, request.client.host if request.client else None, PUBLIC_PER_MINUTE)


def _limit(request: Request, caller: Hashable, per_minute: int) -> None:
    if wait_s := request.app.state.limiter.wait_s(caller, per_minute, time.monotonic()):
        detail = f"over the limit of {per_minute} requests a minute: try again in {wait_s} s"
        raise HTTPException(429, detail, {"Retry-After": str(wait_s)})


def _analyst(request: Request, secret: Annotated[str | None, Security(_header)]) -> Key:
    key: Key | None = request.app.state.keys.find(secret) if secret else None
    status = key.status(time.time()) if key else "unknown" if secret else "missing"
    if key is None or status != ACTIVE:
        raise HTTPException(401, f"the key in the X-API-Key header is {status}", {"WWW-Authenticate": "APIKey"})
    _limit(request, key, key.per_minute)
    return key


async def _curator(request: Request) -> Curator:
    curator: Curator = request.app.state.curator
    return curator


Analyst: TypeAlias = Annotated[Key, Depends(_analyst)]
TheCurator: TypeAlias = Annotated[Curator, Depends(_curator)]
