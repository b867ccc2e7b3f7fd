import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import h3
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from cellprint.publishing.grid import Grid
from cellprint.settings import Settings
from cellprint.times import DAY_S, HOUR_S
from cellprint.tracking.tally import Accuracy, Tally
from cellprint_stream.metrics.areas import BUSIEST, MAX_AREAS
from cellprint_stream.metrics.collector import Metrics
from tests.stream.metrics.matches import batch, record

TALLY = Tally({"accepted": 90}, {"late": 10}, {"1h": Accuracy(20, 5, 15, 2000), "1d": Accuracy(no_evidence=3)}, {60: 1})


def disk(rings):
    return Grid.of(8, {}, h3.grid_disk(h3.latlng_to_cell(52.52, 13.40, 8), rings))


def tracker(accepted=0, **rejected):
    tally = Tally({"accepted": accepted}, rejected)
    return SimpleNamespace(tally=tally, clock_s=7200, waiting=3, open_traces=4, needs_gallery=None)


def publisher(windows=0):
    return SimpleNamespace(tally=TALLY, partitions=8, windows=windows, split_devices=0)


def release(grid, start_s=0):
    values = np.arange(len(grid))
    return SimpleNamespace(window_start_s=start_s, count=values, estimate=values * 1.0, error95=72)


def samples(metrics, name=None):
    families = text_string_to_metric_families(metrics.render().decode())
    return [sample for family in families for sample in family.samples if name in (None, sample.name)]


def value(metrics, name, **labels):
    return metrics.registry.get_sample_value(f"cellprint_{name}", labels)


@pytest.fixture
def busy():
    grid = disk(2)
    metrics = Metrics(grid, Settings(epsilon=2.0))
    metrics.saw_partition(0, tracker(), 11)
    metrics.saw_partition(0, tracker(90, late=10), 5)
    metrics.saw_matches(batch(record("secret-pseudonym", 3000, best=0.6), record("secret-pseudonym", 4000, best=0.9)))
    metrics.saw_publisher(publisher(windows=36), 0)
    metrics.saw_release(release(grid))
    return metrics


def test_accuracy_stands_beside_chance_and_is_absent_where_nothing_was_scored(busy):
    shown = {
        (each.labels["mark"], each.labels["guess"]): each.value for each in samples(busy, "cellprint_identified_ratio")
    }
    assert shown == {("1h", "top1"): 0.25, ("1h", "topk"): 0.75, ("1h", "chance"): 0.01}


def test_example_at_a_mark_uses_no_later_evidence(busy):
    shown = {each.labels["mark"]: each.value for each in samples(busy, "cellprint_example_best_probability")}
    assert shown == {"1h": 0.6}
    assert value(busy, "example_probability", example="A", rank="1") == 0.9


def test_epsilon_spent_covers_windows_that_other_workers_published(busy):
    assert value(busy, "epsilon_spent") == 3.0


def test_no_id_is_exposed(busy):
    assert b"secret" not in busy.render()


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool, from Prometheus")
def test_promtool_accepts_the_metrics(busy):
    checked = subprocess.run(["promtool", "check", "metrics"], input=busy.render(), capture_output=True)
    assert checked.returncode == 0, checked.stderr.decode()


def test_counters_skip_an_earlier_owners_work_and_never_fall():
    metrics = Metrics(None, Settings())
    metrics.saw_partition(0, tracker(1000, late=50))
    metrics.saw_partition(0, tracker(1200, late=51))
    metrics.drop_partition(0)
    metrics.saw_partition(0, tracker(1100, late=50))
    metrics.saw_partition(0, tracker(1130, late=50, malformed=2))
    assert value(metrics, "events_total", outcome="accepted") == 230
    assert value(metrics, "events_total", outcome="rejected") == 3
    assert value(metrics, "rejected_events_total", reason="malformed") == 2


def test_stages_that_have_left_leave_only_counters_behind(busy):
    busy.drop_partition(0)
    busy.drop_publisher()
    busy.saw_checkpoint(0)
    left = {
        each.name for each in samples(busy) if each.name.startswith("cellprint") and not each.name.endswith("_total")
    }
    assert left == {"cellprint_top_k", "cellprint_window_seconds"}


def test_checkpoint_age_runs_from_takeover_and_then_from_the_last_checkpoint():
    clock = SimpleNamespace(now_s=100.0)
    metrics = Metrics(None, Settings(), lambda: clock.now_s)
    metrics.saw_partition(2, tracker())
    clock.now_s = 130.0
    metrics.saw_partition(2, tracker())
    assert value(metrics, "checkpoint_age_seconds", stage="2") == 30
    metrics.saw_checkpoint(2)
    clock.now_s = 135.0
    assert value(metrics, "checkpoint_age_seconds", stage="2") == 5


@pytest.mark.parametrize("rings", [2, 80])
def test_any_grid_gives_few_series_that_add_up_to_the_release(rings):
    grid = disk(rings)
    metrics = Metrics(grid, Settings())
    for start_s in range(0, 3 * DAY_S, HOUR_S):
        metrics.saw_release(release(grid, start_s))
    areas = samples(metrics, "cellprint_area_estimate")
    assert min(len(grid), MAX_AREAS // 7) <= len(areas) <= MAX_AREAS
    assert sum(area.value for area in areas) == release(grid).estimate.sum()
    assert all(
        h3.latlng_to_cell(float(a.labels["lat"]), float(a.labels["lon"]), h3.get_resolution(a.labels["hex"]))
        == a.labels["hex"]
        for a in areas
    )
    assert len(samples(metrics, "cellprint_area_hourly_estimate")) == BUSIEST * 24


def test_the_manual_lists_every_metric(busy):
    manual = (Path(__file__).parents[3] / "docs/monitoring.md").read_text()
    names = {each.name.removeprefix("cellprint_") for each in samples(busy) if each.name.startswith("cellprint_")}
    assert set(re.findall(r"^\| `([a-z0-9_]+)` \|", manual, re.M)) == names
