"""Both live models, written plainly from docs/models.md.

    scores = SCORERS["smoothed"]({"d1": [(ts_ms, cell), ...], ...})(trace)  # {"d1": score, ...}

Events are (ts_ms, cell) pairs in time order.
"""

from collections import Counter
from itertools import pairwise
from math import log, log10
from statistics import fmean

HOUR_MS = 3_600_000


def moves(events):
    """Yield each transition's origin, target and dwell class."""
    for (left_ms, origin), (at_ms, target) in pairwise(events):
        if origin != target:
            yield origin, target, sum(at_ms - left_ms >= minutes * 60_000 for minutes in (2, 15, 180))


def visits(events):
    """Return the distinct cells and clock hours."""
    return {(cell, at_ms // HOUR_MS) for at_ms, cell in events}


def sequence(profiles):
    counts = {device: Counter(move[:2] for move in moves(events)) for device, events in profiles.items()}
    leaving = {device: Counter(move[0] for move in moves(events)) for device, events in profiles.items()}

    def score(trace):
        pairs = [move[:2] for move in moves(trace)]
        return {
            device: sum(log10(n[i, j] / leaving[device][i] if n[i, j] else 1e-8) for i, j in pairs)
            for device, n in counts.items()
        }

    return score


def _features(events):
    return {
        "move": Counter((i, j) for i, j, _ in moves(events)),
        "dwell": Counter((i, dwell) for i, _, dwell in moves(events)),
        "departure": Counter(i for i, _, _ in moves(events)),
        "place": Counter(cell for cell, _ in visits(events)),
        "part": Counter((cell, hour % 24 // 4) for cell, hour in visits(events)),
        "hour": Counter((cell, hour % 168) for cell, hour in visits(events)),
    }


def smoothed(profiles):
    counts = {device: _features(events) for device, events in profiles.items()}
    of_visits = {"place": (0.85, 2.5, 0.25), "part": (0.45, 1.25, -0.75), "hour": (0.2, 1.25, -0.75)}
    size, usual = {}, Counter()
    for device, kinds in counts.items():
        for kind, n in kinds.items():
            power = 1.5 if kind in of_visits else 1
            size[device, kind] = sum(count**power for count in n.values())
            for key, count in n.items():
                usual[kind, key] += count**power / size[device, kind] / len(profiles)
    mean_size = {kind: fmean(size[device, kind] for device in profiles) for kind in of_visits}

    def weight(device, kind, key):
        n = counts[device][kind][key]
        if not n:
            return 0
        if kind == "departure":
            return -0.8 * log(1 + n / 9) - 1.5 * log(1 + n / 8)
        if kind in of_visits:
            strength, odds, power = of_visits[kind]
            z = (size[device, kind] / mean_size[kind] + 0.1) / 1.1
            return strength * log(1 + odds * z**power * n**1.5 / size[device, kind] / usual[kind, key])
        strength, prior = (0.8, 9) if kind == "move" else (1.5, 8)
        return strength * log(1 + n / (prior * usual[kind, key] / usual["departure", key[0]]))

    def score(trace):
        seen = [(kind, key) for kind in ("part", "hour") for key in _features(trace)[kind].elements()]
        seen += [("place", cell) for cell in {cell for _, cell in trace}]
        for i, j, dwell in moves(trace):
            if usual["move", (i, j)]:
                seen += [("move", (i, j)), ("dwell", (i, dwell)), ("departure", i)]
        return {
            device: sum(w for kind, key in seen if abs(w := weight(device, kind, key)) >= 0.25) for device in profiles
        }

    return score


SCORERS = {"sequence": sequence, "smoothed": smoothed}
