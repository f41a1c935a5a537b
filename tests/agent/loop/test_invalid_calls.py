"""Tool calls that cannot be run."""

import itertools

import pytest

from toolcall import AIMessage, ProviderError
from toolcall.agent import (
    InvalidToolCallsError,
    create_agent,
)
from toolcall.agent.middleware import after_model
from toolcall.testing import ScriptedModel

from ..driving import add, calls, every_way, run, sync_and_async, texts

CUT_OFF = AIMessage(invalid_tool_calls=[{"name": "add", "args": '{"a": 1, "b": 12', "error": "It was cut off."}])

BAD_REPLIES = pytest.mark.parametrize(
    ("bad", "told"),
    [
        (CUT_OFF, "cut off"),
        (calls("ad"), "add"),
        (calls("add", a="x", b=1), "integer"),
        (ProviderError("tool_use_failed", "malformed_tool_call"), "tool_use_failed"),
    ],
)


@every_way
@BAD_REPLIES
def test_invalid_calls_go_back_to_the_model(way, bad, told):
    model = ScriptedModel([bad, bad, calls("add", a=1, b=2), bad, bad, "Done"])
    agent = create_agent(model, [add])
    assert texts(run(agent, way))[-1] == "Done"
    assert told in model.requests[1].messages[-1].text


@sync_and_async
@BAD_REPLIES
@pytest.mark.parametrize(("settings", "tries"), [({}, 3), ({"max_invalid_replies": 1}, 1)])
def test_invalid_calls_are_bounded(way, bad, told, settings, tries):
    model = ScriptedModel(itertools.repeat(bad))
    agent = create_agent(model, [add], **settings)
    with pytest.raises(InvalidToolCallsError, match=told):
        run(agent, way)
    assert len(model.requests) == tries


@sync_and_async
def test_a_hook_that_replaces_a_call_with_text_ends_the_run(way):
    @after_model
    def refuse(state, runtime):
        reply = state["messages"][-1]
        if reply.tool_calls:
            return {"messages": [AIMessage("No", id=reply.id)]}
        return None

    model = ScriptedModel([CUT_OFF, calls("add", a=1, b=2)])
    agent = create_agent(model, [add], middleware=[refuse])
    assert texts(run(agent, way))[-1] == "No"
