"""A call that raised may have taken effect. It runs again only by choice, and what it did is told."""

import asyncio
import contextvars
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolcall import tool
from toolcall.agent import InMemorySaver, create_agent, interrupt
from toolcall.agent.middleware import ToolRetryMiddleware, before_model, wrap_tool_call

from ..driving import PATIENCE
from ..kit import (
    CONFIG,
    GO,
    Bank,
    Plan,
    answer,
    approve,
    asked,
    build,
    call,
    decide,
    delegate,
    gate,
    results,
    subagent,
)
from ..wrappers import apologising

own_or_nested = pytest.mark.parametrize("nested", [False, True], ids=["own call", "subagent's call"])


def fail_one_of_two(invoke, bank, nested):
    """Return an agent whose call "a" has paid and raised, while "b" still waits."""
    calls = [call("a", 1), call("b", 2)]
    if nested:
        agent = build([subagent(bank.tools, calls).as_tool()], [delegate()], middleware=[gate("per_call")])
    else:
        agent = build(bank.tools, calls, middleware=[gate("per_call")])
    invoke(agent, GO)
    with pytest.raises(OSError, match="lost"):
        invoke(agent, decide("approve", "a"))
    return agent


@own_or_nested
def test_an_answer_about_one_call_asks_before_another_runs_again(invoke, nested):
    bank = Bank(OSError("lost"))
    agent = fail_one_of_two(invoke, bank, nested)
    state = invoke(agent, decide("approve", "b"))
    assert asked(state).value == {"type": "tool_in_doubt", "tool_call_id": "a", "name": "pay", "args": {"amount": 1}}
    assert bank.paid == [1, 2]
    invoke(agent, approve(state))
    assert bank.paid == [1, 2, 1]


@own_or_nested
def test_carrying_on_with_none_is_a_choice_to_retry(invoke, nested):
    bank = Bank(OSError("lost"))
    invoke(fail_one_of_two(invoke, bank, nested), None)
    assert bank.paid == [1, 1]


def test_an_idempotent_call_needs_no_choice(invoke):
    bank = Bank(OSError("lost"), idempotent=True)
    agent = fail_one_of_two(invoke, bank, nested=False)
    assert "__interrupt__" not in invoke(agent, decide("reject", "b"))
    assert bank.paid == [1, 1]


def test_a_retry_of_a_subagent_is_no_choice_about_its_calls(invoke):
    bank = Bank(OSError())
    retry = ToolRetryMiddleware(initial_delay=0)
    agent = build([subagent(bank.tools, [call("a")]).as_tool()], [delegate()], middleware=[retry])
    state = invoke(agent, GO)
    assert asked(state).value["type"] == "tool_in_doubt"
    assert results(invoke(agent, decide("respond", "a", message="Paid"))) == ["Done"]
    assert bank.paid == [1]


def test_nor_is_it_when_there_is_nobody_to_ask(invoke):
    bank = Bank(OSError())
    retry = ToolRetryMiddleware(initial_delay=0)
    agent = create_agent(Plan([delegate()]), [subagent(bank.tools, [call("a")]).as_tool()], middleware=[retry])
    assert results(invoke(agent, GO)) == ["Done"]
    assert bank.paid == [1]


def test_carrying_on_with_none_chooses_one_retry_of_a_subagents_call(invoke):
    bank = Bank(OSError(), OSError())
    saver = InMemorySaver()
    tools = [subagent(bank.tools, [call("a")]).as_tool()]
    with pytest.raises(OSError):
        invoke(build(tools, [delegate()], saver=saver), GO)
    retrying = build(tools, [delegate()], saver=saver, middleware=[ToolRetryMiddleware(initial_delay=0)])
    assert asked(invoke(retrying, None)).value["type"] == "tool_in_doubt"
    assert bank.paid == [1, 1]


# A fallback that pauses


class DeclinedError(Exception):
    def __init__(self, *, code):
        super().__init__(f"Declined with {code}")


@tool
def by_hand(amount: int) -> str:
    """Have a person pay."""
    return interrupt("Pay this by hand")


def falling_back(error_class):
    @wrap_tool_call
    def fall_back(request, handler):
        try:
            return handler(request)
        except error_class:
            return handler(request.override(tool=by_hand))

    return fall_back


def test_the_failure_before_a_paused_fallback_is_raised_again_and_not_repeated(invoke):
    bank = Bank(DeclinedError(code=51))
    agent = build(bank.tools, [call("a")], middleware=[falling_back(DeclinedError)])
    assert results(invoke(agent, answer(invoke(agent, GO), "Paid by hand"))) == ["Paid by hand"]
    assert bank.paid == [1]


def test_a_failure_whose_class_is_gone_is_asked_about(invoke):
    doomed = type("DoomedError", (Exception,), {})
    bank = Bank(doomed())
    agent = build(bank.tools, [call("a")], middleware=[falling_back(doomed)])
    state = invoke(agent, GO)
    doomed.__qualname__ = "RenamedError"
    assert asked(invoke(agent, answer(state, "Paid by hand"))).value["type"] == "tool_in_doubt"
    assert bank.paid == [1]


# What a failed sub-agent did


def failing_after(replies):
    @before_model
    def fail(state, runtime):
        if sum(message.type == "ai" for message in state["messages"]) == replies:
            raise OSError("down")

    return fail


