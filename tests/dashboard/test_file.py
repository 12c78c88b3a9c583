"""Starting from a file."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.dashboard.using import MARKUP, button, predicted, press


def drop(page, name, text):
    script = (
        "([name, text]) => { const data = new DataTransfer(); data.items.add(new File([text], name)); return data }"
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": page.evaluate_handle(script, [name, text])})


def test_a_sorted_file_with_a_bad_row_and_a_taken_name_gives_a_good_model(page, service):
    sizes = np.random.default_rng(0).normal(size=600)
    rows = [f"{n},{n // 200 + 1},{size + 3 * (n // 200):.2f},{'ab'[n % 2]}" for n, size in enumerate(sizes)]
    service.learn("wines", {"x": "taken", "y": "yes"})
    page.goto(service.url)
    page.locator("#sidebar").get_by_text("Start from a file").click()
    drop(page, "wines.pdf", "a")
    expect(page.locator(".file")).to_contain_text("'wines.pdf' does not end in one of")
    drop(page, "wines.csv", "\n".join([f"id,grade,acid,{MARKUP}", *rows[:9], "9,1", *rows[9:]]))
    page.get_by_label("Column to predict").select_option("grade")
    expect(page.locator(".chips li")).to_have_text([f"{grade} 200 rows" for grade in (1, 2, 3)])
    expect(page.locator(".settings")).to_contain_text(
        re.compile("'id' has a different value.*1 bad row will be left out")
    )
    page.get_by_label("It holds").select_option("a quantity")
    expect(page.locator(".settings")).to_contain_text("Numbers from 1 to 3")
    page.get_by_label("It holds").select_option("a class")
    button(page, "Leave out id").click()
    expect(page.get_by_label("Read id as")).to_have_value("ignore")
    expect(page.locator(".settings")).not_to_contain_text("'id'")
    assert page.locator("main img").count() == 0

    expect(name := page.get_by_label("Name of the model")).to_have_value("wines-2")
    name.fill("wines")
    button(page, "Learn").click()
    expect(page.locator(".settings")).to_contain_text("There is a model 'wines' already")
    name.fill("wines-2")
    press(page, "Learn")
    expect(page.locator(".learning")).to_contain_text(re.compile("wines-2 is ready.*600 examples.*shuffled.*1 bad row"))
    expect(page.locator(".file .verdict strong")).to_have_text(re.compile(r"Accuracy [89]\d\.\d%"))
    expect(page.locator(".file .chart canvas")).to_be_visible()
    page.get_by_role("link", name="Try it").click()
    page.get_by_label("acid").fill("6")
    expect(predicted(page).locator(".headline")).to_have_text("3")
    assert service.describe("wines")["version"] == 1 and service.describe("wines-2")["spec"]["columns"] == {
        "id": "ignore"
    }


def test_a_file_of_several_parts_with_doubtful_dates_is_settled_on_the_page(page, service, name):
    padding = " " * 10_000  # a part is 1 MB, which is the least limit on a body that a server can have
    page.goto(f"{service.url}/#/new")
    drop(page, f"{name}.csv", "day,late\n" + f"01/02/2024,yes{padding}\n13/02/2024,no{padding}\n" * 110)
    expect(page.locator(".settings")).to_contain_text("can be read in two ways")
    expect(button(page, "Learn")).to_be_disabled()
    page.get_by_label("Dates").select_option("day first")
    expect(page.locator(".columns")).to_contain_text("2024-02-01, 2024-02-13")
    button(page, "Learn").click()
    expect(page.locator(".learning")).to_contain_text("It learned 220 examples")


def test_a_mixed_column_is_settled_with_a_button_and_a_lone_label_is_refused(page, service, name):
    page.goto(f"{service.url}/#/new")
    drop(page, f"{name}.csv", "seat,late\n" + "".join(f"{n % 9},yes\nB{n % 5},no\n" for n in range(30)))
    button(page, "Read seat as a category").click()
    expect(page.locator(".settings")).not_to_contain_text("Mixed column")
    page.get_by_label("Read seat as").select_option("leave out")
    expect(page.locator(".settings")).to_contain_text("no column to predict it from")
    expect(button(page, "Learn")).to_be_disabled()
