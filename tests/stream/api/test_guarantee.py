"""The promise, as checks. Each passes on the real mechanism, and fails when its part is broken on purpose."""

import itertools
import json
import math
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import h3
import httpx
import numpy as np
import pytest
from scipy import stats

from cellprint.publishing.laplace import add_noise
from cellprint.queries.question import AREA, Clause, Question
from cellprint_stream.api import curator, ledger
from cellprint_stream.api.keys import Key
from tests.support.analytics import CENTRE, EMPTY, GRID, OCCUPIED, api_process, area, hours, left, make_world, on

PADDINGS = [[hexagon for bit, hexagon in enumerate(EMPTY) if number >> bit & 1] for number in range(400)]
"""Hexagons where nobody ever is: adding them to an area makes a new question with the same exact answer."""


class Draws(list):
    """OpenDP's noise, with a record of each draw."""

    def __call__(self, counts, scale):
        self.append(scale)
        return add_noise(counts, scale)


def one_question_is_drawn_once(world):
    draws, plain = Draws(), [area(OCCUPIED[:3]), hours(1, 2), {"type": "NOT_AT_HOME"}]
    off_grid = h3.grid_ring(CENTRE, 9)[0]
    spellings = [
        *map(list, itertools.permutations(plain)),
        plain * 2,
        [area([*(one.upper() for one in OCCUPIED[2::-1]), OCCUPIED[0], off_grid]), hours(2, 1, 2), plain[2]],
        [*plain, area(GRID.hexagons), hours(*range(24)), {"type": "TIME_YEAR", "times": [2024, 2030]}],
        [*plain, on("2020-01-01", "2030-01-01"), {"type": "TIME_DAYOFWEEK", "times": [2, 3, 7]}],
    ]
    # Each client has a key of its own, and an API that has just started.
    clients = [world.client(draw=draws, costs="0.005,0.02,0.25") for _ in range(3)]
    replies = [client.post("/query", json=clauses).json() for client in clients for clauses in spellings]
    assert len(draws) == 1
    assert len({reply["count"] for reply in replies}) == 1
    assert left(clients[0]) == [0.35, 0.35]


def padding_and_more_keys_buy_no_more_than_the_share(world):
    draws = Draws()
    clients = itertools.cycle([world.client("low", draw=draws) for _ in range(3)])
    replies = [next(clients).post("/query", json=[area([OCCUPIED[0], *padding])]) for padding in PADDINGS[:25]]
    assert [reply.status_code for reply in replies] == [200] * 20 + [403] * 5
    assert draws == [200.0] * 20


def every_day_of_a_question_is_charged(world):
    client = world.client(costs="0.1,0.3,0.6")
    assert client.post("/query", json=[]).status_code == 200
    assert [client.post("/query", json=[on(day)]).status_code for day in ("2024-06-03", "2024-06-04")] == [403, 403]


def fifty_parallel_requests_neither_overspend_nor_redraw(world):
    draws = Draws()
    clients = [world.client(draw=draws, costs="0.005,0.02,0.15") for _ in range(2)]

    def ask(number):
        return number % 10, clients[number % 2].post("/query", json=[area([*OCCUPIED, *PADDINGS[number % 10]])])

    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(ask, range(50)))
    assert len(draws) == 4
    assert sorted(reply.status_code for _, reply in replies) == [200] * 20 + [403] * 30
    assert len({(question, reply.json()["count"]) for question, reply in replies if reply.is_success}) == 4
    assert left(clients[0]) == [0, 0]


