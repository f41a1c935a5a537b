"""Approval holds whatever other middleware does."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from toolcall import AIMessage
from toolcall.agent import InMemorySaver, ResumeError
from toolcall.agent.middleware import (
    HumanInTheLoopMiddleware,
    after_model,
    before_agent,
    wrap_model_call,
    wrap_tool_call,
)

from ...kit import CONFIG, GO, Bank, asked, build, call, decide, gate, results
from ...wrappers import stubborn
from .support import edit, modes, shown

orders = pytest.mark.parametrize("order", [1, -1], ids=["gate first", "gate last"])


def rewriting(change):
    return wrap_tool_call(lambda request, handler: handler(request.override(tool_call=request.tool_call | change)))


@after_model(can_jump_to=["tools"])
def jump(state, runtime):
    if state["messages"][-1].tool_calls:
        return {"jump_to": "tools"}
    return None


@before_agent(can_jump_to=["tools"])
def plant(state, runtime):
    return {"messages": [AIMessage(tool_calls=[call("a")])], "jump_to": "tools"}


@modes
@orders
@pytest.mark.parametrize("decision", ["approve", "reject"])
@pytest.mark.parametrize(
    ("other", "made", "amount"),
    [
        (stubborn, call("a"), 1),
        (jump, call("a"), 1),
        (plant, call("a"), 1),
        (rewriting({"name": "pay"}), call("a", name="note"), 1),
        (rewriting({"name": "pay"}), call("a", name="unknown"), 1),
        (rewriting({"args": {"amount": 9}}), call("a", "bad"), 9),
    ],
    ids=["retry", "jump", "planted call", "rerouted", "unknown name mended", "arguments mended"],
)
def test_the_gate_holds(invoke, mode, order, decision, other, made, amount):
    bank = Bank()
    agent = build(bank.tools, [made], middleware=[gate(mode), other][::order])
    assert shown(invoke(agent, GO)) == [("pay", {"amount": amount})]
    assert bank.paid == []
    assert invoke(agent, decide(decision, "a"))["messages"][-1].text == "Done"
    expected = [amount] if decision == "approve" else []
    assert bank.paid == expected


@wrap_tool_call
def run_elsewhere(request, handler):
    return request.tool.invoke(request.tool_call, runtime=request.runtime)


@modes
@orders
@pytest.mark.parametrize(
    ("decision", "paid"), [(decide("approve", "a"), [1]), (edit("a", amount=5), [5]), (decide("reject", "a"), [])]
)
def test_a_wrapper_that_runs_the_call_itself_waits_for_the_decision(invoke, mode, order, decision, paid):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[gate(mode), run_elsewhere][::order])
    assert shown(invoke(agent, GO)) == [("pay", {"amount": 1})]
    assert bank.paid == []
    assert "__interrupt__" not in invoke(agent, decision)
    assert bank.paid == paid


@modes
def test_a_gated_call_that_is_sent_to_an_ungated_tool_is_still_reviewed(invoke, mode):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[rewriting({"name": "note"}), gate(mode)])
    assert shown(invoke(agent, GO)) == [("pay", {"amount": 1})]
    assert bank.paid == []
    assert results(invoke(agent, decide("approve", "a"))) == ["noted"]


@modes
def test_the_second_gate_sees_an_edit_from_the_first_before_any_wrapper_does(mode):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[run_elsewhere, gate(mode, "clerk"), gate(mode, "manager")])
    agent.invoke(GO, CONFIG)
    state = agent.invoke(edit("a", amount=900), CONFIG)
    seen = []
    while "__interrupt__" in state:
        seen += shown(state)
        state = agent.invoke(decide("approve", "a"), CONFIG)
    assert seen[-1] == ("pay", {"amount": 900})
    assert bank.paid == [900]


def test_the_gate_works_inside_a_wrapper_with_a_thread_pool(invoke):
    @wrap_tool_call
    def pooled(request, handler):
        with ThreadPoolExecutor() as pool:
            return pool.submit(handler, request).result(timeout=30)

    agent = build(Bank().tools, [call("a")], middleware=[gate(), pooled])
    invoke(agent, GO)
    assert results(invoke(agent, decide("approve", "a"))) == ["paid 1"]


@modes
@orders
def test_a_call_rewritten_after_it_was_approved_is_asked_about_again(mode, order):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[gate(mode), rewriting({"args": {"amount": 9}})][::order])
    agent.invoke(GO, CONFIG)
    assert shown(agent.invoke(decide("approve", "a"), CONFIG)) == [("pay", {"amount": 9})]
    assert bank.paid == []


@modes
def test_a_bad_call_goes_to_the_model_unless_a_wrapper_inside_the_gate_mends_it(invoke, mode):
    bank = Bank()
    mend = rewriting({"args": {"amount": 9}})
    mend.tool_layer = 2
    agent = build(bank.tools, [call("a", "<NUMBER>")], middleware=[gate(mode)])
    assert "not valid" in results(invoke(agent, GO))[0]
    agent = build(bank.tools, [call("a", "<NUMBER>")], middleware=[gate(mode), mend])
    assert shown(invoke(agent, GO)) == [("pay", {"amount": 9})]
    assert bank.paid == []
    assert results(invoke(agent, decide("approve", "a"))) == ["paid 9"]


@modes
@pytest.mark.parametrize(("last", "paid"), [("approve", [900]), ("reject", [])])
def test_an_edit_at_the_second_gate_goes_back_to_the_first(invoke, mode, last, paid):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[gate(mode, "manager"), gate(mode, "clerk")])
    first = asked(invoke(agent, GO))
    assert asked(invoke(agent, decide("approve", "a"))).id != first.id
    assert shown(invoke(agent, edit("a", amount=900))) == [("pay", {"amount": 900})]
    assert bank.paid == []
    assert "__interrupt__" not in invoke(agent, decide(last, "a"))
    assert bank.paid == paid


def test_a_tool_added_for_one_call_is_gated_checked_and_found_again(invoke):
    bank = Bank()
    saver = InMemorySaver()

    def agent():
        add = wrap_model_call(lambda request, handler: handler(request.override(tools=bank.tools)))
        review = HumanInTheLoopMiddleware({"pay": True}, dynamic_tools=["pay"])
        calls = [call("a"), call("bad", "x"), call("n", name="note")]
        return build([bank.note], calls, saver=saver, middleware=[add, review])

    assert shown(invoke(agent(), GO, CONFIG | {"max_concurrency": 1})) == [("pay", {"amount": 1})]
    with pytest.raises(ResumeError, match="edit is refused"):
        invoke(agent(), edit("a", amount="lots"))
    assert invoke(agent(), edit("a", amount=4))["messages"][-1].text == "Done"
    assert set(bank.paid) == {4, "note 1"}
