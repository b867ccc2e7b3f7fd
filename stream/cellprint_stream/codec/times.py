"""Event times as feeds write them, turned into epoch milliseconds. A value that is no time becomes NaN.

A number's size gives its unit, since the plausible years of one unit are absurd in the next. A clock time without an
offset is in the layout's zone. If daylight saving repeats it, it is the first of the two; if daylight saving skips
it, the clock is taken not to have been moved yet.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.arrays import Bools, Floats, Int64s, Texts
from cellprint.errors import SettingsError
from cellprint.feed.events import MAX_TS_MS
from cellprint.times import DAY_S, parse_zone
from cellprint_stream.codec.layout import EPOCH_UNITS_MS, SPREADSHEET_DAYS, Layout
from cellprint_stream.codec.values import as_numbers, as_texts, is_true

if TYPE_CHECKING:
    import duckdb

DAY_AND_MONTH = r"^(?P<first>[0-9]{1,2})[/-](?P<second>[0-9]{1,2})[/-](?P<third>[0-9]{2,4})"
"""A date whose first two numbers may be the day and the month in either order."""

_DAY_MS = DAY_S * 1000
_QUARTER_HOUR_MS = 900_000
_YEAR_1990_MS = 631_152_000_000
_SPREADSHEET_1970 = 25_569
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SPELLED = re.compile(
    r"(?:[A-Z]{3,9},? )??(?P<a>\d{4}|\d\d?|[A-Z]{3,9})(?P<mark>[-/. ]) ?(?P<b>\d\d?|[A-Z]{3,9})[-/., ] ?(?P<c>\d{1,4})"
    r"(?:[T, ]+(?P<hour>\d\d?)(?P<rest>(?:[:.]\d\d){1,2})(?P<fraction>[.,]\d+)?\s?(?P<half>[AP]M)?"
    r" ?(?P<utc>Z|UTC|GMT)?(?P<offset>[+-]\d\d(?::?\d\d)?)?(?: ?UTC|\[[\w/+-]+\])?)?",
    re.ASCII,
)


@dataclass(frozen=True)
class Times:
    """Epoch milliseconds, which of them were `local` clock times, and when daylight saving repeats those."""

    ms: Floats
    local: Bools
    repeat_ms: Int64s
    """How much later the clocks show this time again, or 0."""


def read_times(column: pa.Array, layout: Layout, day_first: bool | None = None) -> Times:
    """Read a column of timestamps, numbers or text. `day_first` settles dates such as 01/02/2024.

    >>> read_times(pa.array(["1717243200", "2024-06-01 14:00", "soon"]), Layout(timezone="Europe/Berlin")).ms.tolist()
    [1717243200000.0, 1717243200000.0, nan]
    """
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        ms, local = _from_timestamps(column)
    elif layout.time_format and "%" in layout.time_format:
        ms, local = _from_pattern(as_texts(column), layout.time_format)
    elif pa.types.is_string(column.type) and layout.time_format is None:
        ms, local = _from_texts(as_texts(column), day_first)
    else:
        ms, local = _from_numbers(as_numbers(column), layout.time_format)
    repeat_ms = np.zeros(len(ms), np.int64)
    if layout.timezone != "UTC":
        rows = np.flatnonzero(local & (ms > -_DAY_MS) & (ms < MAX_TS_MS + _DAY_MS))
        ms[rows], repeat_ms[rows] = _to_utc(ms[rows], layout.timezone)
    return Times(np.where((ms >= 0) & (ms < MAX_TS_MS), ms, np.nan), local, repeat_ms)


def _from_timestamps(column: pa.Array) -> tuple[Floats, Bools]:
    column = column.cast(pa.timestamp("s")) if pa.types.is_date(column.type) else column
    stamps = column.cast(pa.timestamp(column.type.unit)).to_numpy(zero_copy_only=False)
    ms = np.where(np.isnat(stamps), np.nan, stamps.astype("datetime64[ms]").view(np.int64))
    return ms, np.full(len(ms), column.type.tz is None)


@np.errstate(all="ignore")
def _from_numbers(numbers: Floats, unit: str | None) -> tuple[Floats, Bools]:
    if unit == SPREADSHEET_DAYS:
        return np.round((numbers - _SPREADSHEET_1970) * DAY_S) * 1000, np.ones(len(numbers), np.bool_)
    local = np.zeros(len(numbers), np.bool_)
    if unit is not None:
        return _scaled(numbers, EPOCH_UNITS_MS[unit]), local
    ms = _scaled(numbers, 1000)
    if (ms >= MAX_TS_MS).any():
        for size_ms in (1, 1e-3, 1e-6):
            rows = (numbers >= _YEAR_1990_MS / size_ms) & (numbers < MAX_TS_MS / size_ms)
            ms[rows] = _scaled(numbers[rows], size_ms)
        local = (numbers >= 1970e10) & (numbers < 2200e10)
        ms[local] = _from_digits(numbers[local])
    return ms, local


def _scaled(numbers: Floats, size_ms: float) -> Floats:
    """Round down to the millisecond, as text is, once a float's error of under half a microsecond is removed."""
    if size_ms <= 1:
        return np.floor(numbers / round(1 / size_ms))
    whole = np.floor(numbers)
    return whole * size_ms + np.floor(np.round((numbers - whole) * size_ms, 3))


