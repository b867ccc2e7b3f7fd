"""The open traces of one partition in one epoch: events in, match records out."""

import hashlib
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cellprint.arrays import Int32s, Int64s, Snapshot, Texts, grown
from cellprint.errors import LimitError
from cellprint.feed.events import EventBatch
from cellprint.profiles.observations import TRANSITION, Observer
from cellprint.profiles.vocabulary import Vocabulary
from cellprint.scoring.gallery import Gallery
from cellprint.scoring.scorer import Scorer
from cellprint.settings import Settings
from cellprint.tables.bags import Bags
from cellprint.tables.hashing import NO_KEY, text_keys
from cellprint.tables.numbering import ABSENT, KeyNumbers, first_rows
from cellprint.tracking import schedule
from cellprint.tracking.grading import grade
from cellprint.tracking.matches import TICK, MatchBatch
from cellprint.tracking.schedule import AS_OF_S, ENDED, FIRST_S, LABEL, NEXT_MARK, SUBJECT, TRACE, UNTIL, WHAT
from cellprint.tracking.tally import END, HORIZONS, MARKS, MARKS_S, Tally

_SILENT = -1
_HORIZON_OF = np.array([*(HORIZONS.index(m) if m in HORIZONS else _SILENT for m in (*MARKS, END)), TICK], np.int32)
_MARKS_S = np.array(MARKS_S)


