"""The options that every Kafka command shares."""

from pathlib import Path
from typing import Any

import click

from cellprint.errors import SettingsError
from cellprint.times import format_duration
from cellprint_stream.cli.options import Decorator, Duration, option_group, stacked
from cellprint_stream.kafka.connection import (
    COMPRESSIONS,
    DEFAULT_COMPRESSION,
    DEFAULT_PARTITIONS,
    DEFAULT_RETENTION_S,
    SASL_MECHANISMS,
    Connection,
)

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FIELDS: dict[str, dict[str, Any]] = {
    "broker": {"metavar": "HOST:PORT", "help": "Kafka's address, or several with commas between."},
    "tls": {"is_flag": True, "help": "Connect with TLS, trusting the system's authorities."},
    "tls-ca": {"type": _FILE, "help": "Connect with TLS, trusting the authorities in this PEM file."},
    "tls-cert": {"type": _FILE, "help": "Client certificate (PEM), for mutual TLS."},
    "tls-key": {"type": _FILE, "help": "Its private key, if that is in another file."},
    "sasl-mechanism": {
        "type": click.Choice(SASL_MECHANISMS),
        "default": Connection.sasl_mechanism,
        "help": "SASL mechanism.",
    },
    "sasl-user": {"metavar": "NAME", "help": "Log in with SASL as this user."},
    "sasl-password": {
        "metavar": "TEXT",
        "help": "Give it as a variable: others can read command lines.",
        "show_envvar": True,
    },
    "sasl-password-file": {"type": _FILE, "help": "File whose first line is the password."},
}
_PREFIX = click.option("--prefix", default="", help="Text before every topic and group name.")
_CONNECT_TIMEOUT = click.option(
    "--connect-timeout",
    "connect_timeout_s",
    type=Duration(),
    default=format_duration(Connection.connect_timeout_s),
    help="How long to wait at start-up for a broker that is not there yet.",
)


def _connection(flag: str, broker: str | None, sasl_password_file: Path | None, **values: Any) -> Connection | None:
    if broker is None:
        if flag != "--" and any(values[name] for name in ("tls", "tls_ca", "tls_cert", "sasl_user")):
            raise SettingsError(f"{flag}tls and {flag}sasl options need {flag}broker")
        return None
    if sasl_password_file:
        try:
            values["sasl_password"] = sasl_password_file.read_text("utf-8-sig").partition("\n")[0]
        except (OSError, UnicodeError):
            raise SettingsError(f"{flag}sasl-password-file cannot be read as UTF-8 text") from None
    return Connection(broker, flag=flag, **values)


def connection_options(argument: str, start: str = "", required: bool = True) -> Decorator:
    """Give a command a Connection as `argument`, from options that begin with `start`; None if no broker is given."""
    fields = _FIELDS | {"broker": _FIELDS["broker"] | {"required": required}}
    options = [click.option(f"--{start}{field}", **details) for field, details in fields.items()]
    if not start:
        options = [options[0], _PREFIX, *options[1:], _CONNECT_TIMEOUT]

    def build(**values: Any) -> Connection | None:
        plain = {name.removeprefix(start.replace("-", "_")): value for name, value in values.items()}
        return _connection(f"--{start}", **plain)

    return option_group(argument, build, options)


broker_options = connection_options("connection")
"""Gives a command the argument `connection`."""

optional_broker_options = connection_options("connection", required=False)
"""The same for a command that also works without Kafka: `connection` is then None."""


def _check_retention(ctx: click.Context, param: click.Parameter, seconds: int) -> int:
    if seconds < 60:
        raise click.BadParameter("must be at least 1m")
    return seconds


writing_options = stacked(
    click.option(
        "--partitions",
        type=click.IntRange(1, 4096),
        help=f"Partitions of the input topic, if it has to be created.  [default: {DEFAULT_PARTITIONS}]",
    ),
    click.option(
        "--retention",
        "retention_s",
        type=Duration(),
        default=format_duration(DEFAULT_RETENTION_S),
        callback=_check_retention,
        help="How long Kafka keeps the topics that hold ids, if they have to be created.",
    ),
    click.option(
        "--compression", type=click.Choice(COMPRESSIONS), default=DEFAULT_COMPRESSION, help="Codec of what is sent."
    ),
)
"""Gives a command that creates topics and writes the arguments `partitions`, `retention_s` and `compression`."""


def _check_speed(ctx: click.Context, param: click.Parameter, speed: float | None) -> float | None:
    if speed is not None and not 1e-3 <= speed <= 1e12:
        raise click.BadParameter("must be from 0.001 to 1e12")
    return speed


speed_option = click.option(
    "--speed",
    type=float,
    callback=_check_speed,
    help="Seconds of event time to send each second.  [default: as fast as Kafka takes them]",
)


keep_open_option = click.option(
    "--keep-open", is_flag=True, help="Send no end record, so that traces and the last windows stay open."
)
