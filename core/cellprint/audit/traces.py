"""Cuts devices' events into the traces that an attacker would see under a given rotation of pseudonyms."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from cellprint.arrays import Bools, Int32s, Int64s
from cellprint.audit.moves import NO_PSEUDONYM, Moves
from cellprint.profiles.observations import Observer
from cellprint.profiles.vocabulary import Vocabulary

NO_TRACE = -1
SHORTEST_SHARE = 0.25
"""A last window with less than this share of the rotation is left out: it would pass for a far longer trace."""


@dataclass(frozen=True)
class Traces:
    """`of_event` is the trace of each event of `moves`, or `NO_TRACE`. The other arrays have an entry for each trace.

    `moving` marks those that hold a transition. `cut_short` counts the traces that a short last window would add.
    """

    moves: Moves
    of_event: Int64s
    device: Int64s
    window: Int64s
    moving: Bools
    cut_short: int = 0

    @classmethod
    def rotating(cls, moves: Moves, from_s: int, length_s: int, rotation_s: int) -> Self:
        """Start a new trace for every device each `rotation_s`, counted from `from_s`, for `length_s` in all."""
        window = (moves.ts_ms // 1000 - from_s) // rotation_s
        kept = (window + SHORTEST_SHARE) * rotation_s <= length_s
        return replace(cls._of(moves, window, kept), cut_short=len(np.unique(moves.device[~kept])))

    @classmethod
    def whole(cls, moves: Moves) -> Self:
        """Make one trace of each device."""
        return cls._of(moves, np.zeros(len(moves), np.int64), np.ones(len(moves), np.bool_))

    @classmethod
    def as_given(cls, moves: Moves) -> Self:
        """Make one trace of each of the feed's own pseudonyms."""
        return cls._of(moves, moves.pseudonym.astype(np.int64), moves.pseudonym != NO_PSEUDONYM)

    @classmethod
    def _of(cls, moves: Moves, window: Int64s, kept: Bools) -> Self:
        keys = window * len(moves.devices) + moves.device
        encoded = pa.array(keys, mask=~kept).dictionary_encode()
        of_event = encoded.indices.fill_null(NO_TRACE).to_numpy().astype(np.int64)
        window, device = np.divmod(encoded.dictionary.to_numpy(), len(moves.devices))
        trace, cell = of_event[kept], moves.cell[kept]
        some_cell = np.zeros(len(device), cell.dtype)
        some_cell[trace] = cell
        return cls(moves, of_event, device, window, np.bincount(trace, cell != some_cell[trace], len(device)) > 0)

    def __len__(self) -> int:
        return len(self.device)

    @cached_property
    def observed(self) -> tuple[Vocabulary, Int32s, Int32s]:
        """A vocabulary, and each event's trace and observations in it, sorted by trace and then by time."""
        rows = np.flatnonzero(self.of_event != NO_TRACE)
        trace, moves, vocabulary = self.of_event[rows].astype(np.int32), self.moves, Vocabulary()
        keys = Observer().update(trace, moves.ts_ms[rows], vocabulary.cells.number(moves.cells)[moves.cell[rows]])
        order = np.argsort(trace, kind="stable")
        return vocabulary, trace[order], vocabulary.observations.number(keys).take(order, axis=0)

    def __getitem__(self, chosen: Bools) -> Self:
        """Select traces by mask."""
        number = np.append(np.where(chosen, np.cumsum(chosen) - 1, NO_TRACE), NO_TRACE)
        columns = {name: getattr(self, name)[chosen] for name in ("device", "window", "moving")}
        return replace(self, of_event=number[self.of_event], **columns)

    def sample(self, most: int, rng: np.random.Generator) -> Self:
        """Choose at most so many traces at random."""
        return self if len(self) <= most else self[rng.permutation(len(self)) < most]

    def sample_windows(self, most: int, rng: np.random.Generator) -> Self:
        """Choose whole windows at random, until they hold so many traces."""
        windows, sizes = np.unique(self.window, return_counts=True)
        order = rng.permutation(len(windows))
        return self[np.isin(self.window, windows[order][np.cumsum(sizes[order]) - sizes[order] < most])]

    def keeping(self, events: Bools) -> Self:
        """Drop the other events, and the traces that are left with none."""
        thinned = replace(self, of_event=np.where(events, self.of_event, NO_TRACE))
        return thinned[np.bincount(thinned.of_event + 1, minlength=len(self) + 1)[1:] > 0]
