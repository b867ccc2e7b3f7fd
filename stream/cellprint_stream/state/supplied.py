"""The profiles that `profiles build` stores, and that `--profiles` supplies for a feed's first epoch."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from cellprint.arrays import Texts
from cellprint.errors import InputError
from cellprint.profiles.profiles import Profiles
from cellprint_stream.state.bundle import MissingError, read_bundle, write_bundle

FILE_NAME = "profiles.bundle"


@dataclass(frozen=True)
class StoredProfiles:
    """Counts that suit any model, built from events between `from_s` and `until_s`.

    `id` tells one build's content from another's, and stays the same when a device is erased.
    """

    id: str
    from_s: int
    until_s: int
    profiles: Profiles

    @classmethod
    def of(cls, profiles: Profiles, from_s: int, until_s: int) -> Self:
        """Name freshly built profiles by a hash of their digest, which itself is a gallery's secret."""
        return cls(hashlib.sha256(profiles.digest().encode()).hexdigest()[:32], from_s, until_s, profiles)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Map a folder's profiles into memory."""
        try:
            stored = read_bundle(folder / FILE_NAME, "set of profiles")
        except MissingError:
            raise InputError(f"{folder} holds no {FILE_NAME}: make one with `cellprint profiles build`") from None
        return cls(stored["id"], stored["from_s"], stored["until_s"], Profiles.restore(stored["profiles"]))

    def without(self, devices: Texts) -> Self:
        """Return the same build, less some devices."""
        return replace(self, profiles=self.profiles.without(devices))

    def write(self, folder: Path) -> None:
        """Store the profiles in a folder."""
        stored = vars(self) | {"profiles": self.profiles.snapshot()}
        write_bundle(folder / FILE_NAME, "set of profiles", stored)
