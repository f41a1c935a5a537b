"""Under `strict_approval`, what a sub-agent has done for a call is never forgotten while the call is open."""

import asyncio
import itertools
import threading
from contextlib import suppress

import pytest

from toolcall import AIMessage, ProviderError, RemoveMessage, tool
from toolcall.agent import Command, ThreadBusyError, ThreadMismatchError, create_agent, interrupt
from toolcall.agent.middleware import ModelCallLimitMiddleware, ToolRetryMiddleware, before_model, wrap_tool_call
from toolcall.testing import ScriptedModel
from toolcall.tools import ToolException

from ..driving import PATIENCE
from ..kit import CONFIG, GO, Bank, Crash, Plan, answer, approve, asked, build, call, delegate, gate, results, subagent
from ..wrappers import apologising, falling_back_to, with_args


def hosting(work, **settings):
    @tool(**settings)
    def inner(task: str) -> str:
        """Do the work."""
        work(task)
        return "worked"

    return inner


def failing(times, after_messages=0):
    faults = [OSError("down") for _ in range(times)]

    @before_model
    def fail(state, runtime):
        if len(state["messages"]) > after_messages and faults:
            raise faults.pop()

    return fail


def strict(tool, *middleware):
    return build([tool], [delegate()], middleware=middleware, strict_approval=True)


def with_fallbacks(agents, inputs):
    def work(task):
        for agent, text in zip(agents, inputs, strict=True):
            with suppress(OSError):
                return agent.invoke({"messages": text}, {"run_key": agent.name})
        raise OSError("All are down.")

    return hosting(work)


@pytest.mark.parametrize("inputs", [["Pay"] * 3, ["Pay", "Please pay", "Pay now"]], ids=["same", "reworded"])
def test_a_tool_falls_back_again_after_its_fallback_has_paused(invoke, inputs):
    bank = Bank()
    steps = [call("a", name="note")], [call("b")]
    agents = [subagent(bank.tools, *steps, name=name, middleware=[failing(1)]) for name in ("first", "second")]
    agents.append(subagent(bank.tools, *steps, name="third", middleware=[gate()]))
    agent = strict(with_fallbacks(agents, inputs))

    assert results(invoke(agent, approve(invoke(agent, GO)))) == ["worked"]
    assert bank.paid == ["note 1", 1]


@pytest.mark.parametrize("inputs", [["Pay", "Pay"], ["Pay", "Please pay"]], ids=["same", "reworded"])
def test_a_retry_carries_on_with_the_fallback_that_has_acted(invoke, inputs):
    bank = Bank()
    first = subagent(bank.tools, [call("a")], name="first", middleware=[failing(1)])
    second = subagent(bank.tools, [call("a")], name="second", middleware=[failing(1, after_messages=1)])
    agent = strict(with_fallbacks([first, second], inputs), ToolRetryMiddleware(initial_delay=0))

    assert results(invoke(agent, GO)) == ["worked"]
    assert bank.paid == [1]


def test_a_batchs_failed_run_is_tried_again_on_a_persons_word(invoke):
    bank = Bank()
    clerk = subagent(bank.tools, [call("a")], middleware=[failing(1)])

    def work(task):
        errors = []
        for number in range(2):
            try:
                clerk.invoke({"messages": f"Order {number}"}, {"run_key": number})
            except OSError as error:
                errors.append(error)
        if errors:
            raise ExceptionGroup("Some failed.", errors)

    agent = strict(hosting(work), ToolRetryMiddleware(initial_delay=0))
    state = invoke(agent, GO)
    assert asked(state).value["type"] == "tool_in_doubt"
    assert bank.paid == [1]
    assert results(invoke(agent, approve(state))) == ["worked"]
    assert bank.paid == [1, 1]


