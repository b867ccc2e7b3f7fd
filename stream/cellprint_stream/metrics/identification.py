"""Metrics of how often traces are linked, by time observed.

They are labelled by mark rather than spread over wall time, so they read the same at any speed of the feed.
"""

from collections.abc import Iterator, Sequence

from prometheus_client.core import Metric

from cellprint.tracking.tally import END, MARKS, MARKS_S, Tally
from cellprint_stream.metrics.examples import Example
from cellprint_stream.metrics.families import gauge, gauges

_ORDER = {mark: f"{position:02}" for position, mark in enumerate((*MARKS, END))}
"""Marks don't sort as text, so each series also carries its mark's position."""


def accuracy_metrics(tally: Tally) -> Iterator[Metric]:
    """Describe the whole feed's accuracy since it began. A mark that no trace has reached has no share."""
    shares = [
        ((mark, _ORDER[mark], guess), share)
        for mark, at in tally.accuracy.items()
        if at.traces
        for guess, share in (("top1", at.top1 / at.traces), ("topk", at.topk / at.traces), ("chance", at.chance))
    ]
    yield gauges("identified_ratio", "Share of scored traces that a guess links.", ("mark", "order", "guess"), shares)
    traces = [
        ((mark, _ORDER[mark], kind), getattr(at, "traces" if kind == "scored" else kind))
        for mark, at in tally.accuracy.items()
        for kind in ("scored", "no_evidence", "no_profile", "unlabelled")
    ]
    yield gauges("traces", "Traces that reached a mark since the feed began.", ("mark", "order", "kind"), traces)
    yield gauge("trace_median_length_seconds", "Median length of the ended traces.", tally.median_length_s)


def example_metrics(examples: Sequence[Example]) -> Iterator[Metric]:
    """Describe the unnamed example traces: their latest candidates, and how the best one stood at each mark."""
    latest = [(example.letter, example.readings[-1]) for example in examples]
    ranked = [
        ((letter, str(rank)), probability)
        for letter, reading in latest
        for rank, probability in enumerate(reading.probabilities, 1)
    ]
    yield gauges("example_probability", "Probability of an example's candidates.", ("example", "rank"), ranked)
    observed = [((letter,), reading.elapsed_s) for letter, reading in latest]
    yield gauges("example_observed_seconds", "Event time since an example began.", ("example",), observed)
    ranks = [((letter,), reading.true_rank) for letter, reading in latest]
    yield gauges("example_true_rank", "Rank of an example's true device; 0 if not shown.", ("example",), ranks)
    best = [((example.letter, mark, _ORDER[mark]), top) for example in examples for mark, top in _at_marks(example)]
    meaning = "Probability of an example's best candidate at a mark."
    yield gauges("example_best_probability", meaning, ("example", "mark", "order"), best)


def _at_marks(example: Example) -> Iterator[tuple[str, float]]:
    for mark, mark_s in zip(MARKS, MARKS_S, strict=True):
        earlier = [reading for reading in example.readings if reading.elapsed_s <= mark_s]
        if earlier and example.readings[-1].elapsed_s >= mark_s:
            yield mark, max(earlier[-1].probabilities, default=0.0)