def test_the_model_is_told_what_a_failed_subagent_ran(invoke):
    inner = subagent(Bank().tools, [call("a"), call("b")], [call("n", name="note")], middleware=[failing_after(2)])
    (result,) = results(invoke(build([inner.as_tool()], [delegate()], middleware=[apologising]), GO))
    assert result.startswith("Sorry.\nBefore it stopped, its agent ran: pay (2 times), note.")


def test_so_is_a_caller_who_gets_the_exception(invoke):
    inner = subagent(Bank().tools, [call("a")], middleware=[failing_after(1)])
    with pytest.raises(OSError, match="down") as caught:
        invoke(build([inner.as_tool()], [delegate()]), GO)
    assert "its agent ran: pay." in caught.value.__notes__[0]


def test_nothing_is_added_if_it_ran_nothing(invoke):
    inner = subagent(Bank().tools, middleware=[failing_after(0)])
    assert results(invoke(build([inner.as_tool()], [delegate()], middleware=[apologising]), GO)) == ["Sorry."]


@pytest.mark.parametrize("checkpointer", [None, InMemorySaver])
def test_a_subagent_starts_nothing_after_its_timeout(invoke, checkpointer):
    bank = Bank()
    released = threading.Event()
    stopped = threading.Event()

    @tool
    def hang(amount: int) -> str:
        """Outlast the timeout."""
        released.wait(PATIENCE)

    @tool(timeout=0.05)
    def inner(task: str) -> str:
        """Run an agent."""
        try:
            subagent([hang, bank.pay], [call("h", name="hang")], [call("a")]).invoke(GO)
        finally:
            stopped.set()

    agent = create_agent(Plan([delegate()]), [inner], checkpointer=checkpointer and checkpointer())
    assert "timed out" in results(invoke(agent, GO))[0]
    released.set()
    assert stopped.wait(PATIENCE)
    assert bank.paid == []


# Sub-agents side by side


async def in_a_task_group(*runs):
    async with asyncio.TaskGroup() as group:
        for run in runs:
            group.create_task(run)


@pytest.mark.parametrize("together", [asyncio.gather, in_a_task_group])
async def test_a_pause_waits_for_the_call_that_a_sibling_has_started(together):
    finished = []
    started = asyncio.Event()
    asking = asyncio.Event()

    @tool
    async def slow(amount: int) -> str:
        """Finish well after the sibling has asked."""
        started.set()
        await asking.wait()
        await asyncio.sleep(0.05)
        finished.append(amount)

    @tool
    async def ask(amount: int) -> str:
        """Ask once the sibling has started."""
        await started.wait()
        asking.set()
        return interrupt("Go on?")

    @tool
    async def inner(task: str) -> str:
        """Run two agents."""
        agents = [subagent([each], [call("a", name=each.name)], name=each.name) for each in (slow, ask)]
        await together(*(agent.ainvoke(GO) for agent in agents))
        return "both"

    agent = build([inner], [delegate()])
    state = await agent.ainvoke(GO, CONFIG)
    assert finished == [1]
    assert results(await agent.ainvoke(answer(state, "Yes"), CONFIG)) == ["both"]
    assert finished == [1]


def test_agents_that_pause_side_by_side_ask_together(invoke):
    bank = Bank()

    @tool
    async def inner(task: str) -> str:
        """Run two agents."""
        agents = [subagent(bank.tools, [call(f"c{amount}", amount)], middleware=[gate()]) for amount in (1, 2)]
        await asyncio.gather(*(agent.ainvoke(GO, {"run_key": key}) for key, agent in enumerate(agents)))
        return "both"

    agent = build([inner], [delegate()])
    assert len(invoke(agent, GO)["__interrupt__"]) == 2
    assert asked(invoke(agent, decide("approve", "c2"))).tool_call_ids == ["c1"]
    assert results(invoke(agent, decide("approve", "c1"))) == ["both"]
    assert bank.paid == [2, 1]


def test_a_subagents_call_that_raised_is_not_repeated_by_an_answer_about_another_agent(invoke):
    failing = Bank(OSError())
    tools = [subagent(failing.tools, [call("a")], name="east").as_tool()]
    tools += [subagent(Bank().tools, [call("b")], name="west").as_tool()]
    agent = build(tools, [delegate("east", "e"), delegate("west", "w")], middleware=[gate()])
    invoke(agent, GO)
    with pytest.raises(OSError):
        invoke(agent, decide("approve", "a"))
    assert asked(invoke(agent, decide("reject", "b"))).value["type"] == "tool_in_doubt"
    assert failing.paid == [1]


def test_a_tool_that_raises_waits_for_the_call_that_its_agent_has_started():
    bank = Bank()
    started = threading.Event()
    pool = ThreadPoolExecutor()

    @tool
    def slow(amount: int) -> str:
        """Finish well after the outer tool has raised."""
        started.set()
        time.sleep(0.05)
        bank.paid.append("slow")

    @tool
    def inner(task: str) -> str:
        """Start an agent, and fail."""
        worker = subagent([slow, bank.pay], [call("s", name="slow")], [call("a")])
        pool.submit(contextvars.copy_context().run, worker.invoke, GO)
        started.wait(PATIENCE)
        raise OSError

    with pool:
        (result,) = results(build([inner], [delegate()], middleware=[apologising]).invoke(GO, CONFIG))
        assert bank.paid == ["slow"]
    assert "its agent ran: slow." in result