def _from_digits(numbers: Floats) -> Floats:
    """Read yyyyMMddHHmmss."""
    digits = numbers.astype(np.int64)
    month, day, hour, minute, second = (digits // 10**power % 100 for power in (8, 6, 4, 2, 0))
    months = ((digits // 10**10 - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    real = (days.astype("datetime64[M]") == months) & (month >= 1) & (month <= 12)
    seconds = days.view(np.int64) * DAY_S + hour * 3600 + minute * 60 + second
    return np.where(real & (hour < 24) & (minute < 60) & (second < 60), _scaled(seconds + numbers % 1, 1000), np.nan)


def _from_texts(texts: Texts, day_first: bool | None) -> tuple[Floats, Bools]:
    for zone in ("UTC", None):
        with suppress(pa.ArrowInvalid):
            # A cast that fails is slow, so the first few values go ahead.
            texts[:8].cast(pa.timestamp("ns", zone))
            return _from_timestamps(texts.cast(pa.timestamp("ns", zone)))
    numbers = as_numbers(texts)
    ms, local = _from_numbers(numbers, None)
    if not pc.all(pc.ascii_is_decimal(texts), min_count=0).as_py():
        ms[is_true(pc.match_substring_regex(texts, r"^[0-9]([.,][0-9]{1,8})?[eE]"))] = np.nan  # digits were lost
    rows = np.flatnonzero(np.isnan(numbers) & is_true(texts.is_valid()))
    distinct = texts.take(rows).dictionary_encode()
    read = np.array([_from_text(text, day_first) for text in distinct.dictionary.to_pylist()]).reshape(-1, 2)
    ms[rows], local[rows] = read[distinct.indices.to_numpy()].T
    return ms, local


def _from_text(text: str, day_first: bool | None) -> tuple[float, bool]:
    try:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = datetime.fromisoformat(_as_iso(text[:80].upper(), day_first))
    except ValueError:
        return np.nan, False
    local = moment.tzinfo is None
    return ((moment.replace(tzinfo=UTC) if local else moment) - _EPOCH) // timedelta(milliseconds=1), local


def _as_iso(text: str, day_first: bool | None) -> str:
    """Respell a date and time as ISO 8601, if it has only one reading.

    >>> _as_iso("JUN 1, 2024 2:05 PM", None), _as_iso("1.6.24 14:05:09 +0200", None)
    ('2024-06-01T14:05', '2024-06-01T14:05:09+0200')
    """
    found = _SPELLED.fullmatch(text.replace("\u202f", " "))
    if not found:
        raise ValueError("no known spelling")
    date = _iso_date(found["a"], found["b"], found["c"], True if found["mark"] == "." else day_first)
    if not found["hour"]:
        return date
    hour = int(found["hour"])
    if found["half"] and hour <= 12:
        hour = hour % 12 + 12 * (found["half"] == "PM")
    offset = found["offset"] or ("Z" if found["utc"] or text.endswith("UTC") else "")
    return f"{date}T{hour:02}{found['rest'].replace('.', ':')}{found['fraction'] or ''}{offset}"


def _iso_date(first: str, second: str, third: str, day_first: bool | None) -> str:
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif first.isalpha() or (second.isdigit() and day_first is False):
        month, day, year = first, second, third
    elif second.isalpha() or day_first:
        day, month, year = first, second, third
    else:
        raise ValueError("day and month in either order")
    if len(year) == 2:
        year = ("19" if year >= "70" else "20") + year
    return f"{year}-{int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1:02}-{int(day):02}"


@cache
def _database() -> "duckdb.DuckDBPyConnection":
    import duckdb

    database = duckdb.connect(config={"threads": 1, "enable_external_access": False})
    database.execute("SET GLOBAL TimeZone = 'UTC'")
    return database


def _from_pattern(texts: Texts, pattern: str) -> tuple[Floats, Bools]:
    """DuckDB's strptime refuses 30 February and knows %f, unlike Arrow's, and is far quicker than Python's."""
    import duckdb

    with _database().cursor() as cursor:
        try:
            cursor.register("texts", pa.table({"text": texts}))
            read = cursor.sql("SELECT try(try_strptime(text, ?)) FROM texts", params=[pattern]).to_arrow_table()
        except duckdb.Error as error:
            raise SettingsError(f"--time-format is not a strptime pattern: {str(error).splitlines()[0]}") from None
    return _from_timestamps(read[0].combine_chunks())


def _to_utc(local_ms: Floats, timezone: str) -> tuple[Floats, Floats]:
    quarters = pa.array((local_ms // _QUARTER_HOUR_MS).astype(np.int64)).dictionary_encode()
    offsets = np.array([_offsets_ms(timezone, quarter) for quarter in quarters.dictionary.to_pylist()]).reshape(-1, 2)
    first, second = offsets[quarters.indices.to_numpy()].T
    return local_ms - first, np.maximum(first - second, 0)


@lru_cache(maxsize=1 << 16)
def _offsets_ms(timezone: str, quarter: int) -> tuple[float, ...]:
    """The zone's offset the first and the second time that its clocks show this quarter of an hour."""
    clock = _EPOCH + timedelta(milliseconds=quarter * _QUARTER_HOUR_MS)
    moments = (clock.replace(tzinfo=parse_zone(timezone), fold=fold) for fold in (0, 1))
    return tuple((clock - moment) / timedelta(milliseconds=1) for moment in moments)
