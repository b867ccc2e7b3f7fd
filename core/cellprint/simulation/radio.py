"""What the network logs as people follow their diaries.

A phone is served by the cell nearest to a point that fading has pushed away from where it really is. So a phone at
rest flips between a few cells, and no two trips along one road give quite the same sequence. Each handset also has a
skew of its own, so that two in one house favour those cells differently.
"""

import math

import numpy as np
from numpy.typing import NDArray

from cellprint.arrays import Floats, Int32s, Int64s, compiled
from cellprint.simulation.diary import DAWN_H, Diary
from cellprint.simulation.people import People
from cellprint.simulation.town import Places
from cellprint.times import HOUR_S

# An event is one integer, so that a plain sort orders an hour: millisecond of the hour, subscriber, cell.
_CELL_BITS = 17
_SUBSCRIBER_BITS = 24

_MIN_GAP_S = 10.0
_MOST_IN_AN_HOUR = int(HOUR_S / _MIN_GAP_S) + 1
_BUFFER_EVENTS = 1 << 18

_MOVING_GAP_S = 220.0
_AWAKE_GAP_S = 1800.0
_ASLEEP_GAP_S = 2500.0
_PING_PONG = 0.5
_FADING = 1.0
_ROADS_APART_M = 1200.0


class Radio:
    """Remembers each phone's cell, when it is next heard from, and the cell that it is about to flip back to."""

    def __init__(self, people: People) -> None:
        self._people = people
        self._next_s = np.zeros(people.count)
        self._cell = np.full(people.count, -1, np.int32)
        self._back = self._cell.copy()
        self._buffer = np.empty(_BUFFER_EVENTS, np.int64)

    def wake(self, rng: np.random.Generator, diary: Diary) -> None:
        """Begin a day. A phone is first heard in its sleep or on leaving home, but not before it is switched on."""
        asleep_s = DAWN_H * HOUR_S + rng.exponential(_ASLEEP_GAP_S / self._people.chattiness)
        self._next_s = np.maximum(np.minimum(asleep_s, diary.leaves_s[:, 0]), diary.on_s)

    def log_hour(self, rng: np.random.Generator, diary: Diary, hour: int) -> tuple[Int64s, Int64s, Int64s]:
        """Return the second of the hour, the subscriber and the cell of each event, in time order."""
        town, done, parts = self._people.town, 0, []
        while done < self._people.count:
            done, logged = _log_hour(
                rng, float(hour * HOUR_S), done, self._buffer, self._next_s, self._cell, self._back,
                self._people.chattiness, self._people.skew,
                diary.stops, diary.leaves_s, diary.arrives_s, diary.off_s,
                town.serving, town.reach_m, town.radius_m,
            )  # fmt: skip
            parts.append(self._buffer[:logged].copy())
        events = np.concatenate(parts)
        events.sort()
        subscriber = (events >> _CELL_BITS) & ((1 << _SUBSCRIBER_BITS) - 1)
        return (events >> (_CELL_BITS + _SUBSCRIBER_BITS)) // 1000, subscriber, events & ((1 << _CELL_BITS) - 1)


@compiled
def _log_hour(
    rng: np.random.Generator, from_s: float, first: int, out: Int64s, next_s: Floats, cells: Int32s, back: Int32s,
    chattiness: Floats, skew: Places,
    stops: Places, leaves_s: NDArray[np.float32], arrives_s: NDArray[np.float32],
    off_s: Floats, serving: Int32s, reach_m: Floats, radius_m: float,
) -> tuple[int, int]:  # fmt: skip
    """Log subscribers from `first` on until `out` may overflow. Return the next subscriber and the events logged."""
    logged, size = 0, len(serving)
    asleep = not 6.5 * HOUR_S <= from_s < 23 * HOUR_S
    for who in range(first, len(cells)):
        if logged + _MOST_IN_AN_HOUR > len(out):
            return who, logged
        now_s, trip = next_s[who], 0
        while now_s < min(from_s + HOUR_S, off_s[who]):
            while now_s >= arrives_s[who, trip]:
                trip += 1
            x, y, leave_s = stops[who, trip].real, stops[who, trip].imag, leaves_s[who, trip]
            moving = now_s >= leave_s
            if moving:
                to = stops[who, trip + 1]
                x, y = _on_road(x, y, to.real, to.imag, (now_s - leave_s) / (arrives_s[who, trip] - leave_s))
            fading_m = _FADING * reach_m[serving[_pixel(x, radius_m, size), _pixel(y, radius_m, size)]]
            x += fading_m * (skew[who].real + rng.random() - rng.random())
            y += fading_m * (skew[who].imag + rng.random() - rng.random())
            cell = serving[_pixel(x, radius_m, size), _pixel(y, radius_m, size)]
            if back[who] >= 0 and not moving:
                cell = back[who]
            changed = cell != cells[who]
            back[who] = cells[who] if changed and not moving and rng.random() < _PING_PONG else -1
            cells[who] = cell
            if changed or not moving:
                out[logged] = (((int((now_s - from_s) * 1000) << _SUBSCRIBER_BITS) | who) << _CELL_BITS) | cell
                logged += 1
            if moving or back[who] >= 0:
                now_s += _MIN_GAP_S + _MOVING_GAP_S * (0.5 + rng.random())
            else:
                wait_s = -math.log(1 - rng.random()) * (_ASLEEP_GAP_S if asleep else _AWAKE_GAP_S) / chattiness[who]
                now_s += _MIN_GAP_S + min(wait_s, leave_s - now_s)
        next_s[who] = now_s
    return len(cells), logged


@compiled
def _pixel(metres: float, radius_m: float, size: int) -> int:
    return min(max(int((metres / radius_m + 1) * (size - 1) / 2 + 0.5), 0), size - 1)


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
