"""Promotions, snapshots and roll-backs."""

import re

from playwright.sync_api import expect

from passonce import Model
from tests.dashboard.using import PHONE, button, colours, drag, expect_chart, fits, press, tab
from tests.processes import ok


def snapshots(service, name, reason):
    return [each for each in ok(service.http.get(f"/models/{name}/snapshots")) if each["reason"] == reason]


def test_a_promotion_and_its_roll_back_by_keyboard_leave_fresh_comparisons_and_aligned_curves(
    page, service, name, visit
):
    service.learn(name, colours(320))
    service.create(rival := f"{name}.next", {"learner": "sgd", "follows": name})
    service.learn(name, colours(160))
    visit()
    expect_chart(page, "next from 336 to 480 examples")
    press(page, f"Promote {rival}")
    expect(page.locator("dialog[open]")).to_contain_text(f"So far it has done worse than {name}")
    press(page, "Promote")
    expect(page.locator(".challengers")).to_contain_text("Nothing to compare yet")
    assert service.describe(name)["spec"]["learner"] == "sgd" and not page.locator(".challengers button").count()
    service.learn(name, colours(96))
    expect_chart(page, "next from 176 to 256 examples")

    tab(page, "History")
    with page.expect_download() as download:
        page.locator("tr", has_text="before a promotion").get_by_text("Download").click()
    assert Model.load(download.value.path()).version == 480
    press(page, "Undo the promotion")
    press(page, "Undo")
    expect(page.locator("tr", has_text="before a roll-back")).to_contain_text("256")
    tab(page, "Overview")
    expect(page.locator(".challengers")).to_contain_text("Nothing to compare yet")
    service.learn(name, colours(64))
    expect_chart(page, f"{name} from 16 to 544 examples; {rival} from 496 to 544 examples")


def test_a_challenger_that_has_learned_nothing_says_why_and_cannot_be_promoted(page, service, name, visit):
    service.create(name, {})
    service.create(rival := f"{name}.next", {"task": "regression", "follows": name})
    service.learn(name, colours(30))
    visit()
    expect(page.locator(".challengers tbody")).to_contain_text(re.compile("30 refused.*Nothing to compare yet"))
    assert not page.locator(".challengers button").count()
    assert service.http.post(f"/models/{rival}/promote").status_code == 409
    assert service.describe(name)["version"] == 30 and not snapshots(service, name, "promotion")
    page.get_by_role("link", name=rival, exact=True).click()
    expect(page.locator(".warnings:visible")).to_contain_text("this model does regression")


def test_going_back_to_a_point_on_the_curve_can_be_undone(page, service, name, visit):
    service.learn(name, colours(1000))
    visit("history")
    drag(page, 0.4)
    version = int(page.locator(".choice b").inner_text().split()[0])
    assert 300 < version < 500
    press(page, "Go back to here")
    page.keyboard.press("Escape")
    expect(button(page, "Go back to here")).to_be_focused()
    assert service.describe(name)["version"] == 1000
    page.keyboard.press("Enter")
    press(page, "Roll back")
    expect(page.locator("#heading")).to_contain_text(f"· {version} examples")
    press(page, "Undo the roll-back")
    press(page, "Undo")
    expect(page.locator("#heading")).to_contain_text("1,000 examples")


def test_a_double_press_takes_one_snapshot_and_rows_stack_on_a_phone(page, service, name, visit):
    service.create(name, {})
    service.create(f"{name}.next", {"learner": "sgd", "follows": name})
    service.learn(name, colours(40))
    page.set_viewport_size(PHONE)
    visit("history")
    button(page, "Take a snapshot").dblclick(delay=50)
    for view, row in (("History", ".snapshots tr:has-text('on request')"), ("Overview", ".challengers tbody tr")):
        tab(page, view)
        expect(page.locator(row).locator("button").last).to_be_visible()
        cells = [cell.bounding_box() for cell in page.locator(row).locator("td").all()]
        assert all(above["y"] + above["height"] <= below["y"] for above, below in zip(cells, cells[1:])) and fits(page)
    assert len(snapshots(service, name, "requested")) == 1
