"""`cellprint demo` in a fresh interpreter, as a user starts it."""

import json
import os
import re
import subprocess
import sys
from urllib.request import urlopen

from tests.support.workers import PATIENCE_S, until


class Demo:
    """A demo on a free port, with more environment `variables`. Leaving the block stops it."""

    def __init__(self, *options, **variables):
        command = [sys.executable, "-m", "cellprint_stream", "demo", "--port", "0", *map(str, options)]
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        self.process = subprocess.Popen(
            command, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    def __enter__(self):
        address = re.search(r"http://\S+", greeting := self.process.stdout.readline())
        assert address, greeting + self.process.stdout.read()
        self.url = address[0]
        return self

    def __exit__(self, kind, *_):
        self.process.terminate()
        with self.process:
            if kind:
                print(self.process.stdout.read())
            self.process.wait(PATIENCE_S)

    def get(self, path):
        with urlopen(self.url + path, timeout=PATIENCE_S) as response:
            return response.read().decode()

    def frame_when(self, holds):
        """Wait for a frame of which `holds` is true, and return it."""
        return until(lambda: holds(frame := json.loads(self.get("/frame.json"))) and frame, "the frame")
