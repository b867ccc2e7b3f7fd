"""Defines the three dashboards, and writes them to dashboards/ (`make dashboards`).

Prometheus knows only wall time, and a feed may run thousands of times faster. So each dashboard states the feed's
time and speed, and what depends on event time is plotted along a label: the mark, or the hour of the day.
Gauges are read with `max`, since two workers may report a stage during a handover.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard, DashboardLink
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import DashboardLinkType, GridPos

from deploy.grafana.panels import Panel, bars, figures, lines, marker_map

FOLDER = Path(__file__).parent / "dashboards"
WATERMARKS = "max by (partition) (cellprint_watermark_timestamp_seconds)"
HORIZONS = {"1h": "an hour", "1d": "a day", "1w": "a week", "30d": "a month"}
GUESSES = {"top1": "top-1", "topk": "top-k", "chance": "chance"}


def _feed_clock() -> list[Panel]:
    speed = "avg(deriv(cellprint_watermark_timestamp_seconds[1m]))"
    return [
        figures(
            "Feed time",
            "The slowest partition's clock, in UTC.",
            {"time": f"1000 * min({WATERMARKS})"},
            "dateTimeAsIso",
        ),
        figures("Feed speed", "Event time over wall time; 1 on a live feed.", {"speed": speed}, "suffix:x").decimals(0),
    ]


def _horizon(mark: str) -> Panel:
    shares = {
        name: f'max(cellprint_identified_ratio{{mark="{mark}",guess="{guess}"}})' for guess, name in GUESSES.items()
    }
    about = "Share of scored traces whose device is first or in the top k, beside a blind guess's top-1."
    return figures(f"Identified after {HORIZONS[mark]}", about, shares, "percentunit", width=6)


def _identification() -> list[Panel]:
    settings = {"{{model}}, k": "max by (model) (cellprint_top_k)"}
    scored = {"{{mark}}": 'max by (mark) (cellprint_traces{kind="scored",mark=~"1h|1d|1w|30d"})'}
    traces = {"open": "sum(max by (partition) (cellprint_open_traces))"}
    return [
        *_feed_clock(),
        figures("Model", "The scoring model, and the k of top-k.", settings),
        figures("Open traces", "None until the first epoch has sealed its profiles.", traces),
        figures("Scored traces", "Labelled traces with a transition and a profile, by horizon.", scored, width=8),
        *map(_horizon, HORIZONS),
        bars(
            "Identified against time observed",
            "All traces since the feed began, by the event time since their first event.",
            "max by (mark, order, guess) (cellprint_identified_ratio)",
            along="mark", series="guess", order="order", width=24,
        ).unit("percentunit").max(1),
        *_examples(),
    ]  # fmt: skip


def _example(metric: str, labels: str = "example") -> str:
    """Each worker follows examples of its own; those shown are of the worker that holds partition 0."""
    return f'max by ({labels}) (cellprint_example_{metric} and on (instance) cellprint_open_traces{{partition="0"}})'


def _examples() -> list[Panel]:
    observed, ranks = ({"{{example}}": _example(metric)} for metric in ("observed_seconds", "true_rank"))
    return [
        bars(
            "Example traces against time observed",
            "The best candidate's probability. Examples are unnamed, and picked before their outcome is known.",
            _example("best_probability", "example, mark, order"), along="mark", series="example", order="order",
        ).unit("percentunit").max(1),
        bars(
            "Example traces' candidates now",
            "Probability by rank. A trace has converged when one bar is left.",
            _example("probability", "example, rank"), along="example", series="rank", order="rank",
        ).unit("percentunit").max(1),
        figures("Examples: time observed", "Event time since each began.", observed, "s", width=12),
        figures("Examples: rank of the true device", "1 is right; 0 is not among the first five.", ranks, width=12),
    ]  # fmt: skip


def _public_counts() -> list[Panel]:
    window = {"start": "1000 * max(cellprint_published_timestamp_seconds)"}
    error = {"error": "max(cellprint_published_error95)"}
    daily, spent = {"daily": "max(cellprint_epsilon_per_day)"}, {"spent": "max(cellprint_epsilon_spent)"}
    total = {"noisy total": "max(cellprint_published_devices)"}
    return [
        *_feed_clock(),
        figures("Latest window", "Where it starts, in UTC.", window, "dateTimeAsIso"),
        figures("Noise", "95% of a hexagon's counts are this close to the truth.", error, "prefix:±"),
        figures("Epsilon a day", "For adding or removing one device, over any 24 hours of windows.", daily),
        figures("Epsilon spent", "For a device that was in every window; queries to the API are extra.", spent),
        marker_map(
            "Devices in the latest window",
            "Estimates from published counts. A grid of over 2,000 hexagons is summed into coarser ones.",
            "clamp_min(max by (hex, lat, lon) (cellprint_area_estimate), 0)",
        ),
        bars(
            "The busiest areas through the day",
            "The latest estimate for each hour of the feed's day, in UTC.",
            "max by (hex, hour) (cellprint_area_hourly_estimate)", along="hour", series="hex", order="hour",
        ),
        lines("Devices on the whole map", "The latest window at each scrape; a fast feed has more between.", total)
        .grid_pos(GridPos(x=12, y=13, w=12, h=8)),
        lines("Epsilon spent over time", "It grows by one day's epsilon with each day of windows.", spent, width=24)
        .grid_pos(GridPos(x=0, y=21, w=24, h=8)),
    ]  # fmt: skip


def _rate(counter: str, by: str | None = None) -> str:
    rate = f"rate(cellprint_{counter}_total[$__rate_interval])"
    return f"sum by ({by}) ({rate})" if by else f"sum({rate})"


def _by_partition(metric: str) -> dict[str, str]:
    return {"partition {{partition}}": f"max by (partition) (cellprint_{metric})"}


def _pipeline() -> list[Panel]:
    held = {"{{instance}}": "count by (instance) (cellprint_open_traces)"}
    firing = {"firing": 'count(ALERTS{alertstate="firing",alertname=~"Cellprint.*"}) or vector(0)'}
    return [
        *_feed_clock(),
        figures("Workers", "Workers that answered the last scrape.", {"up": 'sum(up{job="cellprint"})'}),
        figures("Alerts firing", "Prometheus's Alerts page names them.", firing),
        figures("Partitions held", "By worker.", held, width=8),
        *_pipeline_history(),
    ]


def _pipeline_history() -> list[Panel]:
    rates = {"{{outcome}} events": _rate("events", "outcome"), "matches": _rate("matches"), "windows": _rate("windows")}
    lags = {**_by_partition("lag_records"), "Publisher": "max(cellprint_publisher_lag_records)"}
    behind = {"partition {{partition}}": f"scalar(max({WATERMARKS})) - {WATERMARKS}"}
    rejects = {"all": 'sum(rate(cellprint_events_total{outcome="rejected"}[$__rate_interval]))'}
    rejects["{{reason}}"] = _rate("rejected_events", "reason")
    ages = {"{{stage}}": "min by (stage) (cellprint_checkpoint_age_seconds)"}
    memory = {"{{instance}}": 'process_resident_memory_bytes{job="cellprint"}'}
    cores = {"{{instance}}": 'rate(process_cpu_seconds_total{job="cellprint"}[$__rate_interval])'}
    return [
        lines("Rate", "Per second of wall time, over all workers.", rates, "cps"),
        lines("Lag", "Records not yet read.", lags),
        lines("Watermark", "Event time by which each partition trails the furthest.", behind, "s"),
        lines("Rejects", "Events set aside, per second of wall time.", rejects, "cps"),
        lines("Checkpoint age", "Wall time whose work a crash would repeat, by partition.", ages, "s"),
        lines("Waiting events", "Held until their partition's clock reaches them.", _by_partition("waiting_events")),
        lines("Memory", "Resident; workers on one machine share the gallery's pages.", memory, "bytes"),
        lines("CPU", "100% is one core.", cores, "percentunit"),
    ]


def _dashboard(name: str, title: str, panels: Sequence[Panel]) -> str:
    others = DashboardLink("Cellprint").type(DashboardLinkType.DASHBOARDS).tags(["cellprint"]).keep_time(True)
    # The builder's default would hide the links in a menu.
    others.build().placement = None  # type: ignore[assignment]
    board = Dashboard(title).uid(f"cellprint-{name}").tags(["cellprint"]).link(others).readonly()
    board.timezone("utc").time("now-30m", "now").refresh("5s")
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number))
    return json.dumps(board.build(), cls=JSONEncoder, indent=2, sort_keys=True) + "\n"


def dashboards() -> dict[str, str]:
    """Return each dashboard's JSON by file name."""
    boards = (
        ("identification", "Identification", _identification()),
        ("public-counts", "Public counts", _public_counts()),
        ("pipeline", "Pipeline", _pipeline()),
    )
    return {f"{name}.json": _dashboard(name, title, panels) for name, title, panels in boards}


if __name__ == "__main__":
    for file_name, text in dashboards().items():
        (FOLDER / file_name).write_text(text)
