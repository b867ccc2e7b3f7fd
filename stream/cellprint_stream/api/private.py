"""The routes that need a key: those that spend the budget, or show it."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query
from pydantic import BaseModel, ConfigDict, Field

from cellprint.queries.flows import MAX_ZONES, between_zones
from cellprint.queries.levels import MAX_EPSILON, MILLION, to_micro
from cellprint.queries.noise import answer_error95, noise_floor, shown
from cellprint_stream.api.access import Analyst, TheCurator, problems
from cellprint_stream.api.clauses import MAX_CLAUSES, AnyClause, DayClause, understand
from cellprint_stream.api.curator import Curator
from cellprint_stream.api.ledger import Order
from cellprint_stream.api.replies import Budget, Count, DayBudget, DryRun, Flows

router = APIRouter(tags=["With a key"], responses=problems(400, 401, 403, 413, 422, 429, 503))

_EXAMPLE = [{"type": "NOT_AT_HOME"}, {"type": "TIME_HOUROFDAY", "times": [23, 0, 1]}]


class Spending(BaseModel):
    """A misspelt `dry_run` or `epsilon` would spend budget that cannot be had back, so unknown names are refused."""

    model_config = ConfigDict(extra="forbid")

    epsilon: float | None = Field(None, ge=1 / MILLION, le=MAX_EPSILON, description="Spend less than the level's cost.")
    dry_run: bool = Field(False, description="Show the cost and the error, and spend nothing.")

    @property
    def micro(self) -> int | None:
        """The epsilon that was asked for, rounded down to millionths."""
        return None if self.epsilon is None else to_micro(self.epsilon)


class Night(Spending):
    """Which table of flows is wanted."""

    hour: int = Field(0, ge=0, le=23, description="Positions are those at the end of this hour: 0 gives 01:00.")
    zones: int = Field(MAX_ZONES, ge=2, le=MAX_ZONES, description="The most zones to divide the grid into.")


@router.post("/query")
def query(
    clauses: Annotated[list[AnyClause], Body(max_length=MAX_CLAUSES, examples=[_EXAMPLE])],
    spending: Annotated[Spending, Query()],
    key: Analyst,
    curator: TheCurator,
) -> Count | DryRun:
    """Count the distinct devices that met all the clauses at once, in at least one window."""
    task = curator.count(key, understand(clauses, curator.areas), spending.micro)
    if spending.dry_run:
        return _dry_run(curator, task.order)
    answer = curator.answer(task)
    (count,) = shown(answer.counts, answer.micro)
    return Count(count=count, withheld=count is None, **_terms(task.order, answer.micro, answer.fresh))


@router.post("/flows")
def flows(
    night: Annotated[Night, Query()],
    key: Analyst,
    curator: TheCurator,
    clauses: Annotated[tuple[DayClause, ...], Body(max_length=MAX_CLAUSES, examples=[[]])] = (),
) -> Flows | DryRun:
    """Tabulate where devices are at night against where they live, summed over the days that the clauses select."""
    zones = curator.zones(night.zones)
    task = curator.flows(key, understand(clauses, curator.areas), night.hour, zones, night.micro)
    if night.dry_run:
        return _dry_run(curator, task.order)
    answer = curator.answer(task)
    counts, size = shown(answer.counts, answer.micro), len(zones)
    table = [counts[first : first + size] for first in range(0, len(counts), size)]
    hubs = [curator.areas.grid.hexagons[hub] for hub in zones.hub]
    floor = noise_floor(between_zones(answer.counts, size), answer.micro)
    return Flows(hour=night.hour, hubs=hubs, table=table, floor=floor, **_terms(task.order, answer.micro, answer.fresh))


@router.get("/budget")
def budget(key: Analyst, curator: TheCurator) -> Budget:
    """Show what the key's clearance level has left on each day that is held."""
    cost = curator.costs[key.level]
    remaining = curator.ledger.remaining(key.level, curator.days.held())
    return Budget(
        clearance=key.level,
        share=curator.ledger.shares[key.level] / MILLION,
        cost=cost / MILLION,
        error95=answer_error95(cost),
        days=[
            DayBudget(day=day, remaining=left / MILLION, answers_left=left // cost) for day, left in remaining.items()
        ],
    )


def _dry_run(curator: Curator, order: Order) -> DryRun:
    stored = curator.ledger.stored(order)
    least = min(curator.ledger.remaining(order.level, order.days).values())
    terms = _terms(order, stored.micro if stored else order.micro, fresh=stored is None)
    return DryRun(remaining=least / MILLION, affordable=stored is not None or least >= order.micro, **terms)


def _terms(order: Order, micro: int, fresh: bool) -> dict[str, Any]:
    epsilon = micro / MILLION
    error = answer_error95(micro)
    return {"error95": error, "epsilon": epsilon, "cost": epsilon * fresh, "stored": not fresh, "days": order.days}
