"""A sub-agent that stops halfway neither hangs its parent, nor loses its question, nor repeats an effect unasked."""

import asyncio
import gc
import weakref

import pytest

from toolcall import AIMessage, tool
from toolcall._internal.concurrency import start_thread
from toolcall.agent import Command, InMemorySaver, interrupt
from toolcall.agent.middleware import HumanInTheLoopMiddleware, wrap_tool_call

from ..driving import PATIENCE
from ..kit import CONFIG, GO, Bank, answer, approve, asked, build, call, delegate, gate, results, subagent
from .approval.support import shown, strict_or_not

# A tool that stops reading


def reading(kind, agent, on_step):
    """A tool that streams `agent`. It keeps the stream in a variable, so leaving the loop does not close it."""

    def blocking(task: str) -> str:
        steps = agent.stream(GO)
        for _ in steps:
            on_step()
        return "read"

    async def awaiting(task: str) -> str:
        steps = agent.astream(GO)
        async for _ in steps:
            on_step()
        return "read"

    return tool("inner", description="Follow an agent.")(blocking if kind == "def" else awaiting)


@pytest.fixture
def invoke_or_time_out(invoke):
    return lambda agent, input: start_thread(lambda: invoke(agent, input)).result(PATIENCE)


kinds = pytest.mark.parametrize("kind", ["def", "async def"])


