"""Agents that run inside another's tool."""

import asyncio
import itertools

import pytest

from toolcall import ProviderError, tool
from toolcall.agent import InMemorySaver, InMemoryStore, ResumeError, create_agent
from toolcall.agent.middleware import ToolRetryMiddleware, before_agent, wrap_model_call, wrap_tool_call

from ..kit import CONFIG, GO, Bank, Crash, Plan, asked, build, call, decide, gate, results
from ..wrappers import stubborn

DELEGATE = [{"name": "inner", "args": {"task": "Pay"}, "id": "o"}]


def nested(bank, *middleware):
    return create_agent(Plan([call("n", name="note")], [call("a")]), bank.tools, middleware=middleware, name="inner")


def test_a_nested_agent_pauses_crashes_and_carries_on(invoke):
    bank = Bank(Crash)
    agent = build([nested(bank, gate()).as_tool()], DELEGATE, middleware=[stubborn])
    assert asked(invoke(agent, GO)).tool_call_ids == ["a"]
    with pytest.raises(Crash):
        invoke(agent, decide("approve", "a"))
    doubt = asked(invoke(agent, None)).value
    assert doubt["type"] == "tool_in_doubt"
    assert doubt["name"] == "pay"
    assert results(invoke(agent, decide("respond", "a", message="Paid"))) == ["Done"]
    assert bank.paid == ["note 1", 1]


def test_a_stale_decision_does_not_fit_the_next_nested_run(invoke):
    bank = Bank()
    agent = build([nested(bank, gate()).as_tool()], DELEGATE, DELEGATE)
    invoke(agent, GO)
    invoke(agent, decide("approve", "a"))
    with pytest.raises(ResumeError, match="not waiting"):
        invoke(agent, decide("approve", "a"))
    assert bank.paid.count(1) == 1


def test_agents_in_a_tool_find_their_logs_by_key_though_their_prompts_change(invoke):
    bank = Bank()
    clock = itertools.count()

    @tool
    def inner(task: str) -> str:
        """Run two agents."""
        for key, agent in enumerate([nested(bank), nested(bank, gate())]):
            agent.invoke({"messages": f"{task} at {next(clock)}"}, {"run_key": key})
        return "both"

    agent = build([inner], DELEGATE)
    invoke(agent, GO)
    assert results(invoke(agent, decide("approve", "a"))) == ["both"]
    assert bank.paid == ["note 1", 1, "note 1", 1]


def test_agents_that_swap_places_are_an_error_rather_than_a_repeat():
    bank = Bank()
    orders = iter(["ab", "cab"])

    @tool
    def inner(task: str) -> str:
        """Run some agents."""
        for prompt in next(orders):
            middleware = [gate()] if prompt == "b" else []
            nested(bank, *middleware).invoke({"messages": prompt})

    agent = build([inner], DELEGATE)
    agent.invoke(GO, CONFIG)
    with pytest.raises(RuntimeError, match="run_key"):
        agent.invoke(decide("approve", "a"), CONFIG)
    assert bank.paid == ["note 1", 1, "note 1"]


@pytest.mark.parametrize("keyed", [True, False])
def test_a_new_input_never_takes_the_log_of_an_old_one(keyed):
    bank = Bank()
    queue = ["old", "gated"]

    @tool
    def inner(task: str) -> str:
        """Work through the queue."""
        for item in queue.copy():
            middleware = [gate()] if item == "gated" else []
            config = {"run_key": item} if keyed else None
            nested(bank, *middleware).invoke({"messages": item}, config)
            queue.remove(item)

    agent = build([inner], DELEGATE)
    agent.invoke(GO, CONFIG)
    queue.append("new")
    if keyed:
        agent.invoke(decide("approve", "a"), CONFIG)
        assert queue == []
        assert bank.paid.count(1) == 3
    else:
        with pytest.raises(RuntimeError, match="run_key"):
            agent.invoke(decide("approve", "a"), CONFIG)
        assert queue == ["new"]
        assert bank.paid.count(1) == 2


