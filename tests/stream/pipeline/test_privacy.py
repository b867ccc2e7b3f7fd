"""The promise about published counts, through the whole pipeline."""

import h3
import numpy as np
import pyarrow.parquet as pq
from scipy import stats

from cellprint.feed.events import EventBatch
from cellprint.publishing.grid import Grid
from cellprint.publishing.noise import Release
from cellprint.settings import Settings
from cellprint.simulation.city import City, framed
from cellprint.simulation.scenario import START_S
from cellprint.tables.hashing import text_keys
from cellprint.times import HOUR_S
from cellprint_stream.pipeline.local import LocalPipeline
from cellprint_stream.state.store import StateStore
from tests.support.presence import hourly_presence

GRID = Grid.of(8, {}, h3.grid_disk(h3.latlng_to_cell(52.52, 13.40, 8), 10))


def publish(root, batches, grid=GRID, **settings):
    with StateStore.open(root, Settings(**settings), grid, 2) as store:
        pipeline = LocalPipeline(store)
        results = [result for item in framed(batches, START_S) for result in pipeline.feed(item)]
    return [result for result in results if isinstance(result, Release)]


def residents(hours):
    """Two devices stay in each of the first 150 hexagons."""
    return [
        {"device": f"d{number}", "ts": START_S + hour * HOUR_S + number, "cell": GRID.hexagons[number // 2]}
        for hour in range(hours)
        for number in range(300)
    ]


def test_published_noise_has_the_stated_scale_in_occupied_and_empty_hexagons(tmp_path):
    """The noise cannot be seeded. A right mechanism fails less than once in 100,000 runs; a scale off by 15% fails."""
    releases = publish(tmp_path, [EventBatch.of(residents(48))])
    counts, law = np.array([release.count for release in releases]), stats.dlaplace(1 / 24)
    assert counts.shape == (48, len(GRID)) and {release.error95 for release in releases} == {72}
    edges = np.array([-np.inf, -73, -37, -17, -6, 5, 16, 36, 72, np.inf])
    for noise in (counts[:, :150] - 2, counts[:, 150:]):
        observed = np.histogram(noise, edges + 0.5)[0]
        assert stats.chisquare(observed, noise.size * np.diff(law.cdf(edges))).pvalue > 1e-6
        assert abs(np.abs(noise).mean() - 24) < 5 * 24 / np.sqrt(noise.size)
        assert stats.pearsonr(noise[1:].ravel(), noise[:-1].ravel()).pvalue > 1e-7


def test_a_device_in_a_hundred_hexagons_moves_the_true_counts_by_one(tmp_path):
    tour = [{"device": "rover", "ts": START_S + 400 + stop, "cell": GRID.hexagons[100 + stop]} for stop in range(100)]
    without, including = (
        np.array([release.count for release in publish(tmp_path / name, [EventBatch.of(events)], epsilon=1e12)])
        for name, events in (("a", residents(3)), ("b", sorted(residents(3) + tour, key=lambda event: event["ts"])))
    )
    assert without.sum(axis=1).tolist() == [300] * 3
    assert np.abs(including - without).sum(axis=1).tolist() == [1] * 3
    assert (including - without)[:, 199].tolist() == [1] * 3


def test_the_presence_that_benchmarks_use_is_the_pipelines(tmp_path):
    city = City(100, seed=1)
    grid, keys = Grid.of(8, city.plan), text_keys(city.devices)
    publish(tmp_path, city.events(2), grid)
    stored = {
        start_s: {(row["device_key"], row["hexagon"]) for row in pq.read_table(path).to_pylist()}
        for start_s, path in StateStore.existing(tmp_path).presence.windows().items()
    }
    plain = {start_s: set(zip(keys[who], where, strict=True)) for start_s, who, where in hourly_presence(city, grid, 2)}
    assert stored == plain and len(stored) == 48
