"""The one progress bar and the one style of table. Both take text literally, never as markup."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

from cellprint.times import DAY_S, HOUR_S, MINUTE_S


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar on standard error, if that is a terminal, and give the call that advances it by an amount."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    label = bars.TextColumn("{task.description}", markup=False)
    columns = (label, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn(), bars.TimeRemainingColumn())
    with bars.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, refresh_per_second=4
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)


def print_table(rows: Iterable[Sequence[object]], header: Sequence[str] = (), title: str | None = None) -> None:
    """Print rows on standard output, whole numbers with thousands separators.

    Under a `header`, every column but the first is aligned to the right. Without one, rows are labels and values.
    """
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=box.SIMPLE_HEAD if header else None, show_header=bool(header), show_edge=False)
    for row in rows:
        table.add_row(*(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row))
    for position, column in enumerate(table.columns):
        column.justify, column.overflow = "right" if header and position else "left", "fold"
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    if title:
        console.print(title, style="bold")
    console.print(table)
    console.print()


def roughly(seconds: float) -> str:
    """Write a length of time for people.

    >>> roughly(3590), roughly(600_000)
    ('59.8 minutes', '6.9 days')
    """
    units = (("days", DAY_S), ("hours", HOUR_S), ("minutes", MINUTE_S))
    name, size = next((unit for unit in units if seconds >= 2 * unit[1]), ("seconds", 1))
    return f"{seconds / size:,.1f}".removesuffix(".0") + f" {name}"


def print_notes(notes: Iterable[str]) -> None:
    """Print what the user should know about a result, on standard error."""
    for note in notes:
        click.echo(f"Note: {note}", err=True)
