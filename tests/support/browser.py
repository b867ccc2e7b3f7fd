"""Headless Chromium, for tests of pages.

    with open_page(url) as page:
        page.wait_for_selector("#map path")

The test fails if the page logs an error, throws, or asks another host for anything. It is skipped without Chromium.
"""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

LAPTOP = (1366, 900)
PHONE = (390, 844)

_PATIENCE_MS = 60_000


@contextmanager
def open_page(url, size=LAPTOP, expected_errors=()):
    """Give a Playwright page that shows `url`. Console errors that hold one of `expected_errors` are let pass."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("needs chromium on PATH")
    faults = []

    def refuse(route):
        faults.append(f"asked another host for {route.request.url}")
        route.abort()

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": size[0], "height": size[1]})
        page.set_default_timeout(_PATIENCE_MS)
        page.route(lambda asked: urlsplit(asked).netloc not in ("", urlsplit(url).netloc), refuse)
        page.on("pageerror", lambda error: faults.append(f"threw {error}"))
        page.on("console", lambda line: faults.append(f"logged {line.text}") if line.type == "error" else None)
        page.goto(url)
        yield page
    unexpected = [fault for fault in faults if not any(expected in fault for expected in expected_errors)]
    assert not unexpected, unexpected


def scrolls_sideways(page):
    """Tell whether the page is wider than its window."""
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
