"""Exact top-k of growing traces, without a score for every trace and profile.

A trace keeps its best few profiles with their exact scores, and a bound that no other profile beats. New evidence
is added to the kept scores, and raises the bound by the most that it gives any other profile. While the k-th kept
profile still beats the bound, the kept top-k is the true one; otherwise the whole trace is scanned again.

Profiles are ordered by score, and then by lower position. The bound is a (score, position) pair in that order, so
ties alone never force a scan.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cellprint.arrays import Int32s, Int64s, compiled
from cellprint.scoring.index import BLOCK, Index
from cellprint.tables.bags import COUNT, ITEM, START, USED

UNRANKED = -1
_LOWEST = -(2**62)
_CHUNK = 64


class Evidence(NamedTuple):
    """Observations: all earlier ones and those not yet ranked, as bags, and the new ones, a row for each event."""

    all_segments: Int64s
    all_pool: Int32s
    unranked_segments: Int64s
    unranked_pool: Int32s
    new: Int32s
    features_of: Int32s


class Rankings(NamedTuple):
    """Each trace's kept profiles, best first, and in the last column its bound; `UNRANKED` before a first scan."""

    profile: Int32s
    score: Int64s


class Scratch(NamedTuple):
    """Working memory. `count`, `narrow` and `wide` are all zero between uses."""

    feature: Int32s
    count: Int32s
    narrow: Int32s
    wide: Int64s


@compiled
def rank(
    asks: Int64s, evidence: Evidence, index: Index, profiles: int, rankings: Rankings, scratch: Scratch, top: Rankings
) -> int:
    """Fill a row of `top` for each ask, and return how many needed a scan.

    An ask is a trace, and the range of the new events that are its own and come before the ask. A trace's asks are
    adjacent and in order. A row of `top` stays `UNRANKED` while nothing tells profiles apart.
    """
    scans, k, done, features_of = 0, top.profile.shape[1], 0, evidence.features_of
    for ask in range(len(asks)):
        trace, first, until = asks[ask, 0], asks[ask, 1], asks[ask, 2]
        profile, score = rankings.profile[trace], rankings.score[trace]
        opening = ask == 0 or asks[ask - 1, 0] != trace
        if profile[0] != UNRANKED:
            bag = evidence.unranked_segments[trace]
            unranked = evidence.unranked_pool[bag[START] : bag[START] + bag[USED] * opening]
            features = _gather(unranked, evidence.new[first if opening else done : until], features_of, scratch)
            if features:
                _pass(index, profiles, features, scratch, profile, score, False)
        done = until
        if profile[0] == UNRANKED or not _settled(profile, score, k):
            bag = evidence.all_segments[trace]
            earlier = evidence.all_pool[bag[START] : bag[START] + bag[USED]]
            features = _gather(earlier, evidence.new[first:until], features_of, scratch)
            scans += features > 0
            if not features or not _pass(index, profiles, features, scratch, profile, score, True):
                profile[0] = UNRANKED
                continue
        for place in range(k):
            top.profile[ask, place], top.score[ask, place] = profile[place], score[place]
    return scans


@compiled
def score_all(entries: Int32s, features_of: Int32s, index: Index, scratch: Scratch, sums: Int64s) -> None:
    """Add a bag's score against every profile to `sums`."""
    listed = scratch.feature[: _gather(entries, entries[:0], features_of, scratch)]
    for block in range(len(index.offsets)):
        _scatter(index, block, listed, scratch.count, sums[block * BLOCK :])
    for feature in listed:
        scratch.count[feature] = 0


@compiled
def _beats(score: int, profile: int, other_score: int, other_profile: int) -> bool:
    return score > other_score or (score == other_score and profile < other_profile)


@compiled
def _settled(profile: Int32s, score: Int64s, k: int) -> bool:
    """Whether the kept top-k is exact, and some profiles are known to differ."""
    all_may_tie = score[0] == score[-2] and (score[0] == score[-1] or score[-1] == _LOWEST)
    return not all_may_tie and _beats(score[k - 1], profile[k - 1], score[-1], profile[-1])


