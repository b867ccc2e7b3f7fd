"""`cellprint run`: the pipeline on files."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cellprint.errors import InputError
from cellprint.settings import Settings
from cellprint_stream.cli.config import Configurable
from cellprint_stream.cli.keeping import profiles_option, retention_options
from cellprint_stream.cli.options import pipeline_options
from cellprint_stream.cli.reading import grid_options, reading_options
from cellprint_stream.cli.terminal import print_notes, print_table, progress, roughly
from cellprint_stream.codec.layout import Layout
from cellprint_stream.state.retention import FOREVER, Retention

if TYPE_CHECKING:
    from cellprint.publishing.grid import Grid
    from cellprint_stream.files.events import EventFiles
    from cellprint_stream.pipeline.summary import Summary

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command(cls=Configurable)
@click.argument("events", nargs=-1, required=True)
@click.option("--out", type=_FOLDER, required=True, help="Folder for the matches, the counts and the summary.")
@click.option("--state", type=_FOLDER, help="Folder for the state store.  [default: OUT/state]")
@profiles_option
@pipeline_options
@grid_options
@reading_options
@retention_options(FOREVER)
@click.option("--partitions", type=click.IntRange(1, 1024), default=1, help="Trackers to share the subjects among.")
@click.option("--batch-size", type=click.IntRange(1, 2_000_000), default=65_536, help="Events handled at once.")
def command(
    events: tuple[str, ...],
    out: Path,
    state: Path | None,
    profiles: Path | None,
    settings: Settings,
    grid: "Grid | None",
    layout: Layout,
    retention: Retention,
    partitions: int,
    batch_size: int,
) -> None:
    """Link the traces in event files to profiles, and publish private counts.

    EVENTS are CSV, JSON Lines or Parquet files, folders or globs, in any order. A rerun with the same state repeats
    the same noise.
    """
    from cellprint_stream.files.events import open_events
    from cellprint_stream.pipeline.files import run_files
    from cellprint_stream.state.store import StateStore

    if state is not None and out.resolve().is_relative_to(state.resolve()):
        raise click.UsageError("--out must not be in --state, which `cellprint forget` keeps free of erased ids")
    with ExitStack() as stack:
        with progress("Reading"):
            files = stack.enter_context(open_events(events, layout, checked=False))
            _require_usable(files, out, settings, grid)
            source = files.fingerprint
        store = stack.enter_context(
            StateStore.open(
                state or out / "state",
                settings,
                grid,
                partitions,
                profiles=profiles,
                retention=retention,
                source=source,
            )
        )
        with progress("Running", files.usable) as advance:
            summary = run_files(files, store, out, batch_size, advance)
    _print(summary, out)
    if summary.failure:
        raise InputError(summary.failure)


def _require_usable(files: "EventFiles", out: Path, settings: Settings, grid: "Grid | None") -> None:
    """Refuse input that is mostly rejected before any noise is spent on it, but write out what was wrong."""
    from cellprint_stream.pipeline.outputs import REJECTED, write_refusal
    from cellprint_stream.pipeline.summary import NOT_RUN, Summary

    try:
        files.require_usable()
    except InputError as error:
        rejected = files.rejected | ({NOT_RUN: files.usable} if files.usable else {})
        write_refusal(out, files, Summary(settings, grid, files.read, rejected, files.notes, failure=str(error)))
        raise InputError(f"{error} (see {out / REJECTED})" if files.read else str(error)) from None


def _print(summary: "Summary", out: Path) -> None:
    from cellprint_stream.pipeline.outputs import COUNTS, MATCHES, REJECTED, SUMMARY

    rejected = sum(summary.rejected.values())
    counts = f"{summary.windows:,} windows of {len(summary.grid or ()):,} hexagons, error95 {summary.error95}"
    print_table(
        [
            (
                "Events",
                f"{summary.read:,} read, {summary.accepted:,} accepted, {rejected:,} rejected",
                out / REJECTED if rejected else "",
            ),
            ("Matches", f"{summary.records:,} records", out / MATCHES),
            ("Counts", counts, out / COUNTS) if summary.windows else ("Counts", "none", ""),
            ("Summary", "", out / SUMMARY),
        ]
    )
    if summary.records:
        _print_accuracy(summary)
    print_notes(summary.notes())


def _print_accuracy(summary: "Summary") -> None:
    counted = ("no_evidence", "no_profile", "unlabelled")
    rows = []
    for horizon, tallied in summary.as_json()["accuracy"].items():
        if any(tallied[name] for name in ("traces", *counted)):
            length_s = tallied.get("median_length_s")
            label = horizon if length_s is None else f"{horizon} (median {roughly(length_s)})"
            shares = (_percent(tallied[name]) for name in ("top1", "topk", "chance"))
            rows.append((label, tallied["traces"], *shares, *(tallied[name] for name in counted)))
    header = (
        "After",
        "Traces",
        "Top-1",
        f"Top-{summary.settings.top_k}",
        "Chance",
        "No evidence",
        "No profile",
        "Unlabelled",
    )
    print_table(rows, header, f"Traces linked to their own device ({summary.settings.model})")


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.4%}" if 0 < share < 0.001 else f"{share:.1%}"
