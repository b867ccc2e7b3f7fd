"""Runs the benchmarks named as arguments, or all of them, each in its own process with its default options."""

import subprocess
import sys
from pathlib import Path

scripts = sorted(path for path in Path(__file__).parent.glob("[a-z]*.py") if '"__main__"' in path.read_text())
failed = []
for name in sys.argv[1:] or [script.stem for script in scripts]:
    print(f"\n# python -m {__package__}.{name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"{__package__}.{name}"]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
