import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from toolcall import AIMessage
from toolcall.adapters.facts import PROVIDERS
from toolcall.agent.cli import demo, main
from toolcall.testing import FakeProvider, FixtureMismatchError, HttpError

FIXTURES = Path(__file__).parents[3] / "fixtures"
BOTH = AIMessage(
    tool_calls=[{"name": "multiply", "args": {"a": 3, "b": 12}}, {"name": "add", "args": {"a": 11, "b": 49}}]
)
ISOLATED = """
import sys
sys.modules.update(dict.fromkeys(["anthropic", "mistralai", "cohere", "google", "boto3", "pytest"]))
def refuse(event, args):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.bind"):
        raise SystemExit(event)
sys.addaudithook(refuse)
from toolcall.agent.cli import main
sys.exit(main(["demo"]))
"""


@pytest.mark.parametrize("columns", [80, 100])
def test_the_demo_shows_every_scene(columns, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", str(columns))
    assert main(["demo"]) == 0
    out = capsys.readouterr().out
    assert max(map(len, out.splitlines())) <= columns
    assert "fixtures, not the providers' own traffic" in out
    assert out.count('| args: {"a": 3, "b": 12}') == 5
    assert out.count('| args: {"a": 11, "b": 49}') == 5
    assert '"type": "tool_use"' in out
    assert '"type": "function_call"' in out
    assert len(re.findall(r"(?m)^  chunk \d+ ", out)) >= 4
    assert 'invalid    add({"a": 11, "b": 4)' in out
    assert re.findall(r"(?m)^  result +(.*)", out) == ["multiply: 36", "add: 60"]


def test_it_needs_no_extras_or_socket_and_ignores_variables(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    main(["demo"])
    expected = capsys.readouterr().out

    variables = {}
    for provider in PROVIDERS:
        variables |= dict.fromkeys(provider.key_env, "multiply")
        if provider.base_url_env:
            variables[provider.base_url_env] = "not a URL"
    variables |= {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = subprocess.run([sys.executable, "-c", ISOLATED], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.stderr == ""
    assert done.returncode == 0
    assert done.stdout == expected


def test_the_results_come_from_the_tools(monkeypatch, capsys):
    monkeypatch.setattr(demo.multiply, "func", lambda a, b: a * b + 1)
    with pytest.raises(FixtureMismatchError):
        main(["demo"])
    assert "multiply: 37" in capsys.readouterr().out


def texts_in(folder):
    return {path.name: path.read_text("utf-8") for path in folder.iterdir()}


def test_the_fixtures_are_what_their_script_writes(tmp_path):
    script = runpy.run_path(str(FIXTURES / "make_demo.py"))
    script["write"](tmp_path)
    assert texts_in(tmp_path) == texts_in(FIXTURES / "demo"), "Run `make fixtures`."


@pytest.mark.parametrize("key", [None, "my-own-key"])
def test_a_live_model_gets_a_placeholder_only_without_a_key(key, monkeypatch, capsys):
    if key:
        monkeypatch.setenv("OPENAI_API_KEY", key)
    with FakeProvider([BOTH, BOTH, "36 and 60.\x1b[2J"]) as fake:
        assert main(["demo", "--model", "openai:any", "--base-url", fake.url]) == 0
    out = capsys.readouterr().out
    assert fake.requests[0].stream
    assert {request.headers["authorization"] for request in fake.requests} == {f"Bearer {key or 'placeholder'}"}
    assert "multiply: 36" in out
    assert "add: 60" in out
    assert "fixture" not in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("script", "words"),
    [(["36 and 60."] * 2, "did not get both answers from the tools"), ([HttpError(401)], "authentication: ")],
)
def test_a_live_model_that_fails(script, words, capsys):
    with FakeProvider(script) as fake:
        assert main(["demo", "--model", "openai:any", "--base-url", fake.url]) == 1
    assert words in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--base-url", "http://127.0.0.1"], 2, "needs --model"),
        (["--model", "nobody:m"], 2, "Unknown provider"),
        (["--model", "openai:m", "--base-url", "127.0.0.1"], 2, "must start with http"),
        (["--model", "anthropic:m"], 1, "Set ANTHROPIC_API_KEY"),
    ],
)
def test_bad_options(arguments, status, words, capsys):
    assert main(["demo", *arguments]) == status
    assert words in capsys.readouterr().err
