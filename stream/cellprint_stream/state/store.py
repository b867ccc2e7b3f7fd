"""Opening a state store, and the parts that it consists of."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Self, TypeVar

from cellprint.errors import SettingsError, StateError
from cellprint.publishing.grid import Grid
from cellprint.settings import Settings
from cellprint.tables.hashing import text_keys
from cellprint.times import DAY_S
from cellprint_stream.state.bundle import settle, settled
from cellprint_stream.state.checkpoints import Checkpoints
from cellprint_stream.state.clocks import Clocks
from cellprint_stream.state.disk import listing, make_folder, remove, reporting, sweep_drafts, try_lock
from cellprint_stream.state.forgotten import Forgotten
from cellprint_stream.state.galleries import Galleries
from cellprint_stream.state.manifest import Manifest
from cellprint_stream.state.retention import Retention
from cellprint_stream.state.supplied import StoredProfiles
from cellprint_stream.state.windows import PresenceFiles, Releases

_MANIFEST = "manifest.bundle"
_SCORED = "scored.bundle"
_FORGOTTEN = "forgotten.bundle"
_Value = TypeVar("_Value")


class StateStore:
    """A directory of checkpoints, profiles, releases and presence. Use `open` to write and `existing` to read."""

    def __init__(self, root: Path, manifest: Manifest, retention: Retention, lock: IO[bytes] | None = None) -> None:
        self.root, self.retention, self._lock = root, retention, lock
        self.id, self.settings, self.grid = manifest.id, manifest.settings, manifest.grid
        self.partitions = manifest.partitions
        self.releases = Releases(root / "releases", root / "marks")
        self.presence = PresenceFiles(root / "presence", ".parquet")
        self.clocks = Clocks(root / "clocks")
        self.galleries = Galleries(
            root / "epochs", root / "marks" / "epochs", self.settings, self.partitions, manifest.keep_profiles_s
        )
        self.publisher_checkpoints = Checkpoints(root / "checkpoints" / "publisher", "publisher checkpoint")
        self.forgotten = Forgotten.read(root / _FORGOTTEN)
        self.supplied_span_s = range(0)
        self._identity = _identity(root)

    @classmethod
    def open(
        cls,
        root: Path,
        settings: Settings,
        grid: Grid | None,
        partitions: int,
        *,
        profiles: Path | None = None,
        retention: Retention = Retention(),  # noqa: B008
        source: str | None = None,
    ) -> Self:
        """Create a store, or join one that was built with the same settings. Close it to let `forget` in.

        `profiles` is a folder from `profiles build`. `source` is the fingerprint of a finite input that is about to
        be read from its start: the store is then held alone, and all but its windows are worked out again.
        """
        supplied = None if profiles is None else StoredProfiles.read(profiles)
        origin = (source, supplied.id if supplied else None, retention.profiles_s)
        wanted = Manifest(secrets.token_hex(16), settings, grid, partitions, *origin)
        _prepare(root)
        with ExitStack() as on_failure:
            lock = on_failure.enter_context(_lock(root, shared=source is None))
            store = cls(root, replace(wanted, id=_agree(root, wanted)), retention, lock)
            store._start(supplied, afresh=source is not None)
            on_failure.pop_all()
        return store

    @classmethod
    def existing(cls, root: Path) -> Self:
        """Open a store to read it, beside any workers."""
        if root / _MANIFEST not in listing(root):
            raise StateError(f"{root} is not a state store: give the --state of a worker, or OUT/state of a run")
        return cls(root, Manifest.read(root / _MANIFEST), Retention())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop holding the store."""
        if self._lock is not None:
            self._lock.close()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Hold a store from `existing` against every worker and run, or refuse if one is alive, even frozen."""
        with _lock(self.root, shared=False):
            self.forgotten = Forgotten.read(self.root / _FORGOTTEN)
            sweep_drafts(self.root, deep=True)
            yield

    def claim(self, name: str, value: _Value) -> _Value:
        """Store a JSON value under a name that has none, and return the value that the name has for ever."""
        return settle(self.root / "claims" / f"{name}.bundle", value)

    def claimed(self, name: str) -> Any:
        """Return the value that a name was claimed with, or None."""
        return settled(self.root / "claims" / f"{name}.bundle")

    def checkpoints(self, partition: int) -> Checkpoints:
        """Return the checkpoints of a partition's Tracker."""
        return Checkpoints(self.root / "checkpoints" / f"partition-{partition}", "tracker checkpoint")

    def remember(self, forgotten: Forgotten) -> None:
        """Replace the list of erased devices."""
        forgotten.write(self.root / _FORGOTTEN)
        self.forgotten = forgotten

    def note_scored(self) -> None:
        """Note that a run has written matches. Until then, its rerun may change how traces are scored."""
        settle(self.root / _SCORED, True)

    def require_present(self) -> None:
        """Stop a process whose store was deleted or replaced under it, before it writes to what is there now."""
        if _identity(self.root) != self._identity:
            raise StateError(f"the state store {self.root} was deleted or replaced while in use: restart Cellprint")

    def prune_profiles(self) -> None:
        """Delete the profiles and galleries that no retained checkpoint needs."""
        needed = [self.checkpoints(partition).oldest_epoch() for partition in range(self.partitions)]
        if None not in needed:
            self.galleries.prune(min(epoch for epoch in needed if epoch is not None))

    def expire_windows(self, sent_s: int) -> None:
        """Delete old releases and presence, given that every window which ends by `sent_s` has been delivered."""
        if self.retention.releases_s is not None:
            self.releases.expire(sent_s - self.retention.releases_s)
        if self.retention.presence_s is not None:
            self.presence.expire(sent_s - self.retention.presence_s)

    def _start(self, supplied: StoredProfiles | None, *, afresh: bool) -> None:
        if self.forgotten.pending:
            raise StateError(f"an erasure in {self.root} was interrupted: run the same `cellprint forget` again")
        if afresh:
            self._rewind()
        sweep_drafts(self.root, deep=True, older_than_s=None if afresh else DAY_S)
        if supplied is not None and not self.galleries.pruned:
            devices = supplied.profiles.devices
            erased = devices.filter(self.forgotten.mask(text_keys(devices)))
            self.galleries.supply(supplied.without(erased) if len(erased) else supplied)
            self.supplied_span_s = range(supplied.from_s, supplied.until_s)

    def _rewind(self) -> None:
        if self.releases.expired_s is not None:
            raise StateError(
                f"some releases in {self.root} have expired, so this run cannot be repeated: keep its earlier output, "
                "or use a new --state, which spends epsilon again"
            )
        for folder in (self.root / "checkpoints", self.galleries.folder, self.galleries.marks):
            remove(folder)


