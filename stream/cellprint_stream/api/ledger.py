"""What each clearance level has spent on each day of data, and every answer that it bought.

Invariants:
- Noise is drawn, charged and stored in one transaction, before anything is sent. So no answer leaves unpaid, and
  none is drawn twice.
- A level never spends more than its share of a day.
- The terms, which say what a day is and how large the shares are, are fixed from the first answer on.
- The state store holds the ledger's id, and a mark of how many entries it has had. Every transaction checks both,
  so a ledger that is missing, another one or an older copy answers nothing.
"""

import json
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from datetime import date
from typing import Self

from cellprint.errors import CellprintError, SettingsError, StateError
from cellprint.queries.days import Calendar
from cellprint.queries.levels import SHARES, PerLevel, format_micro, format_per_level, parse_per_level
from cellprint.times import parse_zone
from cellprint_stream.api.database import Database
from cellprint_stream.state.disk import Mark, reporting
from cellprint_stream.state.store import StateStore

_TABLES = (
    "terms (id TEXT NOT NULL, zone TEXT NOT NULL, shares TEXT NOT NULL, written_off_s INTEGER, entries INTEGER)",
    "spent (level TEXT, day TEXT, micro INTEGER NOT NULL, PRIMARY KEY (level, day))",
    """answers (
        question TEXT, level TEXT, micro INTEGER, key_name TEXT NOT NULL, first_day TEXT NOT NULL,
        last_day TEXT NOT NULL, at_s INTEGER NOT NULL, counts TEXT NOT NULL, PRIMARY KEY (question, level, micro)
    )""",
)
_CLAIM = "ledger"
_WAY_OUT = "give up the budget of the days held so far with `cellprint api --write-off`"


class BudgetError(CellprintError):
    """A level has too little left of a day's budget. That follows from the questions asked, never from the data."""


@dataclass(frozen=True)
class Order:
    """A request for the answer to a `question` (its digest) that costs `micro` on each of `days`."""

    question: str
    days: Sequence[date]
    level: str
    micro: int
    key_name: str


@dataclass(frozen=True)
class Answer:
    """Noisy counts, the epsilon that they were drawn at, and whether this very request paid for them."""

    counts: list[int]
    micro: int
    fresh: bool


@dataclass(frozen=True)
class _Terms:
    id: str
    zone: str
    shares: str
    written_off_s: int


class Ledger:
    """The one ledger of a state store. Any number of threads and processes may share it."""

    def __init__(self, store: StateStore, terms: _Terms) -> None:
        self._database, self._mark, self._terms = _database(store), _mark(store), terms
        self.calendar = Calendar(parse_zone(terms.zone), store.settings.window_s)
        self.shares = parse_per_level(terms.shares)

    @classmethod
    def open(cls, store: StateStore, zone: str | None = None, shares: PerLevel | None = None) -> Self:
        """Open the store's ledger, or start it if the store never had one. Terms not given stay as they are."""
        database = _database(store)
        if store.claimed(_CLAIM) is None:
            _start(database, secrets.token_hex(16), written_off_s=0, entries=0)
        elif not database.path.exists():
            raise StateError(f"the ledger {database.path} is missing: put it back, or {_WAY_OUT}")
        with database.transaction(write=True) as connection:
            terms, _ = _read_terms(connection)
            if store.claimed(_CLAIM) is None:
                store.claim(_CLAIM, terms.id)
            if store.claimed(_CLAIM) != terms.id:
                raise StateError(f"{database.path} is not this state's ledger: put that back, or {_WAY_OUT}")
            ledger = cls(store, _agree(connection, terms, zone, shares))
            ledger._verify(connection)
        return ledger

    @classmethod
    def write_off(cls, store: StateStore, until_s: int) -> None:
        """Start a new ledger in which every day that began before `until_s` is spent. The old file is kept too."""
        database, mark = _database(store), _mark(store)
        entries = (mark.value or 0) + 1
        mark.raise_to(entries)
        if database.path.exists():
            with reporting("rename", database.path):
                database.path.rename(database.path.with_name(f"ledger.before-{entries}.sqlite"))
        _start(database, store.claimed(_CLAIM) or secrets.token_hex(16), until_s, entries)

    def stored(self, order: Order) -> Answer | None:
        """Return the level's most precise answer to the question, if it is at least as precise as the one ordered."""
        with self._transaction() as connection:
            return _stored(connection, order)

    def remaining(self, level: str, days: Sequence[date]) -> dict[date, int]:
        """Return the millionths of epsilon that a level has left on each day."""
        with self._transaction() as connection:
            return self._remaining(connection, level, days)

    def settle(self, order: Order, exact: Callable[[], list[int]], noise: Callable[[list[int]], list[int]]) -> Answer:
        """Return the stored answer, or else buy `noise(exact())`.

        1. Look for a stored answer, and refuse early what cannot be paid for.
        2. Count, which is slow, without holding the lock.
        3. Under the lock: look and check again, draw the noise, charge every day, store the answer and commit.
        4. Raise the mark.

        A crash before the commit charges nothing and has shown nothing. After it, asking again finds the answer.
        """
        with self._transaction() as connection:
            if answer := self._stored_or_affordable(connection, order):
                return answer
        true_counts = exact()
        with self._transaction(write=True) as connection:
            if answer := self._stored_or_affordable(connection, order):
                return answer
            answer = Answer(noise(true_counts), order.micro, fresh=True)
            entries = _enter(connection, order, answer)
        self._mark.raise_to(entries)
        return answer

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        with self._database.transaction(write) as connection:
            self._verify(connection)
            yield connection

    def _verify(self, connection: sqlite3.Connection) -> None:
        # The transaction's lock keeps out other commits, so the mark cannot be ahead of a ledger that is up to date.
        terms, entries = _read_terms(connection)
        if entries < (self._mark.value or 0):
            raise StateError(f"{self._database.path} is an older copy: put the newest back, or {_WAY_OUT}")
        if terms != self._terms:
            raise StateError(f"{self._database.path} or its terms were replaced: restart `cellprint api`")
        self._mark.raise_to(entries)

    def _remaining(self, connection: sqlite3.Connection, level: str, days: Sequence[date]) -> dict[date, int]:
        spent = dict(connection.execute("SELECT day, micro FROM spent WHERE level = ?", [level]))
        still_open = {day for day in days if self.calendar.windows(day).start >= self._terms.written_off_s}
        return {day: self.shares[level] - spent.get(day.isoformat(), 0) if day in still_open else 0 for day in days}

    def _stored_or_affordable(self, connection: sqlite3.Connection, order: Order) -> Answer | None:
        if answer := _stored(connection, order):
            return answer
        remaining = self._remaining(connection, order.level, order.days)
        if short := [day for day, left in remaining.items() if left < order.micro]:
            least = min(remaining.values())
            advice = (
                f"ask for epsilon {format_micro(least)} or less, or about other days" if least else "ask about others"
            )
            raise BudgetError(
                f"{order.level} clearance has less than {format_micro(order.micro)} of its budget left on {len(short)} "
                f"of these {len(order.days)} days, from {short[0]} to {short[-1]}: {advice}"
            )
        return None


