"""What a user does on the page, and the data that it is tried on."""

import re

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"width": 390, "height": 700}


def colours(rows, red="hot", blue="cold"):
    return [{"x": {"colour": ("red", "blue")[n % 2], "n": n % 7 + 20}, "y": (red, blue)[n % 2]} for n in range(rows)]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


def tab(page, name):
    page.locator("#tabs").get_by_text(name).click()
    expect(page.locator("#tabs [aria-current]")).to_have_text(name)


def typed(page, text):
    """The answer to what is typed in the try box."""
    page.locator(".question textarea").fill(text)
    return predicted(page)


def predicted(page):
    button(page, "Predict").click()
    expect(page.locator(".answer > div")).to_have_attribute("aria-busy", "false")
    return page.locator(".answer > div")


def press(page, name):
    """Tab to a button, and press Enter on it."""
    control = button(page, name)
    control.evaluate("control => control.closest('main')?.focus()")  # as the page's first button does
    for _ in range(100):
        if control.evaluate("control => control === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {name}")


def drag(page, share):
    """Take a chart's handle to this share of its width."""
    handle = page.get_by_role("slider")
    handle.hover()
    plot = handle.locator("..").bounding_box()
    page.mouse.down()
    page.mouse.move(plot["x"] + share * plot["width"], plot["y"] + 20, steps=2)
    page.mouse.up()


def expect_chart(page, pattern):
    expect(page.locator(".chart:visible")).to_have_attribute("aria-label", re.compile(pattern))


def fits(page):
    """Whether nothing is wider than the screen, or than its own box."""
    return page.evaluate(
        """document.documentElement.scrollWidth <= innerWidth &&
        [...document.querySelectorAll("h1, .card, #models a")].every((box) => box.scrollWidth <= box.clientWidth + 1)"""
    )