@pytest.mark.parametrize("ending", ["pause", "own error", "first error"])
def test_a_fallback_that_looks_like_a_batch_does_not_go_back_to_its_first_run(invoke, ending):
    bank = Bank()
    outages = [failing(1)]
    if ending == "first error":
        outages.append(failing(1, after_messages=1))
        outages[-1].name = "after paying"
    clerk = subagent(bank.tools, [call("a")], middleware=outages)
    own_errors = [KeyError()] if ending == "own error" else []

    def work(task):
        try:
            clerk.invoke({"messages": "Pay"}, {"run_key": "primary"})
        except OSError as first_error:
            try:
                clerk.invoke({"messages": "The first way is down. Pay"}, {"run_key": "backup"})
            except OSError:
                raise first_error from None
        if own_errors:
            raise own_errors.pop()
        if ending == "pause":
            interrupt("Send a receipt?")

    agent = strict(hosting(work), ToolRetryMiddleware(initial_delay=0))
    state = invoke(agent, GO)
    if ending == "pause":
        state = invoke(agent, Command(resume={state["__interrupt__"][0].id: "yes"}))
    assert results(state) == ["worked"]
    assert bank.paid == [1]


def test_an_agent_that_has_recovered_is_not_failed_again_for_one_that_runs_after_it(invoke):
    bank = Bank()
    first = subagent(bank.tools, [call("a", 1)], name="first", middleware=[failing(1)])
    second = subagent(bank.tools, [call("a", 2)], name="second", middleware=[failing(1)])
    last = subagent(bank.tools, [call("a", 3)], name="last", middleware=[gate()])

    def work(task):
        try:
            first.invoke(GO, {"run_key": "first"})
        except OSError:
            second.invoke(GO, {"run_key": "second"})
        last.invoke({"messages": "Then"}, {"run_key": "last"})

    agent = strict(hosting(work), ToolRetryMiddleware(initial_delay=0))
    assert results(invoke(agent, approve(invoke(agent, GO)))) == ["worked"]
    assert bank.paid == [1, 3]


def test_a_failure_in_an_earlier_attempt_counts_too(invoke):
    bank = Bank()
    steps = [call("a", name="note")], [call("b")]
    first = subagent(bank.tools, *steps, name="first", middleware=[failing(1)])
    second = subagent(bank.tools, *steps, name="second", middleware=[gate()])
    choices = iter([first, second, first])  # As a circuit breaker opens and closes.
    agent = strict(hosting(lambda task: next(choices).invoke(GO, {"run_key": "job"})))

    with pytest.raises(OSError, match="down"):
        invoke(agent, GO)
    assert asked(invoke(agent, approve(invoke(agent, None)))).value["skipped_agents"] == ["second"]
    assert bank.paid == ["note 1"]


def test_a_provider_error_that_is_raised_again_can_be_judged_by_a_retry(invoke):
    bank = Bank()
    first = create_agent(ScriptedModel([ProviderError("Overloaded")]), bank.tools, name="first")
    second = subagent(bank.tools, [call("a")], name="second", middleware=[failing(1, after_messages=1)])
    choices = iter([first, second, first, second])
    retry = ToolRetryMiddleware(max_retries=3, initial_delay=0)
    agent = strict(hosting(lambda task: next(choices).invoke(GO, {"run_key": "job"})), retry)
    assert results(invoke(agent, GO)) == ["worked"]
    assert bank.paid == [1]


def test_a_fallback_to_the_same_agent_with_another_input_is_taken_again(invoke):
    bank = Bank()
    clerk = subagent(bank.tools, [call("a", name="note")], [call("b")], middleware=[failing(1), gate()])

    def work(task):
        try:
            clerk.invoke({"messages": "A long task"})
        except OSError:
            clerk.invoke({"messages": "A short one"})

    agent = strict(hosting(work))
    assert results(invoke(agent, approve(invoke(agent, GO)))) == ["worked"]
    assert bank.paid == ["note 1", 1]


def test_a_chain_of_fallbacks_does_not_start_again_past_one_that_has_acted(invoke):
    bank = Bank()
    faults = {"inner": failing(1), "second": failing(1, after_messages=1), "third": failing(1)}
    chain = [subagent(bank.tools, [call("a")], name=name, middleware=[faults[name]]).as_tool() for name in faults]

    @wrap_tool_call
    def fall_back(request, handler):
        for each in chain:
            with suppress(OSError):
                return handler(request.override(tool=each))
        raise OSError("All are down.")

    agent = strict(chain[0], fall_back)
    with pytest.raises(OSError, match="All are down"):
        invoke(agent, GO)
    assert asked(invoke(agent, None)).value["type"] == "tool_in_doubt"
    assert bank.paid == [1]


