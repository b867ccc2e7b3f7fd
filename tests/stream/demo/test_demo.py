import json
import re
import signal
import socket

import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from cellprint_stream.cli.main import main
from tests.support.browser import PHONE, open_page, scrolls_sideways
from tests.support.demo import Demo
from tests.support.workers import PATIENCE_S

CURVE = "(document.getElementById('curve').data?.[0].y ?? [])"
COLOURS = "[...document.querySelectorAll('#map .choroplethlocation')].map((it) => it.getAttribute('fill')).join()"


@pytest.fixture(scope="module")
def ended():
    with Demo("--subscribers", 300, "--days", 7.5, "--speed", 1e9) as demo:
        demo.frame_when(lambda frame: frame["phase"] == "ended")
        yield demo


def test_browser_sees_the_curve_grow_and_the_map_change():
    with Demo("--subscribers", 500) as demo, open_page(demo.url) as page:
        demo.frame_when(lambda frame: frame.get("windows"))
        page.wait_for_function(f"{CURVE}.length >= 2")
        curve, colours = page.evaluate(CURVE), page.evaluate(COLOURS)
        page.wait_for_function(f"{CURVE}.length > {len(curve)} && {CURVE}.at(-1) > {curve[0]}")
        page.wait_for_function(f"(before) => {COLOURS} !== before", arg=colours)
        assert page.locator("#curve .scatterlayer .js-line").count() == 2
        assert page.locator("#examples article").count() == 4
        assert page.inner_text("#events_a_second") != "0"


def test_page_stays_up_after_the_feed_and_fits_a_phone(ended):
    curve = {point["mark"]: point for point in json.loads(ended.get("/frame.json"))["curve"]}
    with open_page(ended.url, PHONE) as page:
        page.get_by_text("The feed has ended").wait_for()
        for mark in ("1h", "1d", "1w"):
            shown = page.inner_text(f"[data-mark='{mark}'] .figure")
            assert int(shown.removesuffix("%")) == pytest.approx(100 * curve[mark]["top1"], abs=0.5)
        assert not scrolls_sideways(page)


def test_last_day_can_be_looked_through_as_estimates_or_noisy_counts(ended):
    windows = json.loads(ended.get("/frame.json"))["windows"]
    values = "document.getElementById('map').data[0].z"
    with open_page(ended.url) as page:
        page.fill("#hour", "3")
        assert page.evaluate(values) == windows[3]["estimate"]
        page.get_by_label("Noisy count", exact=True).check()
        assert page.evaluate(values) == windows[3]["count"]
    assert len(windows) == 24
    assert min(windows[3]["count"]) < 0


def test_nothing_served_holds_an_id(ended):
    for path in ("/", "/city.json", "/frame.json", "/metrics"):
        assert not re.search(r"d\d{7}|(?<![\w.])[0-9a-f]{16}(?![\w.])|001-01-", ended.get(path)), path


def test_metrics_count_the_events_on_the_page(ended):
    samples = [sample for family in text_string_to_metric_families(ended.get("/metrics")) for sample in family.samples]
    events = {sample.labels["outcome"]: sample.value for sample in samples if sample.name == "cellprint_events_total"}
    assert events == {"accepted": json.loads(ended.get("/frame.json"))["events"], "rejected": 0}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_stopping_is_clean_and_removes_the_state(tmp_path, number):
    with Demo("--subscribers", 50, TMPDIR=tmp_path) as demo:
        demo.frame_when(lambda frame: frame["phase"] == "playing")
        assert list(tmp_path.iterdir())
        demo.process.send_signal(number)
        assert demo.process.wait(PATIENCE_S) == 0
        assert demo.process.stdout.read() == ""
    assert not list(tmp_path.iterdir())


def test_exit_ends_with_the_feed_and_prints_the_accuracy():
    result = CliRunner().invoke(main, "demo --port 0 --subscribers 100 --days 1.5 --speed 1e9 --exit")
    assert result.exit_code == 0, result.output
    assert re.search(r"1d .* \d+\.\d%", result.output)


def test_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = CliRunner().invoke(main, ["demo", "--port", str(port)])
    assert result.exit_code == 2
    assert f"port {port}: Address already in use" in result.output


@pytest.mark.parametrize("wrong", ["--speed 0", "--days 400", "--subscribers 1", "--seed -1", "--epsilon nan"])
def test_bad_option_is_refused_before_the_page_is_offered(wrong):
    result = CliRunner().invoke(main, f"demo --port 0 {wrong}")
    assert result.exit_code == 2
    assert result.output.startswith(f"Error: {wrong.split()[0]} must be")
