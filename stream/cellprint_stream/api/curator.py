"""Stands between analysts and the data: every exact count that the API makes is noised here, through the ledger."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cellprint.publishing.laplace import NoiseSource, add_noise
from cellprint.queries.areas import Areas
from cellprint.queries.flows import Zones, count_flows
from cellprint.queries.homes import Homes
from cellprint.queries.levels import COSTS, PerLevel, format_micro, require_affordable
from cellprint.queries.noise import answer_scale
from cellprint.queries.question import HOUR, Clause, Question, QuestionError, resolve
from cellprint.queries.visits import count_devices
from cellprint_stream.api.keys import Key
from cellprint_stream.api.ledger import Answer, Ledger, Order
from cellprint_stream.api.presence import Days
from cellprint_stream.state.store import StateStore


@dataclass(frozen=True)
class Task:
    """An order, and how to work out its exact counts should they be needed. Making one reads no presence."""

    order: Order
    exact: Callable[[], list[int]]


class Curator:
    """Answers questions about one state store."""

    def __init__(
        self,
        store: StateStore,
        ledger: Ledger,
        areas: Areas,
        homes: Homes | None = None,
        costs: PerLevel = COSTS,
        draw: NoiseSource = add_noise,
    ) -> None:
        require_affordable(costs, ledger.shares)
        self.store, self.ledger, self.areas, self.homes, self.costs = store, ledger, areas, homes, costs
        self.days = Days(store, ledger.calendar, homes)
        self.zones: Callable[[int], Zones] = cache(lambda most: Zones.of(areas.points, most))
        self._draw = draw

    def count(self, key: Key, clauses: Sequence[Clause], micro: int | None) -> Task:
        """Prepare the number of distinct devices that meet the clauses."""
        question = self._resolve(clauses)
        if question.at_home is not None:
            self._require_homes()

        def exact() -> list[int]:
            return [count_devices(question, map(self.days.visits, question.days), len(self.areas.grid))]

        return Task(self._order(key, question, "count", micro), exact)

    def flows(self, key: Key, clauses: Sequence[Clause], hour: int, zones: Zones, micro: int | None) -> Task:
        """Prepare the table of night flows, row by row, from positions at the end of `hour` on the clauses' days."""
        homes = self._require_homes()
        question = self._resolve([*clauses, Clause(HOUR, frozenset([hour]))])

        def exact() -> list[int]:
            nights = (self.days.positions(day, hour) for day in question.days)
            return list(count_flows(nights, homes, zones).ravel().tolist())

        return Task(self._order(key, question, f"flows {zones.digest}", micro), exact)

    def answer(self, task: Task) -> Answer:
        """Return the task's stored answer, or add discrete Laplace noise to each of its counts and charge for that.

        Protects: whether one device was there on one local day, at the level's share over all its answers.
        Assumes: the presence files count a device once in a window, and the ledger is the only one for this data.
        Leaves exposed: which days are held, what the level has asked before, and how long the count took.
        """
        scale = answer_scale(task.order.micro)
        return self.ledger.settle(task.order, task.exact, lambda counts: self._draw(np.array(counts), scale).tolist())

    def _resolve(self, clauses: Sequence[Clause]) -> Question:
        return resolve(clauses, self.days.held(), self.ledger.calendar, len(self.areas.grid))

    def _require_homes(self) -> Homes:
        if self.homes is None:
            raise QuestionError("this needs subscribers' homes, and the server was started without --homes")
        return self.homes

    def _order(self, key: Key, question: Question, kind: str, micro: int | None) -> Order:
        most = self.costs[key.level]
        if micro is not None and micro > most:
            raise QuestionError(f"{key.level} clearance may ask for an epsilon of at most {format_micro(most)}")
        return Order(question.digest(kind), question.days, key.level, micro or most, key.name)
