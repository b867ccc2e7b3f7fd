"""The numbers that one epoch of one partition gives to its cells and observations."""

from dataclasses import dataclass, field
from typing import Self

from cellprint.arrays import Snapshot
from cellprint.tables.numbering import KeyNumbers, TextNumbers


@dataclass(frozen=True)
class Vocabulary:
    """Both tables only grow, and are dropped together when the epoch ends. Observation keys use `cells`' numbers."""

    cells: TextNumbers = field(default_factory=TextNumbers)
    observations: KeyNumbers = field(default_factory=KeyNumbers)

    def snapshot(self) -> Snapshot:
        """Copy the state."""
        return {"cells": self.cells.texts, "observations": self.observations.keys.copy()}

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        """Rebuild from a snapshot, sharing nothing with it."""
        return cls(TextNumbers.of(snapshot["cells"]), KeyNumbers(snapshot["observations"]))
