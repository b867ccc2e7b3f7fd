"""The pipeline's results as the page draws them.

Protects: every device id and pseudonym, and the exact count of any hexagon; none reaches this module's output.
Leaves exposed: exact totals and accuracy, so the page is for the operator alone.
"""

from typing import Any

import numpy as np

from cellprint.publishing.noise import Release
from cellprint.tracking.tally import MARKS, MARKS_S, Tally
from cellprint_stream.metrics.examples import Example

_ENOUGH_TRACES = 30


def curve(tally: Tally, subscribers: int) -> list[dict[str, Any]]:
    """Return the accuracy at each mark that enough traces have reached for it to mean something."""
    enough = max(1, min(_ENOUGH_TRACES, subscribers // 10))
    return [
        {
            "mark": mark,
            "elapsed_s": mark_s,
            "traces": at.traces,
            "top1": at.top1 / at.traces,
            "topk": at.topk / at.traces,
        }
        for mark, mark_s in zip(MARKS, MARKS_S, strict=True)
        if (at := tally.accuracy.get(mark)) and at.traces >= enough
    ]


def example(trace: Example) -> dict[str, Any]:
    """Return a trace's present candidates, best first, each with its probability at every reading so far."""
    last = trace.readings[-1]
    earlier = [dict(zip(reading.profiles, reading.probabilities, strict=True)) for reading in trace.readings]
    return {
        "letter": trace.letter,
        "elapsed_s": [reading.elapsed_s for reading in trace.readings],
        "transitions": last.transitions,
        "true_rank": last.true_rank,
        "candidates": [
            {"number": number, "probabilities": [round(reading.get(number, 0.0), 3) for reading in earlier]}
            for number in last.profiles
        ],
    }


def window(release: Release) -> dict[str, Any]:
    """Return what was published about a window."""
    return {
        "start_s": release.window_start_s,
        "length_s": release.window_s,
        "count": release.count.tolist(),
        "estimate": np.rint(release.estimate).tolist(),
        "error95": release.error95,
    }
