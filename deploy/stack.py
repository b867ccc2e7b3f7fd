"""Runs docker-compose.yml without Docker, less Grafana (`make stack`).

Each service's command and health check are run as written. Only addresses and mounted paths are changed, to loopback
and to folders under `--data`. Kafka is the local broker of `make kafka`.
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import yaml

from deploy.kafka.broker import LocalBroker, free_port, listens, missing_tool

ROOT = Path(__file__).resolve().parents[1]
START_TIMEOUT_S = 300
STOP_TIMEOUT_S = 20


class StackError(Exception):
    """A service cannot start, or has failed."""


def compose_services(variables: Mapping[str, str]) -> dict[str, Any]:
    """Read docker-compose.yml, filling in each `${NAME:-default}`."""
    text = (ROOT / "docker-compose.yml").read_text()
    filled = re.sub(r"\$\{(\w+):-([^}]*)}", lambda found: variables.get(found[1]) or found[2], text)
    return dict(yaml.safe_load(filled)["services"])


class Stack:
    """The services as processes, each logging to `data`/NAME.log, on their published ports or on free ones."""

    def __init__(self, data: Path, variables: Mapping[str, str], free_ports: bool = False) -> None:
        self.data = data.resolve()
        self.services = {name: spec for name, spec in compose_services(variables).items() if name != "grafana"}
        published = {
            name: int(spec["ports"][0].split(":")[1]) for name, spec in self.services.items() if "ports" in spec
        }
        self.ports = {name: free_port() for name in published} if free_ports else published
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def address(self, name: str) -> str:
        """Return the host and port of a service."""
        return f"127.0.0.1:{self.ports[name]}"

    @contextmanager
    def running(self) -> Iterator[None]:
        """Start each service when those it depends on are ready, and in the end stop them in reverse."""
        self._check_machine()
        self._mount_prometheus_settings()
        order = TopologicalSorter({name: spec.get("depends_on", ()) for name, spec in self.services.items()})
        with ExitStack() as started:
            for name in order.static_order():
                for earlier in self.services[name].get("depends_on", ()):
                    self._await(earlier)
                started.callback(_stop, self._start(name))
            self._await("prometheus")
            yield

    def check(self) -> None:
        """Raise if a service has failed."""
        for name, process in self.processes.items():
            if process.poll():
                last_lines = (self.data / f"{name}.log").read_text()[-2000:]
                raise StackError(f"{name} exited with status {process.returncode}:\n{last_lines}")

    def _check_machine(self) -> None:
        if problem := missing_tool():
            raise StackError(problem)
        if not shutil.which("prometheus") or not shutil.which("promtool"):
            raise StackError("the stack needs prometheus and promtool on the PATH")
        for name, port in self.ports.items():
            if listens(port):
                raise StackError(f"port {port}, for {name}, is in use: stop what listens there, or give --free-ports")

    def _mount_prometheus_settings(self) -> None:
        self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        settings = shutil.copytree(ROOT / "deploy/prometheus", self.data / "deploy/prometheus", dirs_exist_ok=True)
        groups = yaml.safe_load((settings / "workers.yml").read_text())
        local = [{"targets": [self.address(target.split(":")[0]) for target in group["targets"]]} for group in groups]
        (settings / "workers.yml").write_text(yaml.safe_dump(local))

    def _start(self, name: str) -> subprocess.Popen[bytes]:
        command = [self._local_path(name, word) for word in self.services[name].get("command", ())]
        if name == "kafka":
            command = LocalBroker(self.data / "kafka", self.ports[name]).command()
        elif name == "prometheus":
            command = ["prometheus", *command, f"--web.listen-address={self.address(name)}"]
        else:
            command = ["cellprint", *command]
        with (self.data / f"{name}.log").open("wb") as log:
            # Its own session keeps Ctrl-C from stopping the broker before the workers.
            self.processes[name] = subprocess.Popen(
                command, env=self._environment(name), cwd=self.data, stdout=log, stderr=log, start_new_session=True
            )
        return self.processes[name]

    def _local_path(self, name: str, word: str) -> str:
        for source, target, *_ in (volume.split(":") for volume in self.services[name].get("volumes", ())):
            if re.match(rf"(--[\w.-]+=)?{re.escape(target)}(/|$)", word):
                return word.replace(target, str(self.data / source), 1)
        return word

    def _environment(self, name: str) -> dict[str, str]:
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("CELLPRINT_")}
        local = {"CELLPRINT_BROKER": self.address("kafka"), "CELLPRINT_HOST": "127.0.0.1"}
        local["CELLPRINT_PORT"] = str(self.ports.get(name))
        written = self.services[name].get("environment", {})
        mapped = {key: local.get(key) or self._local_path(name, value) for key, value in written.items()}
        return inherited | mapped | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def _await(self, name: str) -> None:
        deadline_s = time.monotonic() + START_TIMEOUT_S
        while not self._is_ready(name):
            self.check()
            if time.monotonic() > deadline_s:
                raise StackError(f"{name} was not ready within {START_TIMEOUT_S} s; see {self.data / name}.log")
            time.sleep(0.5)

    def _is_ready(self, name: str) -> bool:
        if "healthcheck" not in self.services[name]:
            return self.processes[name].poll() == 0
        _, *test = self.services[name]["healthcheck"]["test"]
        test = [re.sub(r"(?<=127\.0\.0\.1[:/])\d+", str(self.ports[name]), word) for word in test]
        return subprocess.run(test, env=self._environment(name), capture_output=True).returncode == 0


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(STOP_TIMEOUT_S)
    process.kill()
    process.wait()


def main() -> None:
    """Serve until Ctrl-C, or until a service fails."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(".local/stack"), help="folder for state and logs")
    parser.add_argument("--free-ports", action="store_true", help="use any free ports, not the published ones")
    options = parser.parse_args()
    stack = Stack(options.data, os.environ, options.free_ports)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    print(f"Starting, with state and logs in {options.data}. Ctrl-C stops everything.", flush=True)
    try:
        with suppress(KeyboardInterrupt), stack.running():
            for name in stack.ports:
                path = "/metrics" if name.startswith("worker") else ""
                print(f"  {name:<12}{'' if name == 'kafka' else 'http://'}{stack.address(name)}{path}", flush=True)
            while True:
                stack.check()
                time.sleep(1)
    except StackError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
