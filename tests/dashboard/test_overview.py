"""The first screen, the fields and the decisions."""

import re
import subprocess

import numpy as np
from playwright.sync_api import expect

from tests.dashboard.using import button, colours, drag, expect_chart, predicted, press, tab
from tests.examples import clicks
from tests.processes import PASSONCE, ok, until


def verdicts(page):
    return page.locator(".verdict strong:visible")


def test_a_newcomer_is_given_a_command_that_brings_the_page_alive(page, service, name, visit):
    service.create(name, {})
    visit()
    subprocess.run(page.locator(".welcome pre").first.inner_text(), shell=True, check=True, capture_output=True)
    expect(verdicts(page)).to_have_text(["Too early to tell", "Too early to tell", "Nothing"])
    expect(page.locator("#heading")).to_contain_text("1 example ·")
    tab(page, "Fields")
    expect(page.locator(".weights")).to_contain_text("Every example so far was “spam”")


def test_it_says_whether_a_model_is_good_and_still_good(page, service, name, visit):
    rows = clicks(3000)
    service.learn(name, rows[:2600])
    visit()
    expect(verdicts(page)).to_have_text([re.compile(r"Accuracy 7\d\.\d%"), "Steady", "Nothing"])
    service.learn(name, [row | {"y": not row["y"]} for row in rows[2000:]])
    expect(verdicts(page)).to_have_text(["No better than guessing", "Worse than it was", "1 warning"])
    expect(page.locator(".warnings")).to_contain_text("Drift")
    page.get_by_label("Metric").select_option("error")
    expect_chart(page, "^Error .* Drift marks: 1.*baseline")
    service.learn(name, [row | {"y": not row["y"]} for row in rows])
    expect(verdicts(page).last).to_have_text("Nothing")  # it has got over the drift
    page.get_by_text("All metrics").click()
    expect(page.locator(".metrics tr", has_text="Log loss")).to_be_visible()


def test_a_warning_needs_nobody_once_its_column_is_left_out(page, service, name, visit):
    service.learn(name, [row | {"x": row["x"] | {"order": f"k{n}"}} for n, row in enumerate(clicks(1000))])
    visit()
    expect(page.locator(".warnings:visible")).to_contain_text("so leave it out")
    ok(service.http.patch(f"/models/{name}", json={"columns": {"order": "ignore"}}))
    expect(verdicts(page).last).to_have_text("Nothing")


def test_a_small_rise_of_the_loss_is_not_steady_if_it_ends_in_a_drift(page, service):
    page.goto(service.url)
    trend = """async ([script, drift]) => {
        const examples = Array.from({ length: 64 }, (_, n) => 250 * (n + 1));
        const log_loss = examples.map((seen) => (seen > 15_500 ? 0.6 : 0.5));
        return (await import(script)).trend({ examples, metrics: { log_loss }, drift }).answer;
    }"""
    script = page.locator("script[type=module]").get_attribute("src").replace("main", "views/overview/verdicts")
    answers = [page.evaluate(trend, [f"{service.url}/{script}", drift]) for drift in ([], [15_600])]
    assert answers == ["Steady", "Just changed"]


def test_a_good_regressor_has_a_readable_curve_and_intervals(page, service, name, visit):
    x, noise = np.random.default_rng(0).normal(size=(2, 2000)).tolist()
    service.learn(name, [{"x": {"size": 10 * a}, "y": 500 + 100 * a + 0.1 * e} for a, e in zip(x, noise)])
    visit()
    expect_chart(page, r"^RMSE went from [\d.]+ to 0\.\d+.*baseline")
    expect(page.locator(".curve h2")).to_contain_text("logarithmic scale")
    tab(page, "Fields")
    row = page.locator(".weights li", has_text="size").first
    expect(row).to_have_text(re.compile(r"size per \+[\d.]+\+[\d.]+"))
    per, weight = map(float, re.findall(r"\+([\d.]+)", row.text_content()))
    assert 9.5 < weight / per < 10.5
    tab(page, "Decisions")
    expect_chart(page, r"^The 90% interval is usually 0\.[34]\d+ wide")
    page.get_by_label("Level").select_option("50%")
    expect_chart(page, r"^The 50% interval is usually 0\.1\d+ wide")


