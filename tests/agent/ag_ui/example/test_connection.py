"""A server that dies, a network that drops, and a tab that is out of date."""

from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from .support import (
    IN_FULL,
    WEB,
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
    second_tab,
    server_process,
)

STALLING_SERVER = Path(__file__).with_name("stalling_server.py")


def stalling_in(point, folder):
    return server_process(STALLING_SERVER, point, "--port", 0, "--data", folder)


def restarted(url, folder):
    return server_process(WEB / "server.py", "--port", urlsplit(url).port, "--data", folder)


def expect_notice(page, text):
    expect(page.locator("#notice").get_by_role("alert")).to_contain_text(text)
    expect_idle(page)


def test_the_server_is_killed_in_a_reply(page, tmp_path):
    with stalling_in("reply", tmp_path) as (_, url):
        page.goto(url)
        say(page, "Pay Northwind")
        expect(page.locator(".assistant")).to_be_visible()
    expect_notice(page, "Connection lost. Trying to reconnect")
    press(page, "Continue")
    expect_notice(page, "Connection lost. Trying to reconnect")

    with restarted(url, tmp_path):
        expect_notice(page, "Connection lost before the reply was finished.")
        press(page, "Continue")
        expect_question(page)
        expect(page.locator("#notice")).to_be_hidden()
        expect(page.locator(".user")).to_have_count(1)
        expect(page.locator(".call .pill")).to_have_text(["Done", "Needs approval"])


def test_the_server_is_killed_in_a_payment(page, tmp_path):
    with stalling_in("payment", tmp_path) as (process, url):
        ask_to_pay(page, url)
        press(page, "Approve")
        assert process.stdout.readline() == "Stalled\n"
    expect_notice(page, "Connection lost")

    with restarted(url, tmp_path):
        expect_status(page, "Outcome unknown")
        press(page, "Continue")
        expect(last_card(page).get_by_role("button")).to_have_text(["Do not run again", "It went through", "Run again"])
        expect_idle(page)
        press(page, "It went through")
        field(page, "result").fill("The bank confirms it.")
        press(page, "Use this result")
        expect_status(page, "Done")
        expect(last_card(page).locator(".result")).to_have_text("The bank confirms it.")
    assert payments(tmp_path) == IN_FULL


def test_a_payment_in_doubt_is_neither_skipped_unawares_nor_sent_twice(page, tmp_path):
    with stalling_in("payment", tmp_path) as (process, url):
        ask_to_pay(page, url)
        approve_an_edit(page)  # A part payment, so that enough is still owed to pay it again.
        assert process.stdout.readline() == "Stalled\n"

    with restarted(url, tmp_path):
        expect_status(page, "Outcome unknown")
        expect_idle(page)
        say(page, "Pay Northwind")
        expect(page.locator("#warning")).to_contain_text("A payment may have gone through")
        press(page, "Keep it")
        press(page, "Continue")
        expect(button(page, "Run again")).to_be_visible()
        expect_idle(page)
        press(page, "Run again")
        expect_reply(page, "We still owe")
    assert payments(tmp_path) == [("Northwind Paper", "80")]


def test_a_page_that_cannot_start_says_so(page, url):
    page.route("**/settings", lambda route: route.abort(), times=1)
    page.goto(url)
    expect(page.locator("#notice")).to_contain_text("The page could not start. Connection lost.")
    press(page, "Continue")
    say(page, "What have we paid?")
    expect_reply(page, "Nothing has been paid yet.")


def test_a_message_sent_offline_is_given_back(page, url):
    page.goto(url)
    expect_idle(page)
    page.context.set_offline(True)
    say(page, "What have we paid?")
    expect_notice(page, "Connection lost")
    expect(field(page, "Message")).to_have_value("What have we paid?")

    page.context.set_offline(False)
    expect(page.locator("#notice")).to_be_hidden()
    press(page, "Send")
    expect_reply(page, "Nothing has been paid yet.")


def approve(tab):
    press(tab, "Approve")


def reject(tab):
    press(tab, "Reject")


def approve_an_edit(tab):
    press(tab, "Edit")
    edit(tab, amount="80")


def move_on(tab):
    say(tab, "Never mind")
    press(tab, "Cancel it and send")


@pytest.mark.parametrize("act", [approve, reject, approve_an_edit, move_on])
def test_a_stale_tab_catches_up_and_says_so(waiting, tmp_path, act):
    stale = second_tab(waiting)
    approve(waiting)
    expect_reply(waiting, "The invoice is paid.")

    act(stale)
    expect_notice(stale, "nothing was sent. It is up to date now.")
    expect(stale.get_by_role("log")).to_have_text(waiting.get_by_role("log").inner_text(), use_inner_text=True)
    assert payments(tmp_path) == IN_FULL


def test_a_stale_tab_follows_a_payment_that_is_still_running(waiting, slow_payment, tmp_path):
    stale = second_tab(waiting)
    approve(waiting)
    slow_payment.wait_until_reached()
    approve(stale)
    expect(stale.locator("#notice")).to_contain_text("nothing was sent")
    expect_status(stale, "Running")

    slow_payment.release()
    expect_reply(stale, "The invoice is paid.")
    assert payments(tmp_path) == IN_FULL


def test_a_stale_tab_does_not_reply_to_what_it_has_not_seen(page, url):
    page.goto(url)
    say(page, "What do we owe Northwind?")
    expect_reply(page, "€1,280.00")
    stale = second_tab(page)
    say(page, "What do we owe Contoso?")
    expect_reply(page, "€342.00")

    say(stale, "Pay it")
    expect_notice(stale, "nothing was sent")
    expect_reply(stale, "€342.00")
    expect(field(stale, "Message")).to_have_value("Pay it")
    expect(button(stale, "Approve")).to_have_count(0)
