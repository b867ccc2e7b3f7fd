"""Marks rankings right or wrong. This is the only use made of a trace's true device."""

from collections import Counter

import numpy as np

from cellprint.arrays import Bools, Int32s, Int64s
from cellprint.profiles.observations import TRANSITION
from cellprint.scoring.scorer import Ranked
from cellprint.tracking.schedule import AT_END, AT_TICK
from cellprint.tracking.tally import END, MARKS, Accuracy, Tally


def grade(what: Int64s, elapsed_s: Int64s, labelled: Bools, owner: Int32s, ranked: Ranked, profiles: int) -> Tally:
    """Tally the marks and ends among rankings. `owner` is the true device's place in the gallery, or -1."""
    graded = np.flatnonzero(what != AT_TICK)
    if not len(graded):
        return Tally()
    what, labelled, owner = what[graded], labelled[graded], owner[graded]
    moved = ranked.totals[graded, TRANSITION] > 0
    counted = moved & (owner >= 0)
    hit = (ranked.candidate[graded] == owner[:, None]) & counted[:, None]
    groups = (counted, hit[:, 0], hit.any(axis=1), labelled & ~moved, labelled & moved & ~counted, ~labelled)
    table = np.array([np.bincount(what[rows], minlength=AT_TICK) for rows in groups]).T.tolist()
    accuracy = {
        mark: Accuracy(traces, top1, topk, traces * profiles, *others)
        for mark, (traces, top1, topk, *others) in zip((*MARKS, END), table, strict=True)
        if traces or any(others)
    }
    return Tally(accuracy=accuracy, lengths_s=dict(Counter(_three_digits(elapsed_s[graded][what == AT_END]).tolist())))


def _three_digits(lengths_s: Int64s) -> Int64s:
    unit = 10 ** np.searchsorted(10 ** np.arange(3, 12), lengths_s, side="right")
    return np.asarray((lengths_s + unit // 2) // unit * unit)
