"""`cellprint demo` as a process of its own."""

import json
import os
from urllib.request import urlopen

from tests.support.workers import PATIENCE_S, Process


class Demo(Process):
    """A demo on a free port, with more environment `variables`."""

    def __init__(self, *options, **variables):
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        super().__init__("demo", "--port", 0, *options, env=environment)

    @property
    def url(self):
        return self.logs(r"http://\S+")[0]

    def get(self, path):
        with urlopen(self.url + path, timeout=PATIENCE_S) as response:
            return response.read().decode()

    def frame_when(self, holds):
        """Wait for a frame of which `holds` is true, and return it."""
        return self.until(lambda: holds(frame := json.loads(self.get("/frame.json"))) and frame, "the frame")
