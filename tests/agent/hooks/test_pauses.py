"""Pausing a run with `interrupt`, and resuming it."""

import asyncio

import pytest

from toolcall import ToolMessage, tool
from toolcall.agent import Command, create_agent, interrupt
from toolcall.agent.middleware import after_model, before_model, wrap_model_call, wrap_tool_call

from ..kit import CONFIG, GO, Bank, Plan, asked, build, call, decide, gate, results
from ..wrappers import stubborn


@wrap_tool_call
async def swallow(request, handler):
    try:
        return await handler(request)
    except Exception:
        return ToolMessage("swallowed", tool_call_id=request.tool_call["id"])


def test_every_kind_of_hook_can_pause_and_no_wrapper_catches_it(invoke):
    @tool
    def pay(amount: int) -> str:
        """Pay."""
        return f"{interrupt('one')} {interrupt('two')}"

    @before_model
    def before(state, runtime):
        assert interrupt("before") == "BEFORE"

    @wrap_model_call
    def model(request, handler):
        assert interrupt("model") == "MODEL"
        return handler(request)

    @after_model
    def after(state, runtime):
        assert interrupt("after") == "AFTER"

    agent = build([pay], [call("a")], middleware=[before, model, after, stubborn, swallow])
    state = invoke(agent, GO)
    for question in ["before", "model", "after", "one", "two", "before", "model", "after"]:
        assert asked(state).value == question
        assert asked(invoke(agent, None)) == asked(state)
        state = invoke(agent, Command(resume=question.upper()))
    assert results(state) == ["ONE TWO"]


def test_a_pause_leaves_a_task_group(invoke):
    async def ask():
        return interrupt("Sure?")

    @tool
    async def pay(amount: int) -> str:
        """Pay."""
        async with asyncio.TaskGroup() as group:
            task = group.create_task(ask())
        return task.result()

    agent = build([pay], [call("a")])
    assert asked(invoke(agent, GO)).value == "Sure?"
    assert results(invoke(agent, Command(resume="Yes"))) == ["Yes"]


def test_pausing_and_resuming_need_a_checkpointer(invoke):
    agent = create_agent(Plan([call("a")]), Bank().tools, middleware=[gate()])
    for input in (GO, decide("approve", "a")):
        with pytest.raises(RuntimeError, match="checkpointer"):
            invoke(agent, input)
    with pytest.raises(ValueError, match="thread_id"):
        invoke(build([]), GO, {})


def test_an_answer_that_cannot_be_stored_leaves_its_update_out_too(invoke):
    @tool
    def pay(amount: int) -> str:
        """Pay."""
        return interrupt("Sure?")

    agent = build([pay], [call("a")])
    before = invoke(agent, GO)["messages"]
    with pytest.raises(TypeError, match="no JSON form"):
        invoke(agent, Command(update={"messages": "More"}, resume=object()))
    assert agent.get_state(CONFIG).values["messages"] == before


def asking(name, done, fails=False):
    @tool(name)
    def ask(amount: int) -> str:
        """Ask first."""
        interrupt(f"{name} {amount}?")
        if fails:
            raise OSError
        done.append(amount)
        return "done"

    return ask


def test_a_fallback_tool_does_not_get_the_answer_that_was_meant_for_the_first(invoke):
    done = []

    @wrap_tool_call
    def fall_back(request, handler):
        try:
            return handler(request)
        except OSError:
            return handler(request.override(tool=asking("loan", done)))

    agent = build([asking("pay", done, fails=True)], [call("a")], middleware=[fall_back])
    invoke(agent, GO)
    assert asked(invoke(agent, Command(resume=True))).value == "loan 1?"
    assert done == []
    assert results(invoke(agent, Command(resume=True))) == ["done"]
    assert done == [1]


def test_a_thread_is_free_when_its_stream_tells_of_a_pause(saver):
    bank = Bank()
    agent = build(bank.tools, [call("a")], saver=saver, middleware=[gate()])
    for config in ({"configurable": {"thread_id": number}} for number in range(10)):
        for update in agent.stream(GO, config):
            if "__interrupt__" in update:
                agent.invoke(decide("approve", "a"), config)
    assert len(bank.paid) == 10
