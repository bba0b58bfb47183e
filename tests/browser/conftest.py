import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import chromium
from tests.browser.driver import PATIENCE, Visitor
from tests.support.server import serving

OWN = ("http://127.0.0.1:", "data:", "blob:", "file:")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield chromium.launch(playwright)


@pytest.fixture(scope="package")
def address(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("sessions")) as address:
        yield address


@pytest.fixture
def new_page(browser):
    """Each is another person's browser. A test fails if a page throws, or asks anything of another host."""
    pages, faults = [], []

    def new():
        pages.append(page := browser.new_page(viewport={"width": 1440, "height": 1000}))
        page.set_default_timeout(PATIENCE / 2)
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(OWN) or faults.append(sent.url))
        return page

    yield new
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def visitor(page, address):
    return Visitor(page, address).open()
