"""A sub-agent carries on from its own log. If that cannot be told with certainty, the run raises."""

import asyncio
import contextvars
import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import pytest

from toolcall import tool
from toolcall.agent import Command, ThreadBusyError, ThreadMismatchError, create_agent, interrupt
from toolcall.agent.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware, before_model, wrap_tool_call

from ..kit import CONFIG, GO, Bank, Plan, answer, approve, build, call, delegate, gate, results, subagent
from ..wrappers import with_args

KEY = {"run_key": "rent"}
PAY_IS_GATED = HumanInTheLoopMiddleware({"pay": True}, dynamic_tools=["pay"])


def running(work, **settings):
    """Return an agent whose one tool calls `work`."""

    @tool
    def inner(task: str) -> str:
        """Do the work."""
        work()
        return "worked"

    return build([inner], [delegate()], **settings)


def failing_once_paid():
    faults = [OSError("down")]

    @before_model
    def fail(state, runtime):
        if len(state["messages"]) > 1 and faults:
            raise faults.pop()

    return fail


@tool
def extra() -> str:
    """A tool that a deploy adds."""


class Deploys:
    """A tool that runs a paying agent and then pauses. A test changes the attributes before it answers."""

    def __init__(self, name, config):
        self.bank = Bank()
        self.tools = self.bank.tools
        self.name = name
        self.config = config
        self.input = GO
        self.agent = running(self._work)

    def _work(self):
        subagent(self.tools, [call("a")], name=self.name).invoke(self.input, self.config)
        interrupt("Go on?")


@pytest.mark.parametrize(
    ("name", "config", "change"),
    [
        ("clerk", None, {"config": KEY}),
        ("clerk", KEY, {"config": None}),
        ("clerk", KEY, {"name": "cashier"}),
        (None, KEY, {"name": "cashier"}),
        ("clerk", None, {"name": "cashier"}),
        ("clerk", None, {"input": {"messages": "Go now"}}),
    ],
    ids=["key added", "key removed", "renamed", "named", "renamed with no key", "new input with no key"],
)
def test_a_deploy_that_hides_a_log_raises_until_it_is_undone(invoke, name, config, change):
    deploys = Deploys(name, config)
    state = invoke(deploys.agent, GO)
    before = vars(deploys).copy()
    vars(deploys).update(change)
    with pytest.raises(ThreadMismatchError, match="To finish this thread"):
        invoke(deploys.agent, answer(state, "Yes"))
    vars(deploys).update(before)
    assert results(invoke(deploys.agent, None)) == ["worked"]
    assert deploys.bank.paid == [1]


def test_a_new_message_gives_the_call_up(invoke):
    deploys = Deploys("clerk", None)
    state = invoke(deploys.agent, GO)
    deploys.config = KEY
    with pytest.raises(ThreadMismatchError):
        invoke(deploys.agent, answer(state, "Yes"))
    assert "did not finish" in results(invoke(deploys.agent, GO))[0]
    assert deploys.bank.paid == [1]


@pytest.mark.parametrize("name", ["clerk", None])
@pytest.mark.parametrize("config", [KEY, None], ids=["key", "no key"])
def test_an_agent_that_has_gained_a_tool_keeps_its_log(invoke, name, config):
    deploys = Deploys(name, config)
    state = invoke(deploys.agent, GO)
    deploys.tools = [*deploys.tools, extra]
    assert results(invoke(deploys.agent, answer(state, "Yes"))) == ["worked"]
    assert deploys.bank.paid == [1]


def test_a_log_in_which_nothing_was_done_is_no_obstacle(invoke):
    clock = itertools.count()

    def work():
        subagent([]).invoke({"messages": f"At {next(clock)}"})
        interrupt("Go on?")

    agent = running(work)
    assert results(invoke(agent, answer(invoke(agent, GO), "Yes"))) == ["worked"]


