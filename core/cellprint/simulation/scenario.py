"""What to simulate. Each field is a command-line option. Importing this loads no numeric library."""

from dataclasses import dataclass

from cellprint.settings import require, require_within
from cellprint.times import DAY_S, MINUTE_S

START_S = 1_719_792_000
"""1 July 2024: a Monday that begins a month, so that epochs of a month and of a week both start with the feed."""

MAX_SUBSCRIBERS = 10_000_000
MAX_SEED = 2**63 - 1
CELLS_RANGE = (10, 100_000)
RADIUS_RANGE_KM = (0.5, 200.0)


@dataclass(frozen=True)
class Faults:
    """The shares of events that arrive up to `late_by_s` after their time, and that arrive twice."""

    late: float = 0.0
    late_by_s: int = 15 * MINUTE_S
    duplicates: float = 0.0

    def __post_init__(self) -> None:
        require_within("late", self.late, 0, 1)
        require_within("duplicates", self.duplicates, 0, 1)
        require(1 <= self.late_by_s <= DAY_S, "late-by", "from 1s to 1d", f"{self.late_by_s}s")
