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
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context()


@pytest.fixture
def page(browser):
    """A page that may raise no error, break no policy, and ask no other host for anything."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(PATIENCE)
    page.add_init_script(CLOCKS)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def visit(page, service, name):
    """Opens a view of the test's own model."""
    return lambda view="": page.goto(f"{service.url}/#{name}/{view}")
