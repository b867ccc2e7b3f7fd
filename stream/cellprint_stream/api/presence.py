"""Reads the Publisher's presence files, by complete local day."""

import glob
import logging
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import duckdb
from numpy.typing import NDArray

from cellprint.arrays import Int32s, Int64s
from cellprint.errors import StateError
from cellprint.queries.days import Calendar
from cellprint.queries.homes import Homes
from cellprint.queries.question import DEFAULT_DAYS
from cellprint.queries.visits import Visits
from cellprint_stream.state.bundle import require_version
from cellprint_stream.state.store import StateStore
from cellprint_stream.state.windows import PRESENCE_VERSION

CACHE_BYTES = 2_000_000_000
_REFRESH_S = 60
_FILES = "read_parquet($files, hive_partitioning = false)"
_VERSION = """
    SELECT max(try_cast(decode(value) AS INTEGER)) FROM parquet_kv_metadata($files) WHERE key = 'cellprint.version'
"""
_VISITS = f"""
    SELECT device_key, hexagon, bit_or(mask)::INTEGER
    FROM {_FILES} JOIN (SELECT unnest($starts) AS window_start, unnest($masks) AS mask) USING (window_start)
    GROUP BY device_key, hexagon
"""

_log = logging.getLogger(__name__)


class Days:
    """The days for which every window has closed. The ones used last stay in memory, up to `CACHE_BYTES`."""

    def __init__(self, store: StateStore, calendar: Calendar, homes: Homes | None) -> None:
        self._store, self._calendar, self._homes = store, calendar, homes
        # Without a temporary directory DuckDB never spills device keys outside the state store.
        self._duckdb = duckdb.connect(config={"temp_directory": "", "autoinstall_known_extensions": False})
        self._held: list[date] = []
        self._cache: OrderedDict[date, tuple[list[int], Visits]] = OrderedDict()
        self._loading = threading.Lock()

    def held(self, rescan: bool = False) -> list[date]:
        """Return the complete days in order. Only new days are looked for, unless `rescan` or the oldest expired."""
        known = self._held
        if rescan or not (known and self._store.presence.path(self._calendar.windows(known[0]).start).exists()):
            known = []
        from_s = self._calendar.windows(known[-1] + timedelta(1)).start if known else 0
        closed = self._store.presence.windows(from_s)
        touched = sorted({self._calendar.day_of(start_s) for start_s in closed})
        self._held = held = known + [
            day for day in touched if all(map(closed.__contains__, self._calendar.windows(day)))
        ]
        return held

    def visits(self, day: date) -> Visits:
        """Return a complete day's visits. They are read again if a file has changed, as after `cellprint forget`."""
        files = self._files(self._calendar.windows(day))
        with self._loading:
            with _reading(day):
                stamps = [part for stat in map(Path.stat, files) for part in (stat.st_ino, stat.st_mtime_ns)]
            cached = self._cache.pop(day, None)
            visits = cached[1] if cached and cached[0] == stamps else self._read_visits(day, files)
            self._cache[day] = (stamps, visits)
            while sum(kept.nbytes for _, kept in self._cache.values()) > CACHE_BYTES:
                self._cache.popitem(last=False)
        return visits

    def positions(self, day: date, hour: int) -> tuple[Int64s, Int32s]:
        """Return the devices and their hexagons in the last window of an hour: one row a device, also if it repeats."""
        files = self._files(self._calendar.by_hour(day)[hour][-1:])
        device_key, hexagon = self._select(day, f"SELECT device_key, hexagon FROM {_FILES}", files)
        return device_key, hexagon

    @contextmanager
    def kept_warm(self) -> Iterator[None]:
        """While the block runs, read the days that a question covers by default before anyone asks."""
        stop = threading.Event()
        thread = threading.Thread(target=self._keep_warm, args=(stop,), name="presence", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join(_REFRESH_S)

    def _keep_warm(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._warm(stop)
            except StateError as error:
                _log.warning("%s", error)
            stop.wait(_REFRESH_S)

    def _warm(self, stop: threading.Event) -> None:
        used = 0
        for day in reversed(self.held(rescan=True)[-DEFAULT_DAYS:]):
            used += (size := self.visits(day).nbytes)
            if stop.is_set() or used + 2 * size > CACHE_BYTES:
                return

    def _files(self, starts_s: Sequence[int]) -> list[Path]:
        return [self._store.presence.path(start_s) for start_s in starts_s]

    def _read_visits(self, day: date, files: list[Path]) -> Visits:
        masks = {start_s: 1 << hour for hour, starts_s in self._calendar.by_hour(day).items() for start_s in starts_s}
        device_key, hexagon, hours = self._select(day, _VISITS, files, starts=list(masks), masks=list(masks.values()))
        return Visits.of(device_key, hexagon, hours, self._homes)

    def _select(self, day: date, sql: str, files: list[Path], **values: list[int]) -> list[NDArray[Any]]:
        with _reading(day), self._duckdb.cursor() as cursor:
            names = [glob.escape(str(file)) for file in files]
            ((version,),) = cursor.execute(_VERSION, {"files": names}).fetchall()
            require_version(version or 0, PRESENCE_VERSION, f"a presence file of {day}")
            columns = cursor.sql(sql, params={"files": names, **values}).to_arrow_table().columns
        return [column.to_numpy() for column in columns]


@contextmanager
def _reading(day: date) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError) as error:
        # DuckDB's messages can quote rows.
        raise StateError(f"the presence files of {day} cannot be read ({type(error).__name__})") from None
