"""A city of subscribers, and the feed that its network logs."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.arrays import Floats, Int64s, Texts
from cellprint.errors import SettingsError
from cellprint.feed.events import MAX_TS_MS, Begin, Control, End, EventBatch
from cellprint.settings import Settings, require_within
from cellprint.simulation.delivery import AT_S, CELL, SUBSCRIBER, deliver, rebatch
from cellprint.simulation.diary import DAWN_H, Diary
from cellprint.simulation.labels import Pseudonyms, as_texts, cell_ids, device_ids
from cellprint.simulation.people import People
from cellprint.simulation.radio import Radio
from cellprint.simulation.scenario import (
    CELLS_RANGE,
    MAX_SEED,
    MAX_SUBSCRIBERS,
    RADIUS_RANGE_KM,
    START_S,
    Faults,
)
from cellprint.simulation.town import Places, Town
from cellprint.times import DAY_S, HOUR_S

CENTRE = (52.0, 10.0)

_METRES_A_DEGREE = 111_195
_TOWN, _PEOPLE, _DAYS, _FAULTS, _PSEUDONYMS = range(5)


class City:
    """The same arguments give the same city and the same events. Memory grows with subscribers, and not with days.

    Unless they are given, the number of cells and the radius grow with the population, more slowly than it does.

    >>> city = City(subscribers=100, seed=1)
    >>> batch = EventBatch.concat(list(city.events(days=7)))
    >>> 40 < len(batch) / 100 / 7 < 70, set(batch.cell.to_pylist()) <= set(city.plan)
    (True, True)
    """

    def __init__(self, subscribers: int, seed: int = 0, cells: int | None = None, radius_km: float | None = None):
        require_within("subscribers", subscribers, 1, MAX_SUBSCRIBERS)
        require_within("seed", seed, 0, MAX_SEED)
        cells = round(110 * subscribers**0.29) if cells is None else cells
        radius_km = subscribers**0.235 if radius_km is None else radius_km
        require_within("cell-count", cells, *CELLS_RANGE)
        require_within("radius-km", radius_km, *RADIUS_RANGE_KM)
        self.subscribers, self.seed = subscribers, seed
        self._town = Town.build(self._rng(_TOWN), cells, 1000.0 * radius_km)
        self._devices, self._cells = device_ids(subscribers), cell_ids(cells)

    @property
    def devices(self) -> Texts:
        """The subscribers' device ids, in sorted order."""
        return as_texts(self._devices)

    @cached_property
    def plan(self) -> dict[str, tuple[float, float]]:
        """Each cell's latitude and longitude."""
        places = np.column_stack(_degrees(self._town.cells)).tolist()
        return {cell.decode(): (lat, lon) for cell, (lat, lon) in zip(self._cells, places, strict=True)}

    @property
    def homes(self) -> pa.Table:
        """The `device`, `lat` and `lon` of each subscriber's home when a feed starts."""
        lat, lon = _degrees(self._people().home)
        return pa.table({"device": self.devices, "lat": lat, "lon": lon})

    def events(
        self,
        days: float,
        start_s: int = START_S,
        *,
        epoch_s: int | None = None,
        rotate_s: int | None = None,
        blind: bool = False,
        faults: Faults | None = None,
        batch_size: int = 65_536,
    ) -> Iterator[EventBatch]:
        """Stream the events of `days` from `start_s`, in time order unless there are `faults`.

        Pseudonyms change with each epoch (a calendar month, or `epoch_s` from the start) and every `rotate_s` within
        it. With `blind`, events after the first epoch have no device. None of these changes where anyone goes.
        """
        require_within("days", days, 0, 36_600)
        until_s = start_s + round(days * DAY_S)
        if not DAY_S <= start_s <= until_s <= MAX_TS_MS // 1000:
            raise SettingsError("--start and --days must keep the feed between 2 January 1970 and the year 2200")
        if batch_size < 1:
            raise SettingsError(f"batch_size must be at least 1; got {batch_size}")
        epochs = Settings(epoch_s=epoch_s, start_s=start_s if epoch_s else None, rotate_s=rotate_s).epochs
        logs = self._logs(start_s, until_s)
        if faults is not None and (faults.late or faults.duplicates):
            logs = deliver(self._rng(_FAULTS), logs, faults)
        pseudonyms = Pseudonyms(self._rng(_PSEUDONYMS), epochs, rotate_s)
        blind_from_s = epochs.start_of(epochs.at(start_s) + 1) if blind else None
        return self._label(rebatch(logs, batch_size), pseudonyms, blind_from_s)

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([purpose, self.seed])

    def _people(self) -> People:
        return People(self._rng(_PEOPLE), self._town, self.subscribers)

    def _logs(self, start_s: int, until_s: int) -> Iterator[Int64s]:
        """Live through the days an hour at a time, and yield the hours' events, if any."""
        rng, people = self._rng(_DAYS), self._people()
        radio = Radio(people)
        for midnight_s in range((start_s - DAWN_H * HOUR_S) // DAY_S * DAY_S, until_s - DAWN_H * HOUR_S, DAY_S):
            diary = Diary(rng, people, weekday=(midnight_s // DAY_S + 3) % 7)
            radio.wake(rng, diary)
            for hour in range(DAWN_H, min(DAWN_H + 24, math.ceil((until_s - midnight_s) / HOUR_S))):
                log = radio.log_hour(rng, diary, hour)
                log[AT_S] += midnight_s + hour * HOUR_S
                first, stop = np.searchsorted(log[AT_S], (start_s, until_s))
                if first < stop:
                    yield log[:, first:stop]
            people.age(rng)

    def _label(self, logs: Iterable[Int64s], pseudonyms: Pseudonyms, blind_from_s: int | None) -> Iterator[EventBatch]:
        for log in logs:
            device, cell = as_texts(self._devices.take(log[SUBSCRIBER])), as_texts(self._cells.take(log[CELL]))
            if blind_from_s is not None:
                device = pc.if_else(log[AT_S] < blind_from_s, device, None)
            yield EventBatch(device, pseudonyms.of(log[SUBSCRIBER], log[AT_S]), log[AT_S] * 1000, cell)


def framed(batches: Iterable[EventBatch], start_s: int, keep_open: bool = False) -> Iterator[EventBatch | Control]:
    """Put `Begin` before a city's events and, unless `keep_open`, `End` just after the latest, in whatever order."""
    yield Begin(start_s, start_s)
    until_s = start_s
    for batch in batches:
        until_s = max(until_s, int(batch.ts_ms.max()) // 1000 + 1)
        yield batch
    if not keep_open:
        yield End(until_s, until_s)


def _degrees(places: Places) -> tuple[Floats, Floats]:
    lat = CENTRE[0] + places.imag / _METRES_A_DEGREE
    lon = CENTRE[1] + places.real / (_METRES_A_DEGREE * math.cos(math.radians(CENTRE[0])))
    return lat.round(6), lon.round(6)
