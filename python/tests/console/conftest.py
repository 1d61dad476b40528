import shutil
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "gateway/fake_sdk"))

from browsing import Screen
from desk import Desk, build_year, prove_demo
from support import lacking, require_modules

SCREENS = {
    "desktop-en": (1280, "en-GB"),
    "desktop-zh": (1280, "zh-CN"),
    "phone-en": (360, "en-GB"),
    "phone-zh": (360, "zh-CN"),
}


@pytest.fixture(scope="module")
def browser():
    require_modules("playwright")
    from playwright.sync_api import expect, sync_playwright

    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found:
        lacking("Chromium on PATH")
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    contexts, errors = [], []

    def new_page(url, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda said: "Content Security Policy" in said.text and errors.append(said.text))
        page.goto(url)
        return page

    yield new_page
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture(params=SCREENS)
def open_screen(request, visit):
    """Signs in with a link, on a desktop and on a phone, in each language."""
    width, locale = SCREENS[request.param]
    return lambda link: Screen(visit(link, locale=locale, viewport={"width": width, "height": 740}), locale)


@pytest.fixture(scope="session")
def proved(tmp_path_factory):
    return prove_demo(tmp_path_factory.mktemp("proved"))


@pytest.fixture
def desk(tmp_path, proved):
    made = Desk(tmp_path, proved)
    yield made
    made.close()


@pytest.fixture(scope="session")
def year(tmp_path_factory, proved):
    """A running home with ten instances that have traded for a year."""
    made = Desk(tmp_path_factory.mktemp("year"), proved)
    try:
        yield build_year(made)
    finally:
        made.close()
