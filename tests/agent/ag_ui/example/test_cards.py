"""A card says what has become of its call."""

import asyncio
from contextlib import asynccontextmanager

from playwright.sync_api import expect

from toolcall import tool
from toolcall.agent import InMemorySaver, create_agent
from toolcall.testing import FakeProvider, ScriptedModel

from ..support import THREAD, pays, serving, strict_payer
from .support import (
    IN_FULL,
    Hold,
    button,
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
)

RECORD_LABELS = """() => {
  window.labels = new Set();
  new MutationObserver(() => {
    for (const card of document.querySelectorAll("article")) labels.add(card.ariaLabel);
  }).observe(document.body, { subtree: true, childList: true });
}"""


def test_stream_switch_provider_approve_and_reload(page, server, app, tmp_path, monkeypatch):
    fakes = []

    def recorded_fake(replies):
        fakes.append(FakeProvider(replies))
        return fakes[-1]

    async def held_in_an_argument(scope, receive, send):
        async def send_and_hold(message):
            await send(message)
            if b'"delta":":\\"Contos"' in message.get("body", b""):
                await asyncio.to_thread(hold.wait_here)

        await app(scope, receive, send_and_hold)

    monkeypatch.setattr(server.scripted, "FakeProvider", recorded_fake)
    with serving(held_in_an_argument) as url, Hold() as hold:
        page.goto(url)
        expect(page.get_by_text("Scripted replies")).to_be_visible()
        say(page, "Pay Contoso")
        expect(page.locator(".call.pending dd")).to_have_text(["Contos"])
        hold.release()
        expect_question(page)

        page.reload()
        expect(last_card(page).get_by_role("button")).to_have_text(["Reject", "Edit", "Approve"])
        assert payments(tmp_path) == []
        page.get_by_label("Provider").select_option("openai")
        button(page, "Approve").dblclick()
        expect_reply(page, "The invoice is paid.")
        expect(page.locator(".by")).to_have_text(["anthropic · scripted", "openai · scripted"])
        expect(page.locator("#notice")).to_be_hidden()
        assert payments(tmp_path) == [("Contoso Freight", "342")]
        assert [request.wire for fake in fakes for request in fake.requests] == [*["anthropic"] * 2, "openai-responses"]

        before = page.get_by_role("log").inner_text()
        page.reload()
        expect(page.get_by_role("log")).to_have_text(before, use_inner_text=True)


def test_text_stays_text(waiting):
    page = waiting
    press(page, "Edit")
    field(page, "reference").fill("<b>Bold</b>")
    press(page, "Approve edited")
    expect_reply(page, "The invoice is paid.")
    say(page, "<i>Slanted</i>")
    expect_reply(page, "I can't")
    say(page, "What do we owe Contoso?")
    expect_reply(page, "€342.00")

    log = page.get_by_role("log")
    for markup in ["<b>Bold</b>", "<i>Slanted</i>", "<img src=x onerror=alert(1)>"]:
        expect(log).to_contain_text(markup)
    expect(log.locator("b, i, img")).to_have_count(0)


def test_a_rejected_call_is_never_shown_as_running_or_failed(page, url, tmp_path):
    page.goto(url)
    page.evaluate(RECORD_LABELS)
    say(page, "Pay Northwind")
    expect_question(page)
    press(page, "Reject")
    expect_reply(page, "Understood.")

    expect_status(page, "Rejected")
    expect(last_card(page).locator(".result")).to_have_count(0)
    labels = {label for label in page.evaluate("[...labels]") if label.startswith("send_payment")}
    assert labels == {"send_payment: Pending", "send_payment: Needs approval", "send_payment: Rejected"}
    assert payments(tmp_path) == []


def test_a_message_cancels_a_waiting_payment_only_after_a_warning(waiting, tmp_path):
    page = waiting
    warning = page.get_by_role("alert").filter(has_text="sending one cancels it")
    field(page, "Message").fill("yes, go ahead")
    field(page, "Message").press("Enter")
    field(page, "Message").press("Enter")
    expect(warning).to_be_visible()
    press(page, "Keep it")
    expect(warning).to_be_hidden()
    expect(field(page, "Message")).to_have_value("yes, go ahead")
    expect_status(second_tab(page), "Needs approval")

    press(page, "Send")
    press(page, "Cancel it and send")
    expect_reply(page, "I can't")
    expect_status(page, "Not run")
    expect(last_card(page).locator(".result")).to_have_count(0)
    assert payments(tmp_path) == []


