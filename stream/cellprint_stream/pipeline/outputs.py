"""The files that `run` writes. They replace an earlier run's only once they are whole."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from cellprint.arrays import text_buffers
from cellprint.feed.events import SetAside
from cellprint.tracking.matches import MatchBatch
from cellprint_stream.codec.events import encode_rejected
from cellprint_stream.codec.matches import encode_matches
from cellprint_stream.codec.releases import encode_release
from cellprint_stream.files.events import EventFiles
from cellprint_stream.pipeline.local import Result
from cellprint_stream.pipeline.summary import Summary
from cellprint_stream.state.disk import DRAFT, reporting, sweep_drafts, writing

MATCHES, COUNTS, REJECTED, SUMMARY = "matches.jsonl", "hex-counts.jsonl", "rejected.jsonl", "summary.json"


@dataclass(frozen=True)
class Outputs:
    """Writes each result to its file, and counts it in the summary."""

    summary: Summary
    matches: IO[bytes]
    counts: IO[bytes]
    rejected: IO[bytes]

    def write(self, result: Result) -> None:
        """Append a result's records."""
        if isinstance(result, MatchBatch):
            self.summary.saw_matches(result)
            self.matches.write(text_buffers(encode_matches(result, end="\n")[1])[1].data)
        elif isinstance(result, SetAside):
            self.rejected.writelines(record + b"\n" for record in encode_rejected(result))
        elif self.summary.grid is not None:
            self.summary.saw_release(result)
            self.counts.write(text_buffers(encode_release(result, self.summary.grid, end="\n")[1])[1].data)


@contextmanager
def open_outputs(out: Path, events: EventFiles, summary: Summary) -> Iterator[Outputs]:
    """Write a run's files, the summary last. Only the public counts can be read by anyone but the owner."""
    with reporting("write to", out):
        out.mkdir(parents=True, exist_ok=True)
        sweep_drafts(out)
        with ExitStack() as stack:
            files = (stack.enter_context(writing(out / name, durable=False)) for name in (MATCHES, COUNTS, REJECTED))
            outputs = Outputs(summary, *files)
            _copy_rejected(events, out / f".rejected{DRAFT}", outputs.rejected)
            yield outputs
        (out / COUNTS).chmod(0o644)
    _write_summary(out, summary)


def write_refusal(out: Path, events: EventFiles, summary: Summary) -> None:
    """Write out why the input was not run. An earlier run's matches, counts and summary are left as they are."""
    with reporting("write to", out):
        out.mkdir(parents=True, exist_ok=True)
    events.write_rejected(out / REJECTED)
    if not (out / MATCHES).exists():
        _write_summary(out, summary)


def _copy_rejected(events: EventFiles, draft: Path, file: IO[bytes]) -> None:
    events.write_rejected(draft)
    with draft.open("rb") as unreadable:
        draft.unlink()
        shutil.copyfileobj(unreadable, file)


def _write_summary(out: Path, summary: Summary) -> None:
    with writing(out / SUMMARY, durable=False) as file:
        file.write(json.dumps(summary.as_json(), indent=2).encode() + b"\n")
