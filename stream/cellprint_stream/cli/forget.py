"""`cellprint forget`: erase devices."""

from pathlib import Path
from typing import IO

import click

from cellprint.errors import InputError
from cellprint_stream.cli.config import Configurable
from cellprint_stream.cli.terminal import print_notes, print_table, progress

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(cls=Configurable)
@click.argument("devices", nargs=-1)
@click.option("--state", type=_FOLDER, help="The state store of a worker, or OUT/state of a run.")
@click.option("--profiles", type=_FOLDER, help="A folder from `cellprint profiles build` to erase them from.")
@click.option(
    "--devices-from",
    type=click.File(encoding="utf-8-sig"),
    help="A file of ids, one a line; - is standard input. This keeps them out of the shell's history.",
)
def command(devices: tuple[str, ...], state: Path | None, profiles: Path | None, devices_from: IO[str] | None) -> None:
    """Erase DEVICES from a state store, and filter them from its input from now on.

    Stop every worker first. If this is interrupted, run it again.
    """
    from cellprint_stream.state.erasure import CHECKPOINTS, Erasure
    from cellprint_stream.state.store import StateStore

    if state is None and profiles is None:
        raise click.UsageError("say where to erase from: --state, --profiles or both")
    erasure = Erasure(_ids(devices, devices_from))
    with progress("Erasing"):
        if state is not None:
            erasure.from_store(StateStore.existing(state))
        if profiles is not None:
            erasure.from_profiles(profiles)
    print_table(
        [
            ("Devices erased", len(erasure.devices)),
            *((kind.capitalize(), count) for kind, count in erasure.changed.items()),
        ]
    )
    notes = ["Kafka topics, event files, matches.jsonl, rejected rows and backups are not changed."]
    if not erasure.changed.keys() - {CHECKPOINTS}:
        notes.append("No profile or presence file held these ids. Ids are matched exactly: 007 is not 7.")
    print_notes(notes)


def _ids(given: tuple[str, ...], file: IO[str] | None) -> list[str]:
    try:
        ids = [text.strip().encode().decode() for text in (*given, *(file or ())) if text.strip()]
    except UnicodeError:
        raise InputError("the device ids are not UTF-8 text") from None
    if not ids:
        raise click.UsageError("name at least one device, or give --devices-from")
    return ids
