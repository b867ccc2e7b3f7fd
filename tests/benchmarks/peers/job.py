"""How a peer is told its job, and how it reports. Peers run in their own environment, without Cellprint."""

import json
import sys
import time
from types import SimpleNamespace


def begin():
    """Return the job in the first argument. Call this when imports are done: it marks the end of start-up."""
    return SimpleNamespace(**json.loads(sys.argv[1]), start_up_cpu_s=time.process_time())


def report(job, **answer):
    """Print the answer, with the CPU time of start-up and of the work since."""
    work_cpu_s = time.process_time() - job.start_up_cpu_s
    print("\n" + json.dumps({"start_up_cpu_s": job.start_up_cpu_s, "cpu_s": work_cpu_s, **answer}), flush=True)
