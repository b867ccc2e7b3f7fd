"""One day of everyone's trips. A day runs from 04:00 to 04:00, when all are at home; the city keeps UTC."""

import numpy as np

from cellprint.arrays import Bools, Floats, Int64s
from cellprint.simulation.people import People
from cellprint.simulation.town import Places
from cellprint.times import HOUR_S

DAWN_H = 4
MAX_TRIPS = 8

_NIGHTS_OUT = (0.2, 0.2, 0.3, 0.4, 0.9, 1.0, 0.2)
"""From Monday to Sunday, as a multiple of a subscriber's sociability."""
_LAST_DEPARTURE_H = 27.0
_NEVER_H = 99.0


class Diary:
    """Trip k of a subscriber runs from `stops[k]` to `stops[k + 1]`, between `leaves_s[k]` and `arrives_s[k]`.

    The phone is on from `on_s` until `off_s`. Times are seconds after the midnight that begins the day.
    """

    def __init__(self, rng: np.random.Generator, people: People, weekday: int) -> None:
        """Plan a day; `weekday` 0 is a Monday."""
        self._rng, self._people = rng, people
        self.stops = np.empty((people.count, MAX_TRIPS + 1), np.complex128)
        self.stops[:, 0] = people.home
        self.leaves_s = np.full((people.count, MAX_TRIPS + 1), _NEVER_H * HOUR_S, np.float32)
        self.arrives_s = self.leaves_s.copy()
        self._trips = np.zeros(people.count, np.int64)
        self._here = people.home.copy()
        self._now_h = np.full(people.count, float(DAWN_H))
        at_work = people.employed & people.some(rng, np.where(people.works_weekends, 0.7, 0.9 if weekday < 5 else 0.03))
        self._working_day(np.flatnonzero(at_work))
        self._free_day(np.flatnonzero(~at_work & people.some(rng, 0.85)))
        self._evening_out(
            np.flatnonzero(people.some(rng, people.sociability * _NIGHTS_OUT[weekday])), weekday in (4, 5)
        )
        self.on_s, self.off_s = self._phone_hours()

    def _working_day(self, who: Int64s) -> None:
        people = self._people
        self._now_h[who] = np.maximum(people.starts_h[who] + self._rng.normal(0, 0.3, len(who)), DAWN_H)
        parents = who[people.school_run[who]]
        self._go(parents, people.favourites[parents, 0], stay_h=0.1)
        self._go(who, people.work[who], stay_h=4.0, spread=0.1)
        lunching = self._among(who, 0.35)
        self._go(lunching, people.town.venue_near(self._rng, people.work[lunching], 250.0), stay_h=0.6)
        self._go(lunching, people.work[lunching], stay_h=0.0)
        self._now_h[who] += self._rng.uniform(3, 4.8, len(who))
        self._errand(self._among(who, 0.45), stay_h=0.7)
        self._go(who, people.home[who], stay_h=0.7)

    def _free_day(self, who: Int64s) -> None:
        self._now_h[who] = self._rng.uniform(8.5, 13.5, len(who))
        self._errand(who, stay_h=1.4)
        self._errand(self._among(who, 0.55), stay_h=1.1)
        self._errand(self._among(who, 0.3), stay_h=0.8)
        self._go(who, self._people.home[who], stay_h=1.5)
        again = self._among(who, 0.3)
        self._errand(again, stay_h=0.8)
        self._go(again, self._people.home[again], stay_h=0.7)

    def _evening_out(self, who: Int64s, weekend: bool) -> None:
        who = who[self._now_h[who] < 23]
        self._now_h[who] = np.maximum(self._now_h[who], self._rng.normal(20.3 if weekend else 19.3, 0.8, len(who)))
        self._go(who, self._people.choose_night_out(self._rng, who), stay_h=3.5 if weekend else 2.5, spread=0.3)
        self._go(who, self._people.home[who], stay_h=0.0)

    def _errand(self, who: Int64s, stay_h: float) -> None:
        self._go(who, self._people.choose_venue(self._rng, who, self._here[who]), stay_h)

    def _go(self, who: Int64s, places: Places, stay_h: float, spread: float = 0.5) -> None:
        """Leave now, and stay for about `stay_h`. Longer trips are made by faster means."""
        trip = self._trips[who]
        leaves_h = np.minimum(self._now_h[who], _LAST_DEPARTURE_H)
        arrives_h = leaves_h + 0.18 * np.sqrt(np.abs(places - self._here[who]) / 1000)
        self.stops[who, trip + 1] = self._here[who] = places
        self.leaves_s[who, trip], self.arrives_s[who, trip] = leaves_h * HOUR_S, arrives_h * HOUR_S
        self._now_h[who] = arrives_h + stay_h * self._rng.lognormal(0, spread, len(who))
        self._trips[who] = trip + 1

    def _among(self, who: Int64s, share: float) -> Int64s:
        chosen: Bools = self._rng.random(len(who)) < share
        return who[chosen]

    def _phone_hours(self) -> tuple[Floats, Floats]:
        """Phones are off at night by habit, when the battery runs out, and while their owners are out of town."""
        people, rng = self._people, self._rng
        on_h = np.where(people.off_at_night, np.minimum(people.starts_h, 9.5) - 0.5, 0.0)
        off_h = np.where(people.off_at_night, np.maximum(self._now_h, 23.0), _NEVER_H)
        flat = np.flatnonzero(people.some(rng, 0.04))
        off_h[flat] = rng.uniform(12, 23, len(flat))
        return np.where(people.away, _NEVER_H, on_h) * HOUR_S, off_h * HOUR_S
