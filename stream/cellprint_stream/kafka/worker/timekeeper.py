"""Applies the rules of `clocks` across workers, which swap their partitions' standings through the state store."""

import asyncio
import time
from collections.abc import Mapping

from cellprint.feed.events import Advance
from cellprint_stream.codec.events import encode_control
from cellprint_stream.kafka.connection import EVENTS
from cellprint_stream.kafka.sender import Parcel
from cellprint_stream.kafka.worker.clocks import Standing, advance_target_s, fetch_limit_s
from cellprint_stream.kafka.worker.jobs import Plant
from cellprint_stream.kafka.worker.lane import TrackerLane
from cellprint_stream.kafka.worker.pace import Pace

_REPOST_S = 3
"""An unchanged standing is posted again this often, in case the partition's last owner has overwritten it.
A worker that holds every partition has nobody to tell, and posts only this often."""


class Timekeeper:
    """One worker's view of every partition's clock. Its methods take the worker's own lanes, by partition."""

    def __init__(self, plant: Plant, pace: Pace) -> None:
        self._plant, self._pace = plant, pace
        self._known = dict.fromkeys(range(plant.store.partitions), Standing())
        self._posted: dict[int, Standing] = {}
        self._reposted_at = self._unstalled_at = time.monotonic()

    def fetch_limit_s(self, lanes: Mapping[int, TrackerLane]) -> float:
        """Return the clock beyond which a partition is not fetched."""
        return fetch_limit_s(self._standings(lanes), self._pace.lead_s(self._plant.store.settings))

    async def advances(self, lanes: Mapping[int, TrackerLane]) -> list[Parcel]:
        """Swap standings with the other workers, and return an Advance for each idle partition that is due one."""
        await self._swap({number: lane.standing() for number, lane in lanes.items()})
        standings = self._standings(lanes)
        target_s = advance_target_s(standings)
        timeless = target_s is None and all(standing.idle for standing in standings)
        self._warn_if_stalled(timeless and any(lane.job.waiting for lane in lanes.values()))
        topic = self._plant.topics[EVENTS].name
        due = ((number, lane.advance_s(target_s)) for number, lane in lanes.items() if lane.open)
        return [Parcel.few(topic, number, None, [encode_control(Advance(at_s))]) for number, at_s in due if at_s]

    def _standings(self, lanes: Mapping[int, TrackerLane]) -> list[Standing]:
        return [lanes[number].standing() if number in lanes else known for number, known in self._known.items()]

    async def _swap(self, own: dict[int, Standing]) -> None:
        alone = len(own) == len(self._known)
        if time.monotonic() - self._reposted_at > _REPOST_S:
            self._posted, self._reposted_at = {}, time.monotonic()
        elif alone:
            self._known |= own
            return
        news = {number: standing for number, standing in own.items() if self._posted.get(number) != standing}
        self._known |= await asyncio.to_thread(self._post_and_read, news)
        self._posted = own

    def _post_and_read(self, news: dict[int, Standing]) -> dict[int, Standing]:
        store = self._plant.store
        store.require_present()
        for number, standing in news.items():
            store.clocks.post(number, standing.note())
        return {number: Standing.of(note) for number, note in store.clocks.read().items()}

    def _warn_if_stalled(self, stalled: bool) -> None:
        if not stalled:
            self._unstalled_at = time.monotonic()
        elif time.monotonic() - self._unstalled_at > self._pace.idle_timeout_s:
            self._plant.notices.warn(
                "events are waiting, but no partition has three subjects that move its clock: "
                "if the feed is that small, start afresh with --partitions 1"
            )
