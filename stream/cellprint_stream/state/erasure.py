"""Removing devices from everything that a state store holds."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cellprint.arrays import Snapshot, Texts
from cellprint.profiles.profiles import Profiles
from cellprint.publishing.publisher import Publisher
from cellprint.scoring.gallery import Gallery
from cellprint.tables.hashing import text_keys
from cellprint.tracking.tracker import Tracker
from cellprint_stream.state.bundle import DamagedError, MissingError, read_bundle, require_version, write_bundle
from cellprint_stream.state.checkpoints import Checkpoints
from cellprint_stream.state.disk import remove, reporting, sweep_drafts, writing
from cellprint_stream.state.galleries import GALLERY
from cellprint_stream.state.store import StateStore
from cellprint_stream.state.supplied import FILE_NAME, StoredProfiles
from cellprint_stream.state.windows import PRESENCE_VERSION

PROFILES, GALLERIES = "profile files changed", "galleries deleted"
CHECKPOINTS, PRESENCE, DAMAGED = "checkpoints rewritten", "presence files changed", "damaged files emptied"


class Erasure:
    """Erases `devices`, and counts in `changed` the files of each kind that it has rewritten or deleted.

    Every step replaces one file atomically and can be repeated. A damaged file cannot be searched, and is of no use,
    so it is emptied.
    """

    def __init__(self, devices: Sequence[str]) -> None:
        self.devices: Texts = pa.array(sorted(set(devices)), pa.string())
        self.changed: Counter[str] = Counter()
        self._keys = text_keys(self.devices)

    def from_store(self, store: StateStore) -> None:
        """Erase the devices from a store that nothing else is using, and keep them out of it from now on.

        The hashes are stored first, marked as pending: after a crash, nothing starts until this has been repeated.
        """
        with store.alone():
            store.remember(store.forgotten.begun(self._keys))
            for source in store.galleries.sources():
                self._from_source(store, source)
            for partition in range(store.partitions):
                self._from_tracker(store, partition)
            self._from_publisher(store)
            for window_start_s, path in store.presence.windows().items():
                self._from_presence(store, window_start_s, path)
            store.remember(store.forgotten.finished(self._keys))

    def from_profiles(self, folder: Path) -> None:
        """Erase the devices from a folder of `profiles build`."""
        sweep_drafts(folder)
        stored = StoredProfiles.read(folder)
        if self._among(stored.profiles.devices):
            stored.without(self.devices).write(folder)
            self.changed[PROFILES] += 1

    def _from_source(self, store: StateStore, source: Path) -> None:
        with self._emptying_if_damaged(source / GALLERY), suppress(MissingError):
            if self._among(Gallery.restore(read_bundle(source / GALLERY, "gallery")).devices):
                store.galleries.discard_index(source)
                self.changed[GALLERIES] += 1
        if (source / FILE_NAME).exists():
            with self._emptying_if_damaged(source / FILE_NAME):
                self.from_profiles(source)
        for path in store.galleries.shards(source):
            with self._emptying_if_damaged(path):
                self._from_shard(path)

    def _from_shard(self, path: Path) -> None:
        shard = Profiles.restore(read_bundle(path, "shard"))
        if self._among(shard.devices):
            rest = shard.without(self.devices)
            if len(rest):
                write_bundle(path, "shard", rest.snapshot())
            else:
                remove(path)
            self.changed[PROFILES] += 1

    def _from_tracker(self, store: StateStore, partition: int) -> None:
        def edit(snapshot: Snapshot) -> Snapshot:
            tracker = Tracker.restore(store.settings, partition, store.grid, snapshot["tracker"])
            tracker.forget(self.devices)
            return snapshot | {"tracker": tracker.snapshot()}

        self._rewrite(store.checkpoints(partition), edit)

    def _from_publisher(self, store: StateStore) -> None:
        def edit(snapshot: Snapshot) -> Snapshot:
            publisher = Publisher.restore(store.settings, store.partitions, snapshot["publisher"])
            publisher.forget(self._keys)
            return snapshot | {"publisher": publisher.snapshot()}

        self._rewrite(store.publisher_checkpoints, edit)

    def _rewrite(self, checkpoints: Checkpoints, edit: Callable[[Snapshot], Snapshot]) -> None:
        for checkpoint in checkpoints.retained():
            with self._emptying_if_damaged(checkpoint.path):
                write_bundle(checkpoint.path, checkpoints.kind, edit(read_bundle(checkpoint.path, checkpoints.kind)))
                self.changed[CHECKPOINTS] += 1

    def _from_presence(self, store: StateStore, window_start_s: int, path: Path) -> None:
        with self._emptying_if_damaged(path):
            table = _read_presence(path)
            device_key, hexagon = (table[name].to_numpy() for name in ("device_key", "hexagon"))
            kept = ~np.isin(device_key, self._keys)
            if not kept.all():
                store.presence.write(window_start_s, device_key[kept], hexagon[kept], once=False)
                self.changed[PRESENCE] += 1

    def _among(self, devices: Texts) -> bool:
        return bool(pc.is_in(devices, self.devices).true_count)

    @contextmanager
    def _emptying_if_damaged(self, path: Path) -> Iterator[None]:
        try:
            yield
        except DamagedError:
            with writing(path):
                self.changed[DAMAGED] += 1


def _read_presence(path: Path) -> pa.Table:
    with reporting("read", path):
        content = path.read_bytes()
    try:
        table = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read(use_threads=False)
        require_version(int(table.schema.metadata[b"cellprint.version"]), PRESENCE_VERSION, str(path))
    except (pa.ArrowInvalid, OSError):
        raise DamagedError(f"{path} is damaged") from None
    return table
