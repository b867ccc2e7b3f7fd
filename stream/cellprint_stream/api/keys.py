"""Analysts' API keys. Only a hash of each is stored; a key is 256 random bits, so the hash needs no salt."""

import hashlib
import re
import secrets
from dataclasses import astuple, dataclass
from pathlib import Path

from cellprint.errors import SettingsError
from cellprint_stream.api.database import Database

_TABLE = """keys (
    hash TEXT PRIMARY KEY, name TEXT NOT NULL, level TEXT NOT NULL, per_minute INTEGER NOT NULL,
    created_s INTEGER NOT NULL, expires_s INTEGER, revoked_s INTEGER
)"""
_SELECT = "SELECT name, level, per_minute, created_s, expires_s, revoked_s FROM keys"
ACTIVE = "active"


@dataclass(frozen=True)
class Key:
    """What is known about a key."""

    name: str
    level: str
    per_minute: int
    created_s: int
    expires_s: int | None = None
    revoked_s: int | None = None

    def status(self, now_s: float) -> str:
        """Return active, revoked or expired."""
        if self.revoked_s is not None:
            return "revoked"
        return "expired" if self.expires_s is not None and self.expires_s <= now_s else ACTIVE


class KeyRing:
    """The keys of one state store. A change takes effect at a running API's next request."""

    def __init__(self, root: Path) -> None:
        self._database = Database(root / "keys.sqlite")
        self._database.create([_TABLE])

    def create(self, key: Key) -> str:
        """Store a new key, and return its secret. Active keys have distinct names."""
        if not re.fullmatch(r"\w[\w .@-]{0,63}", key.name):
            raise SettingsError(f"a key's name is up to 64 letters, digits, spaces and . @ - _; got {key.name!r}")
        if key.status(key.created_s) != ACTIVE:
            raise SettingsError("--expires must be in the future")
        secret = f"cp_{secrets.token_urlsafe(32)}"
        with self._database.transaction(write=True) as connection:
            namesakes = connection.execute(f"{_SELECT} WHERE name = ?", [key.name]).fetchall()
            if any(Key(*row).status(key.created_s) == ACTIVE for row in namesakes):
                raise SettingsError(f"there is an active key named {key.name!r}: revoke it, or choose another name")
            connection.execute("INSERT INTO keys VALUES (?, ?, ?, ?, ?, ?, ?)", [_hash(secret), *astuple(key)])
        return secret

    def revoke(self, name: str, now_s: int) -> None:
        """Revoke the key with this name. Doing so twice is harmless."""
        if all(key.name != name for key in self.all()):
            raise SettingsError(f"there is no key named {name!r}; `cellprint keys list` shows them")
        with self._database.transaction(write=True) as connection:
            connection.execute("UPDATE keys SET revoked_s = ? WHERE name = ? AND revoked_s IS NULL", [now_s, name])

    def all(self) -> list[Key]:
        """Return every key, oldest first."""
        with self._database.transaction() as connection:
            return [Key(*row) for row in connection.execute(f"{_SELECT} ORDER BY rowid")]

    def find(self, secret: str) -> Key | None:
        """Return the key with this secret, whatever its status."""
        with self._database.transaction() as connection:
            row = connection.execute(f"{_SELECT} WHERE hash = ?", [_hash(secret)]).fetchone()
        return Key(*row) if row else None


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
