import re

import pytest
from playwright.sync_api import expect

from cellprint_stream.api.app import create_app
from cellprint_stream.web.server import listen, serving
from tests.support.analytics import GRID, NO_NOISE, area, hours, lucky, make_world, reference_count
from tests.support.browser import PHONE, open_page, scrolls_sideways

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return make_world(tmp_path_factory.mktemp("state"), devices=300).publish()


@pytest.fixture(scope="module")
def url(world):
    with serving(create_app(world.curator(**NO_NOISE)), listen(0)) as url:
        yield url


def test_an_analyst_browses_the_map_asks_and_sees_the_flows(world, url):
    estimates = [release.estimate.tolist() for release in world.store.releases.between()]
    with open_page(url, expected_errors=["401"]) as page:
        expect(page.locator("#window")).to_contain_text("2024-06-04 12:00 to 13:00")
        assert page.evaluate("document.getElementById('map').data[0].z") == estimates[36]
        page.locator("#slider").fill("3")
        expect(page.locator("#window")).to_contain_text("03:00 to 04:00")
        assert page.evaluate("document.getElementById('map').data[0].z") == estimates[27]

        page.fill("#key", "<b>wrong</b>")
        page.click("#query [name=ask]")
        expect(page.locator("#answer")).to_contain_text("is unknown")
        page.fill("#key", world.key())
        page.locator("#map .choroplethlocation").nth(10).click(force=True)
        expect(page.locator("#area")).to_have_text("In 1 hexagon.")
        page.select_option("#first-hour", "23")
        page.select_option("#last-hour", "1")
        page.select_option("#home", "NOT_AT_HOME")
        page.click("#query [name=dry]")
        expect(page.locator("#answer")).to_contain_text("would cost epsilon 100 on each of 2 days")
        page.click("#query [name=ask]")
        exact = reference_count(world, [area([GRID.hexagons[10]]), hours(23, 0, 1), {"type": "NOT_AT_HOME"}])
        expect(page.locator("#figure")).to_have_text(f"{exact} ± 0")
        expect(page.locator("#budget")).to_contain_text("999900 of 1000000 left")
        page.click("#query [name=ask]")
        expect(page.locator("#answer")).to_contain_text("Asked before, so free")

        page.fill("#zones", "6")
        page.click("#flows [name=ask]")
        expect(page.locator("#flow-rows tr")).to_have_count(12)
        expect(page.locator("#flow-map .choroplethlocation")).to_have_count(6)
        page.set_viewport_size({"width": PHONE[0], "height": PHONE[1]})
        page.reload()
        expect(page.locator("#window")).to_contain_text("12:00")
        assert not scrolls_sideways(page)


def test_a_flow_that_noise_made_is_not_ranked(tmp_path):
    world = make_world(tmp_path).publish()
    with serving(create_app(world.curator(draw=lucky)), listen(0)) as url, open_page(url) as page:
        expect(page.locator("#window")).to_contain_text("12:00")
        page.fill("#key", world.key())
        page.click("#flows [name=ask]")
        expect(page.locator("#flows-note")).to_contain_text("No flow stands out from the noise")
        expect(page.locator("#flow-rows tr")).to_have_count(0)


def test_the_reference_works_offline(url):
    with open_page(f"{url}/docs") as page:
        expect(page.locator(".opblock-summary-path").first).to_have_text(re.compile("/query"))