def test_an_agent_that_crashed_does_not_take_back_a_job_that_another_has_begun():
    bank = Bank()

    @before_model
    def crash(state, runtime):
        if not bank.paid:
            raise Crash

    steps = [call("a", name="note")], [call("b")]
    first = subagent(bank.tools, *steps, name="first", middleware=[crash])
    second = subagent(bank.tools, *steps, name="second", middleware=[gate()])
    choices = iter([first, second, first])
    agent = strict(hosting(lambda task: next(choices).invoke(GO, {"run_key": "job"})))

    with pytest.raises(Crash):
        agent.invoke(GO, CONFIG)
    state = agent.invoke(approve(agent.invoke(None, CONFIG)), CONFIG)
    assert asked(agent.invoke(approve(state), CONFIG)).value["skipped_agents"] == ["second"]
    assert bank.paid == ["note 1"]


@pytest.mark.parametrize("way_out", ["raises", "returns"])
def test_the_model_hears_of_an_agent_that_its_tool_did_not_come_back_to(invoke, way_out):
    bank = Bank()
    clerk = subagent(bank.tools, [call("a", name="note")], [call("b")], middleware=[gate()])

    def work(task):
        if not bank.paid:
            clerk.invoke(GO)
        elif way_out == "raises":
            raise OSError("A look-up failed.")

    agent = strict(hosting(work), apologising)
    (text,) = results(invoke(agent, approve(invoke(agent, GO))))
    assert "its agent ran: note" in text


def test_the_model_hears_of_a_finished_agent_that_its_tool_did_not_come_back_to(invoke):
    bank = Bank()

    def work(task):
        if not bank.paid:
            subagent(bank.tools, [call("a")]).invoke(GO)
            interrupt("Go on?")

    agent = strict(hosting(work))
    (text,) = results(invoke(agent, answer(invoke(agent, GO), "Yes")))
    assert "its agent ran: pay" in text


def test_a_handled_error_does_not_hide_what_the_agent_did(invoke):
    bank = Bank(ToolException("No mail."))
    (text,) = results(invoke(strict(subagent(bank.tools, [call("a")]).as_tool(handle_tool_error=True)), GO))
    assert text.startswith("No mail.")
    assert "its agent ran: pay" in text


@pytest.mark.parametrize(("limit", "is_reported"), [(1, True), (2, False)])
def test_the_model_hears_what_an_agent_ran_if_a_limit_has_the_last_word(invoke, limit, is_reported):
    bank = Bank()
    clerk = subagent(bank.tools, [call("a")], middleware=[ModelCallLimitMiddleware(run_limit=limit)])
    (text,) = results(invoke(strict(clerk.as_tool()), GO))
    assert ("its agent ran: pay" in text) == is_reported


def test_a_key_that_has_acted_is_not_given_to_an_agent_with_other_tools(invoke):
    bank = Bank()
    first = subagent([bank.pay], [call("a")], name="first", middleware=[gate()])
    second = subagent([bank.note], [call("a", name="note")], name="second")
    choices = iter([first, second])
    agent = strict(hosting(lambda task: next(choices).invoke(GO, {"run_key": "job"})))
    with pytest.raises(ThreadMismatchError, match="on which another has acted"):
        invoke(agent, approve(invoke(agent, GO)))
    assert bank.paid == []


async def test_a_stream_that_is_left_unread_counts_as_a_failure():
    bank = Bank()
    steps = [call("a", name="note")], [call("b")]
    first = subagent(bank.tools, *steps, name="first")
    second = subagent(bank.tools, *steps, name="second", middleware=[gate()])

    @tool
    async def inner(task: str) -> str:
        """Do the work."""
        updates = first.astream(GO)
        try:
            async for _ in updates:
                if not bank.paid:
                    raise TimeoutError
        except TimeoutError:
            await second.ainvoke(GO)
        return "worked"

    agent = strict(inner)
    await agent.ainvoke(approve(await agent.ainvoke(GO, CONFIG)), CONFIG)
    assert bank.paid == ["note 1", 1]


