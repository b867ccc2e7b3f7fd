"""Sealed profile shards, and the galleries that are built from them.

    epochs/EPOCH/shards/PARTITION.bundle   written once, before the partition's mark passes the epoch
    epochs/EPOCH/gallery.bundle            an index of those shards; it can always be rebuilt from them
    epochs/EPOCH/secret.bundle             the gallery's secret, which outlives erasure and rebuilding
    epochs/supplied/                       the same for `--profiles`

An epoch's shards are complete once every partition's mark has passed it. Only then is its gallery built.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakValueDictionary

from cellprint.errors import InputError, StateError
from cellprint.profiles.profiles import Profiles
from cellprint.scoring.gallery import Gallery
from cellprint.settings import Settings
from cellprint_stream.state.bundle import DamagedError, MissingError, read_bundle, settle, settled, write_bundle
from cellprint_stream.state.disk import Mark, listing, numbered, remove, try_lock
from cellprint_stream.state.supplied import FILE_NAME, StoredProfiles

GALLERY = "gallery.bundle"
PATIENCE_S = 10.0
SLOWEST_BUILD_BYTES_PER_S = 2e6
"""A builder that takes `PATIENCE_S` longer than this rate allows is taken to be frozen, and another starts."""
_log = logging.getLogger(__name__)


class NotReadyError(Exception):
    """The gallery waits for another partition's shard, or for another worker that is building it."""


