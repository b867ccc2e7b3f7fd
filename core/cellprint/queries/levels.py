"""Clearance levels and what they may spend. Importing this loads no numeric library.

Budgets are whole numbers of millionths of epsilon, in names that end in `_micro`, so that sums are exact.
"""

from collections.abc import Mapping
from decimal import Decimal
from typing import TypeAlias

from cellprint.errors import SettingsError

MILLION = 1_000_000
MAX_EPSILON = 1_000_000
LEVELS = ("low", "medium", "high")

PerLevel: TypeAlias = Mapping[str, int]
"""Millionths of epsilon for each level."""

SHARES: PerLevel = {"low": 100_000, "medium": 300_000, "high": 600_000}
"""What all the keys of a level may spend together on one day of data."""
COSTS: PerLevel = {"low": 5_000, "medium": 20_000, "high": 50_000}
"""What one answer costs on each of its days, unless it asks for less."""


def to_micro(epsilon: float) -> int:
    """Return the whole millionths in an epsilon as it is written in decimal.

    >>> to_micro(0.29), to_micro(0.0000019)
    (290000, 1)
    """
    return int(Decimal(repr(epsilon)) * MILLION)


def parse_per_level(text: str) -> PerLevel:
    """Read three epsilons, from low to high.

    >>> parse_per_level("0.1, 0.3, 0.6") == SHARES
    True
    """
    try:
        amounts = [Decimal(part) * MILLION for part in text.split(",")]
        if len(amounts) == len(LEVELS) and all(1 <= one <= MAX_EPSILON * MILLION and one % 1 == 0 for one in amounts):
            return dict(zip(LEVELS, map(int, amounts), strict=True))
    except ArithmeticError:
        pass
    rule = f"three epsilons for low, medium and high, from 0.000001 to {MAX_EPSILON} and with at most six decimals"
    raise SettingsError(f"give {rule}, such as {format_per_level(SHARES)}; got {text!r}")


def format_micro(micro: int) -> str:
    """Write millionths as a plain decimal.

    >>> format_micro(5_000), format_micro(20 * MILLION)
    ('0.005', '20')
    """
    return f"{Decimal(micro) / MILLION:f}"


def format_per_level(amounts: PerLevel) -> str:
    """Write what `parse_per_level` reads."""
    return ",".join(format_micro(amounts[level]) for level in LEVELS)


def require_affordable(costs: PerLevel, shares: PerLevel) -> None:
    """Refuse a level whose whole share would not pay for one answer."""
    if any(costs[level] > shares[level] for level in LEVELS):
        got = f"{format_per_level(costs)} against {format_per_level(shares)}"
        raise SettingsError(f"--costs must not exceed --shares at any level; got {got}")
