"""Takes chat.png from the real page in examples/web. Run `python docs/images/make_chat.py` after changing the page."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

HERE = Path(__file__).parent
SERVER = HERE.parents[1] / "examples/web/server.py"
WIDTH = 960


def say(page: Page, provider: str, text: str) -> None:
    """Send a message, and wait for the run to end."""
    page.get_by_label("Provider").select_option(provider)
    page.get_by_label("Message").fill(text)
    page.get_by_role("button", name="Send", exact=True).click()
    page.locator("#log[aria-busy=false]", has_text=text).wait_for()


def take_picture(page: Page) -> None:
    """Hold a conversation on two providers, up to a payment that waits, and save the whole of it."""
    say(page, "openai", "What have we paid?")
    say(page, "anthropic", "Pay the Northwind invoice")
    page.get_by_role("button", name="Approve").wait_for()

    hidden_height = page.locator("main").evaluate("main => main.scrollHeight - main.clientHeight")
    page.set_viewport_size({"width": WIDTH, "height": page.evaluate("innerHeight") + hidden_height})
    page.mouse.move(0, 0)
    page.get_by_label("Message").blur()
    page.screenshot(path=HERE / "chat.png")


def main() -> None:
    """Start the example on an empty folder, and open it in Chromium."""
    chromium = shutil.which("chromium") or sys.exit("Chromium is missing. Install it with: . .ci/browser")
    with tempfile.TemporaryDirectory() as data, sync_playwright() as playwright:
        command = [sys.executable, str(SERVER), "--port", "0", "--data", data]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = server.stdout.readline().removeprefix("Open ").strip()
                browser = playwright.chromium.launch(executable_path=chromium)
                page = browser.new_page(viewport={"width": WIDTH, "height": 600}, device_scale_factor=1.5)
                page.goto(url)
                take_picture(page)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
