"""Where workers tell each other how far their partitions have got. These are hints: no result depends on them."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cellprint_stream.state.disk import numbered, writing


@dataclass(frozen=True)
class Clocks:
    """One small JSON object for each partition, replaced atomically and never synced."""

    folder: Path

    def post(self, partition: int, note: dict[str, Any]) -> None:
        """Replace a partition's note. A worker that was frozen may post a stale one, until the owner's next."""
        with writing(self.folder / f"{partition}.json", durable=False) as file:
            file.write(json.dumps(note).encode())

    def read(self) -> dict[int, dict[str, Any]]:
        """Return each partition's note, leaving out any that a power cut has spoilt."""
        notes = {}
        for partition, path in numbered(self.folder).items():
            with suppress(OSError, ValueError):
                notes[partition] = json.loads(path.read_bytes())
        return notes
