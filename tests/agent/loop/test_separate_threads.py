"""An agent with a checkpointer of its own, which another agent's tool or hook runs."""

import itertools
from contextlib import nullcontext, suppress
from functools import partial

import pytest

from toolcall import HumanMessage, tool
from toolcall.agent import Command, ThreadBusyError, ThreadMismatchError, interrupt
from toolcall.agent.middleware import ToolRetryMiddleware, before_agent, wrap_tool_call

from ..kit import GO, Bank, answer, approve, asked, build, call, delegate, gate, results, subagent

OWN = {"configurable": {"thread_id": "own"}}
PLACES = ["tool", "wrapper", "hook"]


def parent(work, place="tool", middleware=(), strict=True):
    @tool
    def inner(task: str) -> str:
        """Work."""
        if place == "tool":
            work()
        return "worked"

    @wrap_tool_call
    def wrapper(request, handler):
        if place == "wrapper":
            work()
        return handler(request)

    @before_agent
    def hook(state, runtime):
        if place == "hook":
            work()

    return build([inner, Bank().pay], [delegate()], middleware=[*middleware, wrapper, hook], strict_approval=strict)


def inputs_of(agent):
    return [message.text for message in agent.get_state(OWN).values["messages"] if isinstance(message, HumanMessage)]


@pytest.mark.parametrize("place", PLACES)
def test_the_parents_gate_asks_and_the_question_can_be_passed_on(invoke, place):
    bank = Bank()
    child = build(bank.tools, [call("a")])

    def work():
        question = asked(child.invoke(GO, OWN))
        child.invoke(Command(resume={question.id: interrupt(question.value)}), OWN)

    agent = parent(work, place, [gate()])
    state = invoke(agent, GO)
    assert asked(state).value["action_requests"][0]["name"] == "pay"
    assert bank.paid == []
    assert results(invoke(agent, approve(state))) == ["worked"]
    assert bank.paid == [1]
    assert inputs_of(child) == ["Go"]


def test_without_strict_approval_it_is_independent(invoke):
    bank = Bank()
    child = build(bank.tools, [call("a")])

    def work():
        child.invoke(GO, OWN)
        interrupt("Go on?")

    agent = parent(work, middleware=[gate()], strict=False)
    invoke(agent, answer(invoke(agent, GO), "Yes"))
    assert bank.paid == [1]
    assert inputs_of(child) == ["Go", "Go"]


def test_a_lax_gate_of_the_same_name_does_not_speak_for_the_parents(invoke):
    bank = Bank()
    child = build(bank.tools, [call("a")], middleware=[gate(when=lambda request: False)])
    invoke(parent(lambda: child.invoke(GO, OWN), middleware=[gate(when=lambda request: True)]), GO)
    assert bank.paid == []
    assert child.get_state(OWN).interrupts


def test_its_subagents_are_gated(invoke):
    bank = Bank()
    child = build([subagent(bank.tools, [call("a")]).as_tool()], [delegate()])
    invoke(parent(lambda: child.invoke(GO, OWN), middleware=[gate()]), GO)
    assert bank.paid == []
    assert child.get_state(OWN).interrupts


def test_its_hooks_cannot_invoke_a_gated_tool(invoke):
    bank = Bank()
    child = build([], middleware=[before_agent(lambda state, runtime: bank.pay.invoke({"amount": 1}))])
    with pytest.raises(RuntimeError, match="needs approval"):
        invoke(parent(lambda: child.invoke(GO, OWN), middleware=[gate()]), GO)
    assert bank.paid == []


@pytest.mark.parametrize("place", PLACES)
def test_code_that_starts_again_gets_the_first_result(invoke, place):
    bank = Bank()
    child = build(bank.tools, [call("a")])
    seen = []

    def work():
        seen.append(results(child.invoke(GO, OWN)))
        interrupt("Go on?")
        child.invoke({"messages": "Thanks"}, OWN)

    agent = parent(work, place)
    invoke(agent, answer(invoke(agent, GO), "Yes"))
    assert seen == [["paid 1"], ["paid 1"]]
    assert inputs_of(child) == ["Go", "Thanks"]


def test_a_tool_may_send_one_input_twice(invoke):
    child = build([])
    invoke(parent(lambda: [child.invoke(GO, OWN) for _ in range(2)]), GO)
    assert inputs_of(child) == ["Go", "Go"]


@pytest.mark.parametrize("place", ["tool", "wrapper"])
def test_a_retry_does_not_send_it_again(invoke, place):
    child = build([])

    def work():
        child.invoke(GO, OWN)
        raise ConnectionError

    agent = parent(work, place, [ToolRetryMiddleware(max_retries=1, initial_delay=0)])
    with pytest.raises(ThreadMismatchError, match="already sent") if place == "wrapper" else nullcontext():
        invoke(agent, GO)
    assert inputs_of(child) == ["Go"]


@pytest.mark.parametrize("change", ["input", "thread", "saver", "moved on"])
def test_a_delivery_that_cannot_be_matched_raises_even_if_the_tool_catches_it(invoke, change):
    bank = Bank()
    child = build(bank.tools, [call("a")])
    numbers = itertools.count()

    def work():
        number = next(numbers)
        receiver = build(bank.tools, [call("a")]) if change == "saver" else child
        input = {"messages": f"Go {number}"} if change == "input" else GO
        config = {"configurable": {"thread_id": number}} if change == "thread" else OWN
        with suppress(ThreadMismatchError):
            receiver.invoke(input, config)
        interrupt("Go on?")

    agent = parent(work)
    state = invoke(agent, GO)
    if change == "moved on":
        child.invoke({"messages": "Something else"}, OWN)
    with pytest.raises(ThreadMismatchError, match="has started again"):
        invoke(agent, answer(state, "Yes"))
    assert bank.paid == [1]


