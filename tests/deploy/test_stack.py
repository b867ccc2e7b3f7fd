"""The commands of docker-compose.yml on a real broker, scraped by a real Prometheus."""

import json
import re
import shutil

import httpx
import pytest
from kafka import KafkaProducer

from cellprint.times import parse_instant
from deploy.grafana.generate import dashboards
from deploy.kafka.broker import missing_tool
from deploy.stack import ROOT, Stack
from tests.support.workers import until

pytestmark = [
    pytest.mark.skipif(bool(missing_tool()), reason=missing_tool() or ""),
    pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Prometheus"),
]

DAYS = 38
"""A week of June and all of July, so that traces reach every horizon and have not yet ended."""
PANELS = [panel for text in dashboards().values() for panel in json.loads(text)["panels"]]


def ask(stack, query):
    url = f"http://{stack.address('prometheus')}/api/v1/query"
    answer = httpx.get(url, params={"query": query.replace("$__rate_interval", "20s")}, trust_env=False).json()
    assert answer["status"] == "success", answer
    return [series for series in answer["data"]["result"] if series["value"][1] != "NaN"]


def number(stack, query):
    (series,) = ask(stack, query)
    return float(series["value"][1])


def wait_for(stack, query):
    until(lambda: stack.check() or ask(stack, query), query)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("stack"), {"SUBSCRIBERS": "80", "DAYS": str(DAYS), "SPEED": "1000000"}, True)
    with stack.running():
        producer = KafkaProducer(bootstrap_servers=stack.address("kafka"))
        producer.send("location-updates", key=b"d1", value=b"not JSON").get(60)
        producer.close()
        wait_for(stack, f"cellprint_published_timestamp_seconds > {parse_instant('2024-07-31T18:00')}")
        wait_for(stack, "rate(cellprint_rejected_events_total[20s])")
        wait_for(
            stack, "sum(cellprint_events_total{outcome='accepted'}) == max(cellprint_feed_events{kind='accepted'})"
        )
        yield stack


def test_two_workers_share_the_partitions_and_one_publishes(stack):
    assert number(stack, "sum(up)") == 2
    assert number(stack, "count(count by (instance) (cellprint_open_traces))") == 2
    assert number(stack, "count(cellprint_open_traces)") == number(stack, "cellprint_partitions") == 8
    assert number(stack, "sum(cellprint_events_total{outcome='rejected'})") == 1
    assert number(stack, "cellprint_epsilon_spent") == pytest.approx(DAYS, abs=0.5)


def test_every_panel_gets_data_with_the_labels_that_it_reads(stack):
    for panel in PANELS:
        fields = re.findall(r'[fF]ield": "([a-z]+)"', json.dumps(panel.get("transformations", [])))
        for target in panel["targets"]:
            answer = ask(stack, target["expr"])
            assert answer, f"{panel['title']}: {target['expr']}"
            assert {*fields, *re.findall(r"{{(\w+)}}", target["legendFormat"])} <= set(answer[0]["metric"])


def test_alerts_read_metrics_that_exist_and_none_fires(stack):
    for name in set(re.findall(r"cellprint_\w+", (ROOT / "deploy/prometheus/alerts.yml").read_text())):
        assert ask(stack, name), name
    assert not ask(stack, "ALERTS{alertstate='firing'}")