def test_an_agent_that_is_the_tool_carries_on_though_a_wrapper_changes_its_task(invoke):
    bank = Bank()
    clock = itertools.count()

    @wrap_tool_call
    def stamp(request, handler):
        return handler(request.override(tool_call=request.tool_call | {"args": {"task": f"At {next(clock)}"}}))

    agent = build([nested(bank, gate()).as_tool()], DELEGATE, middleware=[stamp])
    invoke(agent, GO)
    assert results(invoke(agent, decide("approve", "a"))) == ["Done"]
    assert bank.paid == ["note 1", 1]


def test_a_retry_carries_on_from_where_the_agent_failed_even_with_no_checkpointer(invoke):
    bank = Bank()
    faults = [ProviderError("Overloaded")]

    @wrap_model_call
    def fail_at_the_end(request, handler):
        if 1 in bank.paid and faults:
            raise faults.pop()
        return handler(request)

    retry = [ToolRetryMiddleware(initial_delay=0)]
    agent = create_agent(Plan(DELEGATE), [nested(bank, fail_at_the_end).as_tool()], middleware=retry)
    assert results(invoke(agent, GO)) == ["Done"]
    assert bank.paid == ["note 1", 1]
    assert faults == []
    with pytest.raises(RuntimeError, match="checkpointer"):
        invoke(create_agent(Plan(DELEGATE), [nested(bank, gate()).as_tool()], middleware=retry), GO)


async def test_an_agent_in_a_task_that_outlives_its_tool_runs_by_itself():
    bank = Bank()
    tasks = []
    go = asyncio.Event()

    async def later():
        await go.wait()
        await nested(bank).ainvoke(GO)

    @tool
    async def inner(task: str) -> str:
        """Start it."""
        tasks.append(asyncio.create_task(later()))
        return "started"

    agent = build([inner], DELEGATE)
    await agent.ainvoke(GO, CONFIG)
    go.set()
    await tasks[0]
    assert bank.paid == ["note 1", 1]


def test_a_nested_agent_has_the_outer_store_and_context():
    seen = []
    store = InMemoryStore()
    look = before_agent(lambda state, runtime: seen.append((runtime.store, runtime.context)))

    @tool
    def inner(task: str) -> str:
        """Run it."""
        state = create_agent(Plan(), middleware=[look]).invoke(GO)
        return state["messages"][-1].text

    agent = build([inner], DELEGATE, store=store)
    agent.invoke(GO, CONFIG, context={"user": 7})
    assert seen == [(store, {"user": 7})]


async def test_a_run_that_starts_after_its_sibling_has_paused_is_still_logged():
    bank = Bank()
    late = asyncio.Event()

    async def second():
        await late.wait()
        await nested(bank).ainvoke({"messages": "Second"})

    @tool
    async def inner(task: str) -> str:
        """Run two."""
        first = create_agent(Plan([call("a", 9)]), bank.tools, middleware=[gate()])
        tasks[:] = map(asyncio.create_task, [first.ainvoke(GO), second()])
        await asyncio.gather(*tasks)

    agent = build([inner], DELEGATE)
    tasks = []
    await agent.ainvoke(GO, CONFIG)
    late.set()
    await asyncio.wait(tasks)
    await agent.ainvoke(decide("approve", "a"), CONFIG)
    assert sorted(map(str, bank.paid)) == ["1", "9", "note 1"]


@pytest.mark.parametrize("checkpointer", [None, InMemorySaver])
def test_a_wrapper_can_give_a_failed_agent_another_task(invoke, checkpointer):
    tasks = []

    @wrap_model_call
    def only_there(request, handler):
        if request.messages[0].text == "Pay" and len(request.messages) > 1:
            raise OSError
        tasks.append(request.messages[0].text)
        return handler(request)

    @wrap_tool_call
    def elsewhere(request, handler):
        try:
            return handler(request)
        except OSError:
            return handler(request.override(tool_call=request.tool_call | {"args": {"task": "Pay elsewhere"}}))

    tools = [nested(Bank(), only_there).as_tool()]
    saver = checkpointer() if checkpointer else None
    agent = create_agent(Plan(DELEGATE), tools, middleware=[elsewhere], checkpointer=saver)
    (result,) = results(invoke(agent, GO))
    assert result.startswith("Done\nBefore it stopped, its agent ran: note.")
    assert tasks == ["Pay", *["Pay elsewhere"] * 3]
