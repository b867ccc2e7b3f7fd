"""`cellprint tail`: an output topic on standard output."""

from contextlib import suppress

import click

from cellprint_stream.cli.broker import broker_options
from cellprint_stream.cli.config import Configurable
from cellprint_stream.kafka.connection import COUNTS, MATCHES, REJECTED, Connection

_OUTPUTS = (MATCHES, COUNTS, REJECTED)


@click.command("tail", cls=Configurable)
@click.argument("topic")
@broker_options
@click.option("--format", "form", type=click.Choice(["jsonl", "csv"]), default="jsonl", help="What to print.")
@click.option("--follow", "-f", is_flag=True, help="Wait for new records, instead of stopping at the topic's end.")
@click.option("--from-end", is_flag=True, help="With --follow, leave out what the topic holds already.")
@click.option(
    "--remember",
    type=click.IntRange(1, 1_000_000_000),
    default=10_000_000,
    help="A repeat is removed if it comes within this many records; each takes about 30 bytes.",
)
def command(topic: str, connection: Connection, form: str, follow: bool, from_end: bool, remember: int) -> None:
    """Print identity-matches, hex-counts or location-updates-rejected, with repeats removed."""
    base = next((base for base in _OUTPUTS if topic in (base, connection.name(base))), None)
    if base is None:
        raise click.BadParameter(
            f"must be one of {', '.join(_OUTPUTS)}; give any prefix as --prefix", param_hint="TOPIC"
        )
    if from_end and not follow:
        raise click.UsageError("--from-end needs --follow")

    import asyncio
    import sys

    from cellprint_stream.kafka.logs import log_to_stderr
    from cellprint_stream.kafka.tail import csv_writer, lines_writer, tail_topic
    from cellprint_stream.kafka.topics import find_topic

    log_to_stderr()
    found = find_topic(connection, connection.name(base))
    write = csv_writer(sys.stdout.buffer, base) if form == "csv" else lines_writer(sys.stdout.buffer)
    with suppress(*([KeyboardInterrupt] if follow else [])):
        asyncio.run(tail_topic(connection, found, write, remember, follow, from_end))
