"""The pipeline's settings, and the calendar of epochs that they define. Importing this loads no numeric library."""

from dataclasses import dataclass
from datetime import UTC, datetime

from cellprint.errors import SettingsError
from cellprint.times import DAY_S, HOUR_S, MINUTE_S, format_duration, format_instant

LIVE_MODELS = ("smoothed", "sequence")
MAX_TOP_K = 100
MAX_DURATION_S = 3660 * DAY_S
EPSILON_RANGE = (1e-6, 1e12)
_A_MONDAY_S = 4 * DAY_S


@dataclass(frozen=True)
class Epochs:
    """Numbered, gapless periods: calendar months in UTC, or `length_s` each with a boundary at `start_s`.

    >>> months = Epochs()
    >>> format_instant(months.start_of(months.at(1718000000)))
    '2024-06-01T00:00:00Z'
    """

    length_s: int | None = None
    start_s: int = _A_MONDAY_S

    def at(self, at_s: int) -> int:
        """Return the number of the epoch that holds this instant."""
        if self.length_s is not None:
            return (at_s - self.start_s % self.length_s) // self.length_s
        moment = datetime.fromtimestamp(at_s, UTC)
        return moment.year * 12 + moment.month - 1

    def start_of(self, epoch: int) -> int:
        """Return the first second of an epoch."""
        if self.length_s is not None:
            return self.start_s % self.length_s + epoch * self.length_s
        return int(datetime(epoch // 12, epoch % 12 + 1, 1, tzinfo=UTC).timestamp())


@dataclass(frozen=True)
class Settings:
    """Everything that decides what a Tracker and a Publisher put out. Each field is a command-line option."""

    model: str = LIVE_MODELS[0]
    top_k: int = 5
    every_s: int = HOUR_S
    epoch_s: int | None = None
    start_s: int | None = None
    rotate_s: int | None = None
    trace_timeout_s: int | None = None
    lateness_s: int = 5 * MINUTE_S
    window_s: int = HOUR_S
    stay_s: int = 12 * HOUR_S
    epsilon: float = 1.0
    max_waiting: int = 2_000_000
    max_traces: int = 5_000_000
    max_cells: int = 5_000_000

    def __post_init__(self) -> None:
        require(self.model in LIVE_MODELS, "model", f"one of {', '.join(LIVE_MODELS)}", self.model)
        require_within("top-k", self.top_k, 1, MAX_TOP_K)
        low, high = EPSILON_RANGE
        require(low <= self.epsilon <= high, "epsilon", f"from {low:g} to {high:g}", self.epsilon)
        for name in ("max_waiting", "max_traces", "max_cells"):
            require_within(name, getattr(self, name), 1, 200_000_000)
        self._check_durations()

    def _check_durations(self) -> None:
        for name in ("every", "epoch", "rotate", "trace_timeout", "window", "stay", "lateness"):
            seconds, least = getattr(self, f"{name}_s"), 0 if name == "lateness" else 1
            if seconds is not None:
                require(least <= seconds <= MAX_DURATION_S, name, f"from {least}s to 3660d", format_duration(seconds))
        require(DAY_S % self.window_s == 0, "window", "a divisor of 24h", format_duration(self.window_s))
        if self.epoch_s is None and self.start_s is not None:
            on_boundary = self.epochs.start_of(self.epochs.at(self.start_s)) == self.start_s
            rule = "the start of a month in UTC, unless --epoch gives a length such as 7d"
            require(on_boundary, "start", rule, format_instant(self.start_s))

    @property
    def epochs(self) -> Epochs:
        """The calendar of epochs. Without `start_s`, weeks begin on Mondays and days at midnight, in UTC."""
        return Epochs(self.epoch_s) if self.start_s is None else Epochs(self.epoch_s, self.start_s)


def require(holds: bool, name: str, rule: str, value: object) -> None:
    """Refuse a setting that breaks its rule."""
    if not holds:
        raise SettingsError(f"--{name.replace('_', '-')} must be {rule}; got {value}")


def require_within(name: str, value: float, low: float, high: float) -> None:
    """Refuse a number outside these bounds."""
    require(low <= value <= high, name, f"from {low} to {high}", value)
