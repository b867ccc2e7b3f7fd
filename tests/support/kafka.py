"""A real Apache Kafka for the tests, started as `make kafka` starts it."""

import os
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from cellprint_stream.kafka.connection import Connection
from deploy.kafka.broker import LocalBroker, missing_tool


@contextmanager
def running_broker(**options):
    """Yield a started LocalBroker (`.address`, `.process.pid`) with a log of its own."""
    if problem := missing_tool():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(problem)
    with tempfile.TemporaryDirectory(prefix="cellprint-kafka-") as data:
        local = LocalBroker(Path(data), **options)
        local.start()
        try:
            yield local
        finally:
            local.stop()


@pytest.fixture(scope="session")
def broker():
    """HOST:PORT of a broker that all tests share: CELLPRINT_TEST_BROKER if that is set, or else a new one."""
    if address := os.environ.get("CELLPRINT_TEST_BROKER"):
        yield address
    else:
        with running_broker() as local:
            yield local.address


@pytest.fixture
def connection(broker):
    """The shared broker, under a prefix that no other test has."""
    return Connection(broker, prefix=f"{uuid.uuid4().hex[:8]}.")
