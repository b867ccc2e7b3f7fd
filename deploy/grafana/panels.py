"""The four kinds of panel that the dashboards are made of. Widths are in Grafana's 24 columns."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import TypeAlias, TypeVar

from grafana_foundation_sdk.builders import barchart, common, dashboard, geomap, prometheus, stat, timeseries
from grafana_foundation_sdk.models.common import (
    BigValueColorMode,
    BigValueGraphMode,
    BigValueTextMode,
    DataSourceRef,
    FrameGeometrySourceMode,
    LegendDisplayMode,
    LegendPlacement,
    SortOrder,
    TooltipDisplayMode,
)
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig, FieldColorModeId
from grafana_foundation_sdk.models.geomap import TooltipMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

Panel: TypeAlias = stat.Panel | timeseries.Panel | barchart.Panel | geomap.Panel
Queries: TypeAlias = Mapping[str, str]
"""PromQL by legend."""

_Kind = TypeVar("_Kind", stat.Panel, timeseries.Panel, barchart.Panel, geomap.Panel)
_PROMETHEUS = DataSourceRef(type_val="prometheus", uid="prometheus")


def figures(title: str, about: str, queries: Queries, unit: str = "short", width: int = 4) -> stat.Panel:
    """Show the present value of each query, with its legend if there are several or it names a label."""
    named = len(queries) > 1 or "{{" in next(iter(queries))
    return (
        _panel(stat.Panel(), title, about, width, 4, [query.instant() for query in _queries(queries)])
        .unit(unit)
        .no_value("not yet")
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .text_mode(BigValueTextMode.VALUE_AND_NAME if named else BigValueTextMode.VALUE)
        .graph_mode(BigValueGraphMode.NONE)
        .color_mode(BigValueColorMode.NONE)
    )


def lines(title: str, about: str, queries: Queries, unit: str = "short", width: int = 12) -> timeseries.Panel:
    """Plot each query against wall time."""
    panel = _panel(timeseries.Panel(), title, about, width, 8, [query.range() for query in _queries(queries)])
    return panel.unit(unit).min(0).color_scheme(_colours()).legend(_legend()).tooltip(_tooltip())


def bars(title: str, about: str, query: str, along: str, series: str, order: str, width: int = 12) -> barchart.Panel:
    """Plot a query's present values along one label, sorted by the label `order`, with a bar for each `series`."""
    matrix = {"rowField": along, "columnField": series, "valueField": "Value", "emptyValue": "null"}
    return (
        _panel(barchart.Panel(), title, about, width, 9, [_table(query)])
        .with_transformation(DataTransformerConfig("sortBy", options={"sort": [{"field": order}]}))
        .with_transformation(DataTransformerConfig("groupingToMatrix", options=matrix))
        .x_field(f"{along}\\{series}")
        .min(0)
        .color_scheme(_colours())
        .legend(_legend())
        .tooltip(_tooltip())
    )


def marker_map(title: str, about: str, query: str, width: int = 12) -> geomap.Panel:
    """Mark each of a query's present values at its `lat` and `lon` labels."""
    numbers = {"conversions": [{"targetField": label, "destinationType": "number"} for label in ("lat", "lon")]}
    style = {"color": {"field": "Value"}, "size": {"field": "Value", "min": 2, "max": 16}, "opacity": 0.7}
    place = common.FrameGeometrySource().mode(FrameGeometrySourceMode.COORDS).latitude("lat").longitude("lon")
    markers = common.MapLayerOptions().type("markers").name("Devices").location(place).tooltip(True)
    return (
        _panel(geomap.Panel(), title, about, width, 17, [_table(query)])
        .with_transformation(DataTransformerConfig("convertFieldType", options=numbers))
        .layers([markers.config({"style": style, "showLegend": True})])
        .basemap(common.MapLayerOptions().type("default").name("Base map"))
        .controls(geomap.ControlsOptions().show_zoom(True).show_attribution(True))
        .tooltip(geomap.TooltipOptions().mode(TooltipMode.DETAILS))
        .view(geomap.MapViewConfig().id("fit").zoom(13))
        .color_scheme(_colours(FieldColorModeId.CONTINUOUS_BL_YL_RD))
    )


def _panel(kind: _Kind, title: str, about: str, width: int, height: int, of: Sequence[prometheus.Dataquery]) -> _Kind:
    return kind.title(title).description(about).span(width).height(height).datasource(_PROMETHEUS).targets(list(of))


def _queries(queries: Queries) -> list[prometheus.Dataquery]:
    return [
        prometheus.Dataquery().datasource(_PROMETHEUS).ref_id(letter).expr(query).legend_format(legend)
        for letter, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False)
    ]


def _table(query: str) -> prometheus.Dataquery:
    return _queries({"__auto": query})[0].instant().format(PromQueryFormat.TABLE)


def _colours(mode: FieldColorModeId = FieldColorModeId.PALETTE_CLASSIC) -> dashboard.FieldColor:
    return dashboard.FieldColor().mode(mode)


def _legend() -> common.VizLegendOptions:
    return (
        common.VizLegendOptions()
        .show_legend(True)
        .display_mode(LegendDisplayMode.LIST)
        .placement(LegendPlacement.BOTTOM)
    )


def _tooltip() -> common.VizTooltipOptions:
    return common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI).sort(SortOrder.DESCENDING)
