import tracemalloc
from collections import Counter

import h3
import numpy as np
import pandas as pd
import pytest

from cellprint.errors import SettingsError
from cellprint.feed.events import Begin, End, EventBatch
from cellprint.publishing.grid import Grid
from cellprint.simulation.city import City, framed
from cellprint.simulation.scenario import START_S, Faults
from cellprint.times import DAY_S, HOUR_S, WEEK_S, parse_instant

FAULTS = Faults(late=0.1, late_by_s=2 * HOUR_S, duplicates=0.05)


def table(batches):
    batch = EventBatch.concat(list(batches))
    texts = {name: getattr(batch, name).to_pandas() for name in ("device", "pseudonym", "cell")}
    return pd.DataFrame({**texts, "s": batch.ts_ms // 1000 - START_S})


@pytest.fixture(scope="module")
def city():
    return City(1000, seed=3)


@pytest.fixture(scope="module")
def fortnight(city):
    events = table(city.events(14))
    return events.assign(day=events.s // DAY_S, hour=events.s // HOUR_S % 24)


def km_between(places, others):
    return np.array([h3.great_circle_distance(one, other) for one, other in zip(places, others, strict=True)])


def km_from_home(city, events):
    """Each device's distance from home in the cell that it used most."""
    usual = events.groupby("device").cell.agg(lambda cells: Counter(cells).most_common(1)[0][0])
    homes = {home["device"]: (home["lat"], home["lon"]) for home in city.homes.to_pylist()}
    return km_between(usual.map(city.plan), usual.index.map(homes))


@pytest.mark.parametrize("faults", [None, FAULTS])
@pytest.mark.parametrize("batch_size", [1, 97, 5000])
def test_events_do_not_depend_on_the_batch_size(batch_size, faults):
    def feed(**options):
        return list(City(20, seed=1).events(2, epoch_s=DAY_S, rotate_s=HOUR_S, blind=True, faults=faults, **options))

    batches = feed(batch_size=batch_size)
    assert {len(batch) for batch in batches[:-1]} <= {batch_size}
    assert 0 < len(batches[-1]) <= batch_size
    assert table(batches).equals(table(feed()))


def test_a_longer_feed_begins_with_the_shorter_one(city, fortnight):
    shorter = table(city.events(2.5))
    assert shorter.equals(fortnight[fortnight.s < 2.5 * DAY_S][shorter.columns])


def test_another_seed_gives_another_city():
    assert City(50, seed=1).plan != City(50, seed=2).plan
    assert not set(table(City(50, seed=1).events(1)).pseudonym) & set(table(City(50, seed=2).events(1)).pseudonym)


@pytest.mark.parametrize("start", ["2024-07-01", "2023-03-15T02:17:09", "2025-12-31T23:59:59"])
def test_events_are_in_order_and_fill_the_days_asked_for(city, start):
    start_s = parse_instant(start)
    seconds = table(city.events(1, start_s)).s + START_S - start_s
    assert seconds.is_monotonic_increasing
    assert 0 <= seconds.iloc[0] < 60
    assert DAY_S - 60 < seconds.iloc[-1] < DAY_S


def test_events_name_the_citys_devices_and_cells_about_55_times_a_day(city, fortnight):
    assert set(fortnight.cell) <= set(city.plan)
    assert set(fortnight.device) <= set(city.homes["device"].to_pylist())
    assert 50 < len(fortnight) / 14 / 1000 < 62


def test_people_sleep_at_home_and_go_to_work_on_weekdays(city, fortnight):
    def median_km(day, hours):
        return np.median(km_from_home(city, fortnight[(fortnight.day == day) & fortnight.hour.isin(hours)]))

    assert median_km(1, (2, 3, 4)) < 0.4
    assert median_km(1, (10, 11)) > 1.2
    assert median_km(6, (10, 11)) < 1


def test_nightlife_gathers_in_a_few_cells_at_the_weekend(fortnight):
    def crowd(day):
        late = fortnight[(fortnight.day == day) & (fortnight.hour == 22)]
        return late.groupby("device").cell.last().value_counts().head(20).sum()

    assert crowd(5) > 1.3 * crowd(0)


def test_housemates_and_colleagues_share_places(city, fortnight):
    homes = city.homes.to_pandas()
    assert 0.6 < homes.duplicated(["lat", "lon"], keep=False).mean() < 0.95
    at_work = fortnight[(fortnight.day == 1) & (fortnight.hour == 10)].groupby("device").cell.last()
    assert at_work.value_counts().iloc[0] > 8 * len(at_work) / len(city.plan)


def test_phones_flip_between_cells_and_are_sometimes_off(fortnight):
    cells = fortnight.groupby("device").cell
    flips = (fortnight.cell == cells.shift(2)) & (fortnight.cell != cells.shift(1))
    assert 0.1 < flips.mean() < 0.4
    assert 0.75 < fortnight.groupby("day").device.nunique().mean() / 1000 < 0.95


def test_people_keep_habits_and_still_explore(fortnight):
    pairs = pd.MultiIndex.from_frame(fortnight[["device", "cell"]])
    assert 0.7 < pairs[fortnight.day >= 7].isin(pairs[fortnight.day < 7]).mean() < 0.95


def test_the_network_is_uneven_and_grows_with_the_population(city):
    large = City(100_000)
    grid = Grid.of(8, large.plan)
    assert len(city.plan) < len(large.plan) < 10 * len(city.plan)
    assert 800 < len(grid) < 1300
    cells_a_hexagon = sorted(Counter(grid.placed.values()).values())
    assert cells_a_hexagon[-1] > 10 * np.median(cells_a_hexagon)


def test_cells_and_radius_can_be_set():
    plan = City(5, cells=40, radius_km=2).plan
    assert len(plan) == 40
    assert 1.7 < km_between(plan.values(), [(52, 10)] * 40).max() <= 2.01


@pytest.mark.parametrize(
    ("options", "period"),
    [
        ({}, lambda s: s >= 31 * DAY_S),
        ({"epoch_s": WEEK_S}, lambda s: s // WEEK_S),
        ({"epoch_s": WEEK_S, "rotate_s": 5 * HOUR_S}, lambda s: s // WEEK_S * 100 + s % WEEK_S // (5 * HOUR_S)),
    ],
)
def test_each_device_has_one_pseudonym_of_its_own_in_each_period(options, period):
    events = table(City(30).events(33, **options))
    events["period"] = period(events.s)
    pairs = len(events.drop_duplicates(["device", "period"]))
    assert events.pseudonym.nunique() == len(events.drop_duplicates(["device", "period", "pseudonym"])) == pairs


def test_pseudonyms_tell_nothing_of_the_device_or_of_each_other(city):
    names = table(city.events(2, epoch_s=DAY_S)).groupby("device").pseudonym.agg(["first", "last"])
    names = names[names["first"] != names["last"]]
    digits = np.array([[int(digit, 16) for digit in first + last] for first, last in names.to_numpy()])
    numbers = np.array([int(device[1:]) for device in names.index])
    correlations = np.corrcoef(np.column_stack([digits, numbers, numbers % 2]).T)
    assert np.abs(np.triu(correlations, 1)).max() < 0.16


def test_blind_feed_differs_only_in_lacking_devices_after_the_first_epoch():
    sighted, blind = (table(City(30).events(3, epoch_s=DAY_S, blind=blind)) for blind in (False, True))
    assert blind.equals(sighted.assign(device=sighted.device.where(sighted.s < DAY_S)))


def test_faults_delay_and_repeat_events_but_lose_none(city):
    clean, faulty = table(city.events(2)), table(city.events(2, faults=FAULTS))
    assert set(faulty.itertuples(index=False)) == set(clean.itertuples(index=False))
    assert len(faulty) / len(clean) == pytest.approx(1.05, abs=0.005)
    behind_s = faulty.s.cummax() - faulty.s
    assert (behind_s > 10).mean() == pytest.approx(0.1, abs=0.01)
    assert HOUR_S < behind_s.max() <= FAULTS.late_by_s + 10


def test_end_record_follows_the_latest_event_even_if_a_late_one_came_last(city):
    begin, *batches, end = framed(city.events(1, faults=FAULTS), START_S)
    until_s = START_S + table(batches).s.max() + 1
    assert (begin, end) == (Begin(START_S, START_S), End(until_s, until_s))
    assert isinstance(list(framed(city.events(1), START_S, keep_open=True))[-1], EventBatch)


def test_memory_does_not_grow_with_days(city):
    def peak(days):
        tracemalloc.start()
        sum(map(len, city.events(days, faults=FAULTS, batch_size=4096)))
        bytes_used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return bytes_used

    assert peak(30) < 1.3 * peak(3)


def test_one_subscriber_makes_a_city_and_no_days_make_no_events():
    assert len(table(City(1).events(60))) > 0
    assert list(City(1).events(0)) == []


@pytest.mark.parametrize(
    ("make", "option"),
    [
        (lambda: City(0), "--subscribers"),
        (lambda: City(10**9), "--subscribers"),
        (lambda: City(1, seed=-1), "--seed"),
        (lambda: City(1, cells=2), "--cell-count"),
        (lambda: City(1, radius_km=float("nan")), "--radius-km"),
        (lambda: City(1).events(-1), "--days"),
        (lambda: City(1).events(1, start_s=-5), "--start"),
        (lambda: City(1).events(1, rotate_s=0), "--rotate"),
        (lambda: City(1).events(1, epoch_s=10**15), "--epoch"),
        (lambda: Faults(late=5), "--late"),
        (lambda: Faults(late_by_s=0), "--late-by"),
    ],
)
def test_a_bad_value_is_refused_by_name(make, option):
    with pytest.raises(SettingsError, match=option):
        make()
