"""`cellprint inspect`: how a file is understood, and what to run next."""

import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from cellprint.settings import Settings
from cellprint.times import DAY_S, format_duration, format_instant
from cellprint_stream.cli.config import Configurable
from cellprint_stream.cli.reading import grid_options, reading_options, rejected_option
from cellprint_stream.cli.terminal import print_notes, print_table, progress, roughly
from cellprint_stream.codec.layout import Layout, format_source

if TYPE_CHECKING:
    from cellprint.publishing.grid import Grid
    from cellprint_stream.files.events import EventFiles
    from cellprint_stream.files.survey import Cells, Survey

_Lines = Iterator[tuple[str, str]]


@click.command("inspect", cls=Configurable)
@click.argument("events", nargs=-1, required=True)
@rejected_option
@reading_options
@grid_options
def command(events: tuple[str, ...], rejected: Path | None, layout: Layout, grid: "Grid | None") -> None:
    """Show how files, folders or globs are understood, and the command to run next."""
    from cellprint_stream.files.events import open_events
    from cellprint_stream.files.survey import Survey

    with progress("Reading"), open_events(events, layout, checked=False) as files:
        if rejected:
            files.write_rejected(rejected)
        survey = Survey.of(files, grid) if files.usable else None
    lines = [*_reading(files), *(_contents(files, survey) if survey else ())]
    print_table([(label, _printable(text)) for label, text in lines])
    print_notes([*files.notes, *(_advice(survey) if survey else ())])
    files.require_usable()
    if survey and survey.devices:
        click.echo("\n".join(["Next:", *_next_commands(events, survey)]))


def _reading(files: "EventFiles") -> _Lines:
    from cellprint_stream.files.formats import file_format

    formats = Counter(file_format(Path(origin)) for origin in files.sources)
    yield "Files", ", ".join(f"{count:,} {name}" for name, count in formats.items())
    described = (
        ", ".join(f"{name}={format_source(paths)}" for name, paths in sources.items())
        for sources in files.sources.values()
    )
    for columns in dict.fromkeys(described):
        yield "Columns", columns
    yield "Rows", f"{files.read:,} read, {files.usable:,} usable, {files.read - files.usable:,} set aside"
    order = "" if files.day_first is None else f"; the {'day' if files.day_first else 'month'} comes first"
    if files.zoneless:
        yield "Time zone", f"{files.zoneless:,} times name none, and are read in {files.layout.timezone}{order}"
    elif files.usable:
        yield "Time zone", f"not needed: every time is an instant{order}"


def _contents(files: "EventFiles", survey: "Survey") -> _Lines:
    length = roughly(survey.last_s - survey.first_s)
    yield "Span", f"{format_instant(survey.first_s)} to {format_instant(survey.last_s)} ({length})"
    yield "Devices", f"{survey.devices:,}"
    if survey.with_pseudonym:
        alone = f"{survey.without_device:,} of them, under {survey.lone_pseudonyms:,} pseudonyms, have no device"
        yield (
            "Pseudonyms",
            f"on {survey.with_pseudonym:,} events; {alone if survey.without_device else 'all have a device'}",
        )
    yield "Events per device-day", "{1:,} (median); 80% of days have {0:,} to {2:,}".format(*survey.a_day)
    yield "Lateness", _lateness(files)
    yield "Cells", _cells(survey.cells, files.usable)
    if survey.off_map:
        share = f"{survey.off_map.events / files.usable:.1%} of events, scored but not counted, in cells: "
        yield "Not on the map", share + _cells(survey.off_map, files.usable) if survey.off_map.count else "none"


def _lateness(files: "EventFiles") -> str:
    disorder = files.disorder
    if not disorder.behind:
        return "none: the rows are in time order"
    return (
        f"up to {roughly(disorder.worst_ms / 1000)}; {disorder.late / files.usable:.1%} of events are over "
        f"{format_duration(Settings.lateness_s)} behind. Files are sorted, so only a live feed needs --lateness"
    )


def _cells(cells: "Cells", events: int) -> str:
    if cells.busiest is None:
        return f"{cells.count:,}"
    return f"{cells.count:,}; the busiest, {cells.busiest[0]}, has {cells.busiest[1] / events:.1%} of events"


def _advice(survey: "Survey") -> Iterator[str]:
    if survey.strays:
        yield f"{survey.strays:,} events lie half a year or more from all the others, and a run sets them aside"
    if survey.off_map is None:
        yield "for public counts, give a cell plan with --cells, or an area with --area"
    elif survey.off_map.events > survey.cells.events / 2:
        yield "most events are not on the map: check that the plan spells cells as the events do, and --area"
    if not survey.devices:
        yield "no event has a device, so there are no profiles: give `cellprint run` stored ones with --profiles"


def _next_commands(events: tuple[str, ...], survey: "Survey") -> Iterator[str]:
    epochs, split_s = survey.epochs
    run = ["run", *events, *_given()]
    if epochs.length_s is not None:
        run += ["--epoch", format_duration(epochs.length_s), "--start", format_instant(epochs.start_s)]
    if not survey.with_pseudonym:
        run += ["--rotate", "1d" if survey.last_s - split_s > DAY_S else "1h"]
    audit = ["audit", *events, *_given(but=("area", "hex_resolution")), "--split", format_instant(split_s)]
    for words in ([*run, "--out", "results"], [*audit, "--out", "report"]):
        yield f"  cellprint {shlex.join(words)}"


def _given(but: tuple[str, ...] = ()) -> Iterator[str]:
    """Repeat the options that this command was given, by a flag or by a file."""
    ctx = click.get_current_context()
    for option in ctx.command.params:
        name = option.name or ""
        given = ctx.get_parameter_source(name) in (ParameterSource.COMMANDLINE, ParameterSource.DEFAULT_MAP)
        if isinstance(option, click.Option) and given and name not in ("config", "rejected", *but):
            for value in ctx.params[name] if option.multiple else [ctx.params[name]]:
                yield from (option.opts[0], str(value))


def _printable(text: str) -> str:
    """A file's text must not steer the terminal, nor hold letters that it cannot show."""
    plain = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
    return plain.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)
