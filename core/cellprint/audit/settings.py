"""What an audit is asked. Importing this loads no numeric library."""

from dataclasses import dataclass

from cellprint.settings import LIVE_MODELS, MAX_DURATION_S, MAX_TOP_K, require, require_within
from cellprint.times import format_duration, format_instant, parse_duration

MODELS = (*LIVE_MODELS, "markov")
ROTATIONS_S = tuple(parse_duration(text) for text in ("1h", "3h", "6h", "12h", "1d", "3d", "1w", "2w", "30d"))
SAMPLE_RANGE = (10, 5000)
MAX_SPLITS = 24
MAX_ROTATIONS = 20


@dataclass(frozen=True)
class AuditSettings:
    """Each split ends a period of profiles and starts a period of traces, which lasts until the next split.

    Events before `since_s`, and from `until_s` on, are left out. `rotations_s` are tried besides `ROTATIONS_S`.
    `target` is the link rate that a rotation must stay under, and `sample` the most devices whose traces are scored.
    """

    splits_s: tuple[int, ...]
    since_s: int | None = None
    until_s: int | None = None
    model: str = MODELS[0]
    top_k: int = 5
    target: float = 0.1
    rotations_s: tuple[int, ...] = ()
    sample: int = 2000
    seed: int = 0

    def __post_init__(self) -> None:
        splits = len(self.splits_s)
        require(1 <= splits <= MAX_SPLITS, "split", f"given from 1 to {MAX_SPLITS} times", splits)
        require(self.model in MODELS, "model", f"one of {', '.join(MODELS)}", self.model)
        require_within("top-k", self.top_k, 1, MAX_TOP_K)
        require(0 < self.target < 1, "target", "a share between 0 and 1, such as 0.1", self.target)
        require_within("sample", self.sample, *SAMPLE_RANGE)
        require(0 <= self.seed < 2**63, "seed", "from 0 to 2^63 - 1", self.seed)
        rotations = len(self.rotations_s)
        require(rotations <= MAX_ROTATIONS, "rotate", f"given at most {MAX_ROTATIONS} times", rotations)
        for seconds in self.rotations_s:
            require(1 <= seconds <= MAX_DURATION_S, "rotate", "from 1s to 3660d", format_duration(seconds))
        if self.since_s is not None:
            require(self.since_s < min(self.splits_s), "since", "before every --split", format_instant(self.since_s))
        if self.until_s is not None:
            require(self.until_s > max(self.splits_s), "until", "after every --split", format_instant(self.until_s))
