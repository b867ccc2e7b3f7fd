"""Limits on how often a caller may ask. They protect the server; it is the ledger that protects privacy."""

import math
import threading
from collections import OrderedDict
from collections.abc import Hashable

from cellprint.times import MINUTE_S

MAX_CALLERS = 100_000


class RateLimiter:
    """A token bucket for each caller, which holds a minute's requests. The caller silent longest is dropped first.

    >>> limiter = RateLimiter()
    >>> [limiter.wait_s("ann", per_minute=2, now_s=at_s) for at_s in (0, 0, 0, 30)]
    [0, 0, 30, 0]
    """

    def __init__(self) -> None:
        self._buckets: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()
        self._lock = threading.Lock()

    def wait_s(self, caller: Hashable, per_minute: int, now_s: float) -> int:
        """Count a request and return 0, or else return the seconds until one will be allowed."""
        with self._lock:
            tokens, then_s = self._buckets.pop(caller, (per_minute, now_s))
            tokens = min(per_minute, tokens + max(now_s - then_s, 0) * per_minute / MINUTE_S)
            self._buckets[caller] = (tokens - 1 if tokens >= 1 else tokens, now_s)
            if len(self._buckets) > MAX_CALLERS:
                self._buckets.popitem(last=False)
        return 0 if tokens >= 1 else math.ceil((1 - tokens) * MINUTE_S / per_minute)