@dataclass
class Galleries:
    """Which profiles each epoch is scored against. One process maps each gallery once."""

    folder: Path
    marks: Path
    settings: Settings
    partitions: int
    keep_s: int | None
    now_s: Callable[[], float] = time.monotonic
    _mapped: WeakValueDictionary[Path, Gallery] = field(default_factory=WeakValueDictionary)
    _waiting_since_s: dict[Path, float] = field(default_factory=dict)

    @property
    def supplied(self) -> Path:
        """The folder of the store's own copy of `--profiles`."""
        return self.folder / "supplied"

    def supply(self, stored: StoredProfiles) -> None:
        """Keep a copy of `--profiles`, so that other workers and later starts need not be given them."""
        try:
            StoredProfiles.read(self.supplied)
        except (InputError, DamagedError):
            stored.write(self.supplied)

    def index_supplied(self) -> None:
        """Build the gallery of `--profiles` ahead of the first trace, unless it is built or another worker is at it."""
        if not numbered(self.folder) and (self.supplied / FILE_NAME).exists():
            with suppress(NotReadyError):
                self._gallery(self.supplied)

    def seal(self, partition: int, epoch: int, profiles: Profiles) -> None:
        """Store a partition's profiles of an epoch. A replay keeps the first copy, unless that is damaged."""
        path = self.folder / str(epoch) / "shards" / f"{partition}.bundle"
        try:
            read_bundle(path, "shard")
        except (MissingError, DamagedError) as error:
            write_bundle(path, "shard", profiles.snapshot(), once=isinstance(error, MissingError))

    def reach(self, partition: int, epoch: int) -> None:
        """Declare that the partition has stored its shards of all earlier epochs."""
        self._reached(partition).raise_to(epoch)

    def awaited(self, epoch: int) -> list[int]:
        """Return the partitions that have not reached an epoch."""
        return [partition for partition in range(self.partitions) if not self._reached(partition).covers(epoch)]

    def for_epoch(self, epoch: int) -> Gallery | None:
        """Return the gallery that an epoch is scored against, or None if there are no profiles to use.

        Raises `NotReadyError` rather than wait.
        """
        if self.awaited(epoch):
            raise NotReadyError
        source = self._source(epoch)
        self._require_kept(epoch)
        gallery = None if source is None else self._gallery(source)
        self._require_kept(epoch)
        return gallery

    def prune(self, oldest_epoch: int) -> None:
        """Delete the profiles that neither `oldest_epoch` nor any later one is scored against."""
        source = self._source(oldest_epoch)
        earlier = [folder for epoch, folder in numbered(self.folder).items() if epoch < oldest_epoch]
        unused = [folder for folder in (self.supplied, *earlier) if folder != source and folder.exists()]
        if unused:
            self._pruned.raise_to(oldest_epoch)
        for folder in unused:
            remove(folder)

    @property
    def pruned(self) -> bool:
        """Whether any profiles have been deleted, the supplied ones first of all."""
        return self._pruned.value is not None

    def sources(self) -> list[Path]:
        """List the folders that hold profiles."""
        return listing(self.folder)

    def shards(self, source: Path) -> list[Path]:
        """List the shards of a sealed epoch."""
        return list(numbered(source / "shards").values())

    def discard_index(self, source: Path) -> None:
        """Delete a gallery, which will be rebuilt from its profiles with the same secret."""
        self._mapped.pop(source, None)
        remove(source / GALLERY)

    @property
    def _pruned(self) -> Mark:
        return Mark(self.marks / "pruned")

    def _reached(self, partition: int) -> Mark:
        return Mark(self.marks / f"partition-{partition}")

    def _require_kept(self, epoch: int) -> None:
        """Stop a worker that has been left behind, before it scores against the wrong profiles."""
        if self._pruned.covers(epoch + 1):
            raise StateError(
                "the profiles that this partition needs have been deleted, because every retained checkpoint is past "
                "them: restart the worker, or restore the state store from a backup if its checkpoints were deleted"
            )

    def _source(self, epoch: int) -> Path | None:
        """Find the latest earlier epoch that has profiles, or else the supplied ones, unless they are too old."""
        sealed = {at: folder for at, folder in numbered(self.folder).items() if at < epoch and self.shards(folder)}
        if sealed:
            source, used_from = sealed[max(sealed)], max(sealed) + 1
        elif (self.supplied / FILE_NAME).exists():
            source, used_from = self.supplied, settle(self.supplied / "first-epoch.bundle", epoch)
        else:
            return None
        age_s = self.settings.epochs.start_of(epoch) - self.settings.epochs.start_of(used_from)
        return source if self.keep_s is None or age_s <= self.keep_s else None

    def _gallery(self, source: Path) -> Gallery:
        gallery = self._read(source)
        if gallery is None:
            lock = try_lock(source / f".lock-{self._attempt(source)}")
            if lock is None:
                raise NotReadyError
            with lock:
                gallery = self._read(source)
                if gallery is None:
                    gallery = self._build(source)
        self._waiting_since_s.pop(source, None)
        return gallery

    def _attempt(self, source: Path) -> int:
        """Number the spells of patience, so that those who wait for a frozen builder elect just one successor."""
        waited_s = self.now_s() - self._waiting_since_s.setdefault(source, self.now_s())
        size = 0
        with suppress(FileNotFoundError):
            size = sum(path.stat().st_size for path in self.shards(source) or [source / FILE_NAME])
        return int(waited_s / (PATIENCE_S + size / SLOWEST_BUILD_BYTES_PER_S))

    def _read(self, source: Path) -> Gallery | None:
        gallery = self._mapped.get(source)
        if gallery is None:
            try:
                gallery = self._mapped[source] = Gallery.restore(read_bundle(source / GALLERY, "gallery"))
            except DamagedError as error:
                _log.warning("%s; rebuilding it from its profiles", error)
                self.discard_index(source)
            except MissingError:
                pass
        return gallery

    def _build(self, source: Path) -> Gallery:
        """Store the index, and return the stored copy, whose memory other workers share."""
        secret = source / "secret.bundle"
        known = settled(secret)
        gallery = Gallery.build(self._profiles(source), self.settings.model, known)
        settle(secret, gallery.secret)
        write_bundle(source / GALLERY, "gallery", gallery.snapshot(), once=True)
        del gallery
        stored = self._mapped[source] = Gallery.restore(read_bundle(source / GALLERY, "gallery"))
        return stored

    def _profiles(self, source: Path) -> Profiles:
        if source == self.supplied:
            return StoredProfiles.read(source).profiles
        return Profiles.merge([Profiles.restore(read_bundle(path, "shard")) for path in self.shards(source)])