def _database(store: StateStore) -> Database:
    return Database(store.root / "ledger.sqlite")


def _mark(store: StateStore) -> Mark:
    return Mark(store.root / "marks" / "ledger")


def _start(database: Database, ledger_id: str, written_off_s: int, entries: int) -> None:
    database.create(_TABLES)
    with database.transaction(write=True) as connection:
        row = [ledger_id, "UTC", format_per_level(SHARES), written_off_s, entries]
        connection.execute("INSERT INTO terms SELECT ?, ?, ?, ?, ? WHERE NOT EXISTS (SELECT 1 FROM terms)", row)


def _read_terms(connection: sqlite3.Connection) -> tuple[_Terms, int]:
    row = connection.execute("SELECT id, zone, shares, written_off_s, entries FROM terms").fetchone()
    if row is None:
        raise StateError(f"the ledger is empty: put the right one back, or {_WAY_OUT}")
    return _Terms(*row[:-1]), row[-1]


def _agree(connection: sqlite3.Connection, terms: _Terms, zone: str | None, shares: PerLevel | None) -> _Terms:
    """Return the terms that were asked for, which may differ from the ledger's only while it has no answer."""
    asked = _Terms(
        terms.id, zone or terms.zone, format_per_level(shares) if shares else terms.shares, terms.written_off_s
    )
    if asked != terms and connection.execute("SELECT 1 FROM answers LIMIT 1").fetchone():
        raise SettingsError(
            f"the ledger has charged answers under --timezone {terms.zone} --shares {terms.shares}, and other terms "
            f"would open a second budget on the same data: keep these, or {_WAY_OUT}"
        )
    connection.execute("UPDATE terms SET id = ?, zone = ?, shares = ?, written_off_s = ?", astuple(asked))
    return asked


def _stored(connection: sqlite3.Connection, order: Order) -> Answer | None:
    row = connection.execute(
        "SELECT counts, micro FROM answers WHERE question = ? AND level = ? AND micro >= ? ORDER BY micro DESC LIMIT 1",
        [order.question, order.level, order.micro],
    ).fetchone()
    return Answer(json.loads(row[0]), row[1], fresh=False) if row else None


def _enter(connection: sqlite3.Connection, order: Order, answer: Answer) -> int:
    """Charge and store an answer, and return how many entries the ledger has had."""
    days = [day.isoformat() for day in order.days]
    connection.executemany(
        "INSERT INTO spent VALUES (?, ?, ?) ON CONFLICT (level, day) DO UPDATE SET micro = micro + excluded.micro",
        [(order.level, day, order.micro) for day in days],
    )
    about = [order.question, order.level, order.micro, order.key_name, days[0], days[-1], int(time.time())]
    connection.execute("INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [*about, json.dumps(answer.counts)])
    connection.execute("UPDATE terms SET entries = entries + 1")
    return _read_terms(connection)[1]
