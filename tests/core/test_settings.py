import pytest

from cellprint.errors import SettingsError
from cellprint.settings import Epochs, Settings
from cellprint.times import format_instant, parse_duration, parse_instant, parse_zone


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"window_s": 7 * 3600}, "--window must be a divisor of 24h; got 7h"),
        ({"epsilon": float("nan")}, "--epsilon must be"),
        ({"epsilon": 0}, "--epsilon must be"),
        ({"top_k": 0}, "--top-k must be from 1 to 100; got 0"),
        ({"trace_timeout_s": 0}, "--trace-timeout must be"),
        ({"start_s": parse_instant("2024-06-03")}, "unless --epoch gives a length"),
    ],
)
def test_a_bad_setting_is_named_with_its_rule(values, words):
    with pytest.raises(SettingsError, match=words):
        Settings(**values)


@pytest.mark.parametrize(
    ("epochs", "start"),
    [
        (Epochs(), "2024-02-01T00:00:00Z"),
        (Epochs(7 * 86400), "2024-02-26T00:00:00Z"),
        (Epochs(7 * 86400, parse_instant("2025-01-01T06:00")), "2024-02-28T06:00:00Z"),
    ],
)
def test_an_epoch_starts_at_its_boundary(epochs, start):
    assert format_instant(epochs.start_of(epochs.at(parse_instant("2024-02-29T23:59:59")))) == start


def test_a_time_without_a_zone_is_in_the_zone_given():
    assert parse_instant("2024-06-01T02:00", parse_zone("Europe/Berlin")) == parse_instant("2024-06-01T00:00Z")


@pytest.mark.parametrize("text", ["5", "1.5h", "-1d", "1month", ""])
def test_an_unclear_duration_is_refused(text):
    with pytest.raises(SettingsError, match="whole number followed by"):
        parse_duration(text)
