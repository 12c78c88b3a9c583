"""The dashboard is tested in one Chromium, against a real server."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 120_000  # ms
expect.set_options(timeout=PATIENCE)

# The page polls sooner, so that tests are quick; and waits longer for a reply, so that a busy machine is no fault.
CLOCKS = """
const [later, deadline] = [setTimeout, AbortSignal.timeout];
window.patience = 30;
window.setTimeout = (work, ms, ...rest) => later(work, work.name === "refresh" ? ms / 5 : ms, ...rest);
AbortSignal.timeout = (ms) => deadline.call(AbortSignal, ms * window.patience);
"""


@pytest.fixture(scope="package")
def shared_page():
    """One page for all tests, since it takes longer to load than most take to run; and a list of its faults."""
    with sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.set_default_timeout(PATIENCE)
        page.add_init_script(CLOCKS)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page, faults


@pytest.fixture
def page(shared_page):
    """It may raise no error, break no policy, and ask no other host for anything."""
    page, faults = shared_page
    faults.clear()
    page.set_viewport_size({"width": 1100, "height": 800})
    page.emulate_media(color_scheme="light")
    yield page
    if page.locator(".file, dialog[open]").count() or page.evaluate("window.search?.value"):
        page.goto("about:blank")  # these outlast a change of model
    assert faults == []


@pytest.fixture
def visit(page, service, name):
    """Opens a view of the test's own model."""

    def open_view(view=""):
        page.goto(f"{service.url}/#{name}/{view}")
        expect(page.locator("main h1")).to_have_text(name)

    return open_view
