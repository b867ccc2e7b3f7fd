"""A small simulated feed, and ways to put it through the stages and the commands."""

import json
from functools import cache

import numpy as np

from cellprint.feed.events import EventBatch
from cellprint.publishing.grid import Grid
from cellprint.publishing.noise import Release
from cellprint.settings import Settings
from cellprint.simulation.city import City, framed
from cellprint.simulation.scenario import START_S
from cellprint.times import DAY_S, HOUR_S
from cellprint_stream.codec.matches import encode_matches

SETTINGS = Settings(epoch_s=DAY_S, window_s=6 * HOUR_S, every_s=6 * HOUR_S)
OPTIONS = ("--epoch", "1d", "--window", "6h", "--every", "6h")
CITY = City(20, seed=3)


@cache
def city_grid():
    return Grid.of(8, CITY.plan)


@cache
def city_events(days=3):
    return EventBatch.concat(list(CITY.events(days, epoch_s=DAY_S)))


def city_log(days=3, size=400):
    """The feed as a partition's log: `Begin`, batches and `End`."""
    events = city_events(days)
    return list(framed((events[at : at + size] for at in range(0, len(events), size)), START_S))


def match_texts(batches):
    return [text for batch in batches for text in encode_matches(batch)[1].to_pylist()]


def outputs_of(stage, items):
    """Feed a stage that no other partition holds back."""
    return [*stage.poll(), *(output for item in items for output in stage.feed(item))]


def matches_of(outputs):
    return match_texts(batch for output in outputs for batch in output.matches)


def a_release(window_start_s, count=1):
    return Release(window_start_s, HOUR_S, np.array([count, -3]), np.array([0.5, 0.0]), 72, 1.0)


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def read_summary(out):
    """Read `summary.json`, in which every row must be accounted for."""
    summary = json.loads((out / "summary.json").read_text())
    events = summary["events"]
    assert events["read"] == events["accepted"] + sum(events["rejected"].values())
    return summary


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def damage(path):
    """Flip one bit in the middle of a file."""
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