def test_a_stream_that_is_read_on_after_another_run_has_not_failed(invoke):
    bank = Bank()
    first = subagent(bank.tools, [call("a", 1)], name="first")
    second = subagent(bank.tools, [call("a", 2)], name="second")

    def work(task):
        updates = first.stream(GO)
        next(updates, None)
        second.invoke({"messages": "Meanwhile"})
        list(updates)
        interrupt("Go on?")

    agent = strict(hosting(work))
    assert results(invoke(agent, answer(invoke(agent, GO), "Yes"))) == ["worked"]
    assert sorted(bank.paid) == [1, 2]


async def read_stream(agent, *args):
    async for _ in agent.astream(*args):
        pass


@pytest.mark.parametrize("start", [lambda agent, *args: agent.ainvoke(*args), read_stream], ids=["invoke", "stream"])
async def test_a_cancellation_that_is_not_awaited_counts_as_a_failure(start):
    bank = Bank()
    has_stalled = asyncio.Event()

    @before_model
    async def stall(state, runtime):
        if not bank.paid:
            has_stalled.set()
            await asyncio.Future()

    steps = [call("a", name="note")], [call("b")]
    first = subagent(bank.tools, *steps, name="first", middleware=[stall])
    second = subagent(bank.tools, *steps, name="second", middleware=[gate()])

    @tool
    async def inner(task: str) -> str:
        """Do the work."""
        has_stalled.clear()
        run = asyncio.ensure_future(start(first, GO, {"run_key": "first"}))
        run.add_done_callback(lambda _: has_stalled.set())
        await has_stalled.wait()
        if run.cancel() or run.exception():
            await second.ainvoke(GO, {"run_key": "second"})
        return "worked"

    agent = strict(inner)
    await agent.ainvoke(approve(await agent.ainvoke(GO, CONFIG)), CONFIG)
    assert bank.paid == ["note 1", 1]


async def test_a_tool_falls_back_again_after_a_deadline():
    bank = Bank()
    deadlines = []

    @before_model
    async def stall(state, runtime):
        if not bank.paid:
            deadlines[-1].reschedule(0)
            await asyncio.Future()

    steps = [call("a", name="note")], [call("b")]
    first = subagent(bank.tools, *steps, name="first", middleware=[stall])
    second = subagent(bank.tools, *steps, name="second", middleware=[gate()])

    @tool
    async def inner(task: str) -> str:
        """Do the work."""
        try:
            async with asyncio.timeout(None) as deadline:
                deadlines.append(deadline)
                await first.ainvoke(GO, {"run_key": "first"})
        except TimeoutError:
            await second.ainvoke(GO, {"run_key": "second"})
        return "worked"

    agent = strict(inner)
    await agent.ainvoke(approve(await agent.ainvoke(GO, CONFIG)), CONFIG)
    assert bank.paid == ["note 1", 1]


@pytest.mark.parametrize("catches", [False, True])
def test_a_tool_cannot_give_a_key_that_is_begun_to_another_agent(invoke, catches):
    bank = Bank()
    first = subagent(bank.tools, [call("a", name="note")], [call("b")], name="first", middleware=[gate()])
    second = subagent([bank.note], [call("a", name="note")], name="second")

    def work(task):
        if not bank.paid:
            first.invoke(GO, {"run_key": "job"})
        with suppress(Exception if catches else ()):
            second.invoke(GO, {"run_key": "job"})
        with suppress(Exception):
            second.invoke({"messages": "Try this way"}, {"run_key": "third"})

    agent = strict(hosting(work))
    with pytest.raises(ThreadMismatchError, match="on which another has acted"):
        invoke(agent, approve(invoke(agent, GO)))
    assert bank.paid == ["note 1"]


def test_a_retry_does_not_go_back_past_a_fallback_that_has_acted(invoke):
    bank = Bank()
    first = subagent(bank.tools, [call("a")], middleware=[failing(1)])
    backup = subagent(bank.tools, [call("a")], name="backup", middleware=[failing(1, after_messages=1)]).as_tool()

    state = invoke(strict(first.as_tool(), ToolRetryMiddleware(initial_delay=0), falling_back_to(backup)), GO)
    assert asked(state).value["name"] == "backup"
    assert bank.paid == [1]


