import json
import re
import sys

import pytest

from toolcall import convert_to_messages
from toolcall.adapters.facts import PROVIDERS
from toolcall.messages import dumps

from .support import run_command

SCHEMA = {"type": "object", "properties": {"repo": {"type": "string"}}, "required": ["repo"]}
NAME = "github.list-issues"
LISTING = {"tools": [{"name": NAME, "title": "List", "inputSchema": SCHEMA}]}
ENVELOPE = {"jsonrpc": "2.0", "id": 1, "result": LISTING}
HISTORY = [
    {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]},
    {"role": "assistant", "tool_calls": [{"id": "call_1", "function": {"name": "look", "arguments": "{}"}}]},
    {"role": "tool", "tool_call_id": "call_1", "content": "A cat"},
]


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run(document, *options, source="in.json", encoding="utf-8"):
        text = document if isinstance(document, str) else json.dumps(document)
        (tmp_path / "in.json").write_text(text, encoding=encoding)
        return run_command(capsys, "check", source, *options)

    return run


def results(out):
    return dict(re.findall(r"(?m)^(\S+)  +(as is|changed|LOST|REFUSED)", out))


@pytest.mark.parametrize(
    "document",
    [
        LISTING,
        ENVELOPE,
        f"HTTP/1.1 200 OK\r\n\r\nevent: message\r\ndata: {json.dumps(ENVELOPE)}\r\n\r\n",
        [{"type": "function", "function": {"name": NAME, "parameters": SCHEMA}}],
        [{"type": "function", "name": NAME, "parameters": SCHEMA}],
        [{"name": NAME, "input_schema": SCHEMA}],
        {"name": NAME, "input_schema": SCHEMA},
        {"title": NAME, **SCHEMA},
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_every_form_of_a_tool(check, document, encoding):
    status, out, _ = check(document, encoding=encoding)
    assert status == 0
    assert out.splitlines()[0] == "1 tool in in.json"
    assert list(results(out)) == [provider.name for provider in PROVIDERS]
    assert results(out)["gemini"] == "as is"
    assert results(out)["anthropic"] == "changed"
    assert f"The tool '{NAME}' is sent as" in out


@pytest.mark.parametrize("document", [HISTORY, {"messages": HISTORY}, dumps(convert_to_messages(HISTORY))])
def test_a_history_that_loses_its_image(check, document):
    status, out, _ = check(document, "-p", "openai,mistral", "--model", "cohere:command-r")
    assert status == 1
    assert results(out) == {"openai": "as is", "mistral": "changed", "cohere:command-r": "LOST"}
    assert "Lost on cohere:command-r:\n  - This model cannot take the image image/png." in out
    assert check(document, "-p", "cohere").status == 0


def test_too_many_tools_are_refused(check):
    tools = [{"name": f"tool_{number}"} for number in range(129)]
    status, out, _ = check(tools, "-p", "grok-4,groq", "-p", "gemini")
    assert status == 1
    assert results(out) == {"grok-4": "as is", "groq": "REFUSED", "gemini": "as is"}
    assert "at most 128 tools" in out


def test_strict_is_lost_where_there_is_no_such_mode(check):
    assert check(LISTING, "-p", "ollama").status == 0
    status, out, _ = check(LISTING, "-p", "ollama,gemini", "--strict")
    assert status == 1
    assert results(out)["ollama"] == "LOST"
    assert "Lost or refused on 1 of 2 providers." in out


def test_a_provider_side_tool_is_lost_elsewhere(check):
    _, out, _ = check([{"googleSearch": {}}], "-p", "gemini,anthropic")
    assert results(out) == {"gemini": "as is", "anthropic": "LOST"}


def test_a_saved_request_is_checked_with_its_options(check):
    request = {"model": "m", "input": HISTORY, **LISTING}
    status, out, _ = check(request | {"tool_choice": "required"}, "-p", "gemini,ollama")
    assert status == 1
    assert out.splitlines()[0] == "1 tool and 3 messages in in.json"
    assert results(out)["ollama"] == "LOST"

    assert check(request | {"temperature": 0}, "-p", "anthropic").status == 1

    status, out, _ = check(request | {"instructions": "Be brief.", "store": False}, "-p", "gemini")
    assert status == 0
    assert "4 messages" in out
    assert "not checked: 'store'" in out
    assert "Nothing is lost" not in out


def test_a_listing_with_more_pages_says_so(check):
    assert "later pages are not checked" in check({**LISTING, "nextCursor": "2"}).out


@pytest.mark.parametrize("source", ["my_tools:tools", "my_tools.py:tools", "./my_tools.py:pay"])
def test_tools_in_python_together_with_a_history(check, tmp_path, source):
    (tmp_path / "my_tools.py").write_text("print('noise')\ndef pay(amount: int): ...\ntools = [pay]\n")
    status, out, _ = check(HISTORY, "in.json", "-p", "openai", source=source)
    sys.modules.pop("my_tools", None)
    assert status == 0
    assert out.splitlines()[0] == f"1 tool and 3 messages in {source}, in.json"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("gone:tools", "No module named 'gone'"),
        ("json:tools", "has no attribute 'tools'"),
        ("json:__name__", "Expected a list of tools"),
        ("broken.py:tools", "ZeroDivisionError"),
        ("broken.py", "as in broken.py:tools"),
        ("gone.json", "No such file"),
    ],
)
def test_a_source_that_cannot_be_loaded(check, tmp_path, source, words):
    (tmp_path / "broken.py").write_text("1 / 0")
    status, out, err = check("", source=source)
    assert status == 2
    assert out == ""
    assert words in err


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ("[{]", "line 1 column 3"),
        ([], "no tools and no messages"),
        ("3", "Expected a list"),
        ({"name": "a-package", "version": "1"}, "Expected a list"),
        ([{"a": 1, "b": 2}], "Item 1 is not a tool"),
        ([{"name": "a"}, {"name": "a"}], "Two tools are named 'a'"),
        ([{"name": "a", "parameters": {"type": "object", "properties": {"b": {"type": "text"}}}}], "'a'"),
        ({"jsonrpc": "2.0", "error": {"message": "Method not found"}}, "Method not found"),
        ([{"role": "user", "words": "Hi"}], 'needs "content"'),
        ([{"role": "robot", "content": "Hi"}], "Unknown message role"),
        ([{"role": "assistant", "tool_calls": [3]}], "in.json"),
        ([{"role": "assistant", "tool_calls": [{"function": 3}]}], "wrong type"),
        ({"format": "toolcall.messages", "version": 99, "messages": []}, "version 99"),
    ],
)
def test_bad_input(check, document, words):
    status, out, err = check(document)
    assert status == 2
    assert out == ""
    assert words in err


