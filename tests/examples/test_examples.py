import re

from cellprint_stream.api.app import create_app
from cellprint_stream.web.server import listen, serving
from examples import night_buses, paper_query
from tests.support.analytics import NO_NOISE, left, lucky, make_world
from tests.support.browser import open_page


def test_the_papers_query_equals_its_real_result_before_noise(tmp_path, capsys):
    paper_query.experiment(tmp_path, ["--costs", "0.25,1,100", "--shares", "100,100,100"])
    printed = capsys.readouterr().out
    real = int(re.search(r"\(real result\) +(\d+)", printed)[1])
    counts = {level: int(count) for level, count in re.findall(r"^(high|medium|low) +\S+ +(\d+)", printed, re.M)}
    assert 90 < real == counts["high"] < 140
    assert abs(counts["medium"] - real) < 15 and abs(counts["low"] - real) < 60


def test_night_buses_go_from_one_answer_to_a_map(tmp_path):
    world = make_world(tmp_path / "state", devices=600)
    with serving(create_app(world.curator(**NO_NOISE)), listen(0)) as url:
        corridors, again = (night_buses.plan(url, world.key(), tmp_path / "map.html") for _ in range(2))
    client = world.client(**NO_NOISE)
    table = client.post("/flows").json()["table"]
    between = [count for night, row in enumerate(table) for home, count in enumerate(row) if night != home]
    assert [corridor.riders for corridor in corridors] == sorted(between, reverse=True)[:10]
    assert corridors == again and left(client) == [999_900] * 2
    with open_page((tmp_path / "map.html").as_uri()) as page:
        page.wait_for_selector(".legendtext")
        assert page.locator(".legendtext").count() == 10


def test_no_bus_is_planned_for_a_corridor_that_noise_made(tmp_path):
    world = make_world(tmp_path / "state")
    with serving(create_app(world.curator(draw=lucky)), listen(0)) as url:
        assert night_buses.plan(url, world.key(), tmp_path / "map.html") == []
    assert ". 0 corridors are shown" in (tmp_path / "map.html").read_text()