def neighbouring_data_sets_stay_within_epsilon(world):
    """Bound the privacy loss from below, from how often each data set's answer is above the smaller exact count."""
    neighbour = make_world(world.store.root.with_name("neighbour"))
    for start_s, places in world.seen.items():
        neighbour.close_window(start_s, places | {"one more": OCCUPIED[start_s // 3600 % 25]})
    above, key = [], Key("auditor", "high", 1, 0)
    for data in (world, neighbour):
        asked = data.curator(shares="1000,1000,1000", costs="1,1,1")
        areas = (asked.areas.positions([*OCCUPIED, *padding]) for padding in PADDINGS)
        above.append(sum(asked.answer(asked.count(key, [Clause(AREA, one)], None)).counts[0] > 40 for one in areas))
    without, with_one = (stats.binomtest(count, len(PADDINGS)).proportion_ci(1 - 1e-4) for count in above)
    assert with_one.low <= math.e * without.high and math.e * without.low <= with_one.high, above


def nothing_but_the_noisy_count_depends_on_the_data(world):
    """With the noisy counts held equal, a full city and an empty one must give the same bytes."""
    empty = make_world(world.store.root.with_name("empty"), devices=0)
    requests = [("/query", [area([hexagon])]) for hexagon in GRID.hexagons[::6]]
    requests = [("/query?dry_run=true", []), ("/flows", []), ("/query", [{"type": "AT_HOME"}]), *requests]
    seen = []
    for data in (world, empty):
        noisy = itertools.cycle([5, 500])
        client = data.client(costs="0.1,0.1,0.1", draw=lambda counts, _, noisy=noisy: np.full(len(counts), next(noisy)))
        replies = [client.post(path, json=clauses) for path, clauses in requests]
        replies += [client.get(path) for path in ("/", "/about", "/budget", "/grid", "/zones", "/openapi.json")]
        seen.append([(reply.status_code, reply.text) for reply in replies])
    assert seen[0] == seen[1]
    assert {status for status, _ in seen[0]} == {200, 403}


def name_questions_by_their_spelling(patch):
    resolve, spelt = curator.Curator._resolve, []
    patch.setattr(curator.Curator, "_resolve", lambda self, clauses: spelt.append(clauses) or resolve(self, clauses))
    patch.setattr(Question, "digest", lambda self, kind: repr(spelt[-1]))


def store_answers_by_key(patch):
    order = curator.Curator._order

    def by_key(self, key, *rest):
        made = order(self, key, *rest)
        return replace(made, question=made.question + key.name)

    patch.setattr(curator.Curator, "_order", by_key)


def charge_the_first_day_only(patch):
    enter = ledger._enter
    patch.setattr(ledger, "_enter", lambda to, order, answer: enter(to, replace(order, days=order.days[:1]), answer))


def rely_on_the_cache_alone(patch):
    patch.setattr(ledger.Ledger, "_remaining", lambda self, _, level, days: dict.fromkeys(days, self.shares[level]))


def draw_before_taking_the_lock(patch):
    settle = ledger.Ledger.settle

    def hasty(self, order, exact, noise):
        return settle(self, order, lambda: (noise(exact()), time.sleep(0.2))[0], lambda counts: counts)

    patch.setattr(ledger.Ledger, "settle", hasty)


def use_a_third_of_the_noise(patch):
    scale = curator.answer_scale
    patch.setattr(curator, "answer_scale", lambda micro: scale(micro) / 3)


def refuse_small_exact_counts(patch):
    answer = curator.Curator.answer

    def as_in_the_paper(self, task):
        if sum(task.exact()) < 4:
            raise curator.QuestionError("too few clients")
        return answer(self, task)

    patch.setattr(curator.Curator, "answer", as_in_the_paper)


BREAKAGES = [
    (one_question_is_drawn_once, name_questions_by_their_spelling),
    (one_question_is_drawn_once, store_answers_by_key),
    (padding_and_more_keys_buy_no_more_than_the_share, rely_on_the_cache_alone),
    (every_day_of_a_question_is_charged, charge_the_first_day_only),
    (fifty_parallel_requests_neither_overspend_nor_redraw, draw_before_taking_the_lock),
    (neighbouring_data_sets_stay_within_epsilon, use_a_third_of_the_noise),
    (nothing_but_the_noisy_count_depends_on_the_data, refuse_small_exact_counts),
]


@pytest.mark.parametrize("check", dict.fromkeys(check for check, _ in BREAKAGES))
def test_the_mechanism_passes(world, check):
    check(world)


@pytest.mark.parametrize(("check", "breakage"), BREAKAGES)
def test_a_broken_mechanism_fails(world, monkeypatch, check, breakage):
    breakage(monkeypatch)
    with pytest.raises(AssertionError):
        check(world)


KILL_AFTER = """
import os, signal
from cellprint_stream.api import ledger
real = ledger.{0}
ledger.{0} = lambda *arguments: (real(*arguments), os.kill(os.getpid(), signal.SIGKILL))
"""


@pytest.mark.parametrize(("step", "committed"), [("_enter", False), ("Ledger.settle", True)])
def test_kill_9_between_charge_and_reply_neither_charges_twice_nor_redraws(world, step, committed):
    options, key = {"costs": "0.1,0.3,0.5"}, world.key()
    with api_process(world.store.root, "--costs", options["costs"], before=KILL_AFTER.format(step)) as (process, url):
        with pytest.raises(httpx.TransportError):
            httpx.post(f"{url}/query", json=[], headers={"X-API-Key": key}, timeout=60, trust_env=False)
        assert process.wait(60) == -signal.SIGKILL
    with closing(sqlite3.connect(world.store.root / "ledger.sqlite")) as connection:
        bought = [json.loads(counts) for (counts,) in connection.execute("SELECT counts FROM answers")]
    draws = Draws()
    client = world.client(draw=draws, **options)
    reply = client.post("/query", json=[]).json()
    assert (reply["stored"], len(draws), left(client)) == (committed, 1 - committed, [0.1, 0.1])
    assert bought == ([[reply["count"]]] if committed else [])