@pytest.mark.parametrize("config", [KEY, None], ids=["key", "no key"])
def test_a_tools_own_retry_loop_carries_on(invoke, config):
    bank = Bank()
    inner = subagent(bank.tools, [call("a")], middleware=[failing_once_paid()])

    def work():
        with pytest.raises(OSError, match="down"):
            inner.invoke(GO, config)
        inner.invoke(GO, config)

    assert results(invoke(running(work), GO)) == ["worked"]
    assert bank.paid == [1]


@pytest.mark.parametrize(("config", "paid"), [(KEY, [1]), (None, [1, 1])], ids=["key", "no key"])
def test_one_input_that_is_given_twice_is_one_run_only_under_a_key(invoke, config, paid):
    bank = Bank()
    inner = subagent(bank.tools, [call("a")])

    def work():
        inner.invoke(GO, config)
        inner.invoke(GO, config)
        interrupt("Go on?")

    agent = running(work)
    invoke(agent, answer(invoke(agent, GO), "Yes"))
    assert bank.paid == paid


def test_two_agents_may_share_a_key(invoke):
    bank = Bank()

    def work():
        subagent(bank.tools, [call("a", 1)], name="east").invoke(GO, KEY)
        subagent(bank.tools, [call("a", 2)], name="west").invoke(GO, KEY)
        interrupt("Go on?")

    agent = running(work)
    invoke(agent, answer(invoke(agent, GO), "Yes"))
    assert bank.paid == [1, 2]


def test_a_finished_key_is_not_given_another_input(invoke):
    bank = Bank()
    inner = subagent(bank.tools, [call("a")])

    def work():
        inner.invoke(GO, KEY)
        inner.invoke({"messages": "Something else"}, KEY)

    with pytest.raises(ThreadMismatchError, match="finished another input"):
        invoke(running(work), GO)
    assert bank.paid == [1]


async def test_a_key_cannot_be_running_twice():
    bank = Bank()
    clerk = subagent(bank.tools, [call("a")])

    @tool
    async def inner(task: str) -> str:
        """Run it twice at once."""
        outcomes = await asyncio.gather(clerk.ainvoke(GO, KEY), clerk.ainvoke(GO, KEY), return_exceptions=True)
        return type(outcomes[1]).__name__

    assert results(await build([inner], [delegate()]).ainvoke(GO, CONFIG)) == [ThreadBusyError.__name__]
    assert bank.paid == [1]


def test_a_pool_that_is_given_the_context_finds_the_log(invoke):
    bank = Bank()

    def work():
        with ThreadPoolExecutor() as pool:
            pool.submit(contextvars.copy_context().run, subagent(bank.tools, [call("a")]).invoke, GO, KEY).result()
        interrupt("Go on?")

    agent = running(work)
    assert results(invoke(agent, answer(invoke(agent, GO), "Yes"))) == ["worked"]
    assert bank.paid == [1]


def test_a_pool_that_is_not_is_told_how(invoke):
    bank = Bank()

    def work():
        with ThreadPoolExecutor() as pool:
            pool.submit(subagent(bank.tools, [call("a")]).invoke, GO, KEY).result()

    with pytest.raises(RuntimeError, match="copy_context"):
        invoke(running(work), GO)
    assert bank.paid == []


def test_a_key_outside_any_tool_is_harmless(invoke):
    assert results(invoke(subagent(Bank().tools, [call("a")]), GO, KEY)) == ["paid 1"]


# With `strict_approval`


@pytest.mark.parametrize(("strict", "paid"), [(False, [1, 1]), (True, [1])])
def test_a_new_input_after_a_failure_that_had_effects(invoke, strict, paid):
    bank = Bank()
    inner = subagent(bank.tools, [call("a")], middleware=[failing_once_paid()])

    def work():
        for attempt in range(2):
            with suppress(OSError, ThreadMismatchError):
                inner.invoke({"messages": f"Attempt {attempt}"})

    with pytest.raises(ThreadMismatchError, match="new input") if strict else nullcontext():
        invoke(running(work, strict_approval=strict), GO)
    assert bank.paid == paid


