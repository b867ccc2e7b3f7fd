"""A window's public counts as JSON records, one for each hexagon."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.arrays import Texts
from cellprint.publishing.grid import Grid
from cellprint.publishing.noise import Release
from cellprint.times import format_instant
from cellprint_stream.codec.values import concatenated


def encode_release(release: Release, grid: Grid, end: str = "") -> tuple[Texts, Texts]:
    """Return the records' keys, `[window_start, hex]` as JSON, and their values, each followed by `end`."""
    start, until = (format_instant(release.window_start_s + offset_s) for offset_s in (0, release.window_s))
    hexagon = pa.array(grid.hexagons, pa.string())
    tenths = np.rint(release.estimate * 10).astype(np.int64)
    whole, tenth = np.divmod(np.abs(tenths), 10)
    value = concatenated(
        f'{{"window_start":"{start}","window_end":"{until}","hex":"', hexagon, '","count":', _text(release.count),
        ',"estimate":', pc.if_else(tenths < 0, "-", ""), _text(whole), ".", _text(tenth),
        f',"error95":{release.error95},"epsilon":{float(release.epsilon)!r}}}{end}',
    )  # fmt: skip
    return concatenated(f'["{start}","', hexagon, '"]'), value


def _text(numbers: object) -> Texts:
    return pa.array(numbers).cast(pa.string())
