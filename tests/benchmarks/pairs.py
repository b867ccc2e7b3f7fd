"""Pairs of periods, real or simulated, for the benchmarks of the models. The real sets are named in docs/models.md."""

from dataclasses import dataclass, replace

import numpy as np

from cellprint.audit.attack import profiles_of
from cellprint.audit.census import between
from cellprint.audit.moves import Moves
from cellprint.audit.traces import Traces
from cellprint.feed.events import EventBatch
from cellprint.profiles.builder import ProfileBuilder
from cellprint.profiles.profiles import Profiles
from cellprint.simulation.city import City
from cellprint.simulation.scenario import START_S
from cellprint.times import DAY_S, parse_duration, parse_instant
from cellprint_stream.codec.layout import Layout
from cellprint_stream.files.events import open_events

REALITY = ("2004-09-01", "2004-10-01", "2004-11-01", "2004-12-01")
FOURSQUARE = ("2012-04-01", "2012-05-01", "2012-06-01", "2012-07-01")


@dataclass(frozen=True)
class Pair:
    name: str
    profiles: Profiles
    later: Moves
    from_s: int
    length_s: int

    def traces(self, horizon):
        """Return the traces that hold a transition, under a rotation or, for `end`, for the whole period."""
        if horizon == "end":
            traces = Traces.whole(self.later)
        else:
            traces = Traces.rotating(self.later, self.from_s, self.length_s, parse_duration(horizon))
        return traces[traces.moving]

    def less_a_fifth(self, seed):
        removed = np.random.default_rng(seed).permutation(len(self.profiles))[: round(len(self.profiles) / 5)]
        return replace(self, profiles=self.profiles.without(self.profiles.devices.take(removed)))


def read(path, resolution=8):
    with open_events(path, Layout(cell_resolution=resolution)) as events:
        batch = EventBatch.concat(list(events.batches()))
    return Moves.collect([batch], batch.device.unique().sort())


def real(name, moves, days, devices=None, kept=1.0, seed=0):
    """Pair the periods between three dates, for some of the devices and a share of the events."""
    first_s, split_s, until_s = map(parse_instant, days)
    rng = np.random.default_rng(seed)
    chosen = rng.permutation(len(moves.devices)) < (devices or len(moves.devices))
    moves = moves[chosen[moves.device] & (rng.random(len(moves)) < kept)]
    earlier, later = moves.between(first_s, split_s), moves.between(split_s, until_s)
    return Pair(name, profiles_of(earlier), later, split_s, until_s - split_s)


def simulated(subscribers, profile_days, trace_days, kept=1.0, seed=0):
    """Profile a whole city, and keep the later events of 2,000 of its devices."""
    city, builder, rng = City(subscribers, seed), ProfileBuilder(), np.random.default_rng(seed)
    split_s, length_s = START_S + profile_days * DAY_S, trace_days * DAY_S

    def later():
        for batch in city.events(profile_days + trace_days):
            thinned = batch if kept == 1 else batch[rng.random(len(batch)) < kept]
            for part in between([thinned], START_S, split_s):
                builder.update(part)
            yield from between([thinned], split_s, split_s + length_s)

    moves = Moves.collect(later(), city.devices.take(np.sort(rng.permutation(subscribers)[:2000])))
    return Pair(f"{subscribers:,} simulated, {profile_days}d profiles", builder.profiles(), moves, split_s, length_s)
