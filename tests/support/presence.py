"""Where a simulated city's subscribers are at the end of each hour, worked out without a Tracker."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.settings import Settings
from cellprint.simulation.scenario import START_S
from cellprint.times import HOUR_S


def hourly_presence(city, grid, days):
    """Yield each window's start, the numbers of the subscribers counted in it, and their hexagons."""
    cells = pa.array(list(city.plan))
    hexagon_of = grid.locate(cells)
    seen_ms, hexagon = np.zeros(city.subscribers, np.int64), np.zeros(city.subscribers, np.int32)
    end_s = START_S + HOUR_S

    def window():
        present = np.flatnonzero(seen_ms >= (end_s - Settings.stay_s) * 1000)
        return end_s - HOUR_S, present, hexagon[present]

    for batch in city.events(days):
        who = pc.utf8_slice_codeunits(batch.device, 1).cast(pa.int32()).to_numpy()
        where, first = hexagon_of[pc.index_in(batch.cell, cells).to_numpy()], 0
        while first < len(batch):
            stop = np.searchsorted(batch.ts_ms, end_s * 1000)
            seen_ms[who[first:stop]], hexagon[who[first:stop]] = batch.ts_ms[first:stop], where[first:stop]
            if (first := stop) < len(batch):
                yield window()
                end_s += HOUR_S
    yield window()
