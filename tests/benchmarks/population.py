"""What a day of the feed costs, and how much memory it needs, as the population grows.

    python -m tests.benchmarks.population [--subscribers N ...] [--plot FILE.png]

The settings are the default model, 7-day epochs, daily pseudonyms and 8 partitions, in one process. For each size:

1. Every subscriber's events train profiles for a week. On its last day all are scored too, against a stand-in gallery
   of 100 profiles: that gives every trace its full state, and costs all that a day costs but the search.
2. An hour before the week ends, each partition is checkpointed in turn. Then the week is sealed, and the gallery of
   all profiles is built, stored and mapped.
3. The checkpoints are restored, so that a week of counts, a day of traces and the gallery are held together, and the
   next day of a sample of subscribers is scored against that gallery.

A day's cost is step 1's last day, a seventh of sealing and building, and the sample's search, extrapolated.
"""

import argparse
import json
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from cellprint.feed.events import Advance, Begin, EventBatch
from cellprint.profiles.builder import ProfileBuilder
from cellprint.profiles.profiles import Profiles
from cellprint.publishing.grid import Grid
from cellprint.scoring.gallery import Gallery
from cellprint.settings import Settings
from cellprint.simulation.city import City
from cellprint.simulation.scenario import START_S
from cellprint.tables.hashing import text_keys
from cellprint.times import DAY_S, HOUR_S, WEEK_S
from cellprint.tracking.tracker import Tracker
from cellprint_stream.codec.matches import encode_matches
from cellprint_stream.state.bundle import read_bundle, write_bundle
from tests.benchmarks.measure import measure, measure_command, print_table

PARTITIONS, SAMPLE = 8, 1000
SETTINGS = Settings(epoch_s=WEEK_S, start_s=START_S)
END_S = START_S + WEEK_S
LAST_DAY_S, PAUSE_S = END_S - DAY_S, END_S - HOUR_S


def drive(tracker, item, gallery):
    """Feed a tracker and encode its matches. Return its shards."""
    output, shards = tracker.update(item), []
    while True:
        shards += output.shards
        for matches in output.matches:
            encode_matches(matches)
        if tracker.needs_gallery is not None:
            tracker.use_gallery(gallery)
        elif not tracker.behind:
            return shards
        output = tracker.resume()


def spread(trackers, batch, gallery):
    """Feed each tracker its share of a batch, and return the CPU time that they took."""
    homes = text_keys(batch.device) % PARTITIONS
    shares = [batch[homes == tracker.partition] for tracker in trackers]
    started_s = time.process_time()
    for tracker, share in zip(trackers, shares, strict=True):
        drive(tracker, share, gallery)
    return time.process_time() - started_s


def stand_in(seed):
    builder = ProfileBuilder()
    builder.update(EventBatch.concat(list(City(100, seed).events(7))))
    return Gallery.build(builder.profiles(), SETTINGS.model)


def first_week(city, trackers, small):
    """Return the last hour's events, which are held back, the sample's next day, and the cost of the last day."""
    last_hour, sample, day_s, events = [], [], 0, 0
    for tracker in trackers:
        drive(tracker, Begin(START_S, START_S), small)
    for batch in city.events(8, epoch_s=WEEK_S, rotate_s=DAY_S, batch_size=1 << 18):
        cuts = np.searchsorted(batch.ts_ms, np.array([LAST_DAY_S, PAUSE_S, END_S]) * 1000).tolist()
        early, scored, held, later = (batch[a:b] for a, b in zip([0, *cuts], [*cuts, len(batch)], strict=True))
        spread(trackers, EventBatch(early.device, pa.nulls(len(early), pa.string()), early.ts_ms, early.cell), small)
        day_s, events = day_s + spread(trackers, scored, small), events + len(scored) + len(held)
        last_hour.append(held[np.arange(len(held))])
        sample.append(later[(text_keys(later.device) >> 8) % len(city.devices) < SAMPLE])
    return EventBatch.concat(last_hour), EventBatch.concat(sample), day_s, events


def seal(trackers, small, folder):
    while trackers:
        tracker = trackers.pop()
        for shard in drive(tracker, Advance(END_S), small):
            write_bundle(folder / f"shard-{tracker.partition}", "shard", shard.profiles.snapshot())


