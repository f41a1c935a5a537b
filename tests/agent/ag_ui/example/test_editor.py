"""Editing a call before it is approved."""

import re

from playwright.sync_api import expect

from ..support import THREAD, payer, pays
from .support import (
    button,
    edit,
    expect_idle,
    expect_reply,
    expect_status,
    field,
    last_card,
    payments,
    press,
    second_tab,
)

BAD_AMOUNTS = ["-50", "0", "0.001", "true", "NaN", "1e400", "", "80,50", "1.280", "5000"]


def expect_refusal(page, name, typed):
    expect(field(page, name)).to_have_accessible_description(re.compile("^Enter "))
    expect(field(page, name)).to_have_attribute("aria-invalid", "true")
    expect(field(page, name)).to_have_value(typed)
    expect(button(page, "Approve")).to_have_count(0)
    expect_idle(page)


def test_a_bad_value_is_refused_beside_its_field(waiting, tmp_path):
    page = waiting
    press(page, "Edit")
    expect(last_card(page).locator("label")).to_have_text(["payee", "amount", "reference"])
    for amount in [*BAD_AMOUNTS, BAD_AMOUNTS[-1]]:
        edit(page, amount=amount)
        expect_refusal(page, "amount", amount)
        expect(field(page, "amount")).to_be_focused()
        expect(field(page, "payee")).to_have_accessible_description("")

    edit(page, payee="", amount="0")
    expect_refusal(page, "payee", "")
    expect_refusal(page, "amount", "0")
    edit(page, amount="80.50")
    expect_refusal(page, "payee", "")
    expect(field(page, "amount")).to_have_accessible_description("")
    assert payments(tmp_path) == []

    edit(page, payee="Northwind Paper")
    expect_status(page, "Done")
    assert payments(tmp_path) == [("Northwind Paper", "80.50")]


def test_the_card_shows_the_edit_and_what_it_was(waiting, slow_payment, tmp_path):
    page = waiting
    edited = ["Northwind Paper", "80 was 1280", "INV-2041"]
    press(page, "Edit")
    edit(page, amount="80")
    expect_status(page, "Running")
    expect(last_card(page).locator(".arguments dd")).to_have_text(edited)

    slow_payment.release()
    expect_reply(page, "We still owe €1,200.00.")
    for tab in (page, second_tab(page)):
        expect(last_card(tab).locator(".arguments dd")).to_have_text(edited)
        expect(last_card(tab).locator(".result dd")).to_have_text(["80", "Northwind Paper", "1200"])
    assert payments(tmp_path) == [("Northwind Paper", "80")]


def test_the_editor_stays_open_while_offline(waiting, tmp_path):
    page = waiting
    press(page, "Edit")
    page.context.set_offline(True)
    edit(page, amount="80")
    expect(page.locator("#notice")).to_contain_text("Connection lost")
    expect_idle(page)
    expect(field(page, "amount")).to_have_value("80")
    expect(button(page, "Approve")).to_have_count(0)

    page.context.set_offline(False)
    expect(page.locator("#notice")).to_be_hidden()
    assert payments(tmp_path) == []
    press(page, "Approve edited")
    expect_status(page, "Done")
    assert payments(tmp_path) == [("Northwind Paper", "80")]


def test_no_slip_in_the_editor_approves_the_original(waiting, tmp_path):
    page = waiting
    button(page, "Edit").dblclick()
    field(page, "payee").press("Enter")
    expect(last_card(page)).to_contain_text("Nothing has changed")

    press(page, "Back")
    expect(button(page, "Edit")).to_be_focused()
    press(page, "Edit")
    button(page, "Back").dblclick()
    expect_idle(page)
    expect_status(second_tab(page), "Needs approval")
    assert payments(tmp_path) == []


def test_a_refused_edit_in_a_batch_is_reopened_and_nothing_runs(page, serve_agent):
    agent, paid = payer([pays(1, 2), "Done."], review=True)
    agent.invoke({"messages": "Pay"}, THREAD)
    page.goto(serve_agent(agent))
    first = page.get_by_role("article").first

    press(first, "Approve")
    press(first, "Change")
    press(first, "Edit")
    edit(first, amount="80,50")
    expect(first).to_contain_text("will be sent with the others")
    press(last_card(page), "Approve")
    expect(field(first, "amount")).to_have_accessible_description(re.compile("valid integer"))
    expect(field(first, "amount")).to_have_value("80,50")
    expect_idle(page)
    assert paid == []

    edit(first, amount="80")
    press(last_card(page), "Reject")
    expect(page.locator(".call .pill")).to_have_text(["Done", "Rejected"])
    assert paid == [80]


def test_a_long_integer_is_shown_and_edited_exactly(page, serve_agent):
    number = 12345678901234567891
    agent, paid = payer([pays(number), "Done."], review=True)
    agent.invoke({"messages": "Pay"}, THREAD)
    page.goto(serve_agent(agent))

    press(page, "Edit")
    expect(field(page, "amount")).to_have_value(str(number))
    edit(page, amount=str(number + 1))
    expect_status(page, "Done")
    expect(page.locator(".arguments dd")).to_have_text(f"{number + 1} was {number}")
    assert paid == [number + 1]


def test_escape_closes_the_editor_and_decides_nothing(waiting):
    press(waiting, "Edit")
    field(waiting, "amount").fill("80")
    field(waiting, "amount").press("Escape")
    expect(button(waiting, "Edit")).to_be_focused()
    expect_status(second_tab(waiting), "Needs approval")


def test_a_held_answer_says_what_it_is(page, serve_agent):
    agent, paid = payer([pays(1, 2), "Done."], review=True)
    agent.invoke({"messages": "Pay"}, THREAD)
    page.goto(serve_agent(agent))
    first = page.get_by_role("article").first

    for decision in ["Approve", "Reject"]:
        press(first, decision)
        expect(first).to_contain_text(f"with the others: {decision}")
        press(first, "Change")
    press(first, "Edit")
    edit(first, amount="80")
    expect(first).to_contain_text("with the others: Approve with amount 80")
    assert paid == []
