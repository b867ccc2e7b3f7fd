"""`cellprint demo`: a simulated city through the whole pipeline, with a live page."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from cellprint.settings import Settings
from cellprint_stream.cli.config import Configurable
from cellprint_stream.cli.options import epsilon_option, listening_options, model_option
from cellprint_stream.cli.terminal import print_table
from cellprint_stream.demo.script import Script

_IDLE_S = 0.1


@click.command("demo", cls=Configurable)
@listening_options(8050)
@click.option("--subscribers", default=Script.subscribers, help="People in the city.")
@click.option("--seed", default=Script.seed, help="The same seed gives the same city; the noise always differs.")
@click.option("--days", default=Script.days, help="How long the pseudonyms are watched.")
@click.option("--speed", default=Script.speed, help="Simulated seconds each second; a third of it on the first day.")
@model_option
@epsilon_option
@click.option("--exit", "leave", is_flag=True, help="Stop when the feed ends, instead of keeping the page up.")
def command(
    port: int,
    host: str,
    subscribers: int,
    seed: int,
    days: float,
    speed: float,
    model: str,
    epsilon: float,
    leave: bool,
) -> None:
    """Watch pseudonyms fail in a simulated city, on a live page. Needs no broker and no network."""
    script = Script(subscribers, seed, days, speed, Settings(model=model, epsilon=epsilon))
    with _stop_signals() as stopped:
        from cellprint_stream.demo.app import Screen, make_app
        from cellprint_stream.web.server import listen, serving

        screen = Screen()
        with serving(make_app(screen), listen(port, host)) as url:
            click.echo(f"Open {url} to watch. Metrics are at {url}/metrics. Ctrl-C stops the demo.")
            from cellprint_stream.demo.player import play

            play(script, screen, stopped)
            if stopped():
                return
            _print_curve(screen.frame["curve"], script.settings)
            if not leave:
                click.echo("The feed has ended. The page stays up until Ctrl-C.")
            while not (stopped() or leave):
                time.sleep(_IDLE_S)


def _print_curve(curve: list[dict[str, Any]], settings: Settings) -> None:
    rows = [(point["mark"], point["traces"], f"{point['top1']:.1%}", f"{point['topk']:.1%}") for point in curve]
    header = ("After", "Traces", "Top-1", f"Top-{settings.top_k}")
    print_table(rows, header, f"Pseudonyms linked to their own device ({settings.model})")


@contextmanager
def _stop_signals() -> Iterator[Callable[[], bool]]:
    """Note a request to stop. An exception could be lost inside the compiler, or cut the cleaning up short."""
    received: list[int] = []
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {number: signal.signal(number, lambda number, _: received.append(number)) for number in signals}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
