"""The devices that have been erased, as keyed hashes, and the test that keeps them out of replayed input."""

import hmac
import secrets
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from cellprint.arrays import Bools, Int64s
from cellprint_stream.state.bundle import MissingError, read_bundle, write_bundle

_SIEVE_BITS = 20


@dataclass(frozen=True)
class Forgotten:
    """HMAC-SHA256 `digests` of device keys under `secret`. Those in `pending` are not yet erased from every file.

    An HMAC for each event would be slow, so `slots`, a short keyed hash of each device, sieves a batch first.
    """

    secret: str
    digests: frozenset[str] = frozenset()
    slots: frozenset[int] = frozenset()
    pending: frozenset[str] = frozenset()

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the list, which is empty until the first device is erased."""
        try:
            stored = read_bundle(path, "list of erased devices")
        except MissingError:
            return cls(secrets.token_hex(32))
        return cls(stored["secret"], *(frozenset(stored[name]) for name in ("digests", "slots", "pending")))

    def write(self, path: Path) -> None:
        """Store the list."""
        lists = {name: sorted(getattr(self, name)) for name in ("digests", "slots", "pending")}
        write_bundle(path, "list of erased devices", {"secret": self.secret, **lists})

    def __len__(self) -> int:
        return len(self.digests)

    def begun(self, device_keys: Int64s) -> Self:
        """Add devices whose erasure is about to start."""
        added = set(map(self._digest, device_keys.tolist()))
        slots = self.slots | set(self._slots(device_keys).tolist())
        return replace(self, digests=self.digests | added, slots=slots, pending=self.pending | added)

    def finished(self, device_keys: Int64s) -> Self:
        """Note that these devices are gone from every file."""
        return replace(self, pending=self.pending - set(map(self._digest, device_keys.tolist())))

    def mask(self, device_keys: Int64s) -> Bools:
        """Tell which of these devices have been erased."""
        suspects = np.unique(device_keys[self._sieve[self._slots(device_keys)]])
        return np.isin(device_keys, [key for key in suspects.tolist() if self._digest(key) in self.digests])

    @cached_property
    def _sieve(self) -> Bools:
        sieve = np.zeros(1 << _SIEVE_BITS, np.bool_)
        sieve[list(self.slots)] = True
        return sieve

    def _slots(self, device_keys: Int64s) -> Int64s:
        multiplier = np.uint64(int(self.secret[:16], 16) | 1)
        return (device_keys.view(np.uint64) * multiplier >> np.uint64(64 - _SIEVE_BITS)).view(np.int64)

    def _digest(self, device_key: int) -> str:
        return hmac.digest(bytes.fromhex(self.secret), device_key.to_bytes(8, "little", signed=True), "sha256").hex()
