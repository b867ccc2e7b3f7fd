"""Small feeds for tests of the audit."""

from cellprint.audit.moves import Moves
from cellprint.feed.events import EventBatch
from cellprint.simulation.scenario import START_S
from cellprint.times import DAY_S

SPLIT_S = START_S + 7 * DAY_S


def walks(paths, start_s=START_S, step_s=600):
    """Events in time order from each device's path, such as {"d1": "ABAC"}."""
    events = [
        {"device": device, "ts": start_s + step * step_s, "cell": cell}
        for device, path in paths.items()
        for step, cell in enumerate(path)
    ]
    return EventBatch.of(sorted(events, key=lambda event: event["ts"]))


def moves_of(batch):
    return Moves.collect([batch], batch.device.unique().sort())
