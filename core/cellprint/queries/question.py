"""From an analyst's clauses to the one question that they ask, however they are ordered, repeated or spelt."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from cellprint.errors import CellprintError
from cellprint.queries.days import Calendar
from cellprint.times import format_duration

DEFAULT_DAYS = 30
MAX_DAYS = 366

AREA, HOUR, AT_HOME, NOT_AT_HOME, DATE_RANGE = "AREA", "TIME_HOUROFDAY", "AT_HOME", "NOT_AT_HOME", "DATE_RANGE"
_DAY_PARTS: Mapping[str, Callable[[date], int]] = {
    "TIME_DAYOFWEEK": lambda day: day.isoweekday() % 7 + 1,
    "TIME_DAYOFMONTH": lambda day: day.day,
    "TIME_MONTHOFYEAR": lambda day: day.month,
    "TIME_YEAR": lambda day: day.year,
}


class QuestionError(CellprintError):
    """A request asks nothing that can be answered. The reason follows from the request and public facts alone."""


@dataclass(frozen=True)
class Clause:
    """A condition. `values` are hours or parts of a date, positions in the grid, or a range of day ordinals."""

    type: str
    values: frozenset[int] | range = frozenset()


@dataclass(frozen=True)
class Question:
    """How many devices were, in one of these `hours` of some day, in one of `hexagons`, and at home or not?

    `hours` maps each day, in order, to a mask with bit h set for the hour from h o'clock. None means no condition.
    """

    hours: Mapping[date, int]
    hexagons: tuple[int, ...] | None = None
    at_home: bool | None = None

    @property
    def days(self) -> list[date]:
        """The days that the answer depends on, each of which is charged for it."""
        return list(self.hours)

    def digest(self, kind: str) -> str:
        """Return the name under which the answer of this `kind` is stored."""
        hours = [(day.isoformat(), mask) for day, mask in self.hours.items()]
        return hashlib.sha256(repr((kind, hours, self.hexagons, self.at_home)).encode()).hexdigest()


def resolve(clauses: Sequence[Clause], held: Sequence[date], calendar: Calendar, hexagons: int) -> Question:
    """Return what the clauses ask, taken together, about the complete days that are `held`, in order.

    Whatever selects nothing more (an hour that a day lacks, an area that is the whole grid) leaves no trace.
    """
    asked = _meeting(clauses, HOUR, range(24))
    masks = {day: sum(1 << hour for hour in calendar.by_hour(day) if hour in asked) for day in _days(clauses, held)}
    if not any(masks.values()):
        raise QuestionError(f"no window of {format_duration(calendar.window_s)} ends in those hours on those days")
    return Question({day: mask for day, mask in masks.items() if mask}, _area(clauses, hexagons), _at_home(clauses))


def _meeting(clauses: Sequence[Clause], kind: str, values: Iterable[int]) -> set[int]:
    """Return the values that every clause of this kind allows."""
    conditions = [clause.values for clause in clauses if clause.type == kind]
    return {value for value in values if all(value in allowed for allowed in conditions)}


def _days(clauses: Sequence[Clause], held: Sequence[date]) -> list[date]:
    if not held:
        raise QuestionError("no complete day is held yet")
    ranged = any(clause.type == DATE_RANGE for clause in clauses)
    days = list(held if ranged else held[-DEFAULT_DAYS:])
    for clause in clauses:
        if part := date.toordinal if clause.type == DATE_RANGE else _DAY_PARTS.get(clause.type):
            days = [day for day in days if part(day) in clause.values]
    if not days:
        hint = "" if ranged else f"; without a DATE_RANGE clause only the last {DEFAULT_DAYS} are looked at"
        raise QuestionError(f"no complete day meets the clauses: days are held from {held[0]} to {held[-1]}{hint}")
    if len(days) > MAX_DAYS:
        raise QuestionError(f"a question may cover {MAX_DAYS} days; this one covers {len(days)}")
    return days


def _area(clauses: Sequence[Clause], hexagons: int) -> tuple[int, ...] | None:
    first = next((clause.values for clause in clauses if clause.type == AREA), None)
    if first is None:
        return None
    area = _meeting(clauses, AREA, first)
    if not area:
        raise QuestionError("no hexagon of the grid lies in every AREA clause; GET /grid lists them")
    return None if len(area) == hexagons else tuple(sorted(area))


def _at_home(clauses: Sequence[Clause]) -> bool | None:
    wanted = {clause.type == AT_HOME for clause in clauses if clause.type in (AT_HOME, NOT_AT_HOME)}
    if len(wanted) > 1:
        raise QuestionError("AT_HOME and NOT_AT_HOME exclude each other")
    return wanted.pop() if wanted else None
