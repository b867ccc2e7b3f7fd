"""`cellprint replay`: files into Kafka."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cellprint_stream.cli.broker import broker_options, keep_open_option, speed_option, writing_options
from cellprint_stream.cli.config import Configurable
from cellprint_stream.cli.reading import reading_options, rejected_option
from cellprint_stream.cli.terminal import print_notes, print_table, progress
from cellprint_stream.codec.layout import Layout
from cellprint_stream.kafka.connection import EVENTS, Connection

if TYPE_CHECKING:
    from cellprint.feed.events import EventBatch


@click.command("replay", cls=Configurable)
@click.argument("events", nargs=-1, required=True)
@broker_options
@speed_option
@keep_open_option
@click.option("--resume", is_flag=True, help="Leave out what an interrupted replay of the same files has sent.")
@rejected_option
@writing_options
@reading_options
def command(
    events: tuple[str, ...],
    connection: Connection,
    speed: float | None,
    keep_open: bool,
    resume: bool,
    rejected: Path | None,
    partitions: int | None,
    retention_s: int,
    compression: str,
    layout: Layout,
) -> None:
    """Send the events of files, folders or globs to Kafka, in time order."""
    from cellprint_stream.files.events import open_events
    from cellprint_stream.kafka.feeder import feed_topic
    from cellprint_stream.kafka.logs import log_to_stderr
    from cellprint_stream.kafka.probe import probe

    log_to_stderr()
    probe(connection)  # Reading the files may take minutes.
    with open_events(events, layout) as files:
        print_notes(files.notes)
        if rejected:
            files.write_rejected(rejected)
        with progress("Sending", files.usable) as advance:
            items = files.span.frame(_counted(files.batches(), advance), keep_open)
            believed_ms = (files.span.windows_from_ms, files.span.windows_until_ms)
            sent = feed_topic(connection, items, partitions, speed, compression, retention_s, believed_ms, resume)
        rows = [("Rows read", files.read), ("Set aside", files.read - files.usable)]
        rows += [("Already in the topic", files.usable - sent)] if resume else []
        print_table([*rows, (f"Sent to {connection.name(EVENTS)}", sent)])


def _counted(batches: Iterable["EventBatch"], advance: Callable[[float], None]) -> Iterator["EventBatch"]:
    for batch in batches:
        yield batch
        advance(len(batch))
