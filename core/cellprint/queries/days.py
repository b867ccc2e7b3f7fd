"""Local days, which are what the budget is kept by.

A window's presence says where devices were at its end. So a window belongs to the local day and hour of its last
second, and to no other: also on days of 23 or 25 hours, and in zones whose hours do not line up with windows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

_DAYS_REMEMBERED = 1024


@dataclass(frozen=True)
class Calendar:
    """Windows of `window_s`, aligned in UTC, as seen from a time zone.

    >>> berlin = Calendar(ZoneInfo("Europe/Berlin"), 3600)
    >>> len(berlin.windows(date(2024, 3, 31))), len(berlin.by_hour(date(2024, 10, 27))[2])
    (23, 2)
    """

    zone: ZoneInfo
    window_s: int

    def day_of(self, window_start_s: int) -> date:
        """Return the day that a window belongs to."""
        return self._last_second(window_start_s).date()

    def windows(self, day: date) -> range:
        """Return the starts of a day's windows."""
        first_s, next_s = (self.midnight_s(one) // self.window_s * self.window_s for one in (day, day + timedelta(1)))
        return range(first_s, next_s, self.window_s)

    def by_hour(self, day: date) -> Mapping[int, tuple[int, ...]]:
        """Return the starts of a day's windows by clock hour. An hour in which no window ends is left out."""
        return _by_hour(self, day)

    def midnight_s(self, day: date) -> int:
        """Return a day's first second."""
        return int(datetime.combine(day, time(), self.zone).timestamp())

    def _last_second(self, window_start_s: int) -> datetime:
        return datetime.fromtimestamp(window_start_s + self.window_s - 1, self.zone)


@lru_cache(maxsize=_DAYS_REMEMBERED)
def _by_hour(calendar: Calendar, day: date) -> Mapping[int, tuple[int, ...]]:
    hours: dict[int, list[int]] = {}
    for start_s in calendar.windows(day):
        hours.setdefault(calendar._last_second(start_s).hour, []).append(start_s)
    return {hour: tuple(starts) for hour, starts in hours.items()}
