"""One Apache Kafka node on loopback, for `make kafka`, `make stack` and the tests. It needs Java 17 and Maven."""

import argparse
import fcntl
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
JARS = HERE / "target" / "dependency"
FETCHED = HERE / "target" / "fetched-pom.xml"
CLUSTER_ID = "cellprint-local-kafkaA"
JAVA = (
    "java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", str(JARS / "*"),
)  # fmt: skip


def missing_tool() -> str | None:
    """Say what must be installed before a broker can start, if anything."""
    if not shutil.which("java"):
        return "Kafka needs Java 17 or later, and there is no java on the PATH"
    if not _fetched() and not shutil.which("mvn"):
        return "Kafka's jars are fetched with Maven, and there is no mvn on the PATH"
    return None


def _fetched() -> bool:
    return FETCHED.exists() and FETCHED.read_bytes() == (HERE / "pom.xml").read_bytes()


def fetch_jars() -> None:
    """Have Maven copy the jars that pom.xml names, unless it has done so for this pom."""
    with (HERE / "pom.xml").open() as pom:
        fcntl.flock(pom, fcntl.LOCK_EX)
        if not _fetched():
            shutil.rmtree(JARS, ignore_errors=True)
            subprocess.run(["mvn", "-q", "-B", "-f", pom.name, "dependency:copy-dependencies"], check=True)
            shutil.copyfile(pom.name, FETCHED)


def free_port() -> int:
    """Return a loopback port that nothing listens on."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def listens(port: int) -> bool:
    """Tell whether a loopback port accepts connections."""
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class LocalBroker:
    """A KRaft node with its log in `data`.

    `listeners` gives further ports by security protocol, `properties` further broker settings, and `format_args`
    further arguments for Kafka's storage tool.
    """

    def __init__(
        self,
        data: Path,
        port: int | None = None,
        listeners: Mapping[str, int] | None = None,
        properties: Mapping[str, object] | None = None,
        format_args: Sequence[str] = (),
    ) -> None:
        self.data = data.resolve()
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.process: subprocess.Popen[bytes] | None = None
        self._format_args = format_args
        self.properties = self._defaults({"PLAINTEXT": self.port, **(listeners or {})}) | dict(properties or {})

    def _defaults(self, ports: Mapping[str, int]) -> dict[str, object]:
        controller = f"127.0.0.1:{free_port()}"
        listeners = ",".join(f"{protocol}://127.0.0.1:{port}" for protocol, port in ports.items())
        return {
            "node.id": 1,
            "process.roles": "broker,controller",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": ",".join(["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in ports)]),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": self.data / "log",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
        }

    def command(self) -> list[str]:
        """Fetch the jars, write the settings and format the log if it is new; return the command that serves it."""
        fetch_jars()
        self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        settings = self.data / "server.properties"
        settings.write_text("".join(f"{name}={value}\n" for name, value in self.properties.items()))
        if not (self.data / "log" / "meta.properties").exists():
            tool = [*JAVA, "kafka.tools.StorageTool", "format", f"--cluster-id={CLUSTER_ID}", "-c", str(settings)]
            subprocess.run([*tool, *self._format_args], check=True, stdout=subprocess.DEVNULL)
        return [*JAVA, "kafka.Kafka", str(settings)]

    def start(self, timeout_s: float = 180) -> None:
        """Start in the background, logging to broker.log, and wait until the port is open."""
        command, deadline = self.command(), time.monotonic() + timeout_s
        with (self.data / "broker.log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        while not listens(self.port):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"Kafka did not start:\n{(self.data / 'broker.log').read_text()[-2000:]}")
            time.sleep(0.1)

    def stop(self, gently: bool = False) -> None:
        """End the process, at once or by Kafka's own shutdown. The log stays, so `start` carries on from it."""
        if self.process is not None:
            (self.process.terminate if gently else self.process.kill)()
            self.process.wait(120)
            self.process = None


def main() -> None:
    """Serve in the foreground."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--data", type=Path, default=Path(".local/kafka"), help="folder for the log")
    options = parser.parse_args()
    if problem := missing_tool():
        sys.exit(problem)
    if listens(options.port):
        sys.exit(f"port {options.port} is in use: stop what listens there, or give another --port")
    command = LocalBroker(options.data, options.port).command()
    print(f"Starting Kafka on 127.0.0.1:{options.port}, with its log in {options.data}. Ctrl-C stops it.", flush=True)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
