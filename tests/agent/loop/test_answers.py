"""Which question an answer is for, with and without `strict_approval`."""

import threading

import pytest

from toolcall import tool
from toolcall.agent import Command, InMemorySaver, ResumeError, interrupt
from toolcall.agent.middleware import before_agent, wrap_tool_call

from ..driving import PATIENCE
from ..kit import GO, Bank, Crash, answer, approve, asked, build, call, decide, delegate, gate, results, subagent

YES = {"type": "approve"}


@pytest.mark.parametrize("bare", [YES, [YES], {"decisions": [YES]}, YES | {"tool_call_id": "a"}], ids=str)
@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_only_strict_approval_refuses_an_answer_that_names_no_question(invoke, mode, bare):
    lenient = build(Bank().tools, [call("a")], middleware=[gate(mode)])
    invoke(lenient, GO)
    assert results(invoke(lenient, Command(resume=bare))) == ["paid 1"]

    strict = build(Bank().tools, [call("a")], middleware=[gate(mode)], strict_approval=True)
    state = invoke(strict, GO)
    with pytest.raises(ResumeError, match=asked(state).id):
        invoke(strict, Command(resume=bare))
    assert results(invoke(strict, answer(state, bare))) == ["paid 1"]


def test_a_strict_subagent_needs_the_id_under_a_lenient_parent(invoke):
    inner = subagent(Bank().tools, [call("a")], middleware=[gate()], strict_approval=True)
    agent = build([inner.as_tool()], [delegate()])
    invoke(agent, GO)
    with pytest.raises(ResumeError, match="strict_approval"):
        invoke(agent, decide("approve", "a"))


def test_an_answer_that_is_sent_twice_does_not_approve_an_equal_call(invoke):
    bank = Bank()
    agent = build(bank.tools, [call("a")], [call("a")], middleware=[gate()], strict_approval=True)
    approval = approve(invoke(agent, GO))
    invoke(agent, approval)
    with pytest.raises(ResumeError, match="not pending"):
        invoke(agent, approval)
    assert bank.paid == [1]


def test_nor_does_it_settle_a_doubt(invoke):
    bank = Bank(Crash)
    agent = build(bank.tools, [call("a")], middleware=[gate("per_call")], strict_approval=True)
    approval = approve(invoke(agent, GO))
    with pytest.raises(Crash):
        invoke(agent, approval)
    invoke(agent, None)
    with pytest.raises(ResumeError, match="not pending"):
        invoke(agent, approval)
    assert bank.paid == [1]


def test_two_agents_that_wait_on_one_call_id_are_told_apart_by_the_question(invoke):
    banks = {"east": Bank(), "west": Bank()}
    # An agent that starts after the other has asked would give its call another id.
    barrier = threading.Barrier(2, timeout=PATIENCE)

    @before_agent
    def start_together(state, runtime):
        barrier.wait()

    tools = [
        subagent(bank.tools, [call("a")], name=name, middleware=[start_together]).as_tool()
        for name, bank in banks.items()
    ]
    agent = build(tools, [delegate("east", "e"), delegate("west", "w")], middleware=[gate()])
    first, _ = invoke(agent, GO)["__interrupt__"]
    with pytest.raises(ResumeError, match="Several agents"):
        invoke(agent, decide("approve", "a"))
    invoke(agent, Command(resume={first.id: YES}))
    assert sorted(bank.paid for bank in banks.values()) == [[], [1]]


def quoting(*prices):
    prices = iter(prices)

    @tool
    def pay(amount: int) -> str:
        """Ask, and pay."""
        price = next(prices)
        return f"{interrupt({'price': price})} to {price}"

    return pay


def test_with_strict_approval_an_answer_holds_only_for_the_value_that_was_shown(invoke):
    agent = build([quoting(5, 6, 6)], [call("a")], strict_approval=True)
    state = invoke(agent, answer(invoke(agent, GO), "yes"))
    assert asked(state).value == {"price": 6}
    assert results(invoke(agent, answer(state, "no"))) == ["no to 6"]


def test_a_parents_strict_approval_holds_in_its_subagent(invoke):
    agent = build([subagent([quoting(5, 6)], [call("a")]).as_tool()], [delegate()], strict_approval=True)
    assert asked(invoke(agent, answer(invoke(agent, GO), "yes"))).value == {"price": 6}


def test_without_it_the_value_may_change(invoke):
    agent = build([quoting(5, 6)], [call("a")])
    assert results(invoke(agent, answer(invoke(agent, GO), "yes"))) == ["yes to 6"]


def test_a_deploy_that_reorders_wrappers_gives_neither_the_others_answer(invoke):
    heard = {}

    def asking(name):
        @wrap_tool_call(name=name)
        def ask(request, handler):
            heard[name] = interrupt(name)
            return handler(request)

        return ask

    saver = InMemorySaver()
    wrappers = [asking("legal"), asking("risk")]
    state = invoke(build(Bank().tools, [call("a")], saver=saver, middleware=wrappers), GO)
    reordered = build(Bank().tools, [call("a")], saver=saver, middleware=wrappers[::-1])
    for _ in range(3):
        state = invoke(reordered, answer(state, f"for {asked(state).value}"))
    assert heard == {"legal": "for legal", "risk": "for risk"}
    assert results(state) == ["paid 1"]
