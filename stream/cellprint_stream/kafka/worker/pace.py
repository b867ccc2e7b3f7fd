"""A worker's timing. None of it changes a result. Importing this loads no numeric library."""

from dataclasses import dataclass

from cellprint.settings import Settings, require

LEAD_WINDOWS = 24


@dataclass(frozen=True)
class Pace:
    """`max_lead_s` is in event time, and the rest in wall time."""

    checkpoint_s: int = 10
    idle_timeout_s: int = 30
    session_timeout_s: int = 6
    max_lead_s: int | None = None

    def __post_init__(self) -> None:
        for option, seconds, most in (
            ("checkpoint-every", self.checkpoint_s, 86_400),
            ("idle-timeout", self.idle_timeout_s, 86_400),
            ("session-timeout", self.session_timeout_s, 1800),
        ):
            require(1 <= seconds <= most, option, f"from 1s to {most}s", f"{seconds}s")

    def lead_s(self, settings: Settings) -> int:
        """Return how far a partition may run ahead of the slowest, which bounds the Publisher's open windows."""
        return LEAD_WINDOWS * settings.window_s if self.max_lead_s is None else self.max_lead_s
