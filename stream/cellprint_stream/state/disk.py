"""The few file operations that the store is built from.

Any writer may be killed, or frozen and woken long after its successor has moved on. So a file appears whole or not at
all, a fact that must not change is written once, and a number that must not fall is a `Mark`.
"""

import fcntl
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from cellprint.errors import StateError

DRAFT = ".cellprint-draft"
"""The suffix of a file that is still being written."""


@contextmanager
def reporting(action: str, path: Path) -> Iterator[None]:
    """Turn the system's refusal to `action` a path into a `StateError`."""
    try:
        yield
    except OSError as error:
        raise StateError(f"cannot {action} {path}: {error.strerror or error}") from error


def make_folder(folder: Path) -> None:
    """Create a folder and its missing parents, each for the owner only."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
        _sync(folder.parent)


@contextmanager
def writing(path: Path, *, once: bool = False, durable: bool = True) -> Iterator[IO[bytes]]:
    """Give an owner-only file that takes the name `path` when the block succeeds.

    With `once`, a file that has the name already is kept, so read it back to learn which writer won.
    """
    with reporting("write", path):
        make_folder(path.parent)
        draft = path.with_name(f".{secrets.token_hex(8)}{DRAFT}")
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                yield file
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            with suppress(FileExistsError):
                (os.link if once else os.replace)(draft, path)
            if durable:
                _sync(path.parent)
        finally:
            draft.unlink(missing_ok=True)


def listing(folder: Path) -> list[Path]:
    """Return a folder's finished entries, sorted by name. A missing folder has none."""
    with reporting("read", folder):
        try:
            return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
        except FileNotFoundError:
            return []


def numbered(folder: Path) -> dict[int, Path]:
    """Return the entries that are named by a number, in its order."""
    named = (entry for entry in listing(folder) if entry.stem.removeprefix("-").isdecimal())
    return dict(sorted((int(entry.stem), entry) for entry in named))


def remove(path: Path) -> None:
    """Delete a file or a folder. Other workers may be deleting it too, or adding to it."""
    with reporting("delete", path), suppress(FileNotFoundError):
        if path.is_dir():
            for entry in path.iterdir():
                remove(entry)
            with suppress(OSError):
                path.rmdir()
        else:
            path.unlink()


def sweep_drafts(folder: Path, *, deep: bool = False, older_than_s: float | None = None) -> None:
    """Delete what killed writers have left in a folder and, with `deep`, below it."""
    for parent, folders, names in os.walk(folder):
        for draft in (Path(parent, name) for name in names if name.startswith(".") and name.endswith(DRAFT)):
            with suppress(FileNotFoundError):
                if older_than_s is None or time.time() - draft.stat().st_mtime > older_than_s:
                    remove(draft)
        if not deep:
            folders.clear()


def try_lock(path: Path, *, shared: bool = False) -> IO[bytes] | None:
    """Lock a file until the result is closed or the process dies. Return None if another holder is in the way."""
    with reporting("lock", path):
        make_folder(path.parent)
        file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b")
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        return file


@dataclass(frozen=True)
class Mark:
    """A number that only rises, whoever writes it and however late: the highest name in a folder of empty files."""

    folder: Path

    @property
    def value(self) -> int | None:
        """The highest number so far, or None before the first."""
        return max(numbered(self.folder), default=None)

    def covers(self, number: int) -> bool:
        """Tell whether the mark has reached `number`."""
        value = self.value
        return value is not None and value >= number

    def raise_to(self, number: int) -> None:
        """Move the mark up to `number`, unless it is there already."""
        earlier = numbered(self.folder)
        if any(value >= number for value in earlier):
            return
        with reporting("write", self.folder):
            make_folder(self.folder)
            (self.folder / str(number)).touch(0o600)
            _sync(self.folder)
        # The previous name stays, so that a listing made during this call cannot miss both.
        for entry in list(earlier.values())[:-1]:
            remove(entry)


def _sync(folder: Path) -> None:
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
