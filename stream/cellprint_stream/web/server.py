"""Serving a FastAPI app."""

import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, HTTPException
from fastapi.responses import FileResponse

from cellprint.errors import SettingsError
from cellprint_stream.web.assets import ASSETS

LOOPBACK = "127.0.0.1"
_SHUTDOWN_S = 5


def add_assets(app: FastAPI, own: Mapping[str, Path]) -> None:
    """Serve the shared assets, and the app's `own`, as /assets/NAME."""
    files = {**ASSETS, **own}

    @app.get("/assets/{name}", include_in_schema=False)
    def asset(name: str) -> FileResponse:
        if name not in files:
            raise HTTPException(404)
        return FileResponse(files[name])


def listen(port: int, host: str = LOOPBACK) -> socket.socket:
    """Take a port, or any free one if it is 0. Call this before slow work, so that a busy port is reported at once."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", None) or error).split(" (while")[0]
        raise SettingsError(f"cannot listen on {host} port {port}: {cause}; choose another --port or --host") from None


def url_of(listener: socket.socket) -> str:
    """Return the address to open, without a closing slash."""
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(app: FastAPI, listener: socket.socket) -> None:
    """Answer requests until the process is interrupted or terminated."""
    _server(app, listener).run([listener])


@contextmanager
def serving(app: FastAPI, listener: socket.socket) -> Iterator[str]:
    """Answer requests on another thread while the block runs, and give it the server's address."""
    server = _server(app, listener)
    thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
    url = url_of(listener)
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join(2 * _SHUTDOWN_S)
        listener.close()


def _server(app: FastAPI, listener: socket.socket) -> uvicorn.Server:
    # Connections inherit this. asyncio sets it only on sockets that it made, and without it replies stall for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=_SHUTDOWN_S)
    return uvicorn.Server(config)
