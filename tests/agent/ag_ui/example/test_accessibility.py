"""The keyboard's focus, a narrow screen, and contrast."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from .support import (
    ask_to_pay,
    button,
    edit,
    expect_idle,
    expect_question,
    expect_reply,
    expect_status,
    field,
    last_card,
    payments,
    press,
    say,
)

CONTRAST = Path(__file__).with_name("contrast.js").read_text(encoding="utf-8")
OVERFLOWING = """() => [...document.querySelectorAll("body *")]
  .filter((node) => {
    const { left, right } = node.getBoundingClientRect();
    const spills = node.scrollWidth > node.clientWidth + 1 && !node.matches("input, select");
    return node.checkVisibility() && (left < 0 || right > innerWidth || spills);
  })
  .map((node) => node.outerHTML.slice(0, 80))"""


@pytest.mark.parametrize(("decision", "status"), [("Approve", "Done"), ("Reject", "Rejected")])
def test_the_focus_stays_on_the_card_after_a_decision(waiting, decision, status):
    button(waiting, decision).press("Enter")
    expect_status(waiting, status)
    expect_idle(waiting)
    expect(last_card(waiting)).to_be_focused()
    waiting.keyboard.press("Tab")
    expect(field(waiting, "Message")).to_be_focused()


def test_a_payment_is_edited_by_keyboard_alone(page, url, tmp_path):
    page.goto(url)
    expect_idle(page)
    button(page, "Pay the Northwind invoice").press("Enter")
    expect_question(page)
    expect(field(page, "Message")).to_be_focused()

    for key in ["Shift+Tab", "Shift+Tab", "Enter", "Tab"]:
        page.keyboard.press(key)
    expect(field(page, "amount")).to_be_focused()
    page.keyboard.type("80\n")
    expect_reply(page, "I sent €80.00")
    expect(last_card(page)).to_be_focused()
    assert payments(tmp_path) == [("Northwind Paper", "80")]


def test_a_held_enter_presses_one_button(waiting):
    button(waiting, "Edit").focus()
    for _ in range(3):
        waiting.keyboard.down("Enter")
    expect(field(waiting, "payee")).to_be_focused()
    expect(last_card(waiting)).not_to_contain_text("Nothing has changed")


def tour(page, url):
    """Take the page through its views, and yield at each."""
    page.goto(url)
    expect(page.locator("#welcome")).to_be_visible()
    yield
    ask_to_pay(page, url)
    say(page, "yes" * 40)
    yield
    press(page, "Cancel it and send")
    expect_reply(page, "I can't")
    say(page, "Pay Contoso")
    expect_question(page)
    press(page, "Edit")
    edit(page, amount="80,50")
    expect(field(page, "amount")).to_have_attribute("aria-invalid", "true")
    expect_idle(page)
    yield
    edit(page, amount="80", reference="long" * 30)
    expect_reply(page, "I sent")
    page.context.set_offline(True)
    say(page, "Hello")
    expect(button(page, "Continue")).to_be_visible()
    yield


def test_everything_fits_in_320_pixels(page, url):
    page.set_viewport_size({"width": 320, "height": 568})
    long_name = "bedrock:eu.anthropic.claude-sonnet-5-6-with-a-long-deployment-name"
    for _ in tour(page, url):
        page.get_by_label("Provider").evaluate("(menu, name) => menu.append(new Option(name))", long_name)
        assert page.evaluate(OVERFLOWING) == []
        assert page.get_by_role("banner").bounding_box()["height"] < 110


def test_all_text_has_enough_contrast(page, url):
    texts = set()
    for _ in tour(page, url):
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            measured = page.evaluate(CONTRAST)
            assert [item for item in measured if item["ratio"] < 4.5] == [], scheme
            texts |= {item["text"] for item in measured}
    assert {"1280", "Approve", "Needs approval", "Not run", "Done", "80,50"} <= texts
