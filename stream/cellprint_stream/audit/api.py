"""`audit`: from a table or from files to a report."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any, TypeAlias

from cellprint.audit.settings import AuditSettings
from cellprint.audit.study import run_audit
from cellprint.times import parse_duration, parse_instant, parse_zone
from cellprint_stream.audit.report import Report
from cellprint_stream.codec.layout import Layout
from cellprint_stream.files.events import EventFiles, open_events
from cellprint_stream.files.places import read_plan
from cellprint_stream.files.tables import events_from_table

Time: TypeAlias = str | int | date
"""ISO 8601 text, epoch seconds, or a date, datetime or pandas Timestamp. Without a zone it is in the layout's."""

Places: TypeAlias = Mapping[str, tuple[float, float]]

WRONG_CLOCK = "wrong_clock"


def audit(
    events: Any,
    split: Time | Sequence[Time],
    *,
    since: Time | None = None,
    until: Time | None = None,
    model: str = AuditSettings.model,
    top_k: int = AuditSettings.top_k,
    target: float = AuditSettings.target,
    rotate: str | timedelta | Sequence[str | timedelta] = (),
    sample: int = AuditSettings.sample,
    seed: int = AuditSettings.seed,
    cells: Places | str | Path | None = None,
    layout: Layout | None = None,
) -> Report:
    """Link the traces after each `split` to the profiles before it.

    `events` is a pandas, Polars or Arrow table, or one or more paths. `cells` is a cell plan's path, or maps each cell
    to its latitude and longitude. The other arguments are the options of `cellprint audit`. A fault in them, or in
    the input, raises a `cellprint.errors.CellprintError`.

    >>> import pyarrow as pa
    >>> hours = range(96)
    >>> table = pa.table({
    ...     "device": [name for _ in hours for name in "ab"],
    ...     "ts": [1717200000 + 3600 * hour for hour in hours for _ in "ab"],
    ...     "cell": [f"{name}{hour % 2}" for hour in hours for name in "ab"],
    ... })
    >>> audit(table, "2024-06-03").summary["accuracy"]["1d"]["top1"]
    1.0
    """
    layout = layout or Layout()
    settings = AuditSettings(
        tuple(_instant_s(time, layout) for time in _several(split)),
        None if since is None else _instant_s(since, layout),
        None if until is None else _instant_s(until, layout),
        model,
        top_k,
        target,
        tuple(map(_duration_s, _several(rotate))),
        sample,
        seed,
    )
    plan = read_plan(cells, encoding=layout.encoding).cells if isinstance(cells, str | Path) else cells
    are_paths = all(isinstance(item, str | Path) for item in _several(events))
    with open_events(events, layout) if are_paths else events_from_table(events, layout) as opened:
        return audit_events(opened, settings, plan)


def audit_events(
    events: EventFiles,
    settings: AuditSettings,
    plan: Places | None = None,
    advance: Callable[[float], None] = lambda share: None,
) -> Report:
    """Audit opened events. Those of a lone device far outside everyone else's time are set aside."""
    result = run_audit(events.believed, settings, plan, advance)
    strays = events.usable - result.events
    return Report(result, events.read, {**events.rejected, **({WRONG_CLOCK: strays} if strays else {})}, events.notes)


def _several(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _instant_s(time: Time, layout: Layout) -> int:
    return parse_instant(time.isoformat() if isinstance(time, date) else str(time), parse_zone(layout.timezone))


def _duration_s(duration: str | timedelta) -> int:
    return int(duration.total_seconds()) if isinstance(duration, timedelta) else parse_duration(str(duration))
