"""`cellprint api`: the analysts' query API and page."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cellprint.errors import SettingsError
from cellprint.queries.levels import PerLevel, format_micro
from cellprint.times import format_instant, parse_zone
from cellprint_stream.cli.config import Configurable
from cellprint_stream.cli.levels import costs_option, shares_option
from cellprint_stream.cli.options import listening_options
from cellprint_stream.cli.reading import encoding_option

if TYPE_CHECKING:
    from cellprint.publishing.grid import Grid
    from cellprint.queries.homes import Homes
    from cellprint_stream.api.curator import Curator
    from cellprint_stream.state.store import StateStore


@click.command(cls=Configurable)
@click.option("--state", required=True, type=click.Path(path_type=Path), help="State store of a worker or a run.")
@listening_options(8070)
@click.option("--homes", metavar="FILE", help="Subscribers' homes, with the columns device and lat, lon or cell.")
@encoding_option
@click.option("--timezone", metavar="ZONE", help="Zone of days and hours.  [default: the ledger's; at first UTC]")
@click.option("--origin", metavar="LAT,LON", help="Where the hexagon [0, 0] is.  [default: the grid's middle]")
@shares_option
@costs_option
@click.option("--write-off", is_flag=True, help="Start a new ledger in which all days so far are spent, and exit.")
def command(
    state: Path,
    port: int,
    host: str,
    homes: str | None,
    encoding: str,
    timezone: str | None,
    origin: str | None,
    shares: PerLevel | None,
    costs: PerLevel,
    write_off: bool,
) -> None:
    """Answer analysts' questions with noisy counts, within a privacy budget."""
    from cellprint.queries.areas import Areas
    from cellprint_stream.api.app import create_app
    from cellprint_stream.api.curator import Curator
    from cellprint_stream.api.ledger import Ledger
    from cellprint_stream.state.store import StateStore
    from cellprint_stream.web.server import listen, serve, url_of

    store = StateStore.existing(state)
    if store.grid is None:
        raise SettingsError(f"the state in {state} has no counts: it was built with neither --cells nor --area")
    if write_off:
        return _write_off(store)
    with listen(port, host) as listener, suppress(KeyboardInterrupt):
        areas, known = Areas(store.grid, _place(origin)), _read_homes(homes, store.grid, encoding)
        ledger = Ledger.open(store, parse_zone(timezone).key if timezone else None, shares)
        curator = Curator(store, ledger, areas, known, costs)
        app = create_app(curator)
        _announce(curator, url_of(listener))
        serve(app, listener)
    return None


def _place(origin: str | None) -> tuple[float, float] | None:
    if origin is None:
        return None
    with suppress(ValueError):
        lat, lon = map(float, origin.split(","))
        if abs(lat) <= 90 and abs(lon) <= 180:
            return lat, lon
    raise SettingsError(f"--origin must be a latitude and a longitude, such as 52.52,13.40; got {origin!r}")


def _read_homes(path: str | None, grid: "Grid", encoding: str) -> "Homes | None":
    from cellprint.queries.homes import Homes
    from cellprint_stream.files.places import read_homes

    return None if path is None else Homes.of(grid, read_homes(path, grid, encoding))


def _write_off(store: "StateStore") -> None:
    from cellprint_stream.api.ledger import Ledger

    until_s = max([store.releases.last_s or 0, *store.presence.windows()]) + store.settings.window_s
    Ledger.write_off(store, until_s)
    click.echo(f"Started a new ledger. Days that began before {format_instant(until_s)} have no budget left.")


def _announce(curator: "Curator", url: str) -> None:
    from cellprint.queries.homes import NO_HOME

    held, zone = curator.days.held(), curator.ledger.calendar.zone.key
    days = f"{len(held):,} complete days, from {held[0]} to {held[-1]}" if held else "No complete day yet"
    queries, stream = format_micro(sum(curator.ledger.shares.values())), curator.store.settings.epsilon
    click.echo(f"{days} ({zone}). Epsilon for a device and day: {queries} on answers, {stream:g} on published counts.")
    if curator.homes is not None and held:
        present = curator.days.visits(held[-1]).device_key
        housed = int((curator.homes.find(present) != NO_HOME).sum())
        click.echo(f"--homes has a home for {housed:,} of the {len(present):,} devices of the last day.")
    click.echo(f"The analyst's page is at {url}/ and the API's reference at {url}/docs")
