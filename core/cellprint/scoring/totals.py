"""Each trace's totals, which say how far its scores can be trusted. They follow from its counts and the gallery."""

import numpy as np

from cellprint.arrays import Int32s, Int64s, compiled_in_place, grown
from cellprint.models.base import CEILING, HOURS, TOTALS, UNSEEN_MOVES, UNSEEN_VISITS
from cellprint.prefetch import prefetch
from cellprint.profiles.observations import TRANSITION, UNKNOWN_CELL, VISIT, unpack
from cellprint.tables.bags import COUNT, ITEM, START, USED, Bags
from cellprint.tables.numbering import ABSENT

_HOURS_A_WORD = 56
_WORDS = 168 // _HOURS_A_WORD
_KIND, _UNSEEN, _CEILING, _HOUR = range(4)


class Totals:
    """Takes 72 bytes a trace: its totals, and then a bit for each hour of the week."""

    def __init__(self) -> None:
        self._traces: Int64s = np.zeros((0, TOTALS + _WORDS), np.int64)
        self._observations: Int32s = np.zeros((0, 4), np.int32)

    def __getitem__(self, trace: int) -> Int64s:
        return np.asarray(self._traces[trace, :TOTALS])

    def describe(self, first: int, keys: Int64s, features: Int32s, reach: Int32s) -> None:
        """Learn what the observations numbered from `first` add. Their keys use the gallery's cell numbers."""
        kind, cell, second = unpack(keys)
        unseen = np.where(kind == TRANSITION, features[:, 0] == ABSENT, cell == UNKNOWN_CELL)
        best = np.zeros(features.shape, np.int32)
        best[features != ABSENT] = np.maximum(reach[features[features != ABSENT]], 0)
        self._observations = grown(self._observations, first + len(keys))
        self._observations[first : first + len(keys)] = np.column_stack([kind, unseen, best.sum(axis=1), second])

    def reserve(self, traces: int) -> None:
        """Make sure that traces from 0 up to `traces` have totals."""
        self._traces = grown(self._traces, traces)

    def add_bags(self, bags: Bags) -> None:
        """Add what each trace's bag holds."""
        self.reserve(len(bags.segments))
        _add_bags(bags.segments, bags.pool, self._observations, self._traces)

    def update(self, traces: Int32s, observations: Int32s, asked: Int32s, asked_until: Int64s) -> Int64s:
        """Add events, and return the totals at each ask. The arguments are those of `Scorer.update`."""
        found = np.empty((len(asked), TOTALS), np.int64)
        _add_events(traces, observations, asked, asked_until, self._observations, self._traces, found)
        return found

    def keep(self, traces: Int64s) -> None:
        """Drop every other trace, and number these from 0."""
        self._traces = self._traces[traces]


@compiled_in_place
def _add(totals: Int64s, about: Int32s, count: int) -> None:
    totals[about[_KIND]] += count
    totals[UNSEEN_VISITS if about[_KIND] == VISIT else UNSEEN_MOVES] += count * about[_UNSEEN]
    totals[CEILING] += count * about[_CEILING]
    if about[_KIND] == VISIT:
        word, bit = TOTALS + about[_HOUR] // _HOURS_A_WORD, 1 << about[_HOUR] % _HOURS_A_WORD
        totals[HOURS] += totals[word] & bit == 0
        totals[word] |= bit


@compiled_in_place
def _add_bags(segments: Int64s, pool: Int32s, about: Int32s, totals: Int64s) -> None:
    for trace in range(len(segments)):
        for at in range(segments[trace, START], segments[trace, START] + segments[trace, USED]):
            _add(totals[trace], about[pool[at, ITEM]], pool[at, COUNT])


@compiled_in_place
def _add_events(
    traces: Int32s, observations: Int32s, asked: Int32s, until: Int64s, about: Int32s, totals: Int64s, found: Int64s
) -> None:
    done = 0
    for ask in range(len(asked) + 1):
        stop = until[ask] if ask < len(asked) else len(traces)
        for row in range(done, stop):
            for coming in observations[min(row + 8, len(traces) - 1)]:
                prefetch(about, coming * about.shape[1])
            for observation in observations[row]:
                if observation != ABSENT:
                    _add(totals[traces[row]], about[observation], 1)
        done = stop
        for column in range(TOTALS * (ask < len(asked))):
            found[ask, column] = totals[asked[ask], column]
