"""What every benchmark shares: the cost of a call or of a child process, and a table to print it in.

    result, cost = measure(lambda: work(events))
    output, cost = measure_command([CELLPRINT, "run", "events.parquet", "--out", "out"])
    print_table("Run", ["events per CPU-second", "peak MB"], [[events / cost.cpu_s, cost.peak_mb]])

Peak memory is read from Linux's /proc.
"""

import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

CELLPRINT = str(Path(sys.executable).with_name("cellprint"))

# A child's peak memory starts at its parent's, so commands are started by this small process.
_LAUNCHER = """
import os, sys, time
started_s = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(usage.ru_utime + usage.ru_stime, time.perf_counter() - started_s, usage.ru_maxrss / 1024, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    """User and system CPU time of all threads, wall time, and the most resident memory."""

    cpu_s: float
    wall_s: float
    peak_mb: float

    def __sub__(self, earlier):
        return Cost(self.cpu_s - earlier.cpu_s, self.wall_s - earlier.wall_s, self.peak_mb)


def measure(call, repeats=1):
    """Return `call()` and its cost, the lowest in CPU time of `repeats`. The peak includes what was held before."""
    costs = []
    for _ in range(repeats):
        Path("/proc/self/clear_refs").write_text("5")  # Restarts the record of peak memory.
        cpu_s, wall_s = time.process_time(), time.perf_counter()
        result = call()
        costs.append(Cost(time.process_time() - cpu_s, time.perf_counter() - wall_s, _peak_mb("self")))
    return result, min(costs, key=lambda cost: cost.cpu_s)


def measure_command(arguments, **options):
    """Run a command to its end, and return its standard output and its cost. `options` go to `subprocess.run`."""
    with tempfile.NamedTemporaryFile("r") as report:
        command = [sys.executable, "-S", "-c", _LAUNCHER, report.name, *map(str, arguments)]
        done = subprocess.run(
            command, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        )
        if done.returncode:
            raise RuntimeError(f"{arguments[0]} exited with {done.returncode}:\n{done.stderr}")
        return done.stdout, Cost(*map(float, report.read().split()))


def cost_so_far(pid):
    """Return a running process's cost. Subtract an earlier reading to get that of the time between."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return Cost((int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), time.perf_counter(), _peak_mb(pid))


def _peak_mb(pid):
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0.0  # A process that is exiting has no memory.


def hardware():
    """Describe this machine, and say how busy it has just been."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, {memory_gb:.0f} GB, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}"
    )


def print_table(title, columns, rows):
    """Print rows as a Markdown table, with the hardware below. Fractions get three significant digits."""
    table = Table(*columns, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(Text(_written(value)) for value in row))
    Console(width=200, highlight=False).print(Text(f"\n{title}"), table, Text(hardware()), sep="\n")


def _written(value):
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 or isinstance(value, int) else f"{value:.3g}"
