"""`cellprint simulate`: a simulated city's feed, into files or Kafka."""

import functools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cellprint.errors import SettingsError
from cellprint.simulation.scenario import START_S, Faults
from cellprint.times import DAY_S, format_duration, format_instant
from cellprint_stream.cli.broker import keep_open_option, optional_broker_options, speed_option, writing_options
from cellprint_stream.cli.config import Configurable
from cellprint_stream.cli.options import Duration, instant_s, option_group
from cellprint_stream.cli.terminal import print_table, progress
from cellprint_stream.kafka.connection import Connection

if TYPE_CHECKING:
    from cellprint.feed.events import EventBatch

_ROW_GROUP_EVENTS = 1 << 19

_fault_options = option_group(
    "faults",
    Faults,
    [
        click.option("--late", default=Faults.late, help="Share of events that arrive late, from 0 to 1."),
        click.option(
            "--late-by", "late_by_s", type=Duration(), default=format_duration(Faults.late_by_s), help="Longest delay."
        ),
        click.option("--duplicates", default=Faults.duplicates, help="Share of events that arrive twice, from 0 to 1."),
    ],
)


@click.command("simulate", cls=Configurable)
@click.option("--subscribers", default=1000, help="People in the city, one phone each.")
@click.option("--days", default=62.0, help="Length of the feed. Traces are scored from its second epoch on.")
@click.option("--seed", default=0, help="The same seed gives the same city and events.")
@click.option("--start", metavar="TIME", default=format_instant(START_S), help="When the feed starts.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Folder for the events, plan and homes.")
@click.option("--plan-only", is_flag=True, help="Write cells.csv and homes.csv to --out, but no events.")
@click.option("--cell-count", type=int, help="Cells in the network.  [default: grows with the population]")
@click.option("--radius-km", type=float, help="Size of the city.  [default: grows with the population]")
@click.option("--epoch", "epoch_s", type=Duration("month"), default="month", help="Pseudonyms change with each epoch.")
@click.option("--rotate", "rotate_s", type=Duration("never"), default="never", help="Also change them this often.")
@click.option("--blind", is_flag=True, help="Leave the device out after the first epoch.")
@_fault_options
@optional_broker_options
@writing_options
@speed_option
@keep_open_option
@click.option("--resume", is_flag=True, help="Leave out the events that the topic has already reached.")
def command(
    subscribers: int,
    days: float,
    seed: int,
    start: str,
    out: Path | None,
    plan_only: bool,
    cell_count: int | None,
    radius_km: float | None,
    epoch_s: int | None,
    rotate_s: int | None,
    blind: bool,
    faults: Faults,
    connection: Connection | None,
    partitions: int | None,
    retention_s: int,
    compression: str,
    speed: float | None,
    keep_open: bool,
    resume: bool,
) -> None:
    """Simulate a city's location feed, into files (--out), Kafka (--broker) or both."""
    if out is None and (connection is None or plan_only):
        raise SettingsError(
            "--plan-only needs --out DIR" if plan_only else "give --out DIR, --broker HOST:PORT or both"
        )
    if resume and (faults.late or faults.duplicates):
        raise SettingsError("--resume goes by event time, so it cannot be combined with --late or --duplicates")
    from cellprint.simulation.city import City, framed
    from cellprint_stream.files.simulated import write_events, write_places

    start_s, city = instant_s(start), City(subscribers, seed, cell_count, radius_km)
    feed = functools.partial(city.events, days, start_s, epoch_s=epoch_s, rotate_s=rotate_s, blind=blind, faults=faults)
    batches = feed(batch_size=_ROW_GROUP_EVENTS)  # This checks the options, before anything is written.
    rows: list[tuple[str, object]] = [("subscribers", subscribers), ("cells", len(city.plan))]
    rows += [("from", format_instant(start_s)), ("until", format_instant(start_s + round(days * DAY_S)))]
    if out is not None:
        written = write_places(city, out)
        if not plan_only:
            with progress("Simulating", days * DAY_S) as advance:
                rows.append(("events written", write_events(_shown(batches, start_s, advance), out / "events.parquet")))
            written.insert(0, out / "events.parquet")
        rows += [("file", path) for path in written]
    if connection is not None:
        from cellprint_stream.kafka.feeder import feed_topic
        from cellprint_stream.kafka.logs import log_to_stderr

        log_to_stderr()
        with progress("Sending", days * DAY_S) as advance:
            items = framed(_shown(feed(), start_s, advance), start_s, keep_open)
            sent = feed_topic(connection, items, partitions, speed, compression, retention_s, resume=resume)
        rows.append(("events sent", sent))
    print_table(rows, title="Simulated city")


def _shown(batches: Iterable["EventBatch"], at_s: int, advance: Callable[[float], None]) -> Iterator["EventBatch"]:
    for batch in batches:
        yield batch
        before_s, at_s = at_s, max(at_s, int(batch.ts_ms[-1]) // 1000)
        advance(at_s - before_s)