def test_fields_show_their_effects_and_weights_what_they_favour(page, service, name, visit):
    rows = [row | {"x": row["x"] | {"note": "new" if n % 4 else None}} for n, row in enumerate(clicks(800))]
    service.learn(name, [row | {"y": "click" if row["y"] else "skip"} for row in rows])
    visit("fields")
    cells = [r"^agenumbernone[5-9]\d\.\d%", "^adcategorynone", r"^notecategory25\.0%\d\.\d%"]
    expect(page.locator(".list tbody tr")).to_have_text([re.compile(each) for each in cells])
    expect_chart(page, r"^skip goes from 9\d\.\d% at \d.* to \d\.\d% at")
    expect(page.locator(".weights")).to_contain_text("Its trees are not counted here")
    press(page, "ad")
    expect(page.locator(".effect .bars li")).to_have_count(13)
    expect(page.locator(".weights li", has_text="age")).to_contain_text(re.compile(r"age per \+1\d\.\dfor “click”"))
    expect(page.locator(".weights .sides")).to_have_text("← favours “click”favours “skip” →")
    assert page.locator(".weights li", has_text="age").locator(".bar .negative").count() == 1


def test_a_threshold_is_dragged_and_saved(page, service, name, visit):
    service.learn(name, clicks(1000))
    visit("decisions")
    before = float(verdicts(page).nth(1).inner_text()[:-1])
    expect(page.locator(".choice b")).to_have_text("Threshold 0.500")  # the one in use, and not the table's nearest
    assert abs(before - 100 * service.describe(name)["metrics"]["recall"]) < 2
    drag(page, 0.2)
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuetext", re.compile(r"^0\.[12]"))
    assert float(verdicts(page).nth(1).inner_text()[:-1]) > before + 10
    page.keyboard.press("ArrowRight")
    shown = float(page.locator(".choice b").inner_text().split()[1])
    press(page, "Save this threshold")
    assert abs(until(lambda: service.describe(name)["spec"].get("threshold")) - shown) < 1e-3
    press(page, "Reset")
    until(lambda: "threshold" not in service.describe(name)["spec"])


def test_a_chooser_shows_its_reward_and_its_candidates_shares(page, service, name, visit):
    logged = [{"x": {"user": "u1"}, "candidates": ["hat", "coat"], "choice": int(n % 4 == 0)} for n in range(200)]
    service.learn(name, [each | {"probability": 0.75 - each["choice"] / 2, "y": each["choice"]} for each in logged])
    visit()
    expect_chart(page, "^Reward")
    tab(page, "Decisions")
    expect(verdicts(page).first).to_have_text("0.250")
    expect(page.locator(".shares tbody tr")).to_have_text(["hat75%0", "coat25%1.00"])
    tab(page, "Try")
    expect(predicted(page).locator(".headline")).to_have_text("coat")


def test_several_labels_share_a_threshold(page, service, name, visit):
    service.learn(name, [row | {"y": [row["y"], "any"]} for row in colours(100)])
    visit("decisions")
    page.get_by_label("A label is given").fill("0.3")
    button(page, "Save this threshold").click()
    assert until(lambda: service.describe(name)["spec"].get("threshold")) == 0.3
    tab(page, "Try")
    page.get_by_label("colour").fill("blue")
    expect(predicted(page).locator(".headline bdi")).to_have_text(re.compile("^(any, cold|cold, any)$"))


def test_the_demo_moves_the_page_and_leaves_nothing(page, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with subprocess.Popen([PASSONCE, "demo", "--port", "0"], stdout=subprocess.PIPE, text=True, cwd=tmp_path) as demo:
        try:
            page.goto(re.search(r"http\S+", demo.stdout.readline())[0])
            expect(page.locator("h1:visible")).to_have_text("clicks")
            expect_chart(page, "^Log loss")
        finally:
            demo.terminate()
    assert demo.returncode == 0 and list(tmp_path.iterdir()) == []
