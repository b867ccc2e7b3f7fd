"""Lets every option of a command come from a `CELLPRINT_*` variable or a TOML file."""

from typing import Any

import click


class Configurable(click.Command):
    """A command whose options fall back on the environment, and then on `--config`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for option in self.params:
            if isinstance(option, click.Option):
                option.envvar = "CELLPRINT_" + max(option.opts, key=len).lstrip("-").replace("-", "_").upper()
