"""Doubts about times that only a whole input can settle, or show to be past settling."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.errors import InputError
from cellprint.times import DAY_S
from cellprint_stream.codec.rows import CODES, USABLE, Checked
from cellprint_stream.codec.times import DAY_AND_MONTH
from cellprint_stream.codec.values import as_texts, is_true
from cellprint_stream.files.sources import Rows

_SPREADSHEET_DAYS = (32_874, 55_000)  # 1990 to 2050
_DIGIT_DATES = (19_900_101, 20_501_231)


class DateDoubts:
    """Watches for dates such as 01/02/2024, and for dates written as numbers that pass for seconds in 1970."""

    def __init__(self) -> None:
        self._seen: dict[str, Counter[int]] = {"first": Counter(), "second": Counter(), "third": Counter()}
        self._where = ""
        self._first_ms, self._last_ms = np.inf, -np.inf
        self._fractions = False

    def update(self, rows: Rows, checked: Checked) -> None:
        """Note the times of some rows."""
        ts_ms = checked.rows.ts_ms[checked.faults == USABLE]
        if len(ts_ms):
            self._first_ms, self._last_ms = min(self._first_ms, ts_ms.min()), max(self._last_ms, ts_ms.max())
            self._fractions |= self._last_ms < DAY_S * 1000 and bool((ts_ms % 1000).any())
        unread = np.flatnonzero(checked.faults == CODES["bad_time"])
        if not len(unread):
            return
        parts = pc.extract_regex(as_texts(rows.fields["ts"][0].take(unread)), DAY_AND_MONTH)
        if len(dates := parts.drop_null()):
            row = rows.numbers[unread[is_true(parts.is_valid())][0]]
            self._where = self._where or f"{rows.origin}, row {row}"
            for name, seen in self._seen.items():
                seen.update(dates.field(name).cast(pa.int16()).to_numpy().tolist())

    def settle(self, usable: int) -> bool | None:
        """Return whether the day comes first, or None if the input can be left as it was read.

        A number above 12 is a day. It takes one date in a hundred to tell, so that a stray one misleads nobody.
        """
        self._refuse_numbered_days()
        first, second, third = self._seen.values()
        if first.total() * 100 <= usable:
            return None
        day_first, month_first = (
            sum(seen[day] for day in range(13, 32)) * 100 >= first.total() for seen in (first, second)
        )
        may_be_year_first = max(third) <= 31 and len(third) >= len(first)
        if day_first != month_first and not (day_first and may_be_year_first):
            return day_first
        raise InputError(
            f"{self._where}: the order of day, month and year cannot be told. Give it with --time-format, "
            "such as '%d/%m/%Y %H:%M:%S' or '%m/%d/%Y %H:%M:%S'"
        )

    def _refuse_numbered_days(self) -> None:
        for (least, most), doubtful, name, pattern in (
            (_SPREADSHEET_DAYS, self._fractions, "a spreadsheet's day numbers", "excel"),
            (_DIGIT_DATES, True, "dates such as 20240601", "'%Y%m%d'"),
        ):
            if doubtful and least * 1000 <= self._first_ms <= self._last_ms <= most * 1000:
                raise InputError(
                    f"the times may be {name} or seconds in 1970: give --time-format {pattern} or --time-format s"
                )
