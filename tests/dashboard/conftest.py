import re
import shutil

import pytest
from playwright.sync_api import sync_playwright
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from tests.dashboard.browsing import ONLY_THIS_MACHINE, QUIET
from tests.dashboard.drawn import APP


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium")) is None:
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET, ONLY_THIS_MACHINE])


@pytest.fixture
def tab(browser):
    """An empty tab, which must ask nothing of another machine."""
    context, asked = browser.new_context(viewport={"width": 1500, "height": 1300}), []
    context.set_default_timeout(60_000)
    tab = context.new_page()
    tab.on("request", lambda request: asked.append(request.url))
    yield tab
    context.close()
    assert not [url for url in asked if re.match(r"https?://(?!127\.0\.0\.1:)", url)]


@pytest.fixture
def page(monkeypatch):
    """Draws a page without a browser. Keywords are choices, as the URL would hold them."""

    def run(ws, name, ticked=(), error=None, **choices):
        monkeypatch.setenv("SENSEMBLE_WORKSPACE", str(ws.folder.root))
        app = AppTest.from_file(APP, default_timeout=90)
        app.query_params.update(choices, ticked=" ".join(run.run_id[:12] for run in ticked))
        app._page_hash = calc_hash(name)  # AppTest can switch only to pages that are files
        app.run()
        assert not app.exception
        assert {str(error) in message.value for message in app.error} == (
            {True} if error else set()
        )
        return app

    return run
