"""What is stored about each closed window: its public release, and where each device was."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cellprint.arrays import Int32s, Int64s
from cellprint.publishing.noise import Release
from cellprint.times import format_instant
from cellprint_stream.state.bundle import DamagedError, MissingError, read_bundle, write_bundle
from cellprint_stream.state.disk import Mark, listing, numbered, remove, writing

PRESENCE_VERSION = 1
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _WindowFiles:
    """One file for each window, in a folder for each day in UTC."""

    folder: Path
    suffix: str

    def path(self, window_start_s: int) -> Path:
        """Return where a window's file belongs."""
        return self.folder / _day(window_start_s) / f"{window_start_s}{self.suffix}"

    def windows(self, from_s: int | None = None, until_s: int | None = None) -> dict[int, Path]:
        """Return the files of the windows that start from `from_s` and before `until_s`, in order of time."""
        from_s, until_s = max(from_s or 0, 0), _LAST_S if until_s is None else min(max(until_s, 0), _LAST_S)
        first, last = _day(min(from_s, _LAST_S)), _day(until_s)
        days = (day for day in listing(self.folder) if first <= day.name <= last)
        return {start_s: path for day in days for start_s, path in numbered(day).items() if from_s <= start_s < until_s}

    def expire(self, until_s: int) -> None:
        """Delete the windows that start before `until_s`."""
        for path in self.windows(None, until_s).values():
            remove(path)
        for day in listing(self.folder):
            if day.name < _day(max(until_s, 0)):
                remove(day)


class PresenceFiles(_WindowFiles):
    """Each closed window's devices and their hexagons, as Parquet, for the query API. An empty window has a file."""

    def write(self, window_start_s: int, device_key: Int64s, hexagon: Int32s, *, once: bool = True) -> None:
        """Store a window. With `once`, a replay keeps the file that queries may have been answered from."""
        path = self.path(window_start_s)
        if once and path.exists():
            return
        columns = {
            "window_start": np.full(len(device_key), window_start_s, np.int64),
            "device_key": device_key,
            "hexagon": hexagon,
        }
        table = pa.table(columns, metadata={"cellprint.version": str(PRESENCE_VERSION)})
        with writing(path, once=once) as file:
            # Statistics would repeat two device keys in the footer.
            pq.write_table(
                table, file, use_dictionary=["window_start", "hexagon"], write_statistics=["window_start", "hexagon"],
                write_page_checksum=True,
            )  # fmt: skip


class Releases:
    """Every window's one release.

    Windows are released in order. `last_s` never falls, and noise is drawn only for a window after it, so a release
    that has expired, or is lost or damaged, is withheld rather than drawn again.
    """

    def __init__(self, folder: Path, marks: Path) -> None:
        self._files = _WindowFiles(folder, ".bundle")
        self._last = Mark(marks / "released")
        self._expired = Mark(marks / "expired-releases")

    @property
    def last_s(self) -> int | None:
        """The start of the last window that may have been published. It is remembered for ever."""
        return self._last.value

    @property
    def expired_s(self) -> int | None:
        """Releases of windows that start at or before this time have been deleted."""
        return self._expired.value

    def skip_through(self, window_start_s: int) -> None:
        """Never draw noise for this window or an earlier one. Those that are stored can still be read."""
        self._last.raise_to(window_start_s)

    def once(self, window_start_s: int, make: Callable[[], Release]) -> Release | None:
        """Return the window's stored release, storing `make()` first if it has never had one. None means withheld.

        Of two publishers that race, both return the release that was stored first.
        """
        path = self._files.path(window_start_s)
        if not self._last.covers(window_start_s):
            if not path.exists():
                write_bundle(path, "release", vars(make()), once=True)
            self._last.raise_to(window_start_s)
        release = _read_release(path)
        # Checked last: a publisher frozen since before the window expired has just stored noise of its own.
        if self._expired.covers(window_start_s):
            remove(path)
            return None
        return release

    def between(self, from_s: int | None = None, until_s: int | None = None) -> Iterator[Release]:
        """Read the stored releases of the windows that start from `from_s` and before `until_s`, in order."""
        for start_s, path in self._files.windows(from_s, until_s).items():
            release = _read_release(path)
            if release is not None and not self._expired.covers(start_s):
                yield release

    def expire(self, until_s: int) -> None:
        """Delete the releases of the windows that start before `until_s`."""
        if old := self._files.windows(None, until_s):
            self._expired.raise_to(max(old))
            self._files.expire(until_s)


_LAST_S = 253_402_300_799


def _day(at_s: int) -> str:
    return format_instant(at_s)[:10]


def _read_release(path: Path) -> Release | None:
    try:
        with suppress(MissingError):
            fields = read_bundle(path, "release")
            # Copied, because each mapping holds a file descriptor and a reader may keep thousands of releases.
            return Release(**fields | {name: fields[name].copy() for name in ("count", "estimate")})
    except DamagedError as error:
        _log.warning("%s; the window is withheld, because its noise must not be drawn again", error)
    return None
