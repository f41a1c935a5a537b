"""The calls of one reply share a budget, so that many slow calls cost no more than a few."""

from types import SimpleNamespace

import regex

from toolcall import AIMessage
from toolcall.testing import ScriptedModel


def test_slow_calls_stop_being_checked_once_the_replys_budget_is_spent(monkeypatch):
    searches = []

    def time_out(text, timeout):
        searches.append(timeout)
        raise TimeoutError

    monkeypatch.setattr(regex, "compile", lambda *arguments: SimpleNamespace(search=time_out))
    field = {"type": "string", "pattern": "^(?=slow)(reply)+$"}
    definition = {"title": "save", "type": "object", "properties": {"text": field}}
    calls = [{"name": "save", "args": {"text": f"text {number}"}} for number in range(50)]

    reply = ScriptedModel([AIMessage(tool_calls=calls)]).bind_tools([definition]).invoke("Go")
    assert len(reply.invalid_tool_calls) == 50
    assert sum(searches) == 3
