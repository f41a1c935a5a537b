"""Replays an agent's runs that were recorded from llama.cpp, with no key and no connection."""

import runpy
import socket
from pathlib import Path

import pytest

from toolcall.testing import FakeProvider, recording
from toolcall.testing.fixture import load

RECORD = runpy.run_path(str(Path(__file__).parents[2] / "fixtures/llamacpp/record.py"))
RECORD_TEXT = runpy.run_path(str(Path(__file__).parents[2] / "fixtures/llamacpp/record_text.py"))


@pytest.mark.filterwarnings("error::toolcall.testing.UnusedExchangeWarning")
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("wire", RECORD["WIRES"])
def test_an_agent_run_replays(wire, stream, monkeypatch):
    path = RECORD["path"](wire, stream)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("A replay opened a connection."))
    with FakeProvider() as unused, recording(path):
        _, calling, *results, answer = RECORD["run"](wire, stream, unused.url)
    calls = [(call["name"], call["args"]) for call in calling.tool_calls]
    assert calls == [("multiply", {"a": 3, "b": 12}), ("add", {"a": 11, "b": 49})]
    assert [result.text for result in results] == ["36", "60"]
    assert "36" in answer.text
    assert "60" in answer.text
    fixture = load(path)
    assert "llama.cpp" in fixture.note
    assert [exchange.events is not None for exchange in fixture.exchanges] == [stream, stream]


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_a_run_whose_calls_came_as_text_replays(stream):
    with FakeProvider() as unused, recording(RECORD_TEXT["path"](stream)):
        _, calling, *results, answer = RECORD_TEXT["run"](stream, unused.url)
    assert calling.text == ""
    assert [result.text for result in results] == ["36", "60"]
    assert "36" in answer.text
    assert "60" in answer.text
    first = load(RECORD_TEXT["path"](stream)).exchanges[0]
    assert "tool_calls" not in str(first.events or first.body)
