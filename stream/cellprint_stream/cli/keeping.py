"""Options that say what a state store starts with and how long it keeps things, for `run` and `worker`."""

from pathlib import Path

import click

from cellprint.times import DAY_S
from cellprint_stream.cli.options import Decorator, Duration, option_group
from cellprint_stream.state.retention import Retention

profiles_option = click.option(
    "--profiles",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder from `cellprint profiles build`, to score the first epoch against.",
)


def retention_options(defaults: Retention) -> Decorator:
    """Give a command the argument `retention`."""

    def option(name: str, help_text: str) -> Decorator:
        seconds = getattr(defaults, f"{name}_s")
        shown = "forever" if seconds is None else f"{seconds // DAY_S}d"
        return click.option(f"--keep-{name}", f"{name}_s", type=Duration("forever"), default=shown, help=help_text)

    options = [
        option("profiles", "How long profiles stay in use if no later epoch has any."),
        option("releases", "How long published counts stay in the state store, in event time."),
        option("presence", "How long the query API's presence files stay, in event time."),
    ]
    return option_group("retention", Retention, options)
