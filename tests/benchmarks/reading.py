"""What reading costs for each format, small and large, beside DuckDB's bare scan of the same file.

    python -m tests.benchmarks.reading [SUBSCRIBERS ...]

Each subscriber adds 14 days of simulated events, about 800.
"""

import json
import sys
import tempfile
from pathlib import Path

import duckdb
import pyarrow as pa

from cellprint.feed.events import EventBatch
from cellprint.simulation.city import City
from cellprint_stream.codec.events import EventDecoder, encode_events
from cellprint_stream.codec.layout import Layout
from tests.benchmarks.measure import measure, measure_command, print_table

PLAIN = "SELECT device, pseudonym, ts, cell FROM events"
FILES = {
    "Parquet": ("a.parquet", PLAIN),
    "Parquet, shuffled": ("b.parquet", f"{PLAIN} ORDER BY hash(device, ts)"),
    "CSV": ("a.csv", PLAIN),
    "CSV, ISO times": ("b.csv", "SELECT * REPLACE (make_timestamp(ts * 1000000) AS ts) FROM events"),
    "CSV, gzip": ("a.csv.gz", PLAIN),
    "JSON Lines": ("a.jsonl", PLAIN),
}

# Both readers run in a child, which reports its CPU time without that of its imports.
_CHILD = """
import sys, time, duckdb, pyarrow as pa
from cellprint_stream.codec.events import EventDecoder
from cellprint_stream.files.events import open_events
EventDecoder().decode([b"{}"] * 1000)
bare = duckdb.connect()
bare.execute("SET enable_progress_bar = false")
started_s = time.process_time()
if sys.argv[1] == "cellprint":
    with open_events(sys.argv[2]) as events:
        events.span, events.fingerprint, sum(map(len, events.batches()))
else:
    sum(map(len, bare.sql(f"FROM '{sys.argv[2]}'").to_arrow_reader(65536)))
print(time.process_time() - started_s)
"""


def file_rows(subscribers, folder):
    database = duckdb.connect()
    database.execute(
        "SET enable_progress_bar = false; CREATE TABLE events (device TEXT, pseudonym TEXT, ts INT8, cell TEXT)"
    )
    for batch in City(subscribers).events(14):
        columns = {"device": batch.device, "pseudonym": batch.pseudonym, "ts": batch.ts_ms // 1000, "cell": batch.cell}
        database.from_arrow(pa.table(columns)).insert_into("events")
    ((count,),) = database.sql("SELECT count(*) FROM events").fetchall()
    for label, (name, query) in FILES.items():
        path = folder / name
        database.execute(f"COPY ({query}) TO '{path}'")
        (ours, cost), (bare, _) = (
            measure_command([sys.executable, "-c", _CHILD, who, path]) for who in ("cellprint", "bare")
        )
        path.unlink()
        yield label, count, float(ours) / count * 1e6, float(ours) / float(bare), cost.peak_mb


def record_rows():
    batch = EventBatch.concat(list(City(1000).events(2)))[:100_000]
    plain = encode_events(batch).to_pylist()
    events = list(map(json.loads, plain))
    nested = [
        json.dumps({"user": {"imsi": it["device"]}, "ts": it["ts"], "radio": {"cgi": it["cell"]}}) for it in events
    ]
    feeds = {
        "plain": (Layout(), plain),
        "plain, 1% bad": (Layout(), [value[:-1] if row % 100 == 0 else value for row, value in enumerate(plain)]),
        "nested": (Layout({"device": "user.imsi", "cell": "radio.cgi"}), nested),
    }
    _, reference = measure(lambda: list(map(json.loads, plain)), 3)
    for label, (layout, values) in feeds.items():
        decoder, values = EventDecoder(layout), pa.array(values, pa.binary())
        for size in (10, 1000, 20_000):
            starts = range(0, min(len(values), size * 300), size)
            parts = [(values[at : at + size], batch.subject[at : at + size]) for at in starts]
            _, cost = measure(lambda parts=parts, decoder=decoder: [decoder.decode(*part) for part in parts], 3)
            each_s = cost.cpu_s / (size * len(parts))
            yield label, size, each_s * 1e6, each_s / (reference.cpu_s / len(plain))


def main(sizes):
    with tempfile.TemporaryDirectory() as folder:
        rows = [row for subscribers in sizes for row in file_rows(subscribers, Path(folder))]
    print_table("Files", ["input", "events", "CPU us an event", "times a bare scan", "peak MB"], rows)
    print_table("Records", ["layout", "records a call", "CPU us a record", "times json.loads"], list(record_rows()))


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [100, 10_000])
