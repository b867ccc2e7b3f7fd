"""Follows a few traces, without their names, to show scores closing in on one profile.

A trace is picked before its outcome is known, so examples fail as often as other traces do. Ids stay inside this
module: a trace is shown as a letter, and a candidate as a number given in order of appearance.
"""

from dataclasses import dataclass, field
from string import ascii_uppercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.times import DAY_S
from cellprint.tracking.matches import NO_CANDIDATE, MatchBatch
from cellprint.tracking.tally import END, HORIZONS

RANKS = 5
SILENCE_S = 2 * DAY_S
"""A trace without a record for this long gives up its letter: its pseudonym has probably been replaced."""
_SPACING = 1.04
"""Kept readings are this factor apart in time observed, so a month of them is a few hundred at most."""
_END = HORIZONS.index(END)


@dataclass(frozen=True)
class Reading:
    """A trace's best candidates after `elapsed_s`, best first.

    `true_rank` counts from 1. It is 0 if the true device is not among them, and None if that device is unknown.
    """

    elapsed_s: int
    transitions: int
    profiles: tuple[int, ...]
    probabilities: tuple[float, ...]
    true_rank: int | None


@dataclass(frozen=True)
class Example:
    """One trace's readings, oldest first; there is at least one."""

    letter: str
    readings: tuple[Reading, ...]
    ended: bool


@dataclass
class _Followed:
    pseudonym: str
    heard_s: int
    ended: bool = False
    readings: list[Reading] = field(default_factory=list)
    numbers: dict[int, int] = field(default_factory=dict)

    def read(self, batch: MatchBatch, row: int) -> None:
        if self.ended or batch.as_of_s[row] < self.heard_s:
            return
        self.heard_s, self.ended = int(batch.as_of_s[row]), bool(batch.horizon[row] == _END)
        candidates = [position for position in batch.candidate[row, :RANKS].tolist() if position != NO_CANDIDATE]
        owner = int(batch.owner[row])
        true_rank = candidates.index(owner) + 1 if owner in candidates else None if owner == NO_CANDIDATE else 0
        profiles = tuple(self.numbers.setdefault(position, len(self.numbers) + 1) for position in candidates)
        probabilities = tuple(batch.probability[row, : len(candidates)].tolist())
        self._keep(Reading(int(batch.elapsed_s[row]), int(batch.transitions[row]), profiles, probabilities, true_rank))

    def _keep(self, reading: Reading) -> None:
        kept = self.readings
        crowded = len(kept) >= 2 and kept[-1].elapsed_s < kept[-2].elapsed_s * _SPACING
        if crowded or (kept and kept[-1].elapsed_s == reading.elapsed_s):
            kept.pop()
        kept.append(reading)


class ExampleTraces:
    """Follows `count` traces. One that has ended or fallen silent is shown until a young one takes its letter."""

    def __init__(self, count: int = 4) -> None:
        self._letters = ascii_uppercase[:count]
        self._followed: dict[str, _Followed] = {}

    def update(self, batch: MatchBatch) -> None:
        """Take the batch's records of the followed traces, and fill vacant letters from the rest."""
        if len(batch):
            self._read(batch, list(self._followed.values()))
            self._read(batch, self._pick(batch))

    @property
    def examples(self) -> tuple[Example, ...]:
        """The traces as they stand, in order of letter."""
        shown = [(letter, trace) for letter, trace in list(self._followed.items()) if trace.readings]
        return tuple(Example(letter, tuple(trace.readings), trace.ended) for letter, trace in shown)

    def _read(self, batch: MatchBatch, traces: list[_Followed]) -> None:
        if not traces:
            return
        found = pc.index_in(batch.pseudonym, pa.array([trace.pseudonym for trace in traces]))
        for row, position in zip(pc.indices_nonzero(found.is_valid()), found.drop_null(), strict=True):
            traces[position.as_py()].read(batch, row.as_py())

    def _pick(self, batch: MatchBatch) -> list[_Followed]:
        now_s = int(batch.as_of_s[-1])
        vacant = [letter for letter in self._letters if self._is_vacant(letter, now_s)]
        if not vacant:
            return []
        rows = np.flatnonzero((batch.horizon != _END) & (batch.candidate[:, 0] != NO_CANDIDATE))
        youngest = rows[np.argsort(batch.elapsed_s[rows], kind="stable")]
        taken = {trace.pseudonym for trace in self._followed.values() if not trace.ended}
        picked: dict[str, _Followed] = {}
        for row in youngest:
            if len(picked) == len(vacant):
                break
            if (pseudonym := batch.pseudonym[row].as_py()) not in taken:
                taken.add(pseudonym)
                picked[vacant[len(picked)]] = _Followed(pseudonym, int(batch.as_of_s[row]))
        self._followed.update(picked)
        return list(picked.values())

    def _is_vacant(self, letter: str, now_s: int) -> bool:
        trace = self._followed.get(letter)
        return trace is None or trace.ended or now_s - trace.heard_s > SILENCE_S