def test_an_unknown_provider(check):
    status, _, err = check(LISTING, "-p", "antropic")
    assert status == 2
    assert "Did you mean 'anthropic'?" in err


def test_a_tool_cannot_drive_the_terminal(check):
    tool = {"name": "a\x1b[2J\rb\nNothing is lost.", "parameters": SCHEMA}
    out = check([tool], "-p", "ollama", "--strict").out
    assert out.replace("\n", "").isprintable()
    assert "\nNothing is lost." not in out


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


OTHER_TOOL = {"name": "other", "inputSchema": SCHEMA}
GREETING = {"jsonrpc": "2.0", "id": 0, "result": {"capabilities": {"tools": {}}}}
FIRST_PAGE = {"jsonrpc": "2.0", "id": 2, "result": {"tools": [OTHER_TOOL], "nextCursor": "2"}}


@pytest.mark.parametrize(
    ("text", "document"),
    [
        (lines(OTHER_TOOL, *LISTING["tools"]), [OTHER_TOOL, *LISTING["tools"]]),
        (lines(*HISTORY), HISTORY),
        (lines(GREETING, FIRST_PAGE, ENVELOPE), [OTHER_TOOL, *LISTING["tools"]]),
        (f"data: {json.dumps(GREETING)}\ndata: {json.dumps(ENVELOPE)}\n", LISTING),
    ],
    ids=["tools", "messages", "an MCP server's output", "events without blank lines"],
)
def test_lines_read_as_the_same_list_would(check, text, document):
    assert check(text) == check(document)


def test_several_requests_are_not_merged(check):
    status, out, _ = check(lines({"messages": HISTORY}, {"messages": HISTORY}), "-p", "openai")
    assert status == 0
    assert "6 messages of 2 conversations" in out
    assert results(out)["openai"] == "as is"  # Merged, they would share a call's id.
