"""Doubts about times that only a whole input can settle, or show to be past settling."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.errors import InputError
from cellprint.times import DAY_S
from cellprint_stream.codec.rows import CODES, USABLE, Checked
from cellprint_stream.codec.times import DAY_AND_MONTH
from cellprint_stream.codec.values import as_texts
from cellprint_stream.files.sources import Rows

_SPREADSHEET_DAYS = (32_874, 55_000)  # 1990 to 2050
_DIGIT_DATES = (19_900_101, 20_501_231)


class DateDoubts:
    """Watches for dates such as 01/02/2024, and for dates written as numbers that pass for seconds in 1970."""

    def __init__(self) -> None:
        self._dates = 0
        self._largest = {"first": 0, "second": 0}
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
            self._dates += len(dates)
            self._where = (
                self._where or f"{rows.origin}, row {rows.numbers[unread[pc.index(parts.is_valid(), True).as_py()]]}"
            )
            for name, largest in self._largest.items():
                numbers = dates.field(name).cast(pa.int8()).to_numpy()
                self._largest[name] = max(largest, int(numbers[numbers <= 31].max(initial=0)))

    def settle(self, usable: int) -> bool | None:
        """Return whether the day comes first, or None if the input can be left as it was read."""
        self._refuse_numbered_days()
        day_first, month_first = (largest > 12 for largest in self._largest.values())
        if day_first != month_first:
            return day_first
        if self._dates * 100 <= usable:
            return None
        raise InputError(
            f"{self._where}: the dates may have the day or the month first. Say which with --time-format, "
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
