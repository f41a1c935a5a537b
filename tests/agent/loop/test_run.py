"""The loop as a whole: its limit, its model calls and its debug output."""

import itertools

import pytest

from toolcall import AIMessage
from toolcall.agent import (
    GraphRecursionError,
    create_agent,
)
from toolcall.agent.middleware import before_model, dynamic_prompt, wrap_model_call
from toolcall.testing import FakeProvider, ScriptedModel

from ..driving import add, calls, every_way, run, sync_and_async, texts


@sync_and_async
@pytest.mark.parametrize(("config", "model_calls"), [(None, 100), ({"recursion_limit": 5}, 3)])
def test_the_recursion_limit_counts_model_and_tool_steps(way, config, model_calls):
    model = ScriptedModel(itertools.repeat(calls("add", a=1, b=2)))
    agent = create_agent(model, [add], middleware=[before_model(lambda *_: None)])
    with pytest.raises(GraphRecursionError, match="recursion_limit"):
        run(agent, way, config=config)
    assert len(model.requests) == model_calls


@sync_and_async
def test_a_paused_turn_is_resumed_with_the_providers_own_tool(way):
    paused = AIMessage("Searching", finish_reason="other")  # The fake sends this as "pause_turn".
    hosted = {"type": "web_search_20250305", "name": "web_search"}
    with FakeProvider([paused, "Found"]) as fake:
        state = run(create_agent(fake.model("anthropic"), [hosted]), way)
    assert [m.type for m in state["messages"]] == ["human", "ai", "ai"]
    assert texts(state)[-1] == "Found"
    assert fake.requests[1].body["tools"] == [hosted]
    assert fake.requests[1].body["messages"][-1]["role"] == "assistant"


@every_way
def test_an_agent_as_a_tool_shares_the_context(way):
    prompt = dynamic_prompt(lambda request: f"For {request.runtime.context}")
    inner = ScriptedModel([calls("add", a=1, b=2), "It is 3"])
    helper = create_agent(inner, [add], middleware=[prompt], name="adder").as_tool()
    model = ScriptedModel([calls("adder", task="1+2"), "ok"])
    agent = create_agent(model, [helper])
    state = run(agent, way, context="Amy")
    assert texts(state) == ["Hi", "", "It is 3", "ok"]
    assert [m.text for m in inner.requests[0].messages] == ["For Amy", "1+2"]


def test_debug_prints_each_update(capsys):
    model = ScriptedModel([calls("add", a=1, b=2), "3"])
    agent = create_agent(model, [add], debug=True)
    run(agent, "invoke")
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["[model]", "[tools]", "[model]"]


def test_another_model_keeps_the_limits_that_were_bound_to_the_agents():
    other = ScriptedModel(["Hi"])
    swap = wrap_model_call(lambda request, handler: handler(request.override(model=other)))
    first = ScriptedModel().bind_tools([add], parallel_tool_calls=False)
    agent = create_agent(first, [add], middleware=[swap])
    run(agent, "invoke")
    assert other.requests[0].options["parallel_tool_calls"] is False
