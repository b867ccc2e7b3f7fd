"""TLS, SASL and the documented ACLs, on a broker of their own."""

import re
import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ACLResourcePatternType, ResourcePattern, ResourceType

from cellprint.errors import SettingsError
from cellprint_stream.kafka.connection import BRIDGE, COUNTS, EVENTS, Connection
from cellprint_stream.kafka.topics import PIPELINE, TopicPlan, ensure_topics
from deploy.kafka.broker import free_port
from tests.support.commands import cellprint
from tests.support.kafka import running_broker
from tests.support.workers import Worker, on, published_until_s, records, send, until

PASSWORD = "correct-horse"
USERS = ("worker", "feeder", "bridge", "analyst")


def grant_documented_acls(address):
    """Apply the table in docs/kafka.md."""
    page = (Path(__file__).parents[3] / "docs" / "kafka.md").read_text()
    rows = re.findall(rf"^\| ({'|'.join(USERS)}) \| (topic|group|transactional id) \| (.*) \| (.*) \|$", page, re.M)
    acls = [
        ACL(
            f"User:{user}", "*", ACLOperation[operation.upper()], ACLPermissionType.ALLOW,
            ResourcePattern(
                ResourceType[kind.upper().replace(" ", "_")], name.rstrip("*"),
                ACLResourcePatternType["PREFIXED" if name.endswith("*") else "LITERAL"],
            ),
        )
        for user, kind, names, operations in rows
        for name in re.findall(r"`(.*?)`", names)
        for operation in operations.split(", ")
    ]  # fmt: skip
    with closing(KafkaAdminClient(bootstrap_servers=address)) as admin:
        assert not admin.create_acls(acls)["failed"]
        admin.create_topics(["their-topic"], wait_for_metadata=True)


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    key, cert, both = folder / "key.pem", folder / "cert.pem", folder / "both.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=admin -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    both.write_text(key.read_text() + cert.read_text())
    ports = {"SASL_SSL": free_port(), "SSL": free_port()}
    logins = " ".join(f'user_{user}="{PASSWORD}"' for user in USERS)
    module = "org.apache.kafka.common.security"
    properties = {
        "ssl.keystore.type": "PEM", "ssl.keystore.location": both,
        "ssl.truststore.type": "PEM", "ssl.truststore.location": cert,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{module}.plain.PlainLoginModule required {logins};",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=admin",
    }  # fmt: skip
    scram = [f"--add-scram=SCRAM-SHA-512=[name={user},password={PASSWORD}]" for user in USERS]
    with running_broker(listeners=ports, properties=properties, format_args=scram) as broker:
        admin = Connection(broker.address, connect_timeout_s=120)
        ensure_topics(admin, TopicPlan(2), (*PIPELINE, BRIDGE))
        grant_documented_acls(broker.address)
        sasl, mutual = (Connection(f"127.0.0.1:{port}") for port in ports.values())
        yield SimpleNamespace(admin=admin, sasl=sasl, mutual=mutual, cert=cert, key=key)


def as_user(secure, user, *command, password=PASSWORD, status=0):
    login = ("--tls-ca", secure.cert, "--sasl-user", user)
    return cellprint(*command, *on(secure.sasl), *login, status=status, env={"CELLPRINT_SASL_PASSWORD": password})


def error_of(result):
    assert result.output.count("\n") == 1 and PASSWORD not in result.output
    return result.output


def test_every_command_works_over_sasl_ssl_with_just_the_documented_acls(secure, town, tmp_path):
    (tmp_path / "password").write_text(f"{PASSWORD}\r\n")
    login = ("--tls-ca", secure.cert, "--sasl-user", "worker", "--sasl-password-file", tmp_path / "password")
    with Worker(secure.sasl, tmp_path / "state", *town.settings, *login) as worker:
        as_user(secure, "feeder", "replay", town.file, "--sasl-mechanism", "PLAIN", "--resume")
        worker.until(lambda: published_until_s(secure.admin) * 1000 > town.events.ts_ms[-1], "the last window")
        assert PASSWORD not in worker.log + worker.get("/metrics")[1] and "WARNING" not in worker.log
    assert as_user(secure, "analyst", "tail", COUNTS).stdout.count("\n") == len(records(secure.admin, COUNTS))
    send(secure.admin, "their-topic", [(None, b'{"device": "bridged", "ts": 1900000000, "cell": "A"}')])
    as_user(secure, "bridge", "bridge", "their-topic", "--once")
    until(lambda: b"bridged" in dict(records(secure.admin, EVENTS, last=2)))


def test_analyst_cannot_read_matches_nor_join_the_workers(secure, tmp_path):
    assert "not authorized" in error_of(as_user(secure, "analyst", "tail", "identity-matches", status=2))
    login = ("--tls-ca", secure.cert, "--sasl-user", "feeder")
    with Worker(secure.sasl, tmp_path, *login, env={"CELLPRINT_SASL_PASSWORD": PASSWORD}) as worker:
        assert worker.wait() == 2 and "not authorized to join the group cellprint" in worker.lines[-1]


def test_client_certificate_is_used(secure):
    tail = ("tail", COUNTS, *on(secure.mutual), "--tls-ca", secure.cert, "--connect-timeout", 0)
    cellprint(*tail, "--tls-cert", secure.cert, "--tls-key", secure.key)
    assert "--tls-cert" in error_of(cellprint(*tail, status=2))


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_wrong_password_is_named(secure, tmp_path, mechanism):
    worker = ("worker", "--state", tmp_path, "--port", 0, "--sasl-mechanism", mechanism)
    error = error_of(as_user(secure, "worker", *worker, password=PASSWORD + "!", status=2))
    assert f"wrong user name or password for {mechanism}" in error


def test_each_other_way_of_failing_to_connect_is_named(secure):
    def error(connection, *options):
        return error_of(cellprint("tail", COUNTS, *on(connection), "--connect-timeout", 0, *options, status=2))

    login = ("--sasl-user", "worker", "--sasl-password", PASSWORD)
    assert "connection refused" in error(Connection(f"127.0.0.1:{free_port()}"))
    assert "certificate of 127.0.0.1" in error(secure.sasl, "--tls", *login)
    assert "check --tls" in error(secure.sasl, *login)
    assert "check --tls" in error(secure.admin, "--tls")
    assert "--sasl-user" in error(secure.sasl, "--tls-ca", secure.cert)
    assert "does not use SASL" in error(secure.admin, *login)
    assert "does not offer" in error(secure.sasl, "--tls-ca", secure.cert, *login, "--sasl-mechanism", "SCRAM-SHA-256")
    assert "--tls-ca must name PEM files" in error(secure.sasl, "--tls-ca", __file__)


@pytest.mark.parametrize("address", ["kafka", "kafka:0", "a:1,", "kafka://a:9092", f"me:{PASSWORD}@kafka:9092"])
def test_malformed_address_is_refused_without_being_repeated(address):
    with pytest.raises(SettingsError, match="HOST:PORT") as refusal:
        Connection(address)
    assert PASSWORD not in str(refusal.value)


def test_connection_shows_no_password():
    assert PASSWORD not in repr(replace(Connection("a:1"), sasl_user="me", sasl_password=PASSWORD))
