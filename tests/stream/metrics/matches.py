"""Match records written out by hand."""

import numpy as np
import pyarrow as pa

from cellprint.tracking.matches import TICK, MatchBatch
from cellprint.tracking.tally import END, HORIZONS

DEVICES = [f"secret-device-{number}" for number in range(10)]


def record(pseudonym, as_of_s, elapsed_s=None, candidates=(3, 7), best=0.75, owner=3, end=False):
    return {
        "pseudonym": pseudonym,
        "as_of_s": as_of_s,
        "horizon": HORIZONS.index(END) if end else TICK,
        "elapsed_s": as_of_s if elapsed_s is None else elapsed_s,
        "transitions": 1,
        "candidate": candidates,
        "score": (2.0, 1.0),
        "probability": (best, 1 - best),
        "owner": owner,
    }


def batch(*records):
    columns = {name: np.array([row[name] for row in records]) for name in records[0] if name != "pseudonym"}
    return MatchBatch("smoothed", pa.array(DEVICES), pa.array([row["pseudonym"] for row in records]), **columns)