class Traces:
    """A trace's state is dropped soon after it ends: whenever a quarter of the table has, and with the epoch.

    Traces are numbered in the order of their first events, which is the order of records that are due together.
    """

    def __init__(self, settings: Settings, epoch: int, vocabulary: Vocabulary) -> None:
        self._settings, self._vocabulary = settings, vocabulary
        self._start_s, self._end_s = settings.epochs.start_of(epoch), settings.epochs.start_of(epoch + 1)
        self._table: Int64s = np.zeros((0, schedule.TRACE_COLUMNS), np.int64)
        self._names: Texts = pa.array([], pa.string())
        self._subjects, self._current = KeyNumbers(), np.zeros(0, np.int32)
        self._observer, self._counts = Observer(), Bags()
        self._scorer: Scorer | None = None
        self._ended = 0

    def __len__(self) -> int:
        return len(self._names) - self._ended

    def use_gallery(self, gallery: Gallery) -> None:
        """Score against this gallery from now on."""
        self._scorer = Scorer(gallery, self._vocabulary, self._settings.top_k, self._counts)

    def update(self, events: EventBatch, cells: Int32s, until_s: int, final: bool) -> tuple[MatchBatch, Tally]:
        """Take all events before `until_s` in time order, and return what is due by then. `final` ends every trace."""
        assert self._scorer is not None, "a gallery comes first"
        gallery, ts_s, owners = self._scorer.gallery, events.ts_ms // 1000, text_keys(events.device)
        assigned = self._assign(events, ts_s, owners, gallery.secret)
        observations = self._vocabulary.observations.number(self._observer.update(assigned, events.ts_ms, cells))
        table = self._table[: len(self._names)]
        if final:
            np.minimum(table[:, schedule.DEADLINE_S], until_s, out=table[:, schedule.DEADLINE_S])
        order, stops = schedule.group(assigned, len(table))
        observations = observations.take(order, axis=0)
        evidence = np.logical_or.reduce([observations[:, kind] != ABSENT for kind in gallery.model.kinds])
        due = np.empty((len(events) + len(table) * len(_HORIZON_OF), LABEL + 1), np.int64)
        every_s = self._settings.every_s
        due = due[: schedule.walk(table, stops, ts_s[order], evidence, owners[order], _MARKS_S, every_s, until_s, due)]
        results = self._rank(self._scorer, assigned[order], observations, due)
        self._ended += int(np.count_nonzero(due[:, WHAT] == schedule.AT_END))
        self._tidy()
        return results

    def _assign(self, events: EventBatch, ts_s: Int64s, owners: Int64s, secret: str) -> Int32s:
        settings, known = self._settings, len(self._names)
        keys = text_keys(events.pseudonym)
        # Inverting a device's key keeps its trace apart from that of a pseudonym with the same spelling.
        keys = np.where(keys == NO_KEY, ~owners, keys)
        subjects = self._subjects.number(keys)
        self._current = grown(self._current, len(self._subjects), ABSENT)
        self._table = grown(self._table, known + len(events))
        period_s = settings.rotate_s or self._end_s - self._start_s
        period_start_s = ts_s - (ts_s - self._start_s) % period_s
        limit_s, timeout_s = np.minimum(period_start_s + period_s, self._end_s), settings.trace_timeout_s or period_s
        assigned, size = schedule.assign(subjects, ts_s, limit_s, timeout_s, self._current, self._table, known)
        if size > known:
            firsts = first_rows(assigned, known)
            self._table[known:size, SUBJECT] = keys[firsts]
            self._names = pa.concat_arrays([self._names, _names(events[firsts], period_start_s[firsts], secret)])
        return assigned

    def _rank(self, scorer: Scorer, traces: Int32s, observations: Int32s, due: Int64s) -> tuple[MatchBatch, Tally]:
        gallery = scorer.gallery
        due = due[(_HORIZON_OF[due[:, WHAT]] != _SILENT) | (due[:, LABEL] != NO_KEY)]
        ranked = scorer.update(traces, observations, due[:, TRACE].astype(np.int32), due[:, UNTIL])
        owner, horizon = gallery.positions(due[:, LABEL]), _HORIZON_OF[due[:, WHAT]]
        elapsed_s = due[:, AS_OF_S] - self._table[due[:, TRACE], FIRST_S]
        tally = grade(due[:, WHAT], elapsed_s, due[:, LABEL] != NO_KEY, owner, ranked, len(gallery))
        rows = np.flatnonzero(horizon != _SILENT)
        rows = rows[np.argsort(due[rows, AS_OF_S], kind="stable")]
        which = (self._names.take(due[rows, TRACE]), due[rows, AS_OF_S], horizon[rows], elapsed_s[rows])
        top = (ranked.candidate.take(rows, 0), ranked.score.take(rows, 0), ranked.probability.take(rows, 0))
        transitions = ranked.totals[rows, TRANSITION]
        return MatchBatch(gallery.model.name, gallery.devices, *which, transitions, *top, owner[rows]), tally

    def _tidy(self) -> None:
        if 4 * self._ended > len(self._names):
            self._keep(np.flatnonzero(self._table[: len(self._names), NEXT_MARK] != ENDED))
        if len(self) > self._settings.max_traces:
            raise LimitError(
                f"a partition has over {self._settings.max_traces:,} open traces: "
                "end them sooner with --trace-timeout or --rotate, or raise --max-traces"
            )

    def _keep(self, traces: Int64s) -> None:
        """Drop every other trace. Those kept must be open, so that no two have one subject."""
        self._table, self._names, self._ended = self._table[traces], self._names.take(traces), 0
        self._subjects, self._current = KeyNumbers(self._table[:, SUBJECT]), np.arange(len(traces), dtype=np.int32)
        self._observer.keep(traces)
        (self._scorer or self._counts).keep(traces)

    def forget(self, devices: Int64s) -> None:
        """Drop the traces that are known to belong to the devices with these keys."""
        table = self._table[: len(self._names)]
        self._keep(np.flatnonzero((table[:, NEXT_MARK] != ENDED) & ~np.isin(table[:, schedule.OWNER], devices)))

    def snapshot(self) -> Snapshot:
        """Copy the state, less the vocabulary and the rankings."""
        size = len(self._names)
        parts = {"observer": self._observer.snapshot(), "counts": self._counts.snapshot(size)}
        return {"table": self._table[:size].copy(), "names": self._names, **parts}

    @classmethod
    def restore(cls, settings: Settings, epoch: int, vocabulary: Vocabulary, snapshot: Snapshot) -> Self:
        """Rebuild from a snapshot, sharing nothing mutable with it."""
        traces = cls(settings, epoch, vocabulary)
        traces._table, traces._names = snapshot["table"], snapshot["names"]
        traces._observer = Observer.restore(snapshot["observer"])
        traces._counts = Bags.restore(snapshot["counts"])
        traces._keep(np.flatnonzero(traces._table[:, NEXT_MARK] != ENDED))
        return traces


def _names(firsts: EventBatch, period_start_s: Int64s, secret: str) -> Texts:
    """Name traces after their first events: by its pseudonym, or else by a keyed hash of its device and period."""
    if not firsts.pseudonym.null_count:
        return firsts.pseudonym
    key = hashlib.sha256(secret.encode()).digest()
    derived = [
        hashlib.blake2b(f"{start_s} {device}".encode(), key=key, digest_size=8).hexdigest()
        for start_s, device in zip(period_start_s.tolist(), firsts.device.to_pylist(), strict=True)
    ]
    return pc.coalesce(firsts.pseudonym, pa.array(derived, pa.string()))
