"""`cellprint profiles`: stored profiles, for a feed's first epoch."""

from contextlib import ExitStack
from pathlib import Path

import click

from cellprint.times import format_instant
from cellprint_stream.cli.config import Configurable
from cellprint_stream.cli.options import instant_s
from cellprint_stream.cli.reading import reading_options
from cellprint_stream.cli.terminal import print_notes, print_table, progress
from cellprint_stream.codec.layout import Layout


@click.group()
def command() -> None:
    """Build profiles for `run --profiles` and `worker --profiles`."""


@command.command(cls=Configurable)
@click.argument("events", nargs=-1, required=True)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="Folder for the profiles.")
@click.option("--from", "since", metavar="TIME", help="Leave out events before this time.")
@click.option("--until", metavar="TIME", help="Leave out events at or after this time.")
@reading_options
def build(events: tuple[str, ...], out: Path, since: str | None, until: str | None, layout: Layout) -> None:
    """Count each device's movements in EVENTS, as one epoch. The profiles suit every --model."""
    from cellprint_stream.files.events import open_events
    from cellprint_stream.pipeline.files import build_profiles
    from cellprint_stream.pipeline.outputs import REJECTED
    from cellprint_stream.state.supplied import FILE_NAME

    from_s, until_s = (None if text is None else instant_s(text) for text in (since, until))
    with ExitStack() as stack:
        with progress("Reading"):
            files = stack.enter_context(open_events(events, layout))
        with progress("Counting", files.usable) as advance:
            stored, used = build_profiles(files, from_s, until_s, advance)
        stored.write(out)
        if files.rejected:
            files.write_rejected(out / f"profiles-{REJECTED}")
    rejected = files.read - files.usable
    rows = [
        ("Events", f"{files.read:,} read, {used:,} used, {rejected:,} rejected"),
        ("Left out", f"{files.usable - used:,} without a device or outside the period"),
        ("Period", f"{format_instant(stored.from_s)} to {format_instant(stored.until_s)}"),
        (
            "Profiles",
            f"{len(stored.profiles):,} devices over {len(stored.profiles.cells):,} cells, in {out / FILE_NAME}",
        ),
    ]
    print_table(rows + ([("Rejected", f"in {out / f'profiles-{REJECTED}'}")] if rejected else []))
    print_notes(files.notes)
