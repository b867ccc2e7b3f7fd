"""The pipeline on files: what `run` and `profiles build` do."""

from collections.abc import Callable
from pathlib import Path

from cellprint.errors import InputError
from cellprint.feed.events import MAX_TS_MS, EventBatch
from cellprint.profiles.builder import ProfileBuilder
from cellprint.tracking.epoch import scored
from cellprint_stream.files.events import EventFiles
from cellprint_stream.pipeline.local import LocalPipeline
from cellprint_stream.pipeline.outputs import open_outputs
from cellprint_stream.pipeline.summary import Summary
from cellprint_stream.state.store import StateStore
from cellprint_stream.state.supplied import StoredProfiles


def run_files(
    events: EventFiles, store: StateStore, out: Path, batch_size: int, advance: Callable[[int], None]
) -> Summary:
    """Put the events through the pipeline, and write the outputs even if the summary then tells of a failure."""
    summary = Summary(store.settings, store.grid, events.read, events.rejected, events.notes)
    pipeline = LocalPipeline(store)
    with open_outputs(out, events, summary) as outputs:
        for item in events.span.frame(events.batches(batch_size)):
            for result in pipeline.feed(item):
                outputs.write(result)
            if isinstance(item, EventBatch):
                _count_scorable(summary, item, store.supplied_span_s)
                advance(len(item))
        summary.tally, summary.withheld = pipeline.tally, pipeline.publisher.withheld
        summary.judge(events.span.windows_from_ms // 1000)
    if summary.records:
        store.note_scored()
    return summary


def _count_scorable(summary: Summary, batch: EventBatch, supplied_span_s: range) -> None:
    overlap = batch.between(supplied_span_s.start * 1000, supplied_span_s.stop * 1000)
    summary.scorable += int(scored(batch, summary.settings).sum())
    summary.overlapping += int(scored(overlap, summary.settings).sum())


def build_profiles(
    events: EventFiles, from_s: int | None, until_s: int | None, advance: Callable[[int], None]
) -> tuple[StoredProfiles, int]:
    """Count the devices' events from `from_s` and before `until_s` as one epoch. Also return how many there were."""
    builder, span = ProfileBuilder(), events.span
    used = first_ms = last_ms = 0
    for believed in events.believed():
        advance(len(believed))
        batch = believed.between((from_s or 0) * 1000, MAX_TS_MS if until_s is None else until_s * 1000).with_device()
        if len(batch):
            builder.update(batch)
            first_ms, last_ms = first_ms if used else int(batch.ts_ms[0]), int(batch.ts_ms[-1])
            used += len(batch)
    if not used:
        period = "" if from_s is None and until_s is None else " between --from and --until"
        raise InputError(f"no event{period} has a device, and only those train profiles: see --columns")
    first_ms, last_ms = max(first_ms, span.windows_from_ms), min(last_ms, span.windows_until_ms)
    return StoredProfiles.of(builder.profiles(), first_ms // 1000, last_ms // 1000 + 1), used
