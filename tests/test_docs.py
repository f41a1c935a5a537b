"""Runs every Python example in the README and the manual, and checks their links."""

import ast
import asyncio
import inspect
import json
import os
import re
import runpy
import sys
import types
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.agent.temporal.server import TemporalServer, require_temporal
from toolcall import AIMessage
from toolcall.adapters import fakes
from toolcall.wire import Response, registry
from toolcall.wire.transport import Interceptor, interceptors

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
TEMPORAL_PAGE = ROOT / "docs/temporal.md"
OTHER_PAGES = sorted([*ROOT.glob("[a-z]*/README.md"), *ROOT.glob("examples/*/README.md")])
FENCE = re.compile(
    r"^(?P<indent> *)(?P<fence>```+|~~~+) *(?P<language>\w*).*\n(?P<code>(?s:.*?))^ *(?P=fence) *$", re.M
)


class StandIn(Interceptor):
    """Answers the README's real model strings: it calls `multiply(3, 12)`, and then reports the result."""

    async def exchange(self, request, live, transport, mode):
        if transport.base_url:
            async for item in live():
                yield item
            return
        assert fakes.violations(request.wire, request.body, request.model) == []
        answered = re.search(r"\b36\b", json.dumps(request.body))
        reply = "3 * 12 is 36." if answered else AIMessage(tool_calls=[{"name": "multiply", "args": {"a": 3, "b": 12}}])
        body = fakes.render(request.wire, reply, stream=request.stream, model=request.model, request=request.body)
        yield Response(200, body=None if request.stream else body, streamed=request.stream)
        if request.stream:
            yield body


def examples(text):
    """Each Python block, padded so that a traceback gives the page's own line numbers."""
    for block in FENCE.finditer(text):
        if block["language"].lower() in ("python", "python3", "py"):
            code = re.sub(f"(?m)^{block['indent']}", "", block["code"])
            yield "\n" * text.count("\n", 0, block.start("code")) + code


def run_page(page, monkeypatch):
    module = types.ModuleType("example")  # Dataclasses and Pydantic look a class's module up by name.
    monkeypatch.setitem(sys.modules, module.__name__, module)
    with asyncio.Runner() as runner:
        for code in examples(page.read_text(encoding="utf-8")):
            compiled = compile(code, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
            if inspect.iscoroutine(result := eval(compiled, vars(module))):
                runner.run(result)


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)", prose):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            yield link


def anchors(page):
    headings = re.findall(r"(?m)^#+ +(.*)", FENCE.sub("", page.read_text(encoding="utf-8")))
    return {re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-") for heading in headings}


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """A directory to run in. What an example registers or sets does not outlive its page."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    variables = os.environ.copy()
    yield tmp_path
    os.environ.clear()
    os.environ.update(variables)
    interceptors.clear()
    registry.providers.cache_clear()


def test_the_examples_on_temporal_run(scratch, monkeypatch, postgres_url):
    require_temporal()
    with TemporalServer(scratch) as server:
        monkeypatch.setenv("TEMPORAL_ADDRESS", server.address)
        monkeypatch.setenv("DATABASE_URL", postgres_url)
        run_page(TEMPORAL_PAGE, monkeypatch)


@pytest.mark.parametrize("page", [page for page in PAGES if page != TEMPORAL_PAGE], ids=name)
def test_examples_run(page, scratch, monkeypatch):
    if page == README:
        interceptors.append(StandIn())
    run_page(page, monkeypatch)


@pytest.mark.parametrize("page", [*PAGES, *OTHER_PAGES], ids=name)
def test_links_resolve(page):
    assert list(broken_links(page)) == []


def test_the_provider_tables_are_current():
    regenerated = runpy.run_path(str(ROOT / "docs/make_providers.py"))["regenerated"]
    page = (ROOT / "docs/providers.md").read_text(encoding="utf-8")
    emptied = re.sub(r"(?m)^\| `.*\n", "", page)
    assert emptied != page
    assert regenerated(emptied) == page, "Run `make docs`."


@pytest.mark.parametrize(
    "block",
    [
        "```python\nassert x == 2\n```",
        "- item\n\n  ```py title='a'\n  assert x == 2\n  ```",
        "```python\nimport asyncio\nassert await asyncio.sleep(0, x) == 2\n```",
    ],
)
def test_a_wrong_example_fails(block, scratch, monkeypatch):
    (page := scratch / "page.md").write_text(f"```python\nx = 1\n```\n\n```sh\nnot python\n```\n\n{block}\n")
    with pytest.raises(AssertionError):
        run_page(page, monkeypatch)


def test_a_wrong_link_is_found(tmp_path):
    (page := tmp_path / "a.md").write_text("# A `b`, c\n[1](a.md#a-b-c) [2](b.md) [3](#d) [4](https://example.com)")
    assert list(broken_links(page)) == ["b.md", "#d"]