def build(folder):
    profiles = Profiles.merge([Profiles.restore(read_bundle(path, "shard")) for path in folder.glob("shard-*")])
    write_bundle(folder / "gallery", "gallery", Gallery.build(profiles, SETTINGS.model).snapshot())
    return Gallery.restore(read_bundle(folder / "gallery", "gallery"))


def search_s(sample, gallery, small):
    """Return what the sample's day costs with the whole gallery beyond its cost with the stand-in."""

    def day(against):
        tracker = Tracker(SETTINGS, 0, None)
        for hour in range(24):
            rows = (sample.ts_ms // 1000 - END_S) // HOUR_S == hour
            drive(tracker, sample[rows], against)
        drive(tracker, Advance(END_S + DAY_S), against)

    return max(0, measure(lambda: day(gallery))[1].cpu_s - measure(lambda: day(small))[1].cpu_s)


def one_size(subscribers, seed, folder):
    city, small = City(subscribers, seed), stand_in(seed)
    grid = Grid.of(8, city.plan)
    trackers = [Tracker(SETTINGS, partition, grid) for partition in range(PARTITIONS)]
    (last_hour, sample, day_s, events), week = measure(lambda: first_week(city, trackers, small))
    paths = [folder / f"checkpoint-{partition}" for partition in range(PARTITIONS)]
    _, saving = measure(lambda: [write_bundle(paths[t.partition], "checkpoint", t.snapshot()) for t in trackers])
    _, sealing = measure(lambda: seal(trackers, small, folder))
    gallery, building = measure(lambda: build(folder))
    trackers, restoring = measure(
        lambda: [Tracker.restore(SETTINGS, at, grid, read_bundle(path, "checkpoint")) for at, path in enumerate(paths)]
    )
    day_s += spread(trackers, last_hour, small)
    day_s += search_s(sample, gallery, small) * events / len(sample) + (sealing.cpu_s + building.cpu_s) / 7
    peaks_mb = [cost.peak_mb for cost in (week, saving, sealing, building, restoring)]
    return {
        "subscribers": subscribers,
        "profiles": len(gallery),
        "open traces": sum(tracker.open_traces for tracker in trackers),
        "events a day": events,
        "CPU-s a day": day_s,
        "times real time, one core": DAY_S / day_s,
        "peak GB": max(*peaks_mb, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024) / 1024,
        "gallery GB": (folder / "gallery").stat().st_size / 2**30,
        "gallery CPU-s": building.cpu_s,
        "checkpoint GB": sum(path.stat().st_size for path in paths) / 2**30,
        "checkpoint CPU-s": saving.cpu_s,
        "restore CPU-s": restoring.cpu_s,
    }


def plot(rows, path):
    from plotly.subplots import make_subplots

    from tests.support.browser import open_page

    names = {"CPU-s a day": "CPU-seconds for a day of the feed", "peak GB": "Peak memory, GB"}
    figure, sizes = make_subplots(1, 2, subplot_titles=list(names.values())), [row["subscribers"] for row in rows]
    for column, name in enumerate(names, 1):
        values = [row[name] for row in rows]
        labels = [f"{value:,.0f}" if value >= 100 else f"{value:.2g}" for value in values]
        figure.add_scatter(
            x=sizes, y=values, text=labels, mode="lines+markers+text", textposition="top left", row=1, col=column
        )
    figure.update_traces(line_color="#1f6fb2", cliponaxis=False).update_yaxes(type="log", dtick=1)
    figure.update_xaxes(type="log", dtick=1, title="subscribers")
    figure.update_layout(template="plotly_white", showlegend=False, width=900, height=380, margin={"t": 40})
    with tempfile.TemporaryDirectory() as folder:
        figure.write_html(page_path := Path(folder, "plot.html"), config={"staticPlot": True})
        with open_page(page_path.as_uri()) as page:
            page.locator(".svg-container").screenshot(path=path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subscribers", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--plot")
    parser.add_argument("--json", action="store_true", help="measure the first size, in this process")
    options = parser.parse_args()
    if options.json:
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps(one_size(options.subscribers[0], options.seed, Path(scratch))))
    else:
        command = [sys.executable, "-m", __spec__.name, "--json", "--seed", options.seed, "--subscribers"]
        rows = [json.loads(measure_command([*command, size])[0]) for size in options.subscribers]
        print_table("Cost against population", list(rows[0]), [list(row.values()) for row in rows])
        if options.plot:
            plot(rows, options.plot)
