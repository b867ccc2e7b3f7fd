"""How hard the simulated city is: top-1 accuracy of `sequence` on 100 subscribers, over several seeds.

python -m tests.benchmarks.difficulty [SEEDS]
"""

import sys
from statistics import mean

from cellprint.times import HOUR_S
from tests.benchmarks.measure import print_table
from tests.support.calibration import top1_by_mark

if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 10)
    whole = [top1_by_mark(seed) for seed in seeds]
    shares = {"hour-long pseudonyms": [top1_by_mark(seed, HOUR_S)["end"] for seed in seeds]}
    shares |= {f"after {mark}": [top1[mark] for top1 in whole] for mark in ("1h", "1d", "1w", "30d")}
    rows = [[name, *(100 * summary(values) for summary in (mean, min, max))] for name, values in shares.items()]
    print_table(f"Top-1 in %, {len(seeds)} seeds", ["trace", "mean", "lowest", "highest"], rows)
