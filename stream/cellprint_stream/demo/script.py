"""What the demo plays, and how fast. Importing this loads no numeric library."""

from dataclasses import dataclass, field

from cellprint.settings import Settings, require_within
from cellprint.simulation.scenario import MAX_SEED
from cellprint.times import DAY_S, HOUR_S

HISTORY_DAYS = 7
"""Profiles are built from this many days before the pseudonyms start."""

_FIRST_DAY_SLOWER = 3


@dataclass(frozen=True)
class Script:
    """`days` of one pseudonym each, at `speed` simulated seconds a second. The first day, when most fall, is slower."""

    subscribers: int = 6000
    seed: int = 1
    days: float = 31.0
    speed: float = 3.0 * HOUR_S
    settings: Settings = field(default_factory=Settings)

    def __post_init__(self) -> None:
        require_within("subscribers", self.subscribers, 10, 1_000_000)
        require_within("seed", self.seed, 0, MAX_SEED)
        require_within("days", self.days, 0.1, 31)
        require_within("speed", self.speed, 1, 1_000_000_000)

    def speed_at(self, elapsed_s: float) -> float:
        """Return the speed at which to play, this far into the feed."""
        return self.speed / _FIRST_DAY_SLOWER if elapsed_s < DAY_S else self.speed
