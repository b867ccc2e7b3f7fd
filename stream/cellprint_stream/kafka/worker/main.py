"""A worker as a process: what it checks first, what it serves, its signals, and how it ends."""

import asyncio
import gc
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from fastapi import FastAPI, Response

from cellprint.errors import CellprintError, SettingsError, StateError
from cellprint_stream.kafka.connection import EVENTS, INTERNAL, Connection
from cellprint_stream.kafka.logs import log
from cellprint_stream.kafka.worker.jobs import Plant
from cellprint_stream.kafka.worker.pace import Pace
from cellprint_stream.kafka.worker.service import Worker
from cellprint_stream.metrics.collector import CONTENT_TYPE
from cellprint_stream.web.server import serving

_STUCK_S = 1800
_GC_THRESHOLD = 100_000


def serve_worker(connection: Connection, plant: Plant, pace: Pace, listener: socket.socket) -> NoReturn:
    """Run a worker until a signal or an error, and end the process."""
    _require_same_topics(plant)
    _require_same_layout(plant)
    # The collector would otherwise walk every imported module's objects, many times for each decoded batch.
    gc.freeze()
    gc.set_threshold(_GC_THRESHOLD)
    asyncio.run(_serve(connection, plant, pace, listener))
    raise AssertionError


def _require_same_topics(plant: Plant) -> None:
    """Refuse a topic that the store's offsets do not refer to, however alike it looks."""
    for base in (EVENTS, INTERNAL):
        topic = plant.topics[base]
        if plant.store.claim(f"topic-{base}", topic.id) != topic.id:
            raise StateError(
                f"the state in {plant.store.root} was not built from this {topic.name}: the topic was deleted and made "
                "again, or --prefix or --broker has changed. Go back to those, or start afresh with a new --state"
            )


def _require_same_layout(plant: Plant) -> None:
    """Refuse to read the input in another way, since a replay would then give a key a second value."""
    layout = plant.layout
    options = {
        "--columns": ",".join(sorted(f"{name}={source}" for name, source in layout.columns.items())),
        "--timezone": layout.timezone,
        "--time-format": layout.time_format,
        "--cell-resolution": layout.cell_resolution,
        "--ignore-cell": ",".join(sorted(layout.ignore_cells)),
    }
    stored = plant.store.claim("layout", options)
    if changed := [f"{name} {stored[name] or 'unset'}" for name in options if stored[name] != options[name]]:
        raise SettingsError(
            f"the state in {plant.store.root} was built with {', '.join(changed)}: go back, or use a new --state"
        )


async def _serve(connection: Connection, plant: Plant, pace: Pace, listener: socket.socket) -> None:
    worker = Worker(connection, plant, pace)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, worker.stop)
    with serving(_web(worker, plant), listener) as url:
        log.info("serving /metrics, /healthz and /readyz at %s", url)
        if plant.store.grid is None:
            log.warning("no counts will be published, as there is neither --cells nor --area")
        try:
            await worker.run()
        except CellprintError as error:
            _exit(2, f"Error: {error}")
        except Exception as error:
            _exit(1, f"Error: {_without_message(error)}")
        log.info("stopped")
        _exit(0)


def _exit(status: int, line: str | None = None) -> NoReturn:
    """End at once. The store is safe at every moment, and the compute thread may be minutes into a gallery."""
    if line:
        print(line, file=sys.stderr, flush=True)
    os._exit(status)


def _without_message(error: Exception) -> str:
    """Say where an unforeseen error came from. Its message is left out, since it might quote an event."""
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    path = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return f"the worker failed with {type(error).__name__} at {path}; restart it, and it resumes from its checkpoints"


def _web(worker: Worker, plant: Plant) -> FastAPI:
    def check(problem: Callable[[], str | None]) -> Callable[[], Response]:
        return lambda: Response(f"{(why := problem()) or 'ok'}\n", 503 if why else 200, media_type="text/plain")

    web = FastAPI(openapi_url=None)
    web.get("/metrics")(lambda: Response(plant.metrics.render(), media_type=CONTENT_TYPE))
    web.get("/healthz")(check(lambda: "one step has taken over 30m" if worker.busy_s > _STUCK_S else None))
    web.get("/readyz")(check(lambda: worker.unready))
    return web
