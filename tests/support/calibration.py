"""How often `sequence` is right on 100 simulated subscribers, with July's profiles, through the real pipeline."""

import tempfile
from pathlib import Path

from cellprint.settings import Settings
from cellprint.simulation.city import City, framed
from cellprint.simulation.scenario import START_S
from cellprint.times import DAY_S
from cellprint_stream.pipeline.local import LocalPipeline
from cellprint_stream.state.store import StateStore


def top1_by_mark(seed, rotate_s=None):
    """Score August under one pseudonym each, or under one for every `rotate_s`."""
    settings = Settings(model="sequence", every_s=DAY_S)
    with tempfile.TemporaryDirectory() as folder, StateStore.open(Path(folder), settings, None, 1) as store:
        pipeline = LocalPipeline(store)
        for item in framed(City(100, seed).events(62, rotate_s=rotate_s), START_S):
            list(pipeline.feed(item))
        return {mark: at.top1 / at.traces for mark, at in pipeline.tally.accuracy.items() if at.traces}
