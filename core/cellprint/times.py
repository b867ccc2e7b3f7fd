"""Durations and instants as users write them. Names ending in `_s` are seconds, and in `_ms` milliseconds."""

import re
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cellprint.errors import SettingsError

MINUTE_S = 60
HOUR_S = 3600
DAY_S = 24 * HOUR_S
WEEK_S = 7 * DAY_S

_UNITS_S = {"w": WEEK_S, "d": DAY_S, "h": HOUR_S, "m": MINUTE_S, "s": 1}


def parse_duration(text: str) -> int:
    """Return the seconds in a whole number followed by s, m, h, d or w.

    >>> parse_duration("90m")
    5400
    """
    if text.strip() == "0":
        return 0
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*([smhdw])\s*", text)
    if not found:
        raise SettingsError(f"a duration is a whole number followed by s, m, h, d or w, such as 90m; got {text!r}")
    return int(found[1]) * _UNITS_S[found[2]]


def format_duration(seconds: int) -> str:
    """Write seconds in the largest unit that divides them.

    >>> format_duration(5400), format_duration(WEEK_S)
    ('90m', '1w')
    """
    unit = next(unit for unit, size in _UNITS_S.items() if seconds % size == 0) if seconds else "s"
    return f"{seconds // _UNITS_S[unit]}{unit}"


def parse_zone(name: str) -> ZoneInfo:
    """Return the time zone with this IANA name."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise SettingsError(f"--timezone must be an IANA name such as Europe/Berlin; got {name!r}") from None


def parse_instant(text: str, zone: tzinfo = UTC) -> int:
    """Return the epoch seconds of ISO 8601 text, read in `zone` if it names none, or of epoch seconds.

    >>> parse_instant("2024-06-01")
    1717200000
    """
    if re.fullmatch(r"0|[0-9]{9,10}", text):
        return int(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise SettingsError(f"a time is ISO 8601, such as 2024-06-01 or 2024-06-01T12:00Z; got {text!r}") from None
    return int((moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp())


def format_instant(at_s: int) -> str:
    """Write epoch seconds as ISO 8601 in UTC.

    >>> format_instant(1717200000)
    '2024-06-01T00:00:00Z'
    """
    return datetime.fromtimestamp(at_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
