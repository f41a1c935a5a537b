"""The example's modules, its running server, and Chromium."""

import importlib
import shutil
import sys
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from toolcall.agent import SqliteSaver
from toolcall.agent.ag_ui import create_app

from ..support import PATIENCE, anyone, need, serving
from .support import WEB, Hold, ask_to_pay

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def server(monkeypatch):
    """The module server.py, without its pauses."""
    monkeypatch.syspath_prepend(WEB)
    module = importlib.import_module("server")
    monkeypatch.setattr(module, "paced", lambda app: app)
    yield module
    for name in ("server", "scripted", "payables"):
        del sys.modules[name]


@pytest.fixture
def app(server, tmp_path):
    with SqliteSaver(tmp_path / "threads.db") as saver:
        yield server.make_app([], tmp_path, saver)


@pytest.fixture
def url(app):
    with serving(app) as address:
        yield address


@pytest.fixture
def serve_agent(server, tmp_path, monkeypatch):
    """A function that puts another agent behind the page, and returns the address of its thread "t"."""

    def serve(agent):
        def app_for_agent(_, **settings):
            return create_app(agent, **settings | {"authorize": anyone})

        monkeypatch.setattr(server, "create_app", app_for_agent)
        address = stack.enter_context(serving(server.make_app([], tmp_path, agent.checkpointer)))
        return f"{address}/#t"

    with ExitStack() as stack:
        yield serve


@pytest.fixture
def slow_payment(server, url, monkeypatch):
    """Keeps a payment's tool running, after the money has gone, until the test releases it."""
    with Hold() as hold:
        monkeypatch.setattr(server.Ledger, "pay", hold.after(server.Ledger.pay))
        yield hold


@pytest.fixture(scope="module")
def window():
    """Shared, since opening one costs more than most tests do. Each test's server is an origin of its own.

    It does not last for the session, because async tests cannot run while Playwright's event loop does.
    """
    chromium = need(shutil.which("chromium"), "Chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        # Without the page's own policy, which would hide a fault in its drawing.
        context = browser.new_context(bypass_csp=True, reduced_motion="reduce", viewport={"width": 800, "height": 600})
        context.set_default_timeout(PATIENCE * 1000)
        context.new_page()
        yield context


@pytest.fixture
def page(window):
    alarms = []

    def record_dialog(dialog):
        alarms.append(dialog.message)
        dialog.dismiss()

    def record_error(error):
        alarms.append(error.error)

    window.on("dialog", record_dialog)
    window.on("weberror", record_error)
    yield window.pages[0]

    first_tab, *other_tabs = window.pages
    for tab in other_tabs:
        tab.close()
    window.set_offline(False)
    first_tab.goto("about:blank")
    window.remove_listener("dialog", record_dialog)
    window.remove_listener("weberror", record_error)
    assert alarms == []


@pytest.fixture
def waiting(page, url):
    """The page, with a payment of 1280 to Northwind that waits for a decision."""
    return ask_to_pay(page, url)
