"""`cellprint audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cellprint.audit.settings import MODELS, AuditSettings
from cellprint_stream.cli.config import Configurable
from cellprint_stream.cli.options import Duration, instant_s, option_group
from cellprint_stream.cli.reading import plan_options, reading_options
from cellprint_stream.cli.terminal import print_notes, print_table, progress
from cellprint_stream.codec.layout import Layout

if TYPE_CHECKING:
    from cellprint_stream.audit.report import Report


def _settings(
    split: tuple[str, ...], since: str | None, until: str | None, rotate: tuple[int | None, ...], **values: Any
) -> AuditSettings:
    since_s, until_s = (None if text is None else instant_s(text) for text in (since, until))
    rotations_s = tuple(seconds for seconds in rotate if seconds is not None)
    return AuditSettings(tuple(map(instant_s, split)), since_s, until_s, rotations_s=rotations_s, **values)


_audit_options = option_group(
    "settings",
    _settings,
    [
        click.option(
            "--split", metavar="TIME", multiple=True, required=True, help="Profiles end and traces start; may repeat."
        ),
        click.option("--since", metavar="TIME", help="Leave out earlier events."),
        click.option("--until", metavar="TIME", help="Leave out events from this time on."),
        click.option("--model", type=click.Choice(MODELS), default=AuditSettings.model, help="The finding's attack."),
        click.option("--top-k", default=AuditSettings.top_k, help="Length of the shortlist that top-k counts."),
        click.option("--target", default=AuditSettings.target, help="Share of linked traces to stay under."),
        click.option(
            "--rotate", type=Duration("never"), multiple=True, help="A rotation to try besides 1h to 30d; may repeat."
        ),
        click.option("--sample", default=AuditSettings.sample, help="Most devices whose traces are scored."),
        click.option("--seed", default=AuditSettings.seed, help="Seed of the samples."),
    ],
)


@click.command("audit", cls=Configurable)
@click.argument("events", nargs=-1, required=True)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="Folder for the report.")
@_audit_options
@plan_options
@reading_options
def command(
    events: tuple[str, ...],
    out: Path,
    settings: AuditSettings,
    plan: dict[str, tuple[float, float]],
    layout: Layout,
) -> None:
    """Report how fast pseudonyms fail on a file, and what would help.

    Traces after --split are linked to profiles from before it. Writes report.html and summary.json, with no ids.
    """
    from cellprint_stream.audit.api import audit_events
    from cellprint_stream.files.events import open_events
    from cellprint_stream.state.disk import make_folder, reporting

    with progress("Auditing", 1) as advance, open_events(events, layout) as opened:
        with reporting("write", out):
            make_folder(out)
        report = audit_events(opened, settings, plan, advance)
    report.write(out)
    print_notes(report.notes)
    _print(report)
    click.echo(f"Wrote {out / 'report.html'} and {out / 'summary.json'}")


def _print(report: "Report") -> None:
    from cellprint.audit.finding import in_words, percent

    result = report.result
    rows = [
        (in_words(name), found.traces, percent(top1), " to ".join(map(percent, interval)), percent(found.topk or 0))
        for name, found in result.accuracy.items()
        if (top1 := found.top1) is not None and (interval := found.top1_interval)
    ]
    header = ("Pseudonym lasts", "Traces", "Linked", "95% interval", f"In top {result.settings.top_k}")
    print_table(rows, header, f"{result.settings.model} against {result.splits[-1].earlier.devices:,} profiles")
    click.echo(f"{report}\n")
