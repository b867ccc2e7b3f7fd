"""A stage's newest few checkpoints. Each holds its state and the offset of the next record to read."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from cellprint.arrays import Snapshot
from cellprint.errors import StateError
from cellprint_stream.state.bundle import DamagedError, MissingError, read_bundle, write_bundle
from cellprint_stream.state.disk import listing, remove

KEPT = 3
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    """A stored checkpoint. `epoch` is the earliest whose gallery a replay from it needs, if it is known."""

    offset: int
    epoch: int | None
    path: Path


@dataclass(frozen=True)
class Checkpoints:
    """The checkpoints of one stage, named by offset and epoch.

    A stage's state depends on its log alone, so a checkpoint is valid whoever wrote it, a zombie too. While there are
    fewer than `KEPT`, none has been pruned, and the start of the log stands in for the oldest.
    """

    folder: Path
    kind: str

    def retained(self) -> list[Checkpoint]:
        """List the checkpoints, oldest first."""
        names = ((re.fullmatch(r"(\d+)(?:_(-?\d+))?\.bundle", path.name), path) for path in listing(self.folder))
        found = [Checkpoint(int(name[1]), int(name[2]) if name[2] else None, path) for name, path in names if name]
        return sorted(found, key=lambda it: (it.offset, it.epoch is not None, it.epoch))

    def save(self, offset: int, snapshot: Snapshot, epoch: int | None = None) -> None:
        """Store a checkpoint, and then delete all but the newest `KEPT`."""
        name = f"{offset:020d}" if epoch is None else f"{offset:020d}_{epoch}"
        write_bundle(self.folder / f"{name}.bundle", self.kind, snapshot)
        for old in self.retained()[:-KEPT]:
            remove(old.path)

    def newest(self) -> tuple[int, Snapshot] | None:
        """Return the offset and state of the newest sound checkpoint, or None to start from the log's beginning."""
        retained = self.retained()
        for checkpoint in reversed(retained):
            try:
                return checkpoint.offset, read_bundle(checkpoint.path, self.kind)
            except MissingError:
                return self.newest()  # The previous owner has just stored newer ones.
            except DamagedError as error:
                _log.warning("%s; falling back to the checkpoint before it", error)
        if len(retained) >= KEPT:
            raise StateError(
                f"every checkpoint in {self.folder} is damaged: restore the state store from a backup, "
                "or start afresh with a new --state"
            )
        return None

    def oldest_epoch(self) -> int | None:
        """Return the earliest epoch that a replay may need the gallery of, or None if it may need any."""
        retained = self.retained()
        return retained[0].epoch if len(retained) >= KEPT else None
