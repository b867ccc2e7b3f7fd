"""Seconds from starting `cellprint demo` until it has something to show, with and without compiled kernels.

python -m tests.benchmarks.demo
"""

import tempfile
import time

from tests.benchmarks.measure import cost_so_far, print_table
from tests.support.demo import Demo

STAGES = {
    "page": lambda frame: True,
    "curve": lambda frame: len(frame.get("curve", ())) >= 2,
    "week": lambda frame: any(point["mark"] == "1w" for point in frame["curve"]),
}


def row(name, cache):
    started_s, reached_s = time.perf_counter(), []
    with Demo(NUMBA_CACHE_DIR=cache) as demo:
        for reached in STAGES.values():
            demo.frame_when(reached)
            reached_s.append(time.perf_counter() - started_s)
        cost = cost_so_far(demo.process.pid)
    return [name, *reached_s, cost.cpu_s, cost.peak_mb]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        rows = [row("not yet compiled", cache), row("compiled", cache)]
    print_table("Demo", ["kernels", *(f"{stage}, s" for stage in STAGES), "CPU-seconds", "peak MB"], rows)
