"""Option types, and the way that a group of options becomes one argument of a command."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import click

from cellprint.errors import SettingsError
from cellprint.settings import LIVE_MODELS, Settings
from cellprint.times import format_duration, parse_duration, parse_instant, parse_zone

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]


class Duration(click.ParamType):
    """Seconds, written as 90s, 15m, 1h, 7d or 2w. The word `none`, if one is given, stands for None."""

    name = "duration"

    def __init__(self, none: str | None = None) -> None:
        self.none = none

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int | None:
        try:
            return None if value == self.none else parse_duration(str(value))
        except SettingsError as error:
            self.fail(str(error), param, ctx)


def instant_s(text: str) -> int:
    """Read a time given to the running command, in its `--timezone` if it has that option."""
    return parse_instant(text, parse_zone(click.get_current_context().params.get("timezone") or "UTC"))


def option_group(name: str, build: Callable[..., Any], options: Sequence[Decorator]) -> Decorator:
    """Add `options` to a command, and pass it `build(their values)` as the single argument `name`."""
    taken = list(inspect.signature(build).parameters)

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def with_group(**values: Any) -> Any:
            group = build(**{key: values.pop(key) for key in taken})
            return command(**values, **{name: group})

        decorated: Callable[..., Any] = with_group
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def _duration(flag: str, help_text: str, none: str | None = None) -> Decorator:
    field = flag.replace("-", "_") + "_s"
    default = getattr(Settings, field)
    shown = none if default is None else format_duration(default)
    return click.option(f"--{flag}", field, type=Duration(none), default=shown, help=help_text)


def _settings(
    model: str,
    top_k: int,
    every_s: int,
    epoch_s: int | None,
    start: str | None,
    rotate_s: int | None,
    trace_timeout_s: int | None,
    lateness_s: int,
    window_s: int,
    stay_s: int,
    epsilon: float,
    max_waiting: int,
    max_traces: int,
    max_cells: int,
) -> Settings:
    start_s = None if start is None else instant_s(start)
    timing = (every_s, epoch_s, start_s, rotate_s, trace_timeout_s, lateness_s, window_s, stay_s)
    return Settings(model, top_k, *timing, epsilon, max_waiting, max_traces, max_cells)


pipeline_options = option_group(
    "settings",
    _settings,
    [
        click.option("--model", type=click.Choice(LIVE_MODELS), default=Settings.model, help="How traces are scored."),
        click.option("--top-k", default=Settings.top_k, help="Candidates in each match record."),
        _duration("every", "Event time between tick records."),
        _duration("epoch", "Length of the periods that profiles are built from.", none="month"),
        click.option("--start", metavar="TIME", help="Where an epoch of fixed length begins.  [default: a Monday]"),
        _duration("rotate", "Cut traces this often, and score devices under derived pseudonyms.", none="never"),
        _duration("trace-timeout", "End a trace after this much silence.", none="never"),
        _duration("lateness", "How far out of order an event may arrive."),
        _duration("window", "Length of the windows of public counts; a divisor of 24h."),
        _duration("stay", "How long a silent device still counts where it was last seen."),
        click.option("--epsilon", default=Settings.epsilon, help="Privacy loss for one device in 24 hours of windows."),
        click.option("--max-waiting", default=Settings.max_waiting, help="Events ahead of the clock, per partition."),
        click.option("--max-traces", default=Settings.max_traces, help="Open traces, per partition."),
        click.option("--max-cells", default=Settings.max_cells, help="Distinct cells in an epoch, per partition."),
    ],
)
"""Gives a command the argument `settings`."""
