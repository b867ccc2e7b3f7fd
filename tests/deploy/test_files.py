"""What can be checked of the deployment without starting it."""

import json
import re
import shutil
import subprocess
from itertools import combinations

import pytest
import yaml

from deploy.grafana.generate import FOLDER, dashboards
from deploy.stack import ROOT, compose_services

SERVICES = compose_services({})
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool, from Prometheus")


def output_of(*command):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def read_yaml(path):
    return yaml.safe_load((ROOT / path).read_text())


def mounted(service, path):
    """Return the file of the repository that a container sees at this path."""
    mounts = [volume.split(":") for volume in SERVICES[service]["volumes"]]
    (found,) = [ROOT / path.replace(target, source, 1) for source, target, *_ in mounts if path.startswith(target)]
    return found


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_compose_accepts_the_file_and_reads_the_commands_as_the_stack_does(monkeypatch):
    for name in ("SUBSCRIBERS", "DAYS", "SPEED"):
        monkeypatch.setenv(name, "7")
    read = json.loads(output_of("docker-compose", "config", "--format", "json"))["services"]
    ours = compose_services({"SUBSCRIBERS": "7", "DAYS": "7", "SPEED": "7"})
    for field in ("command", "environment"):
        assert {name: read[name].get(field) for name in read} == {name: ours[name].get(field) for name in ours}


def test_every_mounted_and_copied_file_exists():
    volumes = [volume.split(":")[0] for service in SERVICES.values() for volume in service["volumes"]]
    copied = " ".join(re.findall(r"^COPY (?!--from)(.*) \S+$", (ROOT / "deploy/Dockerfile").read_text(), re.M)).split()
    assert all((ROOT / source).exists() for source in copied + [each for each in volumes if each.startswith(".")])
    assert set(copied) == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))


def test_ports_are_on_loopback_and_every_server_has_a_health_check():
    servers = [service for service in SERVICES.values() if "ports" in service]
    assert len(servers) == 5
    assert all(port.startswith("127.0.0.1:") for server in servers for port in server["ports"])
    assert all("healthcheck" in server for server in servers)


def test_addresses_inside_the_network_name_the_ports_that_services_listen_on():
    (targets,) = read_yaml("deploy/prometheus/workers.yml")
    workers = {name: service["environment"] for name, service in SERVICES.items() if name.startswith("worker")}
    assert targets["targets"] == [f"{name}:{settings['CELLPRINT_PORT']}" for name, settings in workers.items()]
    advertised = SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    for settings in (*workers.values(), SERVICES["feed"]["environment"]):
        assert f"//{settings['CELLPRINT_BROKER']}," in advertised


def test_grafana_is_pointed_at_the_dashboards_and_their_data_source():
    (provider,) = read_yaml(mounted("grafana", "/etc/grafana/provisioning/dashboards/cellprint.yml"))["providers"]
    (source,) = read_yaml(mounted("grafana", "/etc/grafana/provisioning/datasources/prometheus.yml"))["datasources"]
    assert mounted("grafana", provider["options"]["path"]) == FOLDER
    assert mounted("grafana", SERVICES["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]).exists()
    panels = [panel for text in dashboards().values() for panel in json.loads(text)["panels"]]
    assert {panel["datasource"]["uid"] for panel in panels} == {source["uid"]}


def test_committed_dashboards_are_what_the_code_generates():
    assert {path.name: path.read_text() for path in FOLDER.iterdir()} == dashboards(), "run make dashboards"


@pytest.mark.parametrize("name", dashboards())
def test_panels_fit_the_page_and_do_not_overlap(name):
    boxes = [panel["gridPos"] for panel in json.loads(dashboards()[name])["panels"]]
    assert all(box["x"] + box["w"] <= 24 for box in boxes)
    for one, other in combinations(boxes, 2):
        assert any(a[at] + a[size] <= b[at] for a, b in ((one, other), (other, one)) for at, size in ("xw", "yh"))


@needs_promtool
def test_promtool_accepts_the_settings_and_rules():
    assert "rules found" in output_of("promtool", "check", "config", "deploy/prometheus/prometheus.yml")


@needs_promtool
def test_each_alert_fires_in_its_own_case_and_in_no_other():
    output_of("promtool", "test", "rules", "tests/deploy/alerts.yml")
    (group,) = read_yaml("deploy/prometheus/alerts.yml")["groups"]
    tested = re.findall(r'alertname="(\w+)"', (ROOT / "tests/deploy/alerts.yml").read_text())
    assert sorted(tested) == sorted(rule["alert"] for rule in group["rules"])
