"""`cellprint bridge`: an operator's topic into ours."""

from dataclasses import replace

import click

from cellprint.errors import SettingsError
from cellprint_stream.cli.broker import broker_options, connection_options, writing_options
from cellprint_stream.cli.config import Configurable
from cellprint_stream.cli.options import Duration
from cellprint_stream.cli.reading import reading_options
from cellprint_stream.cli.terminal import print_table
from cellprint_stream.codec.layout import Layout
from cellprint_stream.kafka.connection import BRIDGE, EVENTS, Connection


@click.command("bridge", cls=Configurable)
@click.argument("topic")
@broker_options
@connection_options("source", "source-", required=False)
@click.option("--once", is_flag=True, help="Stop at the topic's present end.")
@click.option("--from-end", is_flag=True, help="On the first start, leave out what the topic holds already.")
@click.option(
    "--source-idle-timeout",
    "idle_timeout_s",
    type=Duration(),
    default="5s",
    help="Wall time for which a silent partition of TOPIC may hold back the rest.",
)
@writing_options
@reading_options
def command(
    topic: str,
    connection: Connection,
    source: Connection | None,
    once: bool,
    from_end: bool,
    idle_timeout_s: int,
    partitions: int | None,
    retention_s: int,
    compression: str,
    layout: Layout,
) -> None:
    """Copy the JSON records of TOPIC into Cellprint's input: keyed by subject, in time order, and each once.

    TOPIC is only read. It is on the same cluster unless --source-broker names another, with its own --source-tls and
    --source-sasl options. After a restart the copy goes on where it stopped.
    """
    import asyncio

    from cellprint_stream.codec.events import EventDecoder
    from cellprint_stream.kafka.bridge.copier import Bridge
    from cellprint_stream.kafka.logs import log_to_stderr
    from cellprint_stream.kafka.topics import PIPELINE, TopicPlan, ensure_topics, find_topic

    log_to_stderr()
    decoder = EventDecoder(layout)
    source = replace(source, connect_timeout_s=connection.connect_timeout_s) if source else connection
    theirs = find_topic(source, topic)
    ours = ensure_topics(connection, TopicPlan(partitions, retention_s), (*PIPELINE, BRIDGE))
    if theirs in ours.values():
        raise SettingsError(f"{topic} is one of the topics that Cellprint writes to: give Cellprint another --prefix")
    bridge = Bridge(source, theirs, connection, ours, decoder, compression, idle_timeout_s, once, from_end)
    asyncio.run(bridge.run())
    aside = [(f"Set aside as {reason}", count) for reason, count in bridge.rejected.items()]
    print_table([(f"Copied to {ours[EVENTS].name}", bridge.copied), *aside])
