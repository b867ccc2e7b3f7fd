"""Running totals of what a Tracker has done. They are exact, so they are for the operator alone."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from operator import add
from typing import Any, Self

from cellprint.times import parse_duration

MARKS = ("15m", "1h", "3h", "6h", "12h", "1d", "2d", "4d", "1w", "2w", "30d")
"""Times after a trace's first event at which accuracy is tallied."""
MARKS_S = tuple(parse_duration(mark) for mark in MARKS)
END = "end"
HORIZONS = ("1h", "1d", "1w", "30d", END)
"""The marks at which a match record is due, and the trace's end."""


@dataclass(frozen=True)
class Accuracy:
    """Traces that reached one mark.

    `traces` are labelled, hold a transition and belong to a device with a profile; `top1` and `topk` count the
    hits among them, and `profiles` sums the sizes of the galleries that they met.
    """

    traces: int = 0
    top1: int = 0
    topk: int = 0
    profiles: int = 0
    no_evidence: int = 0
    no_profile: int = 0
    unlabelled: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, vars(self).values(), vars(other).values()))

    @property
    def chance(self) -> float:
        """The top-1 rate of a blind guess in a gallery of the mean size."""
        return self.traces / self.profiles if self.profiles else 0.0


@dataclass(frozen=True)
class Tally:
    """Totals since the feed began. Adding the tallies of all partitions gives the feed's.

    `events` counts `accepted`, and among those `pseudonym_only` (left out of public counts), `unplaced` (in a cell
    that is not on the map) and `before_gallery` (due to be scored while there were no profiles). `accuracy` is by
    mark or `END`. `lengths_s` counts ended traces by their length, rounded to three digits.
    """

    events: dict[str, int] = field(default_factory=dict)
    rejected: dict[str, int] = field(default_factory=dict)
    accuracy: dict[str, Accuracy] = field(default_factory=dict)
    lengths_s: dict[int, int] = field(default_factory=dict)

    @classmethod
    def total(cls, tallies: Iterable[Self]) -> Self:
        """Add tallies up."""
        events: Counter[str] = Counter()
        rejected: Counter[str] = Counter()
        lengths_s: Counter[int] = Counter()
        accuracy: dict[str, Accuracy] = {}
        for tally in tallies:
            events.update(tally.events)
            rejected.update(tally.rejected)
            lengths_s.update(tally.lengths_s)
            for mark, part in tally.accuracy.items():
                accuracy[mark] = accuracy[mark] + part if mark in accuracy else part
        return cls(dict(events), dict(rejected), accuracy, dict(lengths_s))

    def snapshot(self) -> dict[str, Any]:
        """Copy the totals as JSON values."""
        accuracy = {mark: list(vars(part).values()) for mark, part in self.accuracy.items()}
        lengths_s = [list(pair) for pair in self.lengths_s.items()]
        return {
            "events": dict(self.events),
            "rejected": dict(self.rejected),
            "accuracy": accuracy,
            "lengths_s": lengths_s,
        }

    @classmethod
    def restore(cls, snapshot: dict[str, Any]) -> Self:
        """Rebuild from a snapshot."""
        accuracy = {mark: Accuracy(*part) for mark, part in snapshot["accuracy"].items()}
        return cls(dict(snapshot["events"]), dict(snapshot["rejected"]), accuracy, dict(snapshot["lengths_s"]))

    @property
    def median_length_s(self) -> int | None:
        """The median length of the ended traces, or None if none has ended."""
        lengths = sorted(self.lengths_s)
        reached = list(accumulate(self.lengths_s[length] for length in lengths))
        return next(
            (length for length, so_far in zip(lengths, reached, strict=True) if 2 * so_far >= reached[-1]), None
        )
