import pytest

from cellprint.errors import SettingsError
from cellprint.queries.levels import COSTS, SHARES, format_per_level, parse_per_level, require_affordable, to_micro


@pytest.mark.parametrize("text", ["", "1,2", "1,2,3,4", "0,1,1", "-1,1,1", "nan,1,1", "inf,1,1", "1e-7,1,1", "a,b,c",
                                  "0.0000015,1,1", "1e999999999,1,1"])  # fmt: skip
def test_unusable_levels_are_refused_with_an_example(text):
    with pytest.raises(SettingsError, match=r"such as 0\.1,0\.3,0\.6"):
        parse_per_level(text)


def test_levels_survive_being_written():
    levels = {"low": 1, "medium": 10_000_000, "high": 10**12}
    assert parse_per_level(format_per_level(levels)) == levels


def test_decimal_epsilons_are_exact():
    assert all(to_micro(micro / 1e6) == micro for micro in range(1, 1_000_000, 37))


def test_a_cost_above_its_share_is_refused():
    with pytest.raises(SettingsError, match="--costs must not exceed --shares"):
        require_affordable(costs=SHARES, shares=COSTS)
