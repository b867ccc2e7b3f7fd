"""Finds out why a cluster cannot be used. The client libraries say "unable to bootstrap" whatever the cause."""

import asyncio
import socket
import ssl
import time

from aiokafka import errors
from aiokafka.conn import create_conn
from aiokafka.protocol.metadata import MetadataRequest

from cellprint_stream.kafka.connection import RETRY_S, BrokerError, Connection
from cellprint_stream.kafka.logs import quieten_clients

_ATTEMPT_MS = 5000


class _UnreachableError(Exception):
    """Nothing answered, which may change while a broker starts."""


def probe(connection: Connection) -> None:
    """Log in to the cluster, or raise a BrokerError that names the cause. Silence is retried until the timeout."""
    quieten_clients()
    asyncio.run(_probe(connection))


async def _probe(connection: Connection) -> None:
    deadline = time.monotonic() + connection.connect_timeout_s
    while True:
        try:
            advertised = await _first_answer(connection, connection.addresses, "")
            await _first_answer(connection, advertised, f", which {connection.broker} gives as a broker's address")
            return
        except _UnreachableError as error:
            if time.monotonic() >= deadline:
                raise BrokerError(str(error)) from None
        await asyncio.sleep(RETRY_S)


async def _first_answer(connection: Connection, addresses: list[tuple[str, int]], source: str) -> list[tuple[str, int]]:
    """Return the brokers' addresses, from whichever of `addresses` answers first."""
    attempts = [asyncio.create_task(_ask(connection, host, port, source)) for host, port in addresses]
    problem = _UnreachableError(f"the cluster at {connection.broker} has no broker that is ready")
    try:
        for attempt in asyncio.as_completed(attempts):
            try:
                return await attempt
            except _UnreachableError as error:
                problem = error
    finally:
        for task in attempts:
            task.cancel()
    raise problem


async def _ask(connection: Connection, host: str, port: int, source: str) -> list[tuple[str, int]]:
    try:
        link = await create_conn(host, port, request_timeout_ms=_ATTEMPT_MS, **connection.security)
        try:
            return [(broker[1], broker[2]) for broker in (await link.send(MetadataRequest([]))).brokers]
        finally:
            link.close()
    except (OSError, errors.KafkaError, EOFError) as error:
        raise _explain(connection, f"{host}:{port}{source}", error) from None


def _explain(connection: Connection, address: str, error: Exception) -> Exception:
    flag = connection.flag
    match error:
        case errors.SaslAuthenticationFailed():
            mechanism = connection.sasl_mechanism
            return BrokerError(f"authentication failed at {address}: wrong user name or password for {mechanism}")
        case errors.UnsupportedSaslMechanismError():
            return BrokerError(f"{address} does not offer {connection.sasl_mechanism}: change {flag}sasl-mechanism")
        case errors.IllegalSaslStateError():
            return BrokerError(f"{address} does not use SASL: leave out {flag}sasl-user")
        case ssl.SSLCertVerificationError():
            return BrokerError(
                f"the TLS certificate of {address} is not trusted ({error.verify_message}): see {flag}tls-ca"
            )
        case socket.gaierror():
            return _UnreachableError(f"cannot reach Kafka at {address}: unknown host")
        case TimeoutError():
            return _UnreachableError(f"cannot reach Kafka at {address}: no answer")
        case ssl.SSLError() | ConnectionResetError() | errors.KafkaError() | EOFError():
            advice = f"check {flag}tls, {flag}tls-cert and {flag}sasl-user against that listener"
            return _UnreachableError(f"{address} accepted the connection and then closed it: {advice}")
    refused = isinstance(error, ConnectionRefusedError)
    return _UnreachableError(f"cannot reach Kafka at {address}: {'connection refused' if refused else error}")
