from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pytest

from cellprint.queries.days import Calendar

ZONES = ["UTC", "Europe/Berlin", "Asia/Kathmandu", "Australia/Lord_Howe", "America/Havana", "America/Santiago"]


@pytest.mark.parametrize("zone", [*ZONES, "Pacific/Apia"])
@pytest.mark.parametrize("window_s", [1200, 3600, 5400, 86400])
def test_every_window_belongs_to_exactly_one_day(zone, window_s):
    """In 2011 these zones changed their clocks at midnight, by half an hour, or by a whole day."""
    calendar, next_s = Calendar(ZoneInfo(zone), window_s), None
    for day in (date(2011, 1, 1) + timedelta(later) for later in range(370)):
        windows = calendar.windows(day)
        assert next_s in (None, windows.start)
        assert {calendar.day_of(start_s) for start_s in windows} <= {day}
        next_s = windows.stop


def test_an_hour_that_the_clocks_skip_has_no_window():
    assert 2 not in Calendar(ZoneInfo("Europe/Berlin"), 3600).by_hour(date(2024, 3, 31))
