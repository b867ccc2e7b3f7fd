"""`cellprint worker`: the pipeline on Kafka."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from cellprint.settings import Settings
from cellprint.times import format_duration
from cellprint_stream.cli.broker import broker_options, writing_options
from cellprint_stream.cli.config import Configurable
from cellprint_stream.cli.keeping import profiles_option, retention_options
from cellprint_stream.cli.options import Decorator, Duration, listening_options, option_group, pipeline_options
from cellprint_stream.cli.reading import grid_options, reading_options
from cellprint_stream.codec.layout import Layout
from cellprint_stream.kafka.connection import EVENTS, Connection
from cellprint_stream.kafka.worker.pace import LEAD_WINDOWS, Pace
from cellprint_stream.state.retention import Retention

if TYPE_CHECKING:
    from cellprint.publishing.grid import Grid


def _timing(flag: str, field: str, help_text: str) -> Decorator:
    seconds = getattr(Pace, field)
    return click.option(flag, field, type=Duration(), default=seconds and format_duration(seconds), help=help_text)


_pace_options = option_group(
    "pace",
    Pace,
    [
        _timing("--checkpoint-every", "checkpoint_s", "Wall time between checkpoints; that much is redone on a crash."),
        _timing("--idle-timeout", "idle_timeout_s", "Wall time for which a silent partition may hold back the rest."),
        _timing("--session-timeout", "session_timeout_s", "Silence after which a worker's partitions go to others."),
        _timing(
            "--max-lead", "max_lead_s", f"How far a partition may outrun another.  [default: {LEAD_WINDOWS} windows]"
        ),
    ],
)


@click.command("worker", cls=Configurable)
@broker_options
@click.option(
    "--state",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder that all workers share.",
)
@listening_options(8066)
@writing_options
@pipeline_options
@profiles_option
@grid_options
@reading_options
@retention_options(Retention())
@_pace_options
def command(
    connection: Connection,
    state: Path,
    host: str,
    port: int,
    partitions: int | None,
    retention_s: int,
    compression: str,
    settings: Settings,
    profiles: Path | None,
    grid: "Grid | None",
    layout: Layout,
    retention: Retention,
    pace: Pace,
) -> None:
    """Run the pipeline on Kafka. To scale out, start more workers with the same settings and --state.

    /metrics, /healthz and /readyz are served on --port.
    """
    from cellprint_stream.kafka.logs import log_to_stderr
    from cellprint_stream.kafka.topics import TopicPlan, ensure_topics
    from cellprint_stream.web.server import listen

    log_to_stderr()
    with listen(port, host) as listener:
        topics = ensure_topics(connection, TopicPlan(partitions, retention_s))

        from cellprint_stream.kafka.worker.jobs import Plant
        from cellprint_stream.kafka.worker.main import serve_worker
        from cellprint_stream.metrics.collector import Metrics
        from cellprint_stream.state.store import StateStore

        count = topics[EVENTS].partitions
        with StateStore.open(state, settings, grid, count, profiles=profiles, retention=retention) as store:
            serve_worker(connection, Plant(store, topics, layout, compression, Metrics(grid, settings)), pace, listener)
