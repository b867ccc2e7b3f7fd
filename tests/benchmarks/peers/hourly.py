"""Hourly top-5 under the `sequence` model, as one would write it for a stream processor.

It does the least that gives the same tick records: state is in plain dicts, events must come in time order on one
partition, and there are no checkpoints, horizons, public counts or second set of profiles.
"""

from collections import defaultdict
from datetime import UTC, datetime
from itertools import chain

import numpy as np
from scipy import sparse

TOP_K = 5
HOUR_S = 3600
UNSEEN = -8.0


class HourlyMatcher:
    """`best(traces, weights)` gives the sparse product's largest `TOP_K` in each row, as a CSR matrix, best first."""

    def __init__(self, split_s, best):
        self.split_s, self.best = split_s, best
        self.last_cell = {}
        self.counts = defaultdict(int)
        self.features = None
        self.traces = defaultdict(lambda: defaultdict(int))
        self.transitions = defaultdict(int)
        self.changed = set()
        self.tick_s = split_s + HOUR_S

    def update(self, event):
        """Take an event, and return the match records that fall due before it."""
        at_s, cell = event["ts"], event["cell"]
        if at_s < self.split_s:
            device = event["device"]
            previous, self.last_cell[device] = self.last_cell.get(device, cell), cell
            if previous != cell:
                self.counts[device, previous, cell] += 1
            return ()
        if self.features is None:
            self._seal()
        due = ()
        if at_s >= self.tick_s:
            due = self.tick()
            self.tick_s = int(at_s // HOUR_S + 1) * HOUR_S
        pseudonym = event["pseudonym"]
        previous, self.last_cell[pseudonym] = self.last_cell.get(pseudonym, cell), cell
        if previous != cell:
            self.transitions[pseudonym] += 1
            self.changed.add(pseudonym)
            if (feature := self.features.get((previous, cell))) is not None:
                self.traces[pseudonym][feature] += 1
        return due

    def _seal(self):
        """Weigh each transition by how much its log10 probability exceeds that of an unseen one."""
        self.devices = sorted({device for device, _, _ in self.counts})
        positions = {device: position for position, device in enumerate(self.devices)}
        leaving, self.features = defaultdict(int), {}
        for (device, origin, _), count in self.counts.items():
            leaving[device, origin] += count
        rows = [self.features.setdefault((origin, cell), len(self.features)) for _, origin, cell in self.counts]
        columns = [positions[device] for device, _, _ in self.counts]
        shares = np.array([count / leaving[device, origin] for (device, origin, _), count in self.counts.items()])
        self.weights = sparse.csr_matrix(((np.log10(shares) - UNSEEN).astype(np.float32), (rows, columns)))
        self.counts, self.last_cell = None, {}

    def tick(self):
        """Score the traces that have changed since the last tick."""
        pseudonyms, self.changed = list(self.changed), set()
        if not pseudonyms:
            return []
        found = self.best(self._matrix([self.traces[pseudonym] for pseudonym in pseudonyms]), self.weights)
        starts, positions, gains = found.indptr.tolist(), found.indices.tolist(), found.data.tolist()
        as_of = datetime.fromtimestamp(self.tick_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        records = []
        for pseudonym, start, end in zip(pseudonyms, starts, starts[1:], strict=False):
            count = self.transitions[pseudonym]
            candidates = [
                {"device": self.devices[positions[at]], "score": gains[at] + UNSEEN * count} for at in range(start, end)
            ]
            records.append({"pseudonym": pseudonym, "as_of": as_of, "transitions": count, "candidates": candidates})
        return records

    def _matrix(self, traces):
        starts = np.cumsum([0, *map(len, traces)])
        features = np.fromiter(chain.from_iterable(traces), np.int32, starts[-1])
        counts = np.fromiter(chain.from_iterable(trace.values() for trace in traces), np.float32, starts[-1])
        return sparse.csr_matrix((counts, features, starts), (len(traces), len(self.features)))
