"""What a user does on the example's page, and what a test looks at."""

import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import expect

from ..support import PATIENCE

WEB = Path(__file__).parents[4] / "examples/web"
IN_FULL = [("Northwind Paper", "1280")]


class Hold:
    """Keeps a function from returning until the test says so."""

    def __init__(self):
        self._reached = threading.Event()
        self._released = threading.Event()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.release()

    def wait_here(self):
        self._reached.set()
        self._released.wait(PATIENCE)

    def after(self, function):
        def held(*args):
            value = function(*args)
            self.wait_here()
            return value

        return held

    def wait_until_reached(self):
        assert self._reached.wait(PATIENCE)

    def release(self):
        self._released.set()


@contextmanager
def server_process(*arguments):
    """Yield a process that serves the example, and its address. It is killed at the end."""
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().removeprefix("Open ").strip()
        finally:
            process.kill()


def payments(folder):
    with closing(sqlite3.connect(folder / "payments.db")) as db:
        return db.execute("SELECT payee, amount FROM payments_v1").fetchall()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).click()


def field(page, name):
    return page.get_by_role("textbox", name=name, exact=True)


def say(page, text):
    field(page, "Message").fill(text)
    press(page, "Send")


def last_card(page):
    return page.get_by_role("article").last


def expect_status(page, label):
    expect(last_card(page).locator(".pill")).to_have_text(label)


def expect_idle(page):
    expect(page.get_by_role("log")).to_have_attribute("aria-busy", "false")


def expect_reply(page, text):
    expect(page.locator(".assistant").last).to_contain_text(text)
    expect_idle(page)


def expect_question(page):
    expect(button(page, "Approve")).to_be_visible()
    expect_idle(page)


def ask_to_pay(page, url, text="Pay Northwind"):
    page.goto(url)
    say(page, text)
    expect_question(page)
    return page


def edit(page, **texts):
    """Fill in the open editor, and submit it."""
    for name, text in texts.items():
        field(page, name).fill(text)
    press(page, "Approve edited")


def second_tab(page):
    tab = page.context.new_page()
    tab.goto(page.url)
    expect_idle(tab)
    return tab
