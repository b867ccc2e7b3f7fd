"""A gallery: one model's weights for a set of sealed profiles, as an inverted index."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cellprint.arrays import Int32s, Int64s, Snapshot, Texts
from cellprint.models import MODELS
from cellprint.models.base import Model
from cellprint.profiles.profiles import Profiles
from cellprint.scoring.index import Index, invert
from cellprint.tables.hashing import text_keys
from cellprint.tables.numbering import ABSENT, positions_in


@dataclass(frozen=True)
class Gallery:
    """Read-only, so that processes can share one memory-mapped copy. It takes 6 bytes a weight.

    A profile's position is its device's place in `devices`, which are sorted. `secret` keys the hash that derives
    pseudonyms; it comes from the profiles, so that everyone who holds them, and no one else, derives the same ones.
    """

    model: Model
    devices: Texts
    cells: Texts
    features: Int64s
    constants: dict[str, float]
    index: Index
    secret: str
    sorted_keys: Int64s
    key_positions: Int32s

    @classmethod
    def build(cls, profiles: Profiles, model_name: str, secret: str | None = None) -> Self:
        """Weigh and index profiles, a part at a time."""
        model = MODELS[model_name]
        fit = model.fit(profiles)
        index = invert(map(fit.weigh, profiles.parts()), len(fit.features))
        keys = text_keys(profiles.devices)
        order = np.argsort(keys).astype(np.int32)
        named = (profiles.devices, profiles.cells, fit.features)
        return cls(model, *named, fit.constants, index, secret or profiles.digest(), keys[order], order)

    def __len__(self) -> int:
        return len(self.devices)

    def positions(self, device_keys: Int64s) -> Int32s:
        """Return the position of each device's profile, or `ABSENT`, given `text_keys` of the devices."""
        found = positions_in(self.sorted_keys, device_keys)
        return np.where(found == ABSENT, found, self.key_positions[found]) if len(self) else found

    def snapshot(self) -> Snapshot:
        """Return the arrays, which are never changed and so are not copied."""
        return {**vars(self), "model": self.model.name, "index": self.index._asdict()}

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        """Wrap a snapshot's arrays without copying them."""
        return cls(**{**snapshot, "model": MODELS[snapshot["model"]], "index": Index.frozen(**snapshot["index"])})