@pytest.mark.parametrize(("is_strict", "expected"), [(False, [1, 1]), (True, [1])])
def test_a_part_that_is_retried_after_another_has_returned_is_not_paid_twice(invoke, is_strict, expected):
    bank = Bank()
    clerk = subagent(bank.tools, [call("a")], middleware=[failing(1, after_messages=1)])

    @wrap_tool_call
    def retry_at_the_end(request, handler):
        with suppress(OSError):
            handler(with_args(request, task="A"))
        handler(with_args(request, task="B"))
        return handler(with_args(request, task="A"))

    host = hosting(lambda task: clerk.invoke({"messages": task}, {"run_key": task}))
    state = invoke(build([host], [delegate()], middleware=[retry_at_the_end], strict_approval=is_strict), GO)
    # A strict run cannot know that B is not A in other words.
    assert ("__interrupt__" in state) == is_strict
    assert bank.paid == expected


def test_an_idempotent_tool_is_asked_about_if_its_agent_would_start_afresh(invoke):
    bank = Bank()
    clock = itertools.count()

    @wrap_tool_call
    def stamp_and_ask(request, handler):
        result = handler(with_args(request, task=f"At {next(clock)}"))
        interrupt("Seen?")
        return result

    clerk = subagent(bank.tools, [call("a")])
    agent = strict(hosting(lambda task: clerk.invoke(GO, {"run_key": "rent"}), idempotent=True), stamp_and_ask)
    state = invoke(agent, answer(invoke(agent, GO), "Yes"))
    assert asked(state).value["type"] == "tool_in_doubt"
    assert bank.paid == [1]


def test_a_run_that_has_timed_out_with_no_checkpointer_does_not_start_afresh():
    bank = Bank()
    has_paid = threading.Event()
    may_go_on = threading.Event()

    @before_model
    def stall(state, runtime):
        if bank.paid:
            has_paid.set()
            may_go_on.wait(PATIENCE)

    @wrap_tool_call
    def retry_once_paid(request, handler):
        while not has_paid.is_set():
            with suppress(TimeoutError):
                handler(request)
        return handler(request)

    clerk = subagent(bank.tools, [call("a")], middleware=[stall])
    inner = hosting(lambda task: clerk.invoke(GO), idempotent=True, timeout=1)
    agent = create_agent(Plan([delegate()]), [inner], middleware=[retry_once_paid], strict_approval=True)
    with pytest.raises(ThreadBusyError, match="still going"):
        agent.invoke(GO)
    may_go_on.set()
    assert bank.paid == [1]


@pytest.mark.parametrize("way", ["update_state", "Command"])
def test_an_edit_cannot_give_a_started_call_a_new_id(invoke, way):
    bank = Bank()
    agent = strict(subagent(bank.tools, [call("a", name="note")], [call("b")]).as_tool(), gate())
    state = invoke(agent, GO)
    update = {"messages": [AIMessage(id=state["messages"][-1].id, tool_calls=[delegate(id="new", task="Pay now")])]}

    with pytest.raises(ValueError, match="keep its id"):
        if way == "update_state":
            agent.update_state(CONFIG, update)
        else:
            invoke(agent, Command(update=update))
    invoke(agent, approve(state))
    assert bank.paid == ["note 1", 1]


def test_the_model_hears_of_a_started_call_that_an_edit_removes(invoke):
    bank = Bank()
    agent = strict(subagent(bank.tools, [call("a", name="note")], [call("b")]).as_tool(), gate())
    reply = invoke(agent, GO)["messages"][-1]
    agent.update_state(CONFIG, {"messages": [RemoveMessage(reply.id)]})

    _, note = agent.get_state(CONFIG).values["messages"]
    assert "call to inner did not finish" in note.text
    assert "may have taken effect" in note.text


async def test_a_run_that_starts_after_its_tool_has_returned_is_still_gated():
    bank = Bank()
    has_returned = asyncio.Event()
    late_runs = []

    async def run_late():
        await has_returned.wait()
        await subagent(bank.tools, [call("a", name="note")], [call("b")]).ainvoke(GO)

    @tool
    async def inner(task: str) -> str:
        """Leave a task behind."""
        late_runs.append(asyncio.ensure_future(run_late()))
        return "started"

    agent = build([inner, bank.pay], [delegate()], middleware=[gate()], strict_approval=True)
    await agent.ainvoke(GO, CONFIG)
    has_returned.set()
    with pytest.raises(RuntimeError):
        await late_runs[0]
    assert bank.paid == ["note 1"]
