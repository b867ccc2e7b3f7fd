"""What the network logs as people follow their diaries.

A phone is served by the cell nearest to a point that fading has pushed away from where it really is. So a phone at
rest flips between a few cells, and no two trips along one road give quite the same sequence. Each handset also has a
skew of its own, so that two in one house favour those cells differently.
"""

import math

import numpy as np
from numpy.typing import NDArray

from cellprint.arrays import Floats, Int32s, Int64s, compiled, grown
from cellprint.simulation.delivery import AT_S, CELL, SUBSCRIBER
from cellprint.simulation.diary import DAWN_H, Diary
from cellprint.simulation.people import People
from cellprint.simulation.town import Places
from cellprint.times import HOUR_S

# An event is one integer, so that a plain sort orders an hour: millisecond of the hour, subscriber, cell.
_CELL_BITS = 17
_SUBSCRIBER_BITS = 24

_MIN_GAP_S = 10.0
_MOST_IN_AN_HOUR = int(HOUR_S / _MIN_GAP_S) + 1

_MOVING_GAP_S = 220.0
_AWAKE_GAP_S = 1900.0
_ASLEEP_GAP_S = 2500.0
_PING_PONG = 0.5
_ROADS_APART_M = 1200.0


class Radio:
    """Remembers each phone's cell, when it is next heard from, and the cell that it is about to flip back to."""

    def __init__(self, people: People) -> None:
        self._people = people
        self._next_s = np.zeros(people.count)
        self._cell = np.full(people.count, -1, np.int32)
        self._back = self._cell.copy()
        self._events = np.empty(_MOST_IN_AN_HOUR, np.int64)

    def wake(self, rng: np.random.Generator, diary: Diary) -> None:
        """Begin a day. A phone is first heard in its sleep or on leaving home, but not before it is switched on."""
        asleep_s = DAWN_H * HOUR_S + rng.exponential(_ASLEEP_GAP_S / self._people.chattiness)
        self._next_s = np.maximum(np.minimum(asleep_s, diary.leaves_s[:, 0]), diary.on_s)

    def log_hour(self, rng: np.random.Generator, diary: Diary, hour: int) -> Int64s:
        """Return the hour's events in time order, as a log whose times count from the hour's start."""
        people, town = self._people, self._people.town
        gap_s = _AWAKE_GAP_S if 7 <= hour < 23 else _ASLEEP_GAP_S
        done = logged = 0
        while done < people.count:
            self._events = grown(self._events, logged + _MOST_IN_AN_HOUR + people.count - done)
            done, logged = _log_hour(
                rng.integers(1 << 64, dtype=np.uint64), float(hour * HOUR_S), gap_s, done, logged, self._events,
                self._next_s, self._cell, self._back, people.chattiness, people.skew,
                diary.stops, diary.leaves_s, diary.arrives_s, diary.off_s, town.serving, town.reach_m, town.radius_m,
            )  # fmt: skip
        self._events[:logged].sort()
        return _unpack(self._events[:logged])


def _unpack(events: Int64s) -> Int64s:
    log = np.empty((3, len(events)), np.int64)
    np.bitwise_and(events, (1 << _CELL_BITS) - 1, out=log[CELL])
    events >>= _CELL_BITS
    np.bitwise_and(events, (1 << _SUBSCRIBER_BITS) - 1, out=log[SUBSCRIBER])
    np.floor_divide(events, 1000 << _SUBSCRIBER_BITS, out=log[AT_S])
    return log


