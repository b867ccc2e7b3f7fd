from types import SimpleNamespace

import pytest

from cellprint.feed.events import EventBatch
from cellprint.simulation.city import City
from cellprint.simulation.scenario import START_S
from cellprint.times import DAY_S
from tests.support.commands import write_events, write_plan


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """Three days of 120 subscribers, with an epoch each day, in memory and in files."""
    folder, city = tmp_path_factory.mktemp("town"), City(120, seed=3)
    events = EventBatch.concat(list(city.events(3, epoch_s=DAY_S)))
    plan = write_plan(folder / "cells.csv", city.plan)
    return SimpleNamespace(
        events=events,
        file=write_events(folder / "events.parquet", events),
        settings=("--epoch", "1d", "--cells", plan, "--hex-resolution", 7),
        days=lambda first, stop: events.between((START_S + first * DAY_S) * 1000, (START_S + stop * DAY_S) * 1000),
    )
