import itertools
import shutil

import pytest
from playwright.sync_api import sync_playwright

OFFLINE_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="package")
def browser():
    executable = shutil.which("chromium") or shutil.which("google-chrome")
    if executable is None:
        pytest.skip("Chromium is not on the path")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=OFFLINE_ARGUMENTS)
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser, tmp_path):
    """Open HTML text. A script error or a request for another resource fails the test."""
    page, errors, file_numbers = browser.new_page(), [], itertools.count()
    page.on("pageerror", errors.append)
    page.on("request", lambda request: request.url.endswith(".html") or errors.append(request.url))

    def open_page(html):
        path = tmp_path / f"{next(file_numbers)}.html"
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        assert not errors
        page.wait_for_selector(".cell.selected", state="attached")
        return page

    yield open_page
    page.close()
    assert not errors