@compiled
def _log_hour(
    state: np.uint64, from_s: float, gap_s: float, first: int, logged: int, out: Int64s,
    next_s: Floats, cells: Int32s, back: Int32s, chattiness: Floats, skew: Places,
    stops: Places, leaves_s: NDArray[np.float32], arrives_s: NDArray[np.float32], off_s: Floats,
    serving: Int32s, reach_m: Floats, radius_m: float,
) -> tuple[int, int]:  # fmt: skip
    """Log subscribers from `first` on while `out` has room. Return the next subscriber and the events in `out`."""
    last_pixel = len(serving) - 1
    scale = last_pixel / (2 * radius_m)
    for who in range(first, len(cells)):
        if logged + _MOST_IN_AN_HOUR > len(out):
            return who, logged
        now_s, trip, fading_m, mean_gap_s = next_s[who], 0, 0.0, gap_s / chattiness[who]
        while now_s < min(from_s + HOUR_S, off_s[who]):
            while now_s >= arrives_s[who, trip]:
                trip, fading_m = trip + 1, 0.0
            state, fade_x, fade_y, flip, wait = _draw(state)
            x, y, leave_s = stops[who, trip].real, stops[who, trip].imag, leaves_s[who, trip]
            moving, cell = now_s >= leave_s, back[who]
            if moving:
                share = (now_s - leave_s) / (arrives_s[who, trip] - leave_s)
                x, y = _on_road(x, y, stops[who, trip + 1].real, stops[who, trip + 1].imag, share)
            if moving or fading_m == 0:
                fading_m = reach_m[serving[_pixel(x, scale, last_pixel), _pixel(y, scale, last_pixel)]]
            if moving or cell < 0:
                x, y = x + fading_m * (skew[who].real + fade_x), y + fading_m * (skew[who].imag + fade_y)
                cell = serving[_pixel(x, scale, last_pixel), _pixel(y, scale, last_pixel)]
            changed = cell != cells[who]
            back[who] = cells[who] if changed & (flip < _PING_PONG) & (not moving) else -1
            cells[who] = cell
            out[logged] = (((int((now_s - from_s) * 1000) << _SUBSCRIBER_BITS) | who) << _CELL_BITS) | cell
            logged += changed | (not moving)
            if moving or back[who] >= 0:
                now_s += _MIN_GAP_S + _MOVING_GAP_S * (0.5 + wait)
            else:
                now_s += _MIN_GAP_S + min(-math.log(1 - wait) * mean_gap_s, leave_s - now_s)
        next_s[who] = now_s
    return len(cells), logged


@compiled
def _draw(state: np.uint64) -> tuple[np.uint64, float, float, float, float]:
    """Step SplitMix64, and cut its output into two triangular values in (-1, 1) and two uniform ones in [0, 1).

    Six calls of numpy's generator would take longer than all the rest of an event.
    """
    state = np.uint64(state) + np.uint64(0x9E3779B97F4A7C15)
    mixed = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits = int(np.int64(mixed ^ (mixed >> np.uint64(31))))
    fade_x, fade_y = (bits & 255) - (bits >> 8 & 255), (bits >> 16 & 255) - (bits >> 24 & 255)
    return state, fade_x / 256, fade_y / 256, (bits >> 32 & 255) / 256, (bits >> 40 & 0xFFFFFF) / (1 << 24)


@compiled
def _pixel(metres: float, scale: float, last: int) -> int:
    return min(max(int(metres * scale + (last + 1) / 2), 0), last)


@compiled
def _on_road(x: float, y: float, to_x: float, to_y: float, share: float) -> tuple[float, float]:
    """Go north or south to a main road, along it to the main road nearest the goal, up that one, and turn off."""
    road_y = min(max(math.floor(y / _ROADS_APART_M + 0.5) * _ROADS_APART_M, min(y, to_y)), max(y, to_y))
    road_x = min(max(math.floor(to_x / _ROADS_APART_M + 0.5) * _ROADS_APART_M, min(x, to_x)), max(x, to_x))
    left_m = share * (abs(to_x - x) + abs(to_y - y))
    for goal_x, goal_y in ((x, road_y), (road_x, road_y), (road_x, to_y), (to_x, to_y)):
        leg_m = abs(goal_x - x) + abs(goal_y - y)
        if left_m < leg_m:
            return x + (goal_x - x) * left_m / leg_m, y + (goal_y - y) * left_m / leg_m
        x, y, left_m = goal_x, goal_y, left_m - leg_m
    return x, y
