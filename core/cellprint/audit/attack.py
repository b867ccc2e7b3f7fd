"""One model and one set of profiles, ready to rank traces. The live models are scored by the live `Scorer`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.arrays import Bools, Floats, Int64s, Texts
from cellprint.audit.markov import Chains
from cellprint.audit.moves import Moves
from cellprint.audit.traces import NO_TRACE, Traces
from cellprint.models.base import grouping
from cellprint.models.calibration import SCORES_READ
from cellprint.profiles.builder import ProfileBuilder
from cellprint.profiles.profiles import Profiles
from cellprint.scoring.gallery import Gallery
from cellprint.scoring.scorer import Ranked, Scorer
from cellprint.tables.numbering import positions_among

NOBODY = -1
_SCORES_AT_ONCE = 500_000

Scores: TypeAlias = Callable[[Int64s], Floats]
"""Gives the scores of the traces at these positions against every profile."""


@dataclass(frozen=True)
class Outcome:
    """For each trace: the positions of its `owner`'s profile and of its `first` candidate, either may be `NOBODY`.

    `ahead` counts the profiles ranked before the owner's, or all of them where either is nobody. `probability` is the
    first candidate's, if the model gives one.
    """

    owner: Int64s
    first: Int64s
    ahead: Int64s
    probability: Floats | None

    @property
    def right(self) -> Bools:
        """Whether each trace was linked to its own profile."""
        return np.asarray(self.ahead == 0)


def profiles_of(moves: Moves) -> Profiles:
    """Build each device's profile."""
    return _counted(moves, moves.devices.take(moves.device))


def chains_of(traces: Traces) -> Chains:
    """Solve each trace's Markov chain, in the order of the traces."""
    rows = traces.of_event != NO_TRACE
    profiles = _counted(traces.moves[rows], pa.array(traces.of_event[rows]).cast(pa.string()))
    chains = Chains.of(profiles)
    order = grouping(pc.cast(profiles.devices, pa.int32()).to_numpy()[:, None], len(traces)).T.tocsr()
    return Chains(chains.cells, chains.transitions, order @ chains.residence, order @ chains.flow)


def _counted(moves: Moves, subjects: Texts) -> Profiles:
    builder = ProfileBuilder()
    builder.add(subjects, moves.ts_ms, builder.vocabulary.cells.number(moves.cells)[moves.cell])
    return builder.profiles()


class Attack:
    """Ties go to the profile with the lower device id, and a trace that tells no profiles apart has no candidate."""

    def __init__(self, model: str, profiles: Profiles) -> None:
        self.model, self.devices = model, profiles.devices
        self.gallery = Chains.of(profiles) if model == "markov" else Gallery.build(profiles, model, secret="unused")

    def __len__(self) -> int:
        return len(self.devices)

    def owners(self, traces: Traces) -> Int64s:
        """Return the position of each trace's own profile, or `NOBODY`."""
        return positions_among(traces.moves.devices, self.devices)[traces.device].astype(np.int64)

    def scores(self, traces: Traces) -> Scores:
        """Prepare to give whole rows of scores."""
        if isinstance(self.gallery, Gallery):
            return _rows_of(score_live(self.gallery, traces, ask=False)[0])
        flow, by_transition = chains_of(traces).flow_within(self.gallery), self.gallery.flow.T.tocsr()
        # Rounding makes ties of scores that differ only by the order of their sums.
        return lambda rows: (flow[rows] @ by_transition).toarray().round(12)

    def rank(self, traces: Traces, deep: bool = True) -> Outcome:
        """Rank the profiles for each trace. Unless `deep`, an owner who is not near the top may be put last."""
        owner, ahead = self.owners(traces), np.full(len(traces), len(self))
        if len(self) < 2 or not len(traces):
            return Outcome(owner, np.full(len(traces), NOBODY), np.maximum(ahead, 1), None)
        if isinstance(self.gallery, Gallery):
            scorer, ranked = score_live(self.gallery, traces)
            scores, first, probability = (
                _rows_of(scorer),
                ranked.candidate[:, 0].astype(np.int64),
                ranked.probability[:, 0],
            )
            listed, place = np.nonzero((ranked.candidate == owner[:, None]) & (owner != NOBODY)[:, None])
            ahead[listed] = place
        else:
            scores, probability = self.scores(traces), None
            first = np.concatenate([_first(scores(rows)) for rows in self._blocks(np.arange(len(traces)))])
            ahead[(first == owner) & (owner != NOBODY)] = 0
        unplaced = deep & (ahead == len(self)) & (owner != NOBODY) & (first != NOBODY)
        for rows in self._blocks(np.flatnonzero(unplaced)):
            ahead[rows] = _ahead(scores(rows), owner[rows])
        return Outcome(owner, first, ahead, probability)

    def _blocks(self, rows: Int64s) -> Iterator[Int64s]:
        size = max(1, _SCORES_AT_ONCE // len(self))
        return (rows[start : start + size] for start in range(0, len(rows), size))


def score_live(gallery: Gallery, traces: Traces, ask: bool = True) -> tuple[Scorer, Ranked]:
    """Give the traces to a `Scorer`, and if `ask`, rank each at its end."""
    vocabulary, trace, observations = traces.observed
    asked = np.arange(len(traces) * ask, dtype=np.int32)
    scorer = Scorer(gallery, vocabulary, SCORES_READ, spare=0)
    return scorer, scorer.update(trace, observations, asked, np.searchsorted(trace, asked, side="right"))


def _rows_of(scorer: Scorer) -> Scores:
    return lambda rows: np.array([scorer.scores(trace) for trace in rows.tolist()])


def _first(scores: Floats) -> Int64s:
    return np.where(np.ptp(scores, axis=1) > 0, scores.argmax(axis=1), NOBODY)


def _ahead(scores: Floats, owner: Int64s) -> Int64s:
    own = np.take_along_axis(scores, owner[:, None], axis=1)
    tied_before = (scores == own) & (np.arange(scores.shape[1]) < owner[:, None])
    return np.asarray(np.count_nonzero((scores > own) | tied_before, axis=1))
