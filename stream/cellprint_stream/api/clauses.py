"""The clauses of a request, as JSON. The first seven are those of Navarro, Bekce and Tortamis's query API."""

from collections.abc import Iterable
from datetime import date
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt, model_validator

from cellprint.queries.areas import Areas
from cellprint.queries.question import Clause

MAX_CLAUSES = 64
MAX_HEXAGONS = 20_000
_MAX_TIMES = 400

H3_PATTERN = "[0-9a-fA-F]{15}"
_Hexagon: TypeAlias = Annotated[str, Field(pattern=f"^{H3_PATTERN}$")] | tuple[StrictInt, StrictInt]


def _iso_date(value: object) -> date:
    """Read only ISO 8601 dates: pydantic would take 20240601 for epoch seconds."""
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("a date is written like 2024-06-01") from None


_Date: TypeAlias = Annotated[date, BeforeValidator(_iso_date)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Area(_Strict):
    """In one of these hexagons: H3 indexes at the grid's resolution or coarser, or [x, y] pairs as in GET /grid."""

    type: Literal["AREA"]
    hexagons: list[_Hexagon] = Field(min_length=1, max_length=MAX_HEXAGONS, fail_fast=True)


class HourOfDay(_Strict):
    """In one of these hours, from 0 to 23."""

    type: Literal["TIME_HOUROFDAY"]
    times: list[Annotated[StrictInt, Field(ge=0, le=23)]] = Field(min_length=1, max_length=_MAX_TIMES)


class DayOfWeek(_Strict):
    """On one of these days of the week: 1 is Sunday and 7 is Saturday."""

    type: Literal["TIME_DAYOFWEEK"]
    times: list[Annotated[StrictInt, Field(ge=1, le=7)]] = Field(min_length=1, max_length=_MAX_TIMES)


class DayOfMonth(_Strict):
    """On one of these days of the month."""

    type: Literal["TIME_DAYOFMONTH"]
    times: list[Annotated[StrictInt, Field(ge=1, le=31)]] = Field(min_length=1, max_length=_MAX_TIMES)


class MonthOfYear(_Strict):
    """In one of these months: 1 is January."""

    type: Literal["TIME_MONTHOFYEAR"]
    times: list[Annotated[StrictInt, Field(ge=1, le=12)]] = Field(min_length=1, max_length=_MAX_TIMES)


class Year(_Strict):
    """In one of these years."""

    type: Literal["TIME_YEAR"]
    times: list[Annotated[StrictInt, Field(ge=1970, le=2200)]] = Field(min_length=1, max_length=_MAX_TIMES)


class Home(_Strict):
    """In the home's hexagon or one that touches it, or else outside those. A device with no known home is neither."""

    type: Literal["AT_HOME", "NOT_AT_HOME"]


class DateRange(_Strict):
    """From one local day to another, both included. Without this clause, the last 30 days held are looked at."""

    type: Literal["DATE_RANGE"]
    first: _Date = Field(default=date.min, alias="from")
    last: _Date = Field(default=date.max, alias="to")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.first > self.last:
            raise ValueError("`from` must not be after `to`")
        return self


_OfDays: TypeAlias = DayOfWeek | DayOfMonth | MonthOfYear | Year | DateRange
DayClause: TypeAlias = Annotated[_OfDays, Field(discriminator="type")]
AnyClause: TypeAlias = Annotated[Area | HourOfDay | Home | _OfDays, Field(discriminator="type")]


def understand(clauses: Iterable[AnyClause], areas: Areas) -> list[Clause]:
    """Turn a request's clauses into the library's."""
    return [Clause(clause.type, _values(clause, areas)) for clause in clauses]


def _values(clause: AnyClause, areas: Areas) -> frozenset[int] | range:
    if isinstance(clause, Area):
        return areas.positions(clause.hexagons)
    if isinstance(clause, DateRange):
        return range(clause.first.toordinal(), clause.last.toordinal() + 1)
    return frozenset() if isinstance(clause, Home) else frozenset(clause.times)
