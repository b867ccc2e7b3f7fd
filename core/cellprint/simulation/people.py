"""Who lives in the city: their places and habits, and how these change from day to day."""

import numpy as np

from cellprint.arrays import Bools, Int64s
from cellprint.simulation.town import Places, Town, fold, ranked, scatter

FAVOURITES = 6
ERRAND_M = 700.0

_HOUSEHOLD_SIZE = 1.8
_FIRM_SIZE = 12
_EMPLOYED = 0.72
_WORKS_WITH_HOUSEMATE = 0.2
_MOVES_A_DAY = 0.006
_NEW_JOBS_A_DAY = 0.0012
_LEAVES_A_DAY = 0.012
_RETURNS_A_DAY = 0.25
_VISITORS = 0.14
_ADOPTS_NEW_PLACE = 0.2


class People:
    """One row for each subscriber. Housemates share a home and some favourite places; colleagues share a workplace."""

    def __init__(self, rng: np.random.Generator, town: Town, count: int) -> None:
        self.town = town
        self.count = count
        households = max(1, round(count / _HOUSEHOLD_SIZE))
        household = rng.integers(households, size=count)
        homes = town.housing.draw(rng, households)
        self.home = homes[household]
        firms = count // _FIRM_SIZE + 2
        self._firms = np.where(rng.random(firms) < 0.75, town.business.draw(rng, firms), town.housing.draw(rng, firms))
        together = self.some(rng, _WORKS_WITH_HOUSEMATE)
        self.work = np.where(together, self._job_for(rng, homes)[household], self._job_for(rng, self.home))
        self.employed = self.some(rng, _EMPLOYED)
        self.favourites = np.empty((count, FAVOURITES), np.complex128)
        for rank in range(0, FAVOURITES, 2):
            self.favourites[:, rank] = town.venue_near(rng, homes, ERRAND_M)[household]
            self.favourites[:, rank + 1] = town.venue_near(rng, np.where(self.employed, self.work, self.home), ERRAND_M)
        self.haunt = town.nightlife.draw(rng, count)
        self._draw_habits(rng)

    def _draw_habits(self, rng: np.random.Generator) -> None:
        count = self.count
        self.starts_h = np.where(self.some(rng, 0.1), rng.normal(13, 1, count), rng.normal(7.9, 0.9, count))
        self.works_weekends = self.some(rng, 0.1)
        self.school_run = self.some(rng, 0.2)
        self.off_at_night = self.some(rng, 0.15)
        self.curiosity = rng.beta(1.5, 6, count)
        self.sociability = rng.beta(2, 3, count)
        self.chattiness = rng.lognormal(-0.18, 0.6, count)
        self.skew = 0.6 * scatter(rng, count)
        visitor = self.some(rng, _VISITORS)
        self._leaves, self._returns = np.where(visitor, 0.12, _LEAVES_A_DAY), np.where(visitor, 0.04, _RETURNS_A_DAY)
        self.away = self.some(rng, self._leaves / (self._leaves + self._returns))

    def _job_for(self, rng: np.random.Generator, homes: Places) -> Places:
        """Take the nearer of two offers. Large firms make more of them."""
        one, other = self._firms[ranked(rng, len(self._firms), 0.6, 2 * len(homes))].reshape(2, -1)
        return np.where(np.abs(one - homes) < np.abs(other - homes), one, other)

    def some(self, rng: np.random.Generator, share: float | np.ndarray) -> Bools:
        """Choose each subscriber with this probability."""
        return rng.random(self.count, np.float32) < share

    def age(self, rng: np.random.Generator) -> None:
        """Let a day pass, in which a few start afresh in another home, change jobs, leave town or come back."""
        movers, hired = np.flatnonzero(self.some(rng, _MOVES_A_DAY)), np.flatnonzero(self.some(rng, _NEW_JOBS_A_DAY))
        self.home[movers] = self.town.housing.draw(rng, len(movers))
        self.favourites[movers] = self.town.venue_near(rng, self.home[movers].repeat(FAVOURITES), ERRAND_M).reshape(
            -1, FAVOURITES
        )
        hired = np.union1d(hired, movers)
        self.work[hired] = self._job_for(rng, self.home[hired])
        self.away = self.some(rng, np.where(self.away, 1 - self._returns, self._leaves))

    def choose_venue(self, rng: np.random.Generator, who: Int64s, near: Places) -> Places:
        """Return to a favourite, or explore near where they are. A new place may oust a favourite."""
        rank = ranked(rng, FAVOURITES, 1.0, len(who))
        chosen: Places = self.favourites[who, rank]
        exploring = rng.random(len(who)) < self.curiosity[who]
        chosen[exploring] = self.town.venue_near(rng, near[exploring], 2 * ERRAND_M)
        adopting = exploring & (rng.random(len(who)) < _ADOPTS_NEW_PLACE)
        self.favourites[who[adopting], rank[adopting]] = chosen[adopting]
        return chosen

    def choose_night_out(self, rng: np.random.Generator, who: Int64s) -> Places:
        """Go to the usual street, or to any in the nightlife districts."""
        nightlife = self.town.nightlife
        usual = fold(self.haunt[who] + 50 * scatter(rng, len(who)), nightlife.radius_m)
        return np.where(rng.random(len(who)) < 0.5, usual, nightlife.draw(rng, len(who)))
