"""The `cellprint` command: finds the subcommands, and turns errors that a user can fix into one line."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from cellprint.errors import CellprintError

COMMANDS = (
    "demo", "simulate", "inspect", "run", "audit", "profiles", "worker", "replay", "bridge", "tail", "budget", "api",
    "keys", "forget",
)  # fmt: skip


class _Refusal(click.ClickException):
    exit_code = 2


class _Cellprint(click.Group):
    """Each subcommand is the `command` of the module with its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__package__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CellprintError as error:
            raise _Refusal(str(error)) from None


@click.group(cls=_Cellprint, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="cellprint")
def main() -> None:
    """Measure how fast pseudonyms fail on a location feed, and publish private counts instead."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
