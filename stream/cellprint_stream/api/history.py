"""Published counts as JSON, CSV and GeoJSON. The records are those of the `hex-counts` topic."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from cellprint.publishing.grid import Grid
from cellprint.publishing.noise import Release
from cellprint.queries.question import QuestionError
from cellprint.times import format_instant
from cellprint_stream.codec.releases import encode_release
from cellprint_stream.web.hexagons import outline

MAX_RECORDS = 200_000
MAX_WINDOWS = 1_000
_COLUMNS = ("window_start", "window_end", "hex", "count", "estimate", "error95", "epsilon")


class History:
    """Some hexagons of some releases, by window and then by hexagon. A single window is never too many."""

    def __init__(self, releases: Iterator[Release], grid: Grid, positions: Sequence[int]) -> None:
        most = min(MAX_WINDOWS, max(MAX_RECORDS // max(len(positions), 1), 1))
        rows = list(positions)
        self._grid = replace(grid, hexagons=tuple(grid.hexagons[position] for position in rows))
        self._releases = [
            replace(release, count=release.count[rows], estimate=release.estimate[rows])
            for release in islice(releases, most + 1)
        ]
        if len(self._releases) > most:
            until = format_instant(self._releases[-1].window_start_s)
            raise QuestionError(
                f"a reply holds at most {MAX_RECORDS:,} records and {MAX_WINDOWS:,} windows: "
                f"name a smaller area, or stop at until={until} and go on from there"
            )

    def as_json(self) -> str:
        """Return a list of records."""
        return f"[{','.join(record for release in self._releases for record in self._records(release))}]"

    def as_geojson(self) -> str:
        """Return a feature for each record."""
        outlines = [json.dumps(outline(hexagon), separators=(",", ":")) for hexagon in self._grid.hexagons]
        features = (
            f'{{"type":"Feature","geometry":{geometry},"properties":{record}}}'
            for release in self._releases
            for geometry, record in zip(outlines, self._records(release), strict=True)
        )
        return f'{{"type":"FeatureCollection","features":[{",".join(features)}]}}'

    def as_csv(self) -> bytes:
        """Return a header and a row for each record."""
        sink, hexagons = pa.BufferOutputStream(), pa.array(self._grid.hexagons, pa.string())
        sink.write(f"{','.join(_COLUMNS)}\n".encode())
        for release in self._releases:
            times = (format_instant(release.window_start_s + offset_s) for offset_s in (0, release.window_s))
            start, end, error, epsilon = (
                pa.repeat(value, len(hexagons)) for value in (*times, release.error95, release.epsilon)
            )
            table = pa.table([start, end, hexagons, release.count, release.estimate, error, epsilon], _COLUMNS)
            pyarrow.csv.write_csv(table, sink, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none"))
        return bytes(sink.getvalue())

    def _records(self, release: Release) -> list[str]:
        return list(encode_release(release, self._grid)[1].to_pylist())
