"""How far out of time order events came."""

from dataclasses import dataclass

import numpy as np

from cellprint.arrays import Int64s
from cellprint.settings import Settings


@dataclass
class Disorder:
    """Counts events that came after a later one, and those `late` by more than the default `--lateness`."""

    behind: int = 0
    late: int = 0
    worst_ms: int = 0
    _latest_ms: int = 0

    def update(self, ts_ms: Int64s) -> None:
        """Note the next events, of which there must be one at least."""
        latest_ms = np.maximum(np.maximum.accumulate(ts_ms), self._latest_ms)
        lag_ms = latest_ms - ts_ms
        self.behind += int(np.count_nonzero(lag_ms))
        self.late += int(np.count_nonzero(lag_ms > Settings.lateness_s * 1000))
        self.worst_ms = max(self.worst_ms, int(lag_ms.max()))
        self._latest_ms = int(latest_ms[-1])
