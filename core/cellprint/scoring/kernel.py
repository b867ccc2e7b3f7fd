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

from cellprint.arrays import Int32s, Int64s, compiled_in_place
from cellprint.prefetch import prefetch
from cellprint.scoring.index import BLOCK, Index
from cellprint.tables.bags import COUNT, ITEM, START, USED

UNRANKED = -1
_LOWEST = -(2**62)
CHUNK = 64
_AHEAD = 3
_SHORT = 16
"""A ranking up to this long is filled faster by inserting into it than by first finding a floor."""
_SPARSE = 8
"""Walking postings again is cheaper than sweeping a block when it has this many profiles for each posting."""


class Evidence(NamedTuple):
    """Observations: all earlier ones and those not yet ranked, as bags, and the new ones, a row for each event."""

    all_segments: Int64s
    all_pool: Int32s
    unranked_segments: Int64s
    unranked_pool: Int32s
    new: Int32s
    features_of: Int32s


class Rankings(NamedTuple):
    """A row for each trace: its top-k in order, the other profiles that it keeps, and last its bound."""

    profile: Int32s
    score: Int64s


class Scratch(NamedTuple):
    """Working memory. `times`, `narrow` and `wide` are all zero between uses."""

    feature: Int32s
    times: Int32s
    narrow: Int32s
    wide: Int64s
    peaks: Int64s


@compiled_in_place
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
                _pass(index, profiles, features, scratch, profile, score, np.bool_(False))
                _promote(profile, score, k)
        done = until
        if profile[0] == UNRANKED or not _settled(profile, score, k):
            bag = evidence.all_segments[trace]
            earlier = evidence.all_pool[bag[START] : bag[START] + bag[USED]]
            features = _gather(earlier, evidence.new[first:until], features_of, scratch)
            scans += features > 0
            if not features or not _pass(index, profiles, features, scratch, profile, score, np.bool_(True)):
                profile[0] = UNRANKED
                continue
        for place in range(k):
            top.profile[ask, place], top.score[ask, place] = profile[place], score[place]
    return scans


@compiled_in_place
def score_all(entries: Int32s, features_of: Int32s, index: Index, scratch: Scratch, sums: Int64s) -> None:
    """Add a bag's score against every profile to `sums`."""
    listed = scratch.feature[: _gather(entries, entries[:0], features_of, scratch)]
    for block in range(len(index.offsets)):
        _scatter(index, block, listed, scratch.times, sums[block * BLOCK :])
    for feature in listed:
        scratch.times[feature] = 0


@compiled_in_place
def _beats(score: int, profile: int, other_score: int, other_profile: int) -> bool:
    return score > other_score or (score == other_score and profile < other_profile)


@compiled_in_place
def _settled(profile: Int32s, score: Int64s, k: int) -> bool:
    """Whether the kept top-k is exact, and is not what a tie of all profiles would give."""
    all_may_tie = score[0] == score[k - 1] and profile[k - 1] == k - 1
    return not all_may_tie and _beats(score[k - 1], profile[k - 1], score[-1], profile[-1])


@compiled_in_place
def _gather(entries: Int32s, events: Int32s, features_of: Int32s, scratch: Scratch) -> int:
    """List and count in `scratch` the distinct features of a bag's entries and of events; return how many."""
    features = 0
    for at in range(len(entries)):
        _expect(
            features_of,
            entries[min(at + 16, len(entries) - 1), ITEM],
            entries[min(at + 8, len(entries) - 1), ITEM],
            scratch,
        )
        features = _list(features_of[entries[at, ITEM]], entries[at, COUNT], scratch, features)
    for row in range(len(events)):
        later, sooner = events[min(row + 12, len(events) - 1)], events[min(row + 6, len(events) - 1)]
        for kind in range(events.shape[1]):
            _expect(features_of, later[kind], sooner[kind], scratch)
            if events[row, kind] >= 0:
                features = _list(features_of[events[row, kind]], np.int32(1), scratch, features)
    return features


