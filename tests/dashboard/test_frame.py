"""Addresses, the list of models, users' text, and a server in trouble."""

import re
import signal

from playwright.sync_api import expect

from passonce.store import events
from tests.dashboard.using import MARKUP, PHONE, button, colours, fits, predicted, press, tab
from tests.processes import Service, ok, until
from tests.store.stores import learn, opened


def test_an_unknown_or_deleted_model_is_said_to_be_so_and_back_goes_back(page, service, name, visit):
    for each in (name, f"{name}.2"):
        service.learn(each, colours(10))
    visit()
    page.goto(f"{service.url}/#unknown")
    expect(page.locator("main")).to_contain_text("There is no model of this name")
    page.go_back()
    expect(page.locator("main h1")).to_have_text(name)
    page.goto(f"{service.url}/#{name}.2/history")
    button(page, "Delete this model").click()
    button(page, "Delete").click()
    expect(page.locator("main")).to_contain_text("This model has been deleted")
    page.go_back()
    expect(page.locator("main h1")).to_have_text(name)
    expect(page.locator(".verdicts")).to_be_visible()


def test_models_are_searched_and_paged(page, service, name):
    for n in range(15):
        service.create(f"{name}{n:02}", {})
    page.goto(service.url)
    page.get_by_label("Find a model").fill(name)
    expect(page.locator("#paging")).to_contain_text("1–12 of 15")
    press(page, "Next models")
    expect(page.locator("#models strong")).to_have_text([f"{name}{n}" for n in (12, 13, 14)])
    page.get_by_label("Find a model").press("End")
    page.keyboard.type("07")
    expect(page.locator("#models li")).to_have_count(1)
    page.keyboard.press("Enter")
    expect(page.locator("main h1")).to_have_text(f"{name}07")


def test_long_names_and_markup_stay_text_and_fit_a_phone_in_the_dark(page, service):
    name, long = "W" * 64, MARKUP + "w" * 80
    service.learn(name, [{"x": {long: n % 2, MARKUP: "ab"[n % 2]}, "y": (long, "<b>")[n % 2]} for n in range(101)])
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    page.goto(f"{service.url}/#{name}")
    expect(page.locator("main h1")).to_have_text(name)
    views = {"Overview": ".warnings", "Try": ".question", "Fields": ".weights", "Decisions": ".threshold"}
    for view, panel in views.items():
        tab(page, view)
        expect(page.locator(panel).first).to_contain_text(re.compile(f"{re.escape(MARKUP)}|<b>"))
        if view == "Try":
            expect(predicted(page).locator(".headline")).to_have_text(long)
        assert page.locator("main img").count() == 0 and fits(page), view
    button(page, "Models ▾").click()
    expect(page.locator("#models")).to_be_visible()
    assert fits(page) and page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(14, 17, 23)"


def damaged(folder):
    """A model of 1,200 examples whose two checkpoints cannot be read. Of its history, only the one at 400 is left."""
    with opened(folder) as store:
        for _ in range(3):
            store.submit("hurt", learn(colours(400))).result()
            store.submit("hurt", events.Checkpoint()).result()
    for path in folder.glob("models/hurt/checkpoint-*"):
        path.write_bytes(path.read_bytes()[:100])


def test_with_a_token_a_damaged_model_is_restored_and_a_frozen_or_stopped_server_is_reported(page, tmp_path):
    damaged(tmp_path / "data")
    with Service(tmp_path, "--token", "secret") as service:
        page.goto(f"{service.url}/#default")
        for typed, shown in (("wrong", "#refusal"), ("secret", ".welcome")):
            expect(page.locator("#token")).to_be_focused()
            page.keyboard.type(f"{typed}\n")
            expect(page.locator(shown)).to_be_visible()
        page.reload()
        expect(page.locator(".welcome")).to_contain_text("Bearer $PASSONCE_TOKEN")
        assert "secret" not in page.content() + page.url

        page.get_by_role("link", name="hurt").click()
        expect(page.locator("main")).to_contain_text("could not be recovered")
        assert "Nothing learned yet" not in page.inner_text("main")
        press(page, "Roll back to 400 examples")
        press(page, "Roll back")
        expect(page.locator("#heading")).to_contain_text("auto · 400 examples")

        tab(page, "History")
        button(page, "Take a snapshot").wait_for()
        service.process.send_signal(signal.SIGSTOP)
        try:
            for _ in range(2):
                button(page, "Take a snapshot").click()
            page.evaluate("patience = 0.1; document.dispatchEvent(new Event('visibilitychange'))")
            expect(page.locator("#trouble")).to_contain_text("does not answer. The figures below are stale")
            expect(page.locator("#connection")).to_have_text("No answer")
            page.evaluate("patience = 30")
        finally:
            service.process.send_signal(signal.SIGCONT)
        expect(page.locator("#toast")).to_have_text("Took a snapshot at 400 examples.")
        expect(page.locator("#connection")).to_have_text("Live")
        taken = until(lambda: ok(service.http.get("/models/hurt/snapshots")))
        assert [each["reason"] for each in taken].count("requested") == 1

        service.stop()
        expect(page.locator("#trouble")).to_be_in_viewport()
        button(page, "Take a snapshot").click()
        expect(page.locator("#toast")).to_have_text("The server does not answer, so nothing was sent.")
