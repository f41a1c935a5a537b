"""The example's page in Chromium, and its command."""

import asyncio
import importlib
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from toolcall import AIMessage
from toolcall.agent import InMemorySaver, SqliteSaver, create_agent
from toolcall.agent.ag_ui import create_app
from toolcall.testing import FakeProvider, ScriptedModel

from .support import PATIENCE, THREAD, anyone, body, events, need, payer, pays, serving, strict_payer, user

WEB = Path(__file__).parents[3] / "examples/web"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.syspath_prepend(WEB)
    yield importlib.import_module("server")
    del sys.modules["server"], sys.modules["scripted"]


@pytest.fixture
def page():
    chromium = need(shutil.which("chromium"), "Chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[*QUIET, "--disable-sync"])
        # Without the page's own policy, which would hide a fault in its drawing.
        page = browser.new_page(bypass_csp=True)
        alarms = []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("dialog", lambda dialog: (alarms.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", lambda error: alarms.append(error))
        yield page
        browser.close()
    assert alarms == []


def payments(folder):
    if not (folder / "payments.db").exists():
        return []
    with closing(sqlite3.connect(folder / "payments.db")) as db:
        return db.execute("SELECT payee, amount FROM payments_v1").fetchall()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def say(page, text):
    page.get_by_label("Message").fill(text)
    press(page, "Send")


def test_stream_approve_switch_and_reload(page, server, tmp_path, monkeypatch):
    release = threading.Event()
    fakes = []
    monkeypatch.setattr(
        server.scripted, "FakeProvider", lambda replies: fakes.append(FakeProvider(replies)) or fakes[-1]
    )

    async def held_in_an_argument(scope, receive, send):
        async def send_and_hold(message):
            await send(message)
            if b'"delta":":\\"Contos"' in message.get("body", b""):
                await asyncio.to_thread(release.wait, PATIENCE)

        await app(scope, receive, send_and_hold)

    with SqliteSaver(tmp_path / "threads.db") as saver, serving(held_in_an_argument) as url:
        app = server.make_app([], tmp_path, saver)
        page.goto(url)
        expect(page.get_by_text("Scripted replies")).to_be_visible()
        say(page, "Pay <b>Contoso</b>")
        expect(page.locator(".call.streaming dd")).to_have_text(["Contos"])
        release.set()
        expect(page.locator(".call.waiting dd").first).to_have_text("Contoso Freight")
        thread = page.url.partition("#")[2]

    # Another app on the same file, so that the thread can have come from nowhere else.
    with SqliteSaver(tmp_path / "threads.db") as saver, serving(server.make_app([], tmp_path, saver)) as url:
        page.goto(f"{url}/#{thread}")
        page.reload()
        expect(page.locator(".call.waiting button")).to_have_text(["Reject", "Edit", "Approve"])
        assert payments(tmp_path) == []
        page.get_by_label("Provider").select_option("openai")
        page.get_by_role("button", name="Approve").dblclick()
        expect(page.locator(".by")).to_have_text(["anthropic · scripted", "openai · scripted"])
        expect(page.locator("#send")).to_be_visible()
        expect(page.locator("#notice")).to_be_hidden()
        assert payments(tmp_path) == [("Contoso Freight", 342)]
        assert [request.wire for fake in fakes for request in fake.requests] == [*["anthropic"] * 2, "openai-responses"]

        before = page.locator("#log").inner_text()
        page.reload()
        expect(page.locator("#log")).to_have_text(before, use_inner_text=True)
        assert "<img src=x onerror=alert(1)>" in page.locator(".result").first.inner_text()
        assert page.locator("#log img, #log b").count() == 0


def test_edit_reject_and_a_call_in_doubt(page, server, tmp_path):
    class Crash(BaseException):
        pass

    def send_payment(payee: str, amount: float, reference: str):
        """Stops as a process would, with the outcome unknown."""
        raise Crash

    with SqliteSaver(tmp_path / "threads.db") as saver, serving(server.make_app([], tmp_path, saver)) as url:
        call = {"name": "send_payment", "args": {"payee": "A", "amount": 1, "reference": "B"}}
        earlier = create_agent(ScriptedModel([AIMessage(tool_calls=[call])]), [send_payment], checkpointer=saver)
        with pytest.raises(Crash):
            earlier.invoke({"messages": "Pay A"}, {"configurable": {"thread_id": "t"}})
        page.goto(f"{url}/#t")
        press(page, "Continue")
        expect(page.locator(".call.doubt button")).to_have_text(["Do not run again", "It went through", "Run again"])
        press(page, "It went through")
        page.get_by_label("Its result").fill("The bank confirms it.")
        press(page, "Use this result")
        expect(page.locator(".call.done .result")).to_have_text("The bank confirms it.")

        say(page, "Pay Northwind")
        press(page, "Reject")
        expect(page.locator(".call.failed")).to_contain_text("rejected")
        say(page, "Pay Northwind")
        press(page, "Edit")
        page.get_by_label("Arguments").fill(json.dumps({"payee": "Northwind", "amount": "some", "reference": "Part"}))
        press(page, "Approve edited")
        expect(page.locator("#notice")).to_contain_text("The edit is refused")
        press(page, "Edit")
        expect(page.get_by_label("Arguments")).to_have_value(re.compile("some"))
        page.get_by_label("Arguments").fill(json.dumps({"payee": "Northwind", "amount": 80, "reference": "Part"}))
        press(page, "Approve edited")
        expect(page.locator(".call.done").last).to_contain_text("A reviewer edited")
        assert payments(tmp_path) == [("Northwind", 80)]


def test_a_long_integer_is_shown_and_edited_exactly(page, server, tmp_path, monkeypatch):
    number = 12345678901234567891
    agent, paid = payer([pays(number), "Done."], review=True)
    agent.invoke({"messages": "Pay"}, THREAD)
    monkeypatch.setattr(server, "create_app", lambda *_, **__: create_app(agent, authorize=anyone))
    with serving(server.make_app([], tmp_path, agent.checkpointer)) as url:
        page.goto(f"{url}/#t")
        expect(page.locator(".call.waiting dd")).to_have_text([str(number)])
        press(page, "Edit")
        press(page, "Approve edited")
        expect(page.locator(".call.done")).to_be_visible()
    assert paid == [number]


def test_defaults_are_shown_and_a_changed_one_is_asked_about_again(page, server, tmp_path, monkeypatch):
    saver = InMemorySaver()
    before_deploy, _ = strict_payer([pays(5)], saver, "EUR")
    before_deploy.invoke({"messages": "Pay"}, THREAD)
    agent, paid = strict_payer(["Done."], saver, "USD")
    monkeypatch.setattr(server, "create_app", lambda *_, **__: create_app(agent, authorize=anyone))

    with serving(server.make_app([], tmp_path, saver)) as url:
        page.goto(f"{url}/#t")
        expect(page.locator(".call.waiting dd")).to_have_text(["5", "EUR"])
        press(page, "Approve")
        expect(page.locator(".call.waiting dd")).to_have_text(["5", "USD"])
        assert paid == []
        press(page, "Approve")
        expect(page.locator(".call.done")).to_be_visible()
    assert paid == [(5, "USD")]


async def test_the_script_crosses_every_wire_in_one_thread(server, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "paced", lambda app: app)
    with SqliteSaver(tmp_path / "threads.db") as saver:
        transport = httpx.ASGITransport(server.make_app([], tmp_path, saver))
        http = httpx.AsyncClient(transport=transport, base_url="http://localhost")
        menu = (await http.get("/settings")).json()["models"]
        for name in menu:
            sent = body(user("What do we owe Northwind?", name), forwardedProps={"model": name})
            assert events(await http.post("/agent/", json=sent))[-1]["type"] == "RUN_FINISHED"
        messages = (await http.get("/agent/threads/t")).json()["messages"]
    assert [m["metadata"]["model"] for m in messages if "€1,280.00" in m["content"]] == menu
    assert len(menu) == 7


def test_the_command_takes_model_strings_and_only_loopback_names(tmp_path, monkeypatch):
    command = [sys.executable, WEB / "server.py", "openai:gpt-4.1", "--port", "0", "--data", tmp_path]
    with FakeProvider(["Hello."]) as fake:
        monkeypatch.setenv("OPENAI_BASE_URL", fake.url)
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                url = re.fullmatch(r"Open (http://127\.0\.0\.1:\d+/)\n", process.stdout.readline())[1]
                with httpx.Client(base_url=url, timeout=PATIENCE) as http:
                    assert "default-src 'self'" in http.get("/").headers["content-security-policy"]
                    assert http.get("/settings").json() == {"models": ["openai:gpt-4.1"], "scripted": False}
                    assert http.get("/agent/threads/t", headers={"host": "other.test"}).status_code == 400
                    assert http.post("/agent/", json=body(user(), forwardedProps={"model": "x:y"})).status_code == 422
                    assert events(http.post("/agent/", json=body(user())))[-2]["messages"][-1]["content"] == "Hello."
            finally:
                process.terminate()
