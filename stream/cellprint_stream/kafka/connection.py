"""Where a cluster is, how to log in to it, and what our topics are called there. It imports no Kafka client."""

import re
import ssl
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from cellprint.errors import CellprintError, SettingsError
from cellprint.times import DAY_S

EVENTS = "location-updates"
MATCHES = "identity-matches"
COUNTS = "hex-counts"
REJECTED = "location-updates-rejected"
INTERNAL = "cellprint-internal"
BRIDGE = "cellprint-bridge"
GROUP = "cellprint"

DEFAULT_PARTITIONS = 8
DEFAULT_RETENTION_S = 7 * DAY_S
DEFAULT_COMPRESSION = "none"
"""The only codec that every consumer can read without a further library."""
SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
COMPRESSIONS = ("none", "gzip", "snappy", "lz4", "zstd")
"""In the order of Kafka's codes for them."""

REQUEST_TIMEOUT_MS = 15_000
RETRY_S = 0.25
PATIENCE_S = 300
"""How long a command that has an end waits for a broker that has gone."""


class BrokerError(CellprintError):
    """Kafka cannot be reached, or refuses what a command needs."""


@dataclass(frozen=True)
class Connection:
    """A cluster's bootstrap addresses, and the credentials for it. `flag` is how its options begin, for messages.

    >>> Connection("127.0.0.1:9092", prefix="test.").name(EVENTS)
    'test.location-updates'
    """

    broker: str
    prefix: str = ""
    tls: bool = False
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    sasl_mechanism: str = "SCRAM-SHA-512"
    sasl_user: str | None = None
    sasl_password: str | None = field(default=None, repr=False)
    connect_timeout_s: int = 15
    flag: str = "--"

    def __post_init__(self) -> None:
        if not self.addresses:
            raise SettingsError(f"{self.flag}broker must be HOST:PORT, or several of those with commas between")
        if not re.fullmatch(r"[A-Za-z0-9._-]{0,200}", self.prefix):
            raise SettingsError(f"--prefix may hold letters, digits, '.', '_' and '-'; got {self.prefix!r}")
        if bool(self.sasl_user) != bool(self.sasl_password):
            raise SettingsError(f"{self.flag}sasl-user and {self.flag}sasl-password-file (or its password) go together")
        if self.tls_key and not self.tls_cert:
            raise SettingsError(f"{self.flag}tls-key needs {self.flag}tls-cert")

    @cached_property
    def addresses(self) -> list[tuple[str, int]]:
        """The hosts and ports in `broker`, or none if any is malformed."""
        found = [re.fullmatch(r"(?:\[(.+)\]|([\w.-]+)):([0-9]{1,5})", part.strip()) for part in self.broker.split(",")]
        addresses = [(match[1] or match[2], int(match[3])) for match in found if match and 0 < int(match[3]) < 65536]
        return addresses if len(addresses) == len(found) else []

    @property
    def encrypted(self) -> bool:
        """Naming a certificate turns TLS on."""
        return bool(self.tls or self.tls_ca or self.tls_cert)

    def name(self, base: str) -> str:
        """Return the name of one of our topics or groups on this cluster."""
        return self.prefix + base

    @cached_property
    def security(self) -> dict[str, Any]:
        """TLS and SASL as keyword arguments, which aiokafka and kafka-python name alike."""
        protocol = "SSL" if self.encrypted else "PLAINTEXT"
        return {
            "security_protocol": f"SASL_{protocol}" if self.sasl_user else protocol,
            "ssl_context": self._tls_context() if self.encrypted else None,
            "sasl_mechanism": self.sasl_mechanism,
            "sasl_plain_username": self.sasl_user,
            "sasl_plain_password": self.sasl_password,
        }

    @property
    def client_options(self) -> dict[str, Any]:
        """The keyword arguments that every client of either library gets."""
        return {
            "bootstrap_servers": [part.strip() for part in self.broker.split(",")],
            "client_id": "cellprint",
            "request_timeout_ms": REQUEST_TIMEOUT_MS,
            "retry_backoff_ms": int(RETRY_S * 1000),
            **self.security,
        }

    def _tls_context(self) -> ssl.SSLContext:
        option = "tls-ca"
        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
            option = "tls-cert"
            if self.tls_cert:
                context.load_cert_chain(self.tls_cert, self.tls_key, password="")
        except OSError as error:
            rule = "must name PEM files that can be read, with no passphrase"
            raise SettingsError(f"{self.flag}{option} {rule}: {error.strerror}") from None
        return context
