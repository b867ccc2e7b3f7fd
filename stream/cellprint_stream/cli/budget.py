"""`cellprint budget`: the error to expect, before any privacy is spent."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from cellprint.errors import SettingsError
from cellprint.queries.levels import LEVELS, MILLION, SHARES, PerLevel, format_micro, require_affordable
from cellprint.settings import Settings
from cellprint.times import DAY_S, HOUR_S, format_duration
from cellprint_stream.cli.config import Configurable
from cellprint_stream.cli.levels import costs_option, shares_option
from cellprint_stream.cli.options import epsilon_option, window_option
from cellprint_stream.cli.reading import grid_options
from cellprint_stream.cli.terminal import print_table

if TYPE_CHECKING:
    from cellprint.publishing.grid import Grid

_OTHER_WINDOWS_S = (HOUR_S // 4, HOUR_S, 3 * HOUR_S, 6 * HOUR_S, DAY_S)
_PERIODS_DAYS = {"a day": 1, "a week": 7, "30 days": 30, "a year": 365}


@click.command(cls=Configurable)
@click.option("--subscribers", required=True, type=click.IntRange(1, 10**10), help="Devices on the map.")
@click.option("--hexagons", type=click.IntRange(1, 10**10), help="Size of the grid, in place of --cells or --area.")
@grid_options
@window_option
@epsilon_option
@shares_option
@costs_option
def command(
    subscribers: int,
    hexagons: int | None,
    grid: "Grid | None",
    window_s: int,
    epsilon: float,
    shares: PerLevel | None,
    costs: PerLevel,
) -> None:
    """Show the error that an epsilon brings, before any is spent."""
    settings, shares = Settings(window_s=window_s, epsilon=epsilon), shares or SHARES
    require_affordable(costs, shares)
    hexagons = hexagons or len(grid or ())
    if not hexagons:
        raise SettingsError("give the grid: --cells, --area, or its size as --hexagons")
    mean = subscribers / hexagons
    windows_s = sorted({window_s, *_OTHER_WINDOWS_S})
    print_table(
        [_window_row(replace(settings, window_s=one), mean, chosen=one == window_s) for one in windows_s],
        ["window", "noise scale", "mean error", "95% error", "of the mean count", "within 10% from"],
        f"Published counts at epsilon {epsilon:g}: {hexagons:,} hexagons hold {mean:,.1f} devices on average",
    )
    print_table(
        [_level_row(level, shares[level], costs[level], subscribers) for level in LEVELS],
        ["clearance", "share of a day", "cost", "answers a day", "95% error", "of all subscribers"],
        "Answers of the API; one below its 95% error is withheld",
    )
    parts = (epsilon, sum(shares.values()) / MILLION)
    print_table(
        [[name, *(f"{days * part:,.6g}" for part in (*parts, sum(parts)))] for name, days in _PERIODS_DAYS.items()],
        ["period", "published counts", "answers", "total"],
        "Epsilon for one device, if every share is spent",
    )


def _window_row(settings: Settings, mean: float, chosen: bool) -> Sequence[object]:
    from cellprint.publishing.laplace import error95, mean_error
    from cellprint.publishing.noise import window_scale

    scale = window_scale(settings)
    name = format_duration(settings.window_s) + (" (chosen)" if chosen else "")
    error = error95(scale)
    return [name, f"{scale:,.1f}", f"{mean_error(scale):,.1f}", error, f"{error / mean:,.0%}", 10 * error]


def _level_row(level: str, share: int, cost: int, subscribers: int) -> Sequence[object]:
    from cellprint.queries.noise import answer_error95

    error = answer_error95(cost)
    return [level, format_micro(share), format_micro(cost), share // cost, error, f"{error / subscribers:,.2%}"]
