"""What Kafka commands log. Client libraries are silenced: they quote records, and flood the log in an outage."""

import logging
import time

log = logging.getLogger("cellprint_stream")

_CLIENTS = ("aiokafka", "asyncio", "faust", "kafka", "mode", f"{__package__}.worker.app")
"""Faust's services log under the name of the module that subclasses them."""
_REMINDER_S = 60
_BLIP_S = 2
_NOTICE_S = 600


def quieten_clients() -> None:
    """Stop the client libraries from logging."""
    for name in _CLIENTS:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


def log_to_stderr() -> None:
    """Write our log lines to standard error, with the time in UTC."""
    formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    formatter.converter = time.gmtime
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


class Notices:
    """Warnings about a state of affairs that may last. Each is logged at most once in ten minutes."""

    def __init__(self) -> None:
        self._told: dict[str, float] = {}

    def warn(self, message: str) -> None:
        """Log a warning, unless it was logged lately."""
        now = time.monotonic()
        if message not in self._told or now - self._told[message] >= _NOTICE_S:
            log.warning("%s", message)
            self._told[message] = now


class Outage:
    """Tells of trouble with one activity: a line once it has lasted, one a minute after that, and one at its end."""

    def __init__(self, activity: str) -> None:
        self._activity = activity
        self._since: float | None = None
        self._told: float | None = None

    @property
    def lasted_s(self) -> float:
        """How long the present outage has lasted; 0 if there is none."""
        return 0.0 if self._since is None else time.monotonic() - self._since

    def failed(self, cause: str) -> None:
        """Note an attempt that failed and will be repeated."""
        now = time.monotonic()
        self._since = self._since or now
        if self.lasted_s >= _BLIP_S and (self._told is None or now - self._told >= _REMINDER_S):
            log.warning("cannot %s (%s) for %.0f s; retrying", self._activity, cause, self.lasted_s)
            self._told = now

    def over(self) -> None:
        """Note an attempt that worked."""
        if self._told is not None:
            log.info("can %s again after %.0f s", self._activity, self.lasted_s)
        self._since = self._told = None
