import math
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellprint.errors import SettingsError
from cellprint_stream.codec.layout import Layout
from cellprint_stream.codec.times import read_times
from tests.support.reading import NOON_MS


def times(*values, **layout):
    return [None if math.isnan(ms) else ms for ms in read_times(pa.array(values), Layout(**layout)).ms.tolist()]


@pytest.mark.parametrize(
    "value",
    [
        1717243200, 1717243200.0, 1717243200000, 1717243200000000, 1717243200000000000, 20240601140000, "1717243200",
        "1717243200,0", " 1717243200000 ", "20240601140000", "2024-06-01T12:00:00Z", "2024-06-01t12:00:00z",
        "2024-06-01 14:00", "2024-06-01T07:00:00-05:00", "2024-06-01 13:00:00+01", "2024-06-01 17:30:00 +0530",
        "2024-06-01 12:00:00 UTC", "2024-06-01 14:00:00 +0200 UTC", "20240601T120000Z", "2024/6/1 14:00:00",
        "01.06.2024 14:00", "1 Jun 2024 14:00", "June 1, 2024 2:00 PM", "01-JUN-24 02.00.00 PM",
        "Sat, 01 Jun 2024 12:00:00 GMT", "2024-06-01T14:00+02:00[Europe/Berlin]", datetime(2024, 6, 1, 12, tzinfo=UTC),
        datetime.fromisoformat("2024-06-01 14:00"),
    ],
)  # fmt: skip
def test_every_spelling_of_an_instant_is_the_same_time(value):
    assert times(value, timezone="Europe/Berlin") == [NOON_MS]


@pytest.mark.parametrize(
    "value",
    [
        "01/06/2024 12:00", "2024-02-30 12:00", "2024-06-01 25:00", "2024-06-01 12:00 EST", "1969-12-31", "2200-01-02",
        "1.71724E+09", "202406011200", "240601120000", "20240230120000", "20241301120000", "soon", "", -1, math.inf,
        1e300, "9999-12-31T23:59:59-23:00", "0001-01-01",
    ],
)  # fmt: skip
def test_what_is_doubtful_or_out_of_range_is_no_time(value):
    assert times(value, timezone="Europe/Berlin") == [None]


def test_one_column_may_mix_spellings():
    mixed = ("2024-06-01T12:00Z", "1717243200", None, "2024-06-01 14:00", "?")
    assert times(*mixed, timezone="Europe/Berlin") == [NOON_MS, NOON_MS, None, NOON_MS, None]


def test_repeated_hour_is_read_as_its_first_pass_and_skipped_hour_as_if_clocks_were_unmoved():
    read = read_times(pa.array(["2024-10-27 02:30", "2024-03-31 02:30"]), Layout(timezone="Europe/Berlin"))
    assert read.ms.tolist() == times("2024-10-27T00:30Z", "2024-03-31T01:30Z")
    assert read.repeat_ms.tolist() == [3_600_000, 0]


@pytest.mark.parametrize(
    ("value", "time_format"),
    [
        ("01/06/2024 14:00", "%d/%m/%Y %H:%M"), ("06/01/24 02:00:00.000 PM", "%m/%d/%y %I:%M:%S.%f %p"),
        ("01/06/2024 13:00 +0100", "%d/%m/%Y %H:%M %z"), (202406011400, "%Y%m%d%H%M"), ("45444,5833333", "excel"),
        ("1717243200000", "ms"),
    ],
)  # fmt: skip
def test_time_format_settles_the_reading(value, time_format):
    assert times(value, None, time_format=time_format, timezone="Europe/Berlin") == [NOON_MS, None]


@pytest.mark.parametrize("time_format", ["dd/MM/yyyy", "%Q"])
def test_bad_time_format_is_refused(time_format):
    with pytest.raises(SettingsError, match="--time-format"):
        times("01/06/2024", time_format=time_format)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.integers(631_152_000_000_000, 7_258_000_000_000_000),
    st.sampled_from(["UTC", "Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Asia/Kathmandu"]),
)
def test_quick_and_slow_readings_agree_with_the_standard_library(micros, zone):
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    moment = (epoch + timedelta(microseconds=micros)).astimezone(ZoneInfo(zone)).replace(fold=0)
    expected = (moment - epoch) // timedelta(milliseconds=1)
    for text in (moment.isoformat(), moment.replace(tzinfo=None).isoformat(" ")):
        assert times(text, timezone=zone) == [expected]
        assert times(text, "?", timezone=zone) == [expected, None]
    assert times(micros / 1e6) == times(micros // 1000) == times(micros) == [micros // 1000]