def _prepare(root: Path) -> None:
    """Make the directory private, unless it is one that the user keeps other things in."""
    names = {entry.name for entry in listing(root)} - {"lost+found"}
    if names and not (root / _MANIFEST).exists():
        raise StateError(f"{root} holds files but no {_MANIFEST}: give --state a new or empty directory")
    with reporting("create the state store", root):
        root.parent.mkdir(parents=True, exist_ok=True)
        make_folder(root)
        if root.stat().st_mode & 0o077:
            root.chmod(0o700)


def _lock(root: Path, *, shared: bool) -> IO[bytes]:
    lock = try_lock(root / ".lock", shared=shared)
    if lock is None:
        holder = "`cellprint run` or `forget`: wait for it" if shared else "a worker or another command: stop it first"
        raise StateError(f"the state store {root} is in use by {holder}")
    return lock


def _agree(root: Path, wanted: Manifest) -> str:
    """Return the store's id, or refuse a change to what it has put out.

    A run is held only to the settings that have had an effect, so its rerun can add a map, or score for the first time.
    """
    path = root / _MANIFEST
    if not path.exists():
        wanted.write(path, once=True)
    stored = Manifest.read(path)
    counted = stored.source is None or bool(listing(root / "marks" / "released") or listing(root / "presence"))
    scored = stored.source is None or (root / _SCORED).exists()
    counting, scoring = stored.counting_changes(wanted), stored.scoring_changes(wanted)
    if refused := stored.input_changes(wanted) + (counting if counted else []) + (scoring if scored else []):
        fresh = "a new --out or --state" if wanted.source else "a new --state and --prefix"
        raise SettingsError(
            f"the state in {root} was built with {', '.join(refused)}: go back to that, or use {fresh}"
            + (" (publishing the same windows from fresh state spends epsilon again)" if stored.grid else "")
        )
    if counting or scoring:
        replace(wanted, id=stored.id).write(path, once=False)
    return stored.id


def _identity(root: Path) -> tuple[int, int] | None:
    with reporting("read", root), suppress(FileNotFoundError):
        status = (root / _MANIFEST).stat()
        return status.st_ino, status.st_mtime_ns
    return None
