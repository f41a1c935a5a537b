"""What a wrapper can do with its request and its handler."""

import asyncio
import operator
from typing import Annotated

import pytest

from toolcall import AIMessage, SystemMessage, ToolMessage, tool
from toolcall.agent import (
    AgentState,
    Command,
    InMemorySaver,
    create_agent,
    interrupt,
)
from toolcall.agent.middleware import (
    ExtendedModelResponse,
    wrap_model_call,
    wrap_tool_call,
)
from toolcall.testing import ScriptedModel

from ..driving import THREAD, add, calls, every_way, run, sync_and_async, texts


@every_way
@pytest.mark.parametrize("times", [0, 1, 3])
def test_a_model_handler_may_be_called_any_number_of_times(way, times):
    @wrap_model_call
    def repeat(request, handler):
        response = AIMessage("own")
        for _ in range(times):
            response = handler(request)
        return response

    model = ScriptedModel(["1", "2", "3"])
    agent = create_agent(model, middleware=[repeat])
    expected = str(times) if times else "own"
    assert texts(run(agent, way)) == ["Hi", expected]
    assert len(model.requests) == times


@sync_and_async
@pytest.mark.parametrize("times", [0, 1, 3])
def test_a_tool_handler_may_be_called_any_number_of_times(way, times):
    ran = []

    @tool
    def count() -> int:
        """Count."""
        ran.append(1)
        return len(ran)

    @wrap_tool_call
    async def repeat(request, handler):
        result = ToolMessage("0", tool_call_id=request.tool_call["id"])
        for _ in range(times):
            result = await handler(request)
        return result

    model = ScriptedModel([calls("count"), "ok"])
    agent = create_agent(model, [count], middleware=[repeat])
    state = run(agent, way)
    assert texts(state)[2] == str(times)
    assert len(ran) == times


@sync_and_async
def test_an_override_lasts_for_one_call(way):
    @tool
    def extra() -> str:
        """Not one of the agent's."""
        return "extra ran"

    other = ScriptedModel([calls("extra", "add")])
    model = ScriptedModel(["done"])

    @wrap_model_call
    def first_call(request, handler):
        if len(request.messages) > 1:
            return handler(request)
        assert request.system_prompt == "Usual"
        with pytest.raises(TypeError, match="model_settings"):
            request.override(temperature=0)
        changed = {"tools": [extra], "tool_choice": "extra", "model_settings": {"temperature": 0}}
        return handler(request.override(model=other, system_prompt="Other", messages=["Changed"], **changed))

    agent = create_agent(model, [add], system_prompt=SystemMessage("Usual"), middleware=[first_call])
    state = run(agent, way)
    (first,) = other.requests
    (second,) = model.requests
    assert [m.text for m in first.messages] == ["Other", "Changed"]
    assert first.tools == [extra]
    assert first.options == {"tool_choice": "extra", "temperature": 0}
    assert [m.text for m in second.messages[:2]] == ["Usual", "Hi"]
    assert second.tools == [add]
    assert second.options == {}
    assert [(m.name, m.status) for m in state["messages"][2:4]] == [("extra", "success"), ("add", "error")]


@sync_and_async
@pytest.mark.parametrize("name", ["pay", "sandbox"])
def test_a_wrappers_tool_is_the_one_that_runs_after_a_pause(way, name):
    live = tool("pay", description="Pay.")(lambda: "live")
    sandbox = tool(name, description="Pretend.")(lambda: f"sandbox {interrupt('Sure?')}")
    swap = wrap_model_call(lambda request, handler: handler(request.override(tools=[sandbox])))
    agent = create_agent(ScriptedModel([calls(name), "ok"]), [live], middleware=[swap], checkpointer=InMemorySaver())
    run(agent, way, config=THREAD)
    assert texts(run(agent, way, Command(resume="yes"), THREAD))[2] == "sandbox yes"


@sync_and_async
def test_a_pause_passes_through_a_task_group(way):
    @wrap_tool_call
    async def grouped(request, handler):
        async with asyncio.TaskGroup() as group:
            task = group.create_task(handler(request))
        return task.result()

    ask = tool("ask", description="Ask.")(lambda: interrupt("Sure?"))
    agent = create_agent(ScriptedModel([calls("ask")]), [ask], middleware=[grouped], checkpointer=InMemorySaver())
    assert run(agent, way, config=THREAD)["__interrupt__"][0].value == "Sure?"


@sync_and_async
def test_a_wrappers_update_is_that_of_its_last_try(way):
    class State(AgentState):
        seen: Annotated[list, operator.add]

    @wrap_model_call
    def twice(request, handler):
        handler(request)
        return ExtendedModelResponse(handler(request), Command(update={"seen": ["outer"]}))

    @wrap_model_call(state_schema=State)
    def note(request, handler):
        response = handler(request)
        return ExtendedModelResponse(response, Command(update={"seen": [response.result[0].text]}))

    agent = create_agent(ScriptedModel(["1", "2"]), middleware=[twice, note])
    assert run(agent, way)["seen"] == ["2", "outer"]