@compiled
def _gather(entries: Int32s, events: Int32s, features_of: Int32s, scratch: Scratch) -> int:
    """List and count in `scratch` the distinct features of a bag's entries and of events; return how many."""
    features, width = 0, events.shape[1]
    for at in range(len(entries) + events.size):
        if at < len(entries):
            observation, count = entries[at, ITEM], entries[at, COUNT]
        else:
            observation, count = events[(at - len(entries)) // width, (at - len(entries)) % width], 1
        if observation >= 0:
            for column in range(features_of.shape[1]):
                feature = features_of[observation, column]
                if feature >= 0:
                    scratch.feature[features] = feature
                    features += scratch.count[feature] == 0
                    scratch.count[feature] += count
    return features


@compiled
def _pass(
    index: Index, profiles: int, features: int, scratch: Scratch, profile: Int32s, score: Int64s, afresh: bool
) -> bool:
    """Score the gathered features against every profile, in 32 bits if no sum can overflow them."""
    listed, reach = scratch.feature[:features], 0
    for feature in listed:
        reach += np.int64(scratch.count[feature]) * index.reach[feature]
    if reach < 2**31:
        differ = _sweep(index, profiles, listed, scratch.count, scratch.narrow, profile, score, afresh)
    else:
        differ = _sweep(index, profiles, listed, scratch.count, scratch.wide, profile, score, afresh)
    for feature in listed:
        scratch.count[feature] = 0
    return differ


@compiled
def _sweep(
    index: Index,
    profiles: int,
    listed: Int32s,
    count: Int32s,
    sums: NDArray[Any],
    profile: Int32s,
    score: Int64s,
    afresh: bool,
) -> bool:
    """Rank from nothing if `afresh`, or else add to the ranking. Return False if all of several profiles tie."""
    if afresh:
        score[:] = _LOWEST
    gain, least = _LOWEST, -_LOWEST
    for block in range(len(index.offsets)):
        base = block * BLOCK
        part = sums[: min(BLOCK, profiles - base)]
        _scatter(index, block, listed, count, part)
        if afresh:
            _select(part, base, profile, score)
            if score[0] <= least:
                least = min(least, part.min())
        else:
            gain = max(gain, _add(part, base, profile, score))
        part[:] = 0
    if not afresh:
        if score[-1] != _LOWEST:
            score[-1] += gain
        for at in range(1, len(score) - 1):
            _lift(profile, score, at, profile[at], score[at])
    return profiles == 1 or least < score[0]


@compiled
def _scatter(index: Index, block: int, listed: Int32s, count: Int32s, sums: NDArray[Any]) -> None:
    offsets, profile, weight = index.offsets[block], index.profile, index.weight
    for feature in listed:
        times = count[feature]
        for posting in range(np.uint64(offsets[feature]), np.uint64(offsets[feature + 1])):
            sums[profile[posting]] += times * weight[posting]


@compiled
def _highest(sums: NDArray[Any]) -> Any:
    best = sums[0]
    for at in range(len(sums)):
        best = max(best, sums[at])
    return best


@compiled
def _select(sums: NDArray[Any], base: int, profile: Int32s, score: Int64s) -> None:
    for start in range(0, len(sums), _CHUNK):
        chunk = sums[start : start + _CHUNK]
        if _highest(chunk) > score[-1]:
            for at in range(len(chunk)):
                if chunk[at] > score[-1]:
                    _lift(profile, score, len(score) - 1, base + start + at, chunk[at])


@compiled
def _add(sums: NDArray[Any], base: int, profile: Int32s, score: Int64s) -> int:
    """Add a block's sums to the kept scores, and return the largest sum of any other profile."""
    for at in range(len(score) - 1):
        place = profile[at] - base
        if 0 <= place < len(sums):
            score[at] += sums[place]
            sums[place] = -(2**31)
    return _highest(sums)  # type: ignore[no-any-return]


@compiled
def _lift(profile: Int32s, score: Int64s, at: int, new_profile: int, new_score: int) -> None:
    """Put an entry in place `at`, or further up if it beats those before it."""
    while at > 0 and _beats(new_score, new_profile, score[at - 1], profile[at - 1]):
        profile[at], score[at] = profile[at - 1], score[at - 1]
        at -= 1
    profile[at], score[at] = new_profile, new_score