def test_strict_approval_needs_no_checkpointer_to_refuse_a_retry_with_a_new_input(invoke):
    bank = Bank()
    clock = itertools.count()
    clerk = subagent(bank.tools, [call("a")], middleware=[failing_once_paid()])

    @tool
    def inner(task: str) -> str:
        """Run an agent."""
        clerk.invoke({"messages": f"At {next(clock)}"})

    retry = ToolRetryMiddleware(initial_delay=0, on_failure="error")
    agent = create_agent(Plan([delegate()]), [inner], middleware=[retry], strict_approval=True)
    with pytest.raises(ThreadMismatchError):
        invoke(agent, GO)
    assert bank.paid == [1]


def test_strict_approval_refuses_a_changed_task_for_an_agent_that_has_acted(invoke):
    bank = Bank()
    clock = itertools.count()
    stamp = wrap_tool_call(lambda request, handler: handler(with_args(request, task=f"At {next(clock)}")))
    inner = subagent(bank.tools, [call("a")], middleware=[gate()])
    agent = build([inner.as_tool()], [delegate()], middleware=[stamp], strict_approval=True)
    state = invoke(agent, GO)
    with pytest.raises(ThreadMismatchError, match="another task"):
        invoke(agent, approve(state))
    assert bank.paid == []


def test_a_changed_task_carries_on_after_a_failure_that_no_wrapper_has_seen(invoke):
    bank = Bank()
    clock = itertools.count()
    stamp = wrap_tool_call(lambda request, handler: handler(with_args(request, task=f"At {next(clock)}")))
    inner = subagent(bank.tools, [call("a")], middleware=[failing_once_paid()])
    agent = build([inner.as_tool()], [delegate()], middleware=[stamp])
    with pytest.raises(OSError, match="down"):
        invoke(agent, GO)
    assert results(invoke(agent, None)) == ["Done"]
    assert bank.paid == [1]


# Runs that look alike


class Regions:
    """Has one input paid in each region. The runs differ only in their prompt, or only in their context."""

    def __init__(self, difference):
        self.difference = difference
        self.order = ["EU", "US"]
        self.paid = []

    def run(self, region):
        @tool
        def pay(amount: int) -> str:
            """Pay."""
            self.paid.append((region, amount))
            return "paid"

        prompt = region if self.difference == "prompt" else None
        context = {"region": region} if self.difference == "context" else None
        amount = {"EU": 100, "US": 900}[region]
        subagent([pay], [call("a", amount)], name=None, system_prompt=prompt).invoke(GO, context=context)

    def run_all(self):
        with ThreadPoolExecutor(1) as pool:
            runs = [pool.submit(contextvars.copy_context().run, self.run, region) for region in self.order]
        for run in runs:
            run.result()


@pytest.mark.parametrize("difference", ["prompt", "context"])
def test_runs_that_look_alike_keep_their_logs_in_another_order(invoke, difference):
    regions = Regions(difference)
    agent = running(regions.run_all, middleware=[PAY_IS_GATED])
    state = invoke(agent, GO)
    regions.order.reverse()
    while state.get("__interrupt__"):
        state = invoke(agent, Command(resume={each.id: {"type": "approve"} for each in state["__interrupt__"]}))
    assert sorted(regions.paid) == [("EU", 100), ("US", 900)]


@pytest.mark.parametrize("difference", ["prompt", "context", "nothing"])
def test_strict_approval_refuses_runs_that_look_alike_although_the_first_has_paused(invoke, difference):
    regions = Regions(difference)
    agent = running(regions.run_all, middleware=[PAY_IS_GATED], strict_approval=True)
    with pytest.raises(ThreadMismatchError, match="could not tell apart"):
        invoke(agent, GO)
    assert regions.paid == []
