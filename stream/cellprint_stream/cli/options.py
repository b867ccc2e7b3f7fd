"""Option types, and the way that a group of options becomes one argument of a command."""

import functools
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


def stacked(*options: Decorator) -> Decorator:
    """Make one decorator of several options, which `--help` lists in this order."""
    return lambda command: functools.reduce(lambda inner, option: option(inner), reversed(options), command)


def option_group(name: str, build: Callable[..., Any], options: Sequence[Decorator]) -> Decorator:
    """Add `options` to a command, and pass it `build(their values)` as the single argument `name`."""
    taken = [option.name or "" for option in click.command(name)(stacked(*options)(lambda: None)).params]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def with_group(**values: Any) -> Any:
            group = build(**{key: values.pop(key) for key in taken})
            return command(**values, **{name: group})

        return stacked(*options)(with_group)

    return decorate


def listening_options(port: int) -> Decorator:
    """Give a command that serves HTTP the arguments `host` and `port`."""
    return stacked(
        click.option("--host", default="127.0.0.1", help="Address to listen on."),
        click.option(
            "--port", type=click.IntRange(0, 65535), default=port, help="Port to listen on; 0 takes a free one."
        ),
    )


def _duration(flag: str, help_text: str, none: str | None = None) -> Decorator:
    field = flag.replace("-", "_") + "_s"
    default = getattr(Settings, field)
    shown = none if default is None else format_duration(default)
    return click.option(f"--{flag}", field, type=Duration(none), default=shown, help=help_text)


def _settings(start: str | None, **values: Any) -> Settings:
    return Settings(start_s=None if start is None else instant_s(start), **values)


model_option = click.option(
    "--model", type=click.Choice(LIVE_MODELS), default=Settings.model, help="How traces are scored."
)
window_option = _duration("window", "Length of the windows of public counts; a divisor of 24h.")
epsilon_option = click.option(
    "--epsilon", default=Settings.epsilon, help="Privacy loss for one device in 24 hours of windows."
)
pipeline_options = option_group(
    "settings",
    _settings,
    [
        model_option,
        click.option("--top-k", default=Settings.top_k, help="Candidates in each match record."),
        _duration("every", "Event time between tick records."),
        _duration("epoch", "Length of the periods that profiles are built from.", none="month"),
        click.option("--start", metavar="TIME", help="Where an epoch of fixed length begins.  [default: a Monday]"),
        _duration("rotate", "Cut traces this often, and score devices under derived pseudonyms.", none="never"),
        _duration("trace-timeout", "End a trace after this much silence.", none="never"),
        _duration("lateness", "How far out of order an event may arrive."),
        window_option,
        _duration("stay", "How long a silent device still counts where it was last seen."),
        epsilon_option,
        click.option("--max-waiting", default=Settings.max_waiting, help="Events ahead of the clock, per partition."),
        click.option("--max-traces", default=Settings.max_traces, help="Open traces, per partition."),
        click.option("--max-cells", default=Settings.max_cells, help="Distinct cells in an epoch, per partition."),
    ],
)
"""Gives a command the argument `settings`."""