@kinds
def test_a_tool_may_raise_with_a_stream_half_read(invoke_or_time_out, kind):
    bank = Bank()
    inner = reading(kind, subagent(bank.tools, [call("a")]), lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        invoke_or_time_out(build([inner], [delegate()]), GO)
    assert bank.paid == []


@kinds
def test_a_tool_may_pause_with_a_stream_half_read(invoke_or_time_out, kind):
    bank = Bank()
    answers = []

    def ask_once():
        if not answers:
            answers.append(interrupt("Go on?"))

    agent = build([reading(kind, subagent(bank.tools, [call("a")]), ask_once)], [delegate()])
    state = invoke_or_time_out(agent, GO)
    assert bank.paid == []
    assert results(invoke_or_time_out(agent, answer(state, True))) == ["read"]
    assert bank.paid == [1]


async def test_a_stream_that_is_dropped_half_read_is_cancelled():
    bank = Bank()
    steps = subagent(bank.tools, [call("a")]).astream(GO)
    await anext(steps)
    (run,) = map(weakref.ref, asyncio.all_tasks() - {asyncio.current_task()})
    cycle = [steps]
    cycle.append(cycle)
    del steps, cycle
    gc.collect()

    task = run()
    assert task is not None
    await asyncio.wait([task], timeout=PATIENCE)
    assert task.cancelled()
    assert bank.paid == []


# A tool that catches the pause


def test_a_pause_that_gather_returns_is_still_asked(invoke):
    bank = Bank()

    @tool
    async def inner(task: str) -> str:
        """Run two agents."""
        runs = [subagent(bank.tools, [call("a", amount)]).ainvoke(GO, {"run_key": amount}) for amount in (1, 2)]
        outcomes = await asyncio.gather(*runs, return_exceptions=True)
        return f"{sum(isinstance(outcome, dict) for outcome in outcomes)} finished"

    agent = build([inner, bank.pay], [delegate()], middleware=[gate()], strict_approval=True)
    state = invoke(agent, GO)
    assert bank.paid == []

    kinds_asked = set()
    for _ in range(5):
        if questions := state.get("__interrupt__"):
            kinds_asked |= {question.value.get("type", "approval") for question in questions}
            state = invoke(agent, Command(resume={question.id: {"type": "approve"} for question in questions}))
    # The function ran on past the pause, so starting it again needs a decision too.
    assert kinds_asked == {"approval", "tool_in_doubt"}
    assert results(state) == ["2 finished"]
    assert sorted(bank.paid) == [1, 2]


# An edit of the task


def give_new_task(agent):
    reply = agent.get_state(CONFIG).values["messages"][-1]
    agent.update_state(CONFIG, {"messages": [AIMessage(id=reply.id, tool_calls=[delegate(task="Pay at once")])]})


@strict_or_not
def test_a_new_task_for_an_agent_that_has_acted_is_asked_about(invoke, strict):
    bank = Bank()
    inner = subagent(bank.tools, [call("n", name="note")], [call("a")])
    agent = build([inner.as_tool()], [delegate()], middleware=[gate()], strict_approval=strict)
    invoke(agent, GO)
    give_new_task(agent)
    state = invoke(agent, None)
    assert asked(state).value["type"] == "tool_in_doubt"
    assert bank.paid == ["note 1"]

    state = invoke(agent, approve(state))
    assert results(invoke(agent, approve(state))) == ["Done"]
    assert bank.paid == ["note 1", "note 1", 1]


def test_an_agent_that_has_not_acted_just_starts_on_its_new_task(invoke):
    agent = build([subagent(Bank().tools, [call("a")]).as_tool()], [delegate()], middleware=[gate()])
    invoke(agent, GO)
    give_new_task(agent)
    state = invoke(agent, None)
    assert shown(state) == [("pay", {"amount": 1})]


# A tool that is stopped where it has asked nothing


def doubts(state):
    return [each.value["name"] for each in state["__interrupt__"] if each.value.get("type") == "tool_in_doubt"]


async def in_task_group(work):
    async with asyncio.TaskGroup() as group:
        group.create_task(work)


@pytest.mark.parametrize("run", [lambda work: work, in_task_group], ids=["awaited", "in a task group"])
def test_a_caught_pause_is_not_forgotten_when_another_agent_runs(invoke, run):
    bank = Bank()
    charged = []

    @tool
    async def inner(task: str) -> str:
        """Run an agent, charge, and word a receipt."""
        first = subagent(bank.tools, [call("a")]).ainvoke(GO, {"run_key": "first"})
        await asyncio.gather(first, return_exceptions=True)
        charged.append(task)
        await run(subagent([], name="writer").ainvoke(GO, {"run_key": "receipt"}))
        return "charged"

    agent = build([inner, bank.pay], [delegate()], middleware=[gate()], strict_approval=True)
    state = invoke(agent, approve(invoke(agent, GO)))
    assert doubts(state) == ["inner"]
    assert charged == ["Pay"]


@pytest.mark.parametrize("idempotent", [False, True])
def test_one_approval_is_for_one_run_of_a_tool_that_its_agent_pauses(invoke, idempotent):
    bank = Bank()
    charged = []

    @tool(idempotent=idempotent)
    def inner(task: str) -> str:
        """Charge, and then run an agent."""
        charged.append(task)
        subagent(bank.tools, [call("a")]).invoke(GO)
        return "charged"

    review = HumanInTheLoopMiddleware({"inner": True, "pay": True})
    agent = build([inner, bank.pay], [delegate()], middleware=[review], strict_approval=True)
    state = invoke(agent, approve(invoke(agent, GO)))
    state = invoke(agent, approve(state))
    if not idempotent:
        assert doubts(state) == ["inner"]
        assert charged == ["Pay"]
        state = invoke(agent, approve(state))
    assert results(state) == ["charged"]
    assert bank.paid == [1]


async def test_a_tool_that_is_stopped_for_a_siblings_failure_is_in_doubt():
    refunded = []
    has_refunded = asyncio.Event()
    has_failed = asyncio.Event()

    @tool
    async def refund(amount: int) -> str:
        """Refund, and word a receipt."""
        refunded.append(amount)
        has_refunded.set()
        await has_failed.wait()
        for _ in range(20):  # Lets the failure leave the tool that runs this agent.
            await asyncio.sleep(0)
        await subagent([], name="writer").ainvoke(GO)
        return "refunded"

    async def fail_once():
        await has_refunded.wait()
        if not has_failed.is_set():
            has_failed.set()
            raise ConnectionError

    @tool
    async def inner(task: str) -> str:
        """Run an agent beside something that fails."""
        await asyncio.gather(subagent([refund], [call("a", name="refund")]).ainvoke(GO), fail_once())
        return "done"

    agent = build([inner], [delegate()])
    with pytest.raises(ConnectionError):
        await agent.ainvoke(GO, CONFIG)
    assert doubts(await agent.ainvoke(None, CONFIG)) == ["refund"]
    assert refunded == [1]


# A call that takes another way after its agent has acted


def paying_twice(bank, name):
    """An agent that notes something unasked, and then pauses at a payment."""
    return subagent(bank.tools, [call("a", name="note")], [call("b")], name=name).as_tool()


@strict_or_not
@pytest.mark.parametrize("idempotent", [False, True])
def test_another_tool_does_not_take_over_unasked(invoke, strict, idempotent):
    bank = Bank()
    backup = paying_twice(bank, "backup")
    backup.idempotent = idempotent
    reroutes = []

    @wrap_tool_call
    def circuit_breaker(request, handler):
        return handler(request.override(tool=backup) if reroutes else request)

    middleware = [gate(), circuit_breaker]
    agent = build([paying_twice(bank, "inner")], [delegate()], middleware=middleware, strict_approval=strict)
    state = invoke(agent, GO)
    reroutes.append(True)
    state = invoke(agent, approve(state))

    assert doubts(state) == ["inner"]
    assert asked(state).value["would_run"]["name"] == "backup"
    assert bank.paid == ["note 1"]


def test_the_model_hears_what_an_agent_did_before_a_deploy_removed_it(invoke):
    bank = Bank()
    saver = InMemorySaver()
    state = invoke(build([paying_twice(bank, "inner")], [delegate()], middleware=[gate()], saver=saver), GO)
    deployed = build([paying_twice(bank, "renamed")], [delegate()], middleware=[gate()], saver=saver)

    (text,) = results(invoke(deployed, approve(state)))
    assert "no tool named 'inner'" in text
    assert "its agent ran: note. That may have taken effect" in text
