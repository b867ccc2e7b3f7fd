"""What the fork server of tests/support/workers.py loads once: a worker's imports, and its compiled loops."""

import tempfile
from importlib import import_module
from pathlib import Path

from cellprint.publishing.grid import Grid
from cellprint.settings import Settings
from cellprint.simulation.city import City, framed
from cellprint.simulation.scenario import START_S
from cellprint.times import DAY_S
from cellprint_stream.pipeline.local import LocalPipeline
from cellprint_stream.state.store import StateStore

for module in ("cellprint_stream.kafka.worker.main", "cellprint_stream.kafka.topics", "tests.support.faults"):
    import_module(module)

city, settings = City(10), Settings(epoch_s=DAY_S, window_s=DAY_S)
with (
    tempfile.TemporaryDirectory() as folder,
    StateStore.open(Path(folder), settings, Grid.of(7, city.plan), 1) as store,
):
    pipeline = LocalPipeline(store)
    for item in framed(city.events(2, epoch_s=DAY_S), START_S):
        list(pipeline.feed(item))