@compiled_in_place
def _expect(features_of: Int32s, later: int, sooner: int, scratch: Scratch) -> None:
    """Start to fetch one observation's features, and the counts of those of an observation that comes sooner."""
    prefetch(features_of, later * features_of.shape[1])
    for feature in features_of[sooner]:
        prefetch(scratch.times, feature)


@compiled_in_place
def _list(own: Int32s, count: np.int32, scratch: Scratch, features: int) -> int:
    for feature in own:
        if feature >= 0:
            scratch.feature[features] = feature
            features += scratch.times[feature] == 0
            scratch.times[feature] += count
    return features


@compiled_in_place
def _pass(
    index: Index, profiles: int, features: int, scratch: Scratch, profile: Int32s, score: Int64s, afresh: np.bool_
) -> bool:
    """Score the gathered features against every profile, in 32 bits if no sum can overflow them."""
    listed, reach = scratch.feature[:features], 0
    for feature in listed:
        reach += np.int64(scratch.times[feature]) * abs(index.reach[feature])
    if reach < 2**31:
        differ = _sweep(index, profiles, listed, scratch, scratch.narrow, profile, score, afresh)
    else:
        differ = _sweep(index, profiles, listed, scratch, scratch.wide, profile, score, afresh)
    for feature in listed:
        scratch.times[feature] = 0
    return differ


@compiled_in_place
def _sweep(
    index: Index,
    profiles: int,
    listed: Int32s,
    scratch: Scratch,
    sums: NDArray[Any],
    profile: Int32s,
    score: Int64s,
    afresh: np.bool_,
) -> bool:
    """Add to the ranking or, if `afresh`, rank from nothing and return whether anything tells profiles apart."""
    for at in range(len(score) * afresh):
        score[at] = _LOWEST
    gain, differ, first = 0, profiles == 1, 0
    for block in range(len(index.offsets)):
        base = block * BLOCK
        part = sums[: min(BLOCK, profiles - base)]
        postings = _scatter(index, block, listed, scratch.times, part)
        sparse = postings * _SPARSE < len(part)
        if afresh:
            first = first if block else part[0]
            differ = differ or _any_other(part, first)
            head = CHUNK if sparse and not block and len(score) <= _SHORT else 0
            _select(part[:head], base, profile, score, scratch.peaks)
            if sparse and score[-1] >= 0:
                _select_touched(index, block, listed, part, profile, score)
            else:
                _select(part[head:], base + head, profile, score, scratch.peaks)
        else:
            _collect(part, base, profile, score)
            gain = max(gain, _drain(index, block, listed, part, sparse))
    if not afresh and score[-1] != _LOWEST:
        score[-1] += gain
    return differ


@compiled_in_place
def _scatter(index: Index, block: int, listed: Int32s, count: Int32s, sums: NDArray[Any]) -> int:
    """Add the listed features' weights to a block's sums, and return the number of postings.

    Most lists are short and far apart in memory, so their starts are fetched a few features ahead.
    """
    offsets, profile, weight, postings = index.offsets[block], index.profile, index.weight, 0
    for at in range(-_AHEAD, len(listed)):
        if at + 2 * _AHEAD < len(listed):
            prefetch(offsets, listed[at + 2 * _AHEAD])
        if at + _AHEAD < len(listed):
            coming = offsets[listed[at + _AHEAD]]
            for further in range(0, 128, 32):
                prefetch(profile, coming + further)
                prefetch(weight, coming + further)
                prefetch(weight, coming + further + 16)
        if at >= 0:
            times, start, stop = count[listed[at]], offsets[listed[at]], offsets[listed[at] + 1]
            postings += stop - start
            for posting in range(np.uint64(start), np.uint64(stop)):
                sums[profile[posting]] += times * weight[posting]
    return postings


@compiled_in_place
def _drain(index: Index, block: int, listed: Int32s, sums: NDArray[Any], sparse: bool) -> Any:
    """Set a block's sums back to zero, and return the largest that there was."""
    best, offsets, profile = sums[0], index.offsets[block], index.profile
    if sparse:
        for feature in listed:
            for posting in range(np.uint64(offsets[feature]), np.uint64(offsets[feature + 1])):
                best, sums[profile[posting]] = max(best, sums[profile[posting]]), 0
    else:
        for at in range(len(sums)):
            best, sums[at] = max(best, sums[at]), 0
    return best


