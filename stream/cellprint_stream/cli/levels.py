"""The options that say what each clearance level may spend."""

from typing import Any

import click

from cellprint.errors import SettingsError
from cellprint.queries.levels import COSTS, SHARES, PerLevel, format_per_level, parse_per_level


class _PerLevel(click.ParamType):
    name = "low,medium,high"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> PerLevel:
        try:
            return parse_per_level(str(value))
        except SettingsError as error:
            self.fail(str(error), param, ctx)


shares_option = click.option(
    "--shares",
    type=_PerLevel(),
    help=f"Each level's epsilon for a day of data.  [default: the ledger's; at first {format_per_level(SHARES)}]",
)
costs_option = click.option(
    "--costs", type=_PerLevel(), default=format_per_level(COSTS), help="Epsilon of one answer, on each of its days."
)
