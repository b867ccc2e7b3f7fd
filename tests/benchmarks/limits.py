"""Goes far past each limit on input, under a cap on memory and time, and shows what the refusal costs.

python -m tests.benchmarks.limits
"""

import gzip
import resource
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.benchmarks.measure import CELLPRINT, measure_command, print_table

MEMORY_CAP = 2 << 30
CPU_CAP_S = 60
HEADER = b"device,ts,cell\n"
ROWS = b"".join(b"d%d,%d,c%d\n" % (row % 5, 1_717_200_000 + row, row % 3) for row in range(100))
LINES = b'{"device":"d","ts":1717200000,"cell":"A"}\n' * 100
GIGABYTE = gzip.compress(b"x" * (1 << 24)) * 64


def cases(folder):
    def saved(name, content):
        (folder / name).write_bytes(content)
        return folder / name

    def table(name, device, cell, ts=None):
        ts = 1_717_200_000 + np.arange(len(device)) // 1000 if ts is None else ts
        pq.write_table(pa.table({"device": device, "ts": ts, "cell": cell}), folder / name, compression="zstd")
        return folder / name

    def packed(name, before, after):
        return saved(name, gzip.compress(before) + GIGABYTE + gzip.compress(after))

    good, many = saved("good.csv", HEADER + ROWS), np.arange(1_000_000)
    yield "CSV row of 1 GB", "too large", ["inspect", packed("a.csv.gz", HEADER + ROWS, b"\n" + ROWS)]
    yield "CSV header of 1 GB", "column names", ["inspect", packed("b.csv.gz", b"", b"\n")]
    yield "CSV of 100,000 columns", "columns", ["inspect", saved("c.csv", HEADER[:-1] + b"," * 100_000 + b"\n" + ROWS)]
    yield "CSV row of 10 MB", "too_large", ["inspect", saved("d.csv", HEADER + ROWS + b"x" * 10**7 + b"\n" + ROWS)]
    yield "JSON record of 1 GB", "too_large", ["inspect", packed("a.jsonl.gz", LINES, b"\n" + LINES)]
    yield "JSON array of 1 GB", "JSON Lines", ["inspect", packed("a.json.gz", b'[{"a":"', b'"}]')]
    yield "JSON nested 100,000 deep", "too_deep", ["inspect", saved("b.jsonl", LINES + b'{"a":' + b"[" * 100_000)]
    yield "id of 50 MB", "long_id", ["inspect", table("a.parquet", ["d", "e", "x" * 50_000_000], ["A"] * 3)]
    repeated = pa.DictionaryArray.from_arrays(np.zeros(5000, np.int32), ["x" * 1_000_000])
    yield "5,000 ids of 1 MB", "too large", ["inspect", table("b.parquet", repeated, ["A"] * 5000)]
    two_months = 1_717_200_000 + many // 1000 + (many >= 1000) * 31 * 86_400
    run = ["run", "--out", folder / "out", "--state"]
    yield "10 times --max-cells", "--max-cells", [
        *run, folder / "1", table("c.parquet", many % 100, many), "--max-cells", 100_000,
    ]  # fmt: skip
    yield "10 times --max-traces", "--max-traces", [
        *run, folder / "2", table("d.parquet", many // 2, many % 2, two_months),
        "--max-traces", 50_000, "--rotate", "1d",
    ]  # fmt: skip
    yield (
        "area of 10^14 hexagons",
        "--hex-resolution",
        ["inspect", good, "--area=-80,-80,80,80", "--hex-resolution", 15],
    )
    yield "area of 1.3 million hexagons", "--hex-resolution", ["inspect", good, "--area", "0,45,12,54"]
    yield "GeoJSON of 100 MB", "simplify", ["inspect", good, "--area", saved("b.geojson", b" " * 100_000_000)]
    yield "config of 100 MB", "over the limit", ["inspect", good, "--config", folder / "b.geojson"]
    yield "config key 30,000 deep", "nested", ["inspect", good, "--config", saved("a.toml", b"a." * 30_000 + b"a=1")]


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP_S, CPU_CAP_S))


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for label, expected, arguments in cases(Path(folder)):
            command = ["sh", "-c", '"$@" 2>&1; echo $?', "sh", CELLPRINT, *arguments]
            output, cost = measure_command(command, preexec_fn=cap)
            outcome = {"0": "row set aside", "2": "refused"}.get(output.split()[-1]) if expected in output else None
            rows.append((label, outcome or f"FAILED: {' '.join(output.split())[-120:]}", cost.cpu_s, cost.peak_mb))
    print_table(
        f"Limits, within {MEMORY_CAP >> 30} GB and {CPU_CAP_S} s", ["input", "outcome", "CPU s", "peak MB"], rows
    )
    raise SystemExit(any(outcome.startswith("FAILED") for _, outcome, *_ in rows))


if __name__ == "__main__":
    main()
