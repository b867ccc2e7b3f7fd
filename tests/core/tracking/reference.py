"""The Contract, read as plainly as possible, for feeds with no late events and epochs of fixed length."""

import math
import random
from collections import Counter, defaultdict
from itertools import pairwise

HORIZONS_S = {"1h": 3600, "1d": 86400, "1w": 7 * 86400, "30d": 30 * 86400}
T0 = 1_719_792_000


def random_feed(seed, devices=12, cells=7, events=600, span_s=6 * 86400, pseudonym_s=2 * 86400):
    """Devices with habits, many equal times, and ids whose order as text is not their order as numbers."""
    rng = random.Random(seed)
    habits = [[rng.random() ** 3 for _ in range(cells)] for _ in range(devices)]
    feed = []
    for ts in sorted(T0 + rng.randrange(span_s // 600) * 600 + rng.choice([0, 0, 7]) for _ in range(events)):
        who = rng.randrange(devices)
        cell = f"c{rng.choices(range(cells), habits[who])[0]}"
        feed.append({"device": str(who), "pseudonym": f"p{who}-{(ts - T0) // pseudonym_s}", "ts": ts, "cell": cell})
    return feed


def transitions(events):
    return [(a["cell"], b["cell"]) for a, b in pairwise(events) if a["cell"] != b["cell"]]


def equation_6(moves, profile):
    leaving = Counter()
    for (origin, _), count in profile.items():
        leaving[origin] += count
    return math.fsum(math.log10(profile[move] / leaving[move[0]] if move in profile else 1e-8) for move in moves)


def galleries(feed, settings):
    own = defaultdict(lambda: defaultdict(list))
    for event in feed:
        if "device" in event:
            own[settings.epochs.at(event["ts"])][event["device"]].append(event)
    return {epoch: {who: Counter(transitions(seen)) for who, seen in each.items()} for epoch, each in own.items()}


def traces(feed, settings):
    """Yield each trace's events and its end."""
    end_s, by_pseudonym = feed[-1]["ts"] + 1, defaultdict(list)
    for event in feed:
        by_pseudonym[event["pseudonym"]].append(event)
    for events in by_pseudonym.values():
        trace = []
        for event, following in zip(events, [*events[1:], None], strict=True):
            trace.append(event)
            start_s = settings.epochs.start_of(settings.epochs.at(event["ts"]))
            ends = [end_s, start_s + settings.epoch_s]
            if settings.rotate_s:
                ends.append(start_s + ((event["ts"] - start_s) // settings.rotate_s + 1) * settings.rotate_s)
            if settings.trace_timeout_s:
                ends.append(event["ts"] + settings.trace_timeout_s)
            if following is None or following["ts"] >= min(ends):
                yield trace, min(ends)
                trace = []


def sequence_records(feed, settings):
    """Map each record's key to its elapsed time, its transitions, its true device and every profile's score."""
    sealed, expected = galleries(feed, settings), {}
    for trace, end_s in traces(feed, settings):
        first_s = trace[0]["ts"]
        earlier = [epoch for epoch in sealed if epoch < settings.epochs.at(first_s)]
        if not earlier:
            continue
        moved_at = [b["ts"] for a, b in pairwise(trace) if a["cell"] != b["cell"]]
        due = {((ts // settings.every_s + 1) * settings.every_s, None) for ts in moved_at}
        due |= {(first_s + after_s, name) for name, after_s in HORIZONS_S.items()} | {(end_s, "end")}
        for as_of, horizon in due:
            if as_of <= end_s:
                moves = transitions([event for event in trace if event["ts"] < as_of])
                scores = {who: equation_6(moves, profile) for who, profile in sealed[max(earlier)].items()}
                key = trace[0]["pseudonym"], as_of, horizon
                expected[key] = as_of - first_s, len(moves), trace[0].get("device"), scores
    return expected


def true_counts(feed, settings, grid):
    counts, first_s = {}, feed[0]["ts"] - feed[0]["ts"] % settings.window_s
    for start_s in range(first_s, feed[-1]["ts"] + 1, settings.window_s):
        end_s = start_s + settings.window_s
        last = {event["device"]: event for event in feed if "device" in event and event["ts"] < end_s}
        seen = Counter(grid.placed.get(e["cell"]) for e in last.values() if end_s - e["ts"] <= settings.stay_s)
        counts[start_s] = [seen[hexagon] for hexagon in grid.hexagons]
    return counts
