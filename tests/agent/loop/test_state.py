"""A run's input, and how updates change its state."""

import operator
from typing import Annotated, NotRequired

import pytest

from toolcall import AIMessage, HumanMessage, RemoveMessage, ToolMessage, tool
from toolcall.agent import (
    REMOVE_ALL_MESSAGES,
    AgentState,
    Command,
    InMemorySaver,
    InvalidUpdateError,
    PrivateStateAttr,
    ToolRuntime,
    add_messages,
    create_agent,
)
from toolcall.agent.middleware import after_agent, before_model
from toolcall.testing import ScriptedModel

from ..driving import THREAD, add, calls, run, sync_and_async, texts


class Cart(AgentState):
    messages: Annotated[list, add_messages]
    items: Annotated[list[str], operator.add]
    drafts: NotRequired[Annotated[list, add_messages]]
    owner: NotRequired[str]
    secret: Annotated[NotRequired[str], PrivateStateAttr]


@sync_and_async
@pytest.mark.parametrize(
    "given", ["Hi", HumanMessage("Hi"), ["Hi"], [("user", "Hi")], [{"role": "user", "content": "Hi"}]]
)
def test_input_forms(way, given):
    model = ScriptedModel(["Hello"])
    agent = create_agent(model.bind_tools([add]), system_prompt="Be brief", name="bot")
    state = run(agent, way, {"messages": given})
    assert texts(state) == ["Hi", "Hello"]
    assert all(m.id for m in state["messages"])
    assert model.requests[0].messages[0].text == "Be brief"
    assert model.requests[0].tools == []
    assert state["messages"][1].name == "bot"


@pytest.mark.parametrize("given", ["Hi", ["Hi"], {"input": "Hi"}])
def test_wrong_input_is_refused(given):
    agent = create_agent(ScriptedModel())
    with pytest.raises(TypeError, match='{"messages": "Hello"}'):
        agent.invoke(given)


@sync_and_async
@pytest.mark.parametrize("stored", [False, True])
def test_state_keys(way, stored):
    @tool
    def buy(runtime: ToolRuntime) -> Command:
        """Buy tea."""
        result = ToolMessage(runtime.state["secret"], tool_call_id=runtime.tool_call_id)
        return Command(update={"items": ["tea"], "drafts": "note", "messages": [result], "undeclared": 1})

    hook = before_model(state_schema=Cart)(lambda state, runtime: {"secret": state.get("secret", "hook's")})
    saver = InMemorySaver() if stored else None
    model = ScriptedModel([calls("buy", "buy"), "ok"])
    agent = create_agent(model, [buy], middleware=[hook], state_schema=AgentState[str], checkpointer=saver)
    given = {"messages": "Hi", "items": ["jam"], "owner": "Amy", "secret": "caller's", "other": 1}
    state = run(agent, way, given, THREAD)
    assert set(state) == {"messages", "items", "drafts", "owner"}
    assert given["items"] == ["jam"]
    assert state["items"] == ["jam", "tea", "tea"]
    assert texts(state)[2] == "hook's"
    assert len(state["drafts"]) == 2
    if stored:
        assert agent.get_state(THREAD).values["drafts"] == state["drafts"]


@sync_and_async
@pytest.mark.parametrize(
    ("edit", "left"),
    [
        (lambda old: [AIMessage("New", id=old[1].id)], ["Hi", "New"]),
        (lambda old: [RemoveMessage(id=old[0].id)], ["Hello"]),
        (lambda old: [RemoveMessage(id=REMOVE_ALL_MESSAGES), "Summary", old[1]], ["Summary", "Hello"]),
    ],
)
def test_messages_merge_by_id(way, edit, left):
    hook = after_agent(lambda state, runtime: {"messages": edit(state["messages"])})
    agent = create_agent(ScriptedModel(["Hello"]), middleware=[hook])
    assert texts(run(agent, way)) == left


@sync_and_async
@pytest.mark.parametrize(("answers", "error"), [(True, InvalidUpdateError), (False, ValueError)])
def test_wrong_commands(way, answers, error):
    @tool
    def claim(runtime: ToolRuntime) -> Command:
        """Claim the cart."""
        return Command(
            update={"owner": "x", "messages": [ToolMessage("", tool_call_id=runtime.tool_call_id)] * answers}
        )

    told = "reducer" if answers else "must answer its call"
    model = ScriptedModel([calls("claim", "claim")])
    agent = create_agent(model, [claim], state_schema=Cart)
    with pytest.raises(error, match=told):
        run(agent, way)
