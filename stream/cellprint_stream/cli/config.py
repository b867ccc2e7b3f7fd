"""Lets every option of a command come from a `CELLPRINT_*` variable or a TOML file. A flag beats both.

A key at the top of the file serves every command that has that option. A table such as `[run]` serves one command,
and beats the top.
"""

import tomllib
from collections.abc import Iterator, Mapping
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from cellprint.errors import SettingsError

MAX_CONFIG_BYTES = 64 * 1024
MAX_DOTS_A_LINE = 1000
"""The time that tomllib takes grows with the square of a dotted key's depth."""


class Configurable(click.Command):
    """A command whose options fall back on the environment, and then on `--config`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        described = "TOML file of options, which flags and CELLPRINT_* variables override."
        self.params.append(
            click.Option(["--config"], metavar="FILE", is_eager=True, expose_value=False, callback=_use, help=described)
        )
        for option in self.params:
            if isinstance(option, click.Option):
                option.envvar = "CELLPRINT_" + _name(option).replace("-", "_").upper()

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.BadParameter as error:
            if isinstance(error.param, click.Option):
                error.param_hint = _origin(ctx, error.param)
            raise


def _origin(ctx: click.Context, option: click.Option) -> str | None:
    """Name where a bad value came from, if not from its flag."""
    source = ctx.get_parameter_source(option.name or "")
    if source is ParameterSource.ENVIRONMENT:
        return str(option.envvar)
    return f"{_name(option)} in {ctx.meta[__name__]}" if source is ParameterSource.DEFAULT_MAP else None


def _use(ctx: click.Context, _: click.Parameter, path: str | None) -> None:
    if path is None or ctx.resilient_parsing:
        return
    ctx.meta[__name__] = path
    root, *below = reversed(list(_lineage(ctx)))
    tables = [_read(Path(path))]
    _check(root, root.command, tables[0], path, ctx.command)
    for level in below:
        inner = tables[-1].get(level.info_name or "")
        tables.append(inner if isinstance(inner, dict) else {})
    options, defaults = _options(ctx.command), {}
    for key, value in (item for table in tables for item in table.items()):
        if (option := options.get(_plain(key))) and not _is_section(key, value):
            defaults[option.name or ""] = _typed(value, option, path)
    ctx.default_map = defaults


def _lineage(ctx: click.Context | None) -> Iterator[click.Context]:
    while ctx is not None:
        yield ctx
        ctx = ctx.parent


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise SettingsError(f"{path} is over the limit of {MAX_CONFIG_BYTES:,} bytes for --config")
        if any(line.count(b".") > MAX_DOTS_A_LINE for line in content.split(b"\n")):
            raise SettingsError(f"{path} is nested too deeply: a line has over {MAX_DOTS_A_LINE:,} dots")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"--config {path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8, as TOML must be: save it as UTF-8") from None
    except RecursionError:
        raise SettingsError(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise SettingsError(f'{path} is not TOML: {error}. Text needs quotes, as in every = "1h"') from None


def _check(
    ctx: click.Context, command: click.Command, table: Mapping[str, Any], where: str, running: click.Command
) -> None:
    """Refuse a key that no command under `command` has, and a table that is no command's."""
    if len({(_plain(key), _is_section(key, value)) for key, value in table.items()}) < len(table):
        raise SettingsError(f"{where} gives one option in two spellings")
    names = command.list_commands(ctx) if isinstance(command, click.Group) else []
    for key, value in table.items():
        if not _is_section(key, value):
            # Looking further than the running command imports all the others.
            if command is not ctx.command or _plain(key) not in _options(running):
                _require(_plain(key), list(_options_under(ctx, command)), f"{where} has the unknown option {key!r}")
        else:
            _require(key, names, f"{where} has the table [{key}], which is no command's")
            if isinstance(command, click.Group) and (inner := command.get_command(ctx, key)):
                _check(ctx, inner, value, f"[{key}] of {where}", running)


def _require(name: str, known: list[str], complaint: str) -> None:
    if name not in known:
        nearest = get_close_matches(name.lower(), known, n=1)
        raise SettingsError(complaint + (f"; did you mean {nearest[0]!r}?" if nearest else ""))


def _options_under(ctx: click.Context, command: click.Command | None) -> Iterator[str]:
    if isinstance(command, click.Group):
        for name in command.list_commands(ctx):
            yield from _options_under(ctx, command.get_command(ctx, name))
    elif command is not None:
        yield from _options(command)


def _options(command: click.Command) -> dict[str, click.Option]:
    return {_name(it): it for it in command.params if isinstance(it, click.Option) and it.expose_value}


def _name(option: click.Option) -> str:
    return max(option.opts, key=len).lstrip("-")


def _plain(key: str) -> str:
    return key.replace("_", "-")


def _is_section(key: str, value: object) -> bool:
    """A table is a command's, unless it maps fields to columns."""
    return isinstance(value, dict) and not key.endswith("columns")


def _typed(value: Any, option: click.Option, path: str) -> str | list[str]:
    """Spell a value as it would be typed after the flag, so that it meets the same checks."""
    if isinstance(value, dict):
        return ",".join(f"{field}={_text(source, option, path)}" for field, source in value.items())
    texts = [_text(item, option, path) for item in (value if isinstance(value, list) else [value])]
    return texts if option.multiple else ",".join(texts)


def _text(value: Any, option: click.Option, path: str) -> str:
    if isinstance(value, list | dict) or (isinstance(value, bool) and not option.is_flag):
        raise SettingsError(f"{_name(option)} in {path} must be text or a number; got a {type(value).__name__}")
    return value.isoformat() if isinstance(value, date) else str(value)