def test_a_wrapper_that_has_invoked_a_tool_still_passes_its_gates_on(invoke):
    bank = Bank()

    @wrap_tool_call
    def wrapper(request, handler):
        result = request.tool.invoke(request.tool_call)
        subagent(bank.tools, [call("b")]).invoke(GO)
        return result

    with pytest.raises(RuntimeError, match="could never be resumed"):
        invoke(build(bank.tools, [call("a", name="note")], middleware=[gate(), wrapper]), GO)
    assert bank.paid == ["note 1"]


def test_a_run_under_borrowed_gates_cannot_be_resumed_without_them(invoke):
    bank = Bank()
    child = build(bank.tools, [call("a", 5)], [call("b", 99000)])
    states = []
    invoke(parent(lambda: states.append(child.invoke(GO, OWN)), middleware=[gate()]), GO)

    for carrying_on in (approve(states[0]), None):
        with pytest.raises(ThreadMismatchError, match="began inside another agent"):
            child.invoke(carrying_on, OWN)
    assert bank.paid == []
    assert child.get_state(OWN).interrupts


def test_a_new_message_frees_a_thread_from_the_gates_that_it_had_borrowed(invoke):
    bank = Bank(ValueError("Declined."))
    child = build(bank.tools, [call("a", 5)], [call("b", 7)])
    invoke(parent(lambda: child.invoke(GO, OWN), middleware=[gate()]), GO)

    with pytest.raises(ValueError, match="Declined"):
        child.invoke(GO, OWN)
    child.invoke(None, OWN)
    assert bank.paid == [7, 7]


@pytest.mark.parametrize("separate", [["first"], ["second"], ["first", "second"]], ids=str)
def test_a_tool_falls_back_again_although_an_agent_has_its_own_thread(invoke, separate):
    bank = Bank()
    outages = [OSError("down")]

    @before_agent
    def down_once(state, runtime):
        if outages:
            raise outages.pop()

    def run(name, middleware):
        if name in separate:
            return partial(build(bank.tools, [call("a")], name=name, middleware=middleware).invoke, GO, OWN)
        return partial(subagent(bank.tools, [call("a")], name=name, middleware=middleware).invoke, GO)

    first = run("first", [down_once])
    second = run("second", [])

    def work():
        try:
            first()
        except OSError:
            second()
        interrupt("Send a receipt?")

    agent = parent(work)
    assert results(invoke(agent, answer(invoke(agent, GO), "yes"))) == ["worked"]
    assert bank.paid == [1]


@pytest.mark.parametrize("separate_first", [True, False])
def test_a_switch_between_a_subagent_and_a_separate_thread_is_asked_about(invoke, separate_first):
    bank = Bank()
    runs = [
        partial(build(bank.tools, [call("a")], name="own").invoke, GO, OWN),
        partial(subagent(bank.tools, [call("a")]).invoke, GO),
    ]
    choices = iter(runs if separate_first else reversed(runs))

    def work():
        next(choices)()
        interrupt("Send a receipt?")

    agent = parent(work)
    assert asked(invoke(agent, answer(invoke(agent, GO), "yes"))).value["type"] == "tool_in_doubt"
    assert bank.paid == [1]


def test_a_stream_that_was_left_for_a_fallback_does_not_carry_on(invoke):
    bank = Bank()
    first = build(bank.tools, [call("a", 1)], name="first")
    second = subagent(bank.tools, [call("a", 2)], name="second")
    streams = []

    def work():
        with suppress(TimeoutError):
            streams.append(first.stream(GO, OWN))
            next(streams[-1])
        second.invoke(GO)
        streams[0].close()
        interrupt("Send a receipt?")

    agent = parent(work)
    assert results(invoke(agent, answer(invoke(agent, GO), "yes"))) == ["worked"]
    assert bank.paid == [2]


@pytest.mark.parametrize("outage_at", [0, 1], ids=["first start", "restart"])
def test_a_thread_that_cannot_be_opened_again_is_not_replaced_unasked(invoke, monkeypatch, outage_at):
    bank = Bank()
    first = build(bank.tools, [call("a", 1)], name="first")
    second = subagent(bank.tools, [call("a", 2)], name="second")
    starts = itertools.count()

    def refuse(*arguments):
        raise ThreadBusyError

    def work():
        if next(starts) == outage_at:
            monkeypatch.setattr(first._runner.threads, "held", refuse)
        for _ in range(2):
            with suppress(ThreadBusyError):
                first.invoke(GO, OWN)
                break
        else:
            second.invoke(GO)
        interrupt("Send a receipt?")

    agent = parent(work)
    state = invoke(agent, answer(invoke(agent, GO), "yes"))
    skipped = [question.value["skipped_agents"] for question in state.get("__interrupt__", [])]
    assert skipped == ([["first"]] if outage_at else [])
    assert bank.paid == ([1] if outage_at else [2])
