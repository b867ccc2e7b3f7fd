"""Short ways to write a metric family from values that are already at hand."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

Rows: TypeAlias = Iterable[tuple[Sequence[str], float | None]]
"""Label values and a sample for each series. A series whose sample is None is left out."""


def gauge(name: str, meaning: str, value: float | None) -> Metric:
    """Return a gauge without labels, which has no sample while `value` is None."""
    return gauges(name, meaning, (), [((), value)])


def gauges(name: str, meaning: str, labels: Sequence[str], rows: Rows) -> Metric:
    """Return a family of gauges."""
    return _filled(GaugeMetricFamily(f"cellprint_{name}", meaning, labels=labels), rows)


def counters(name: str, meaning: str, labels: Sequence[str], rows: Rows) -> Metric:
    """Return a family of counters; the name gains `_total`."""
    return _filled(CounterMetricFamily(f"cellprint_{name}", meaning, labels=labels), rows)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, rows: Rows) -> Metric:
    for values, sample in rows:
        if sample is not None:
            family.add_metric(values, sample)
    return family
