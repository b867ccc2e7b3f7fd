"""What to simulate. Each field is a command-line option. Importing this loads no numeric library."""

from dataclasses import dataclass

from cellprint.errors import SettingsError
from cellprint.times import DAY_S, MINUTE_S

START_S = 1_719_792_000
"""1 July 2024: a Monday that begins a month, so that epochs of a month and of a week both start with the feed."""

MAX_SUBSCRIBERS = 10_000_000
MAX_SEED = 2**63 - 1
CELLS_RANGE = (10, 100_000)
RADIUS_RANGE_KM = (0.5, 200.0)


def require_within(name: str, value: float, low: float, high: float) -> None:
    """Refuse an option's value outside these bounds."""
    if not low <= value <= high:
        raise SettingsError(f"--{name} must be from {low} to {high}; got {value}")


@dataclass(frozen=True)
class Faults:
    """The shares of events that arrive up to `late_by_s` after their time, and that arrive twice."""

    late: float = 0.0
    late_by_s: int = 15 * MINUTE_S
    duplicates: float = 0.0

    def __post_init__(self) -> None:
        require_within("late", self.late, 0, 1)
        require_within("duplicates", self.duplicates, 0, 1)
        if not 1 <= self.late_by_s <= DAY_S:
            raise SettingsError(f"--late-by must be from 1s to 1d; got {self.late_by_s}s")
