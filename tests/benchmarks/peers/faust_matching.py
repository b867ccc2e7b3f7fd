"""An ordinary Faust agent reads and writes the topics, and scipy scores.

Its topic holds a share of the subscribers. So that their traces meet every profile, the other subscribers' counts are
loaded from a file before the timing starts.
"""

import csv
import os
import time
from pathlib import Path

import faust
import numpy as np
from hourly import TOP_K, HourlyMatcher
from job import begin, report
from scipy import sparse


def best(traces, weights):
    product = traces @ weights
    kept = []
    for start, end in zip(product.indptr, product.indptr[1:], strict=False):
        gains = product.data[start:end]
        top = np.argpartition(-gains, TOP_K)[:TOP_K] if len(gains) > TOP_K else np.arange(len(gains))
        kept.append(start + top[np.argsort(-gains[top])])
    at = np.concatenate(kept)
    return sparse.csr_matrix((product.data[at], product.indices[at], np.cumsum([0, *map(len, kept)])), product.shape)


class SharedMatcher(HourlyMatcher):
    """Is charged only its share of the time that sealing everyone's profiles takes."""

    sealing_cpu_s = 0.0

    def _seal(self):
        before_s = time.process_time()
        super()._seal()
        self.sealing_cpu_s = time.process_time() - before_s


def main():
    job = begin()
    matcher = SharedMatcher(job.split_s, best)
    with Path(job.other_counts).open(newline="") as rows:
        matcher.counts.update({(device, origin, cell): int(count) for device, origin, cell, count in csv.reader(rows)})
    job.start_up_cpu_s = time.process_time()
    app = faust.App(job.output, broker=f"kafka://{job.broker}", web_enabled=False, topic_partitions=1)
    matches = app.topic(job.output)

    @app.agent(app.topic(job.input))
    async def match(records):
        async for record in records:
            ended = record.get("cellprint") == "end"
            for due in matcher.update(record) if "cell" in record else matcher.tick() if ended else ():
                await matches.send(key=due["pseudonym"] + due["as_of"], value=due)
            if ended:
                await app.producer.flush()
                job.start_up_cpu_s += matcher.sealing_cpu_s * (1 - job.share)
                report(job)
                os._exit(0)

    faust.Worker(app, loglevel="error", redirect_stdouts=False, quiet=True).execute_from_commandline()


if __name__ == "__main__":
    main()