@compiled_in_place
def _collect(sums: NDArray[Any], base: int, profile: Int32s, score: Int64s) -> None:
    """Move the kept profiles' sums into their scores."""
    for at in range(len(score) - 1):
        place = np.uint64(profile[at] - base)
        if place < np.uint64(len(sums)):
            score[at] += sums[place]
            sums[place] = 0


@compiled_in_place
def _any_other(sums: NDArray[Any], value: int) -> bool:
    at = 0
    while at < len(sums) and sums[at] == value:
        at += 1
    return at < len(sums)


@compiled_in_place
def _select_touched(
    index: Index, block: int, listed: Int32s, sums: NDArray[Any], profile: Int32s, score: Int64s
) -> None:
    """Do as `_select` does, for a ranking that no further profile can enter with a score of zero."""
    offsets, base, floor = index.offsets[block], block * BLOCK, max(score[-1], 1)
    for feature in listed:
        for posting in range(np.uint64(offsets[feature]), np.uint64(offsets[feature + 1])):
            place = index.profile[posting]
            total, sums[place] = sums[place], 0
            if total >= floor and _beats(total, base + place, score[-1], profile[-1]):
                _lift(profile, score, len(score) - 1, base + place, total)
                floor = max(score[-1], 1)


@compiled_in_place
def _select(sums: NDArray[Any], base: int, profile: Int32s, score: Int64s, peaks: Int64s) -> None:
    """Move sums into a sorted ranking, and leave zeros. Look only inside the chunks whose peak could enter it."""
    whole = len(sums) // CHUNK
    for chunk in range(whole):
        peaks[chunk] = _highest(sums[chunk * CHUNK : (chunk + 1) * CHUNK])
    floor = _floor(peaks[:whole], len(score)) if score[-1] == _LOWEST and whole >= len(score) > _SHORT else score[-1]
    for chunk in range(whole + 1):
        if chunk == whole or peaks[chunk] > floor:
            for at in range(chunk * CHUNK, min((chunk + 1) * CHUNK, len(sums))):
                if sums[np.uint64(at)] > floor:
                    _lift(profile, score, len(score) - 1, base + at, sums[at])
                    floor = max(floor, score[-1])
    for at in range(len(sums)):
        sums[at] = 0


@compiled_in_place
def _highest(sums: NDArray[Any]) -> Any:
    best = sums[0]
    for at in range(len(sums)):
        best = max(best, sums[at])
    return best


@compiled_in_place
def _floor(peaks: Int64s, wanted: int) -> int:
    """Bisect for a score that at least `wanted` peaks exceed, and not many more."""
    low, high = -_LOWEST, _LOWEST
    for at in range(len(peaks)):
        low, high = min(low, peaks[at] - 1), max(high, peaks[at])
    for _ in range(12):
        middle, above = (low + high) // 2, 0
        for at in range(len(peaks)):
            above += peaks[at] > middle
        low, high = (middle, high) if above >= wanted else (low, middle)
    return low


@compiled_in_place
def _promote(profile: Int32s, score: Int64s, k: int) -> None:
    """Bring the best `k` kept profiles to the front, in order."""
    for at in range(1, len(score) - 1):
        last = min(at, k) - 1
        if _beats(score[at], profile[at], score[last], profile[last]):
            rising, its_score = profile[at], score[at]
            profile[at], score[at] = profile[last], score[last]
            _lift(profile, score, last, rising, its_score)


@compiled_in_place
def _lift(profile: Int32s, score: Int64s, at: int, new_profile: int, new_score: int) -> None:
    """Put an entry in place `at`, or further up if it beats those before it."""
    while at > 0 and _beats(new_score, new_profile, score[at - 1], profile[at - 1]):
        profile[at], score[at] = profile[at - 1], score[at - 1]
        at -= 1
    profile[at], score[at] = new_profile, new_score
