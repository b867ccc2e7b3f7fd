"""`cellprint keys`: analysts' keys to the query API."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cellprint.errors import SettingsError
from cellprint.queries.levels import LEVELS
from cellprint.times import format_instant, parse_duration, parse_instant
from cellprint_stream.cli.config import Configurable
from cellprint_stream.cli.terminal import print_table

if TYPE_CHECKING:
    from cellprint_stream.api.keys import KeyRing

_LAST_S = parse_instant("2200-01-01")
_state = click.option("--state", required=True, type=click.Path(path_type=Path), help="State store that `api` serves.")


@click.group()
def command() -> None:
    """Create, list and revoke analysts' API keys."""


@command.command(cls=Configurable)
@click.argument("name")
@click.option("--clearance", required=True, type=click.Choice(LEVELS), help="The level whose budget the key draws on.")
@click.option("--expires", metavar="DURATION|TIME", help="Such as 90d, or 2025-01-01 in UTC.  [default: never]")
@click.option("--rate", default=120, type=click.IntRange(1, 1_000_000), help="Requests a minute.")
@_state
def create(name: str, clearance: str, expires: str | None, rate: int, state: Path) -> None:
    """Make a key and print it. It is not stored, so it cannot be shown again."""
    from cellprint_stream.api.keys import Key

    now_s = int(time.time())
    key = Key(name, clearance, rate, now_s, None if expires is None else _expiry_s(expires, now_s))
    click.echo(_ring(state).create(key))
    click.echo("Send it in the header X-API-Key. It will not be shown again.", err=True)


@command.command("list", cls=Configurable)
@_state
def list_keys(state: Path) -> None:
    """Show every key's name, level and status."""
    rows = [
        [key.name, key.level, key.status(time.time()), key.per_minute, *map(_when, (key.created_s, key.expires_s))]
        for key in _ring(state).all()
    ]
    print_table(rows, ["name", "clearance", "status", "requests a minute", "created", "expires"])


@command.command(cls=Configurable)
@click.argument("name")
@_state
def revoke(name: str, state: Path) -> None:
    """Refuse a key from now on, also in a running API."""
    _ring(state).revoke(name, int(time.time()))
    click.echo(f"Revoked {name}.")


def _ring(state: Path) -> "KeyRing":
    from cellprint_stream.api.keys import KeyRing
    from cellprint_stream.state.store import StateStore

    return KeyRing(StateStore.existing(state).root)


def _when(at_s: int | None) -> str:
    return "never" if at_s is None else format_instant(at_s)


def _expiry_s(text: str, now_s: int) -> int:
    expires_s = now_s + parse_duration(text) if text.endswith(tuple("smhdw")) else parse_instant(text)
    if expires_s > _LAST_S:
        raise SettingsError(f"--expires must be before the year 2200; got {text}")
    return expires_s