def test_a_slow_payment_runs_on_after_stop(waiting, slow_payment, tmp_path):
    page = waiting
    press(page, "Approve")
    slow_payment.wait_until_reached()
    with page.expect_response("**/cancel"):
        press(page, "Stop")
    expect(page.get_by_role("status")).to_contain_text("Stopping")
    expect_status(page, "Running")

    slow_payment.release()
    expect_status(page, "Done")
    expect(page.get_by_role("status")).to_have_text("Stopped.")
    expect(page.locator("#notice")).to_be_hidden()
    say(page, "What have we paid?")
    expect_reply(page, "€1,280.00 to Northwind Paper")
    assert payments(tmp_path) == IN_FULL


def test_a_slow_payment_runs_on_after_a_reload(waiting, slow_payment, tmp_path):
    page = waiting
    press(page, "Approve")
    slow_payment.wait_until_reached()
    page.reload()
    expect_status(page, "Running")
    expect(button(page, "Stop")).to_be_visible()
    expect(button(page, "Continue")).to_be_hidden()

    slow_payment.release()
    expect_status(page, "Done")
    press(page, "Continue")
    expect_reply(page, "The invoice is paid.")
    assert payments(tmp_path) == IN_FULL


def test_a_slow_reply_is_announced_and_can_be_stopped(page, server, url, monkeypatch):
    scripted_model = server.scripted.model

    @asynccontextmanager
    async def slow_model(provider, messages):
        await asyncio.to_thread(hold.wait_here)
        async with scripted_model(provider, messages) as model:
            yield model

    monkeypatch.setattr(server.scripted, "model", slow_model)
    with Hold() as hold:
        page.goto(url)
        say(page, "Pay Northwind")
        hold.wait_until_reached()
        expect(page.get_by_role("status")).to_have_text("Working on a reply")
        button(page, "Stop").press("Enter")
        expect(page.get_by_role("status")).to_have_text("Stopped.")
        expect(page.locator("#notice")).to_be_hidden()
        expect(field(page, "Message")).to_be_focused()
    say(page, "What have we paid?")
    expect_reply(page, "Nothing has been paid yet.")
    expect(page.get_by_role("article")).to_have_count(1)


def test_stop_tells_a_call_that_ran_from_one_that_did_not(page, serve_agent):
    hold = Hold()
    paid = []

    @tool(sequential=True)
    def pay(amount: int) -> None:
        """Pay."""
        paid.append(amount)
        hold.wait_here()

    agent = create_agent(ScriptedModel([pays(1, 2)]), [pay], checkpointer=InMemorySaver())
    with hold:
        page.goto(serve_agent(agent))
        say(page, "Pay both")
        hold.wait_until_reached()
        other_tab = page.context.new_page()
        other_tab.goto(page.url)
        with other_tab.expect_response("**/cancel"):
            press(other_tab, "Stop")
    for tab in (page, other_tab):
        expect(tab.locator(".call .pill")).to_have_text(["Done", "Not run"])
        expect(tab.get_by_role("status")).to_have_text("Stopped.")
    assert paid == [1]


def test_a_models_bad_amount_is_refused_beside_its_field(page, server, url, monkeypatch):
    reply = server.scripted.call("", "send_payment", payee="Northwind Paper", amount=-50, reference="")
    monkeypatch.setattr(server.scripted, "reply_to_user", lambda messages: reply)
    page.goto(url)
    say(page, "Pay")
    expect_status(page, "Failed")
    expect(page.locator("dd", has_text="-50")).to_contain_text("Enter an amount above 0")
    expect_idle(page)


def test_a_payment_that_the_tool_refuses_says_why(waiting, server, tmp_path):
    server.Ledger(tmp_path / "payments.db").pay("Northwind Paper", 1280, "From another chat", "another key")
    press(waiting, "Approve")
    expect_status(waiting, "Failed")
    expect(last_card(waiting)).to_contain_text("INV-2041 is already paid")


def test_defaults_are_shown_and_a_changed_one_is_asked_about_again(page, serve_agent):
    saver = InMemorySaver()
    before_deploy, _ = strict_payer([pays(5)], saver, "EUR")
    before_deploy.invoke({"messages": "Pay"}, THREAD)
    agent, paid = strict_payer(["Done."], saver, "USD")

    page.goto(serve_agent(agent))
    expect(page.locator(".needs_approval dd")).to_have_text(["5", "EUR"])
    press(page, "Approve")
    expect(page.locator(".needs_approval dd")).to_have_text(["5", "USD"])
    expect_question(page)
    assert paid == []
    press(page, "Approve")
    expect_status(page, "Done")
    assert paid == [(5, "USD")]


def test_the_warning_closes_on_escape_or_a_change_of_text(waiting):
    for key in ["Escape", "Backspace"]:
        field(waiting, "Message").fill("y")
        field(waiting, "Message").press("Enter")
        expect(waiting.locator("#warning")).to_be_visible()
        field(waiting, "Message").press(key)
        expect(waiting.locator("#warning")).to_be_hidden()
    expect_status(waiting, "Needs approval")
