import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import Field

from toolcall import AIMessage, ToolMessage, tool
from toolcall.agent import Command, InMemorySaver, ResumeError, create_agent
from toolcall.agent.middleware import (
    HumanInTheLoopMiddleware,
    after_model,
    before_agent,
    wrap_model_call,
    wrap_tool_call,
)

from .kit import CONFIG, GO, Bank, Plan, asked, build, call, decide, gate, results

modes = pytest.mark.parametrize("mode", ["batched", "per_call"])
orders = pytest.mark.parametrize("order", [1, -1], ids=["gate first", "gate last"])


def shown(state):
    value = asked(state).value
    return [(action["name"], action["args"]) for action in value.get("action_requests", [value])]


def edit(call_id, name="pay", **args):
    return decide("edit", call_id, edited_action={"name": name, "args": args})


def rewriting(change):
    return wrap_tool_call(lambda request, handler: handler(request.override(tool_call=request.tool_call | change)))


def test_a_batch_holds_every_call_and_takes_all_four_decisions(run):
    bank = Bank()
    calls = [call("n", name="note"), *(call(id, amount) for amount, id in enumerate("abcd", 1))]
    agent = build(bank.tools, calls, middleware=[gate(description="Sure?")])
    value = asked(run(agent, GO)).value
    assert value["action_requests"][0] == {"name": "pay", "args": {"amount": 1}, "description": "Sure?"}
    assert value["review_configs"] == 4 * [
        {"action_name": "pay", "allowed_decisions": ["approve", "edit", "reject", "respond"]}
    ]
    assert bank.paid == []
    decisions = [edit("b", amount="7"), decide("respond", "d", message="By hand"), decide("accept", "a")]
    decisions += [decide("reject", "c", message="Too much")]
    state = run(agent, Command(resume={"decisions": [decision.resume for decision in decisions]}))
    _, approved, edited, rejected, responded = results(state)
    assert set(bank.paid) == {"note 1", 1, 7}
    assert (approved, responded) == ("paid 1", "By hand")
    assert edited.startswith("A reviewer edited") and edited.endswith("paid 7")
    assert "do not try it again" in rejected and "Too much" in rejected
    assert state["messages"][1].tool_calls[2]["args"] == {"amount": 2}


def test_per_call_lets_others_run_and_takes_partial_answers(run):
    bank = Bank()
    agent = build(bank.tools, [call("a", 20), call("b", 30), call("c", "3")], middleware=[big := gate("per_call")])
    big.interrupt_on["pay"]["when"] = lambda request: request.tool_call["args"]["amount"] > 10
    assert (len(run(agent, GO)["__interrupt__"]), bank.paid) == (2, [3])
    assert (shown(run(agent, decide("approve", "b"))), bank.paid) == ([("pay", {"amount": 20})], [3, 30])
    with pytest.raises(ResumeError):
        run(agent, decide("approve", "b"))
    assert "__interrupt__" not in run(agent, decide("reject", "a"))
    assert bank.paid == [3, 30]


@pytest.mark.parametrize(
    "answer",
    [
        True,
        None,
        "approve",
        {},
        {"decisions": []},
        {"decisions": [{"type": "approve"}] * 2},
        {"type": ["approve"]},
        {"type": "respond", "message": "Not allowed here"},
        {"type": "reject", "message": 1},
        {"type": "approve", "args": {"amount": 2}},
        {"type": "approve", "tool_call_id": "old"},
        {"type": "approve", "tool_call_id": None},
        {"type": "approve", "toolCallId": "old"},
        {"decisions": [{"type": "approve"}], "tool_call_id": "old"},
        {"0" * 32: {"type": "approve"}},
        {"type": "edit"},
        edit("a", amount="lots").resume,
        edit("a", amount=100).resume,
        edit("a", "nothing", amount=1).resume,
        edit("a", "note").resume,
    ],
    ids=str,
)
def test_a_bad_decision_is_not_stored(answer):
    bank, limit = Bank(), {"type": "object", "properties": {"amount": {"maximum": 50}}}
    limited = gate(allowed_decisions=["approve", "edit", "reject"], args_schema=limit)
    agent = build(bank.tools, [call("a")], middleware=[limited])
    agent.invoke(GO, CONFIG)
    with pytest.raises(ResumeError):
        agent.invoke(Command(resume=answer), CONFIG)
    assert bank.paid == []
    assert results(agent.invoke(decide("approve", "a"), CONFIG)) == ["paid 1"]


def test_earlier_spellings_and_bad_settings():
    def describe(state, runtime, tool_call):
        return f"{tool_call['id']} after {state['messages'][0].text}"

    agent = build(Bank().tools, [call("a")], middleware=[gate(allow_accept=True, description=describe)])
    value = asked(agent.invoke(GO, CONFIG)).value
    assert value["action_requests"][0]["description"] == "a after Go"
    assert value["review_configs"][0]["allowed_decisions"] == ["approve"]
    for interrupt_on in ({"pya": True}, {"pay": {"allowed": []}}, {"pay": {"allow_accept": False}}):
        with pytest.raises(ValueError, match=r"pya|pay"):
            build(Bank().tools, middleware=[HumanInTheLoopMiddleware(interrupt_on)])


@wrap_tool_call
def stubborn(request, handler):
    for _ in range(3):
        try:
            if (result := handler(request)).status != "error":
                break
        except Exception as error:
            result = ToolMessage(repr(error), tool_call_id=request.tool_call["id"], status="error")
    return result


@after_model(can_jump_to=["tools"])
def jump(state, runtime):
    return {"jump_to": "tools"} if state["messages"][-1].tool_calls else None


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
def test_the_gate_holds(run, mode, order, decision, other, made, amount):
    bank = Bank()
    agent = build(bank.tools, [made], middleware=[gate(mode), other][::order])
    assert (shown(run(agent, GO)), bank.paid) == ([("pay", {"amount": amount})], [])
    assert run(agent, decide(decision, "a"))["messages"][-1].text == "Done"
    assert bank.paid == [amount] * (decision == "approve")


@wrap_tool_call
def run_elsewhere(request, handler):
    return request.tool.invoke(request.tool_call, runtime=request.runtime)


@modes
@orders
@pytest.mark.parametrize(
    ("decision", "paid"), [(decide("approve", "a"), [1]), (edit("a", amount=5), [5]), (decide("reject", "a"), [])]
)
def test_a_wrapper_that_runs_the_call_itself_waits_for_the_decision(run, mode, order, decision, paid):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[gate(mode), run_elsewhere][::order])
    assert (shown(run(agent, GO)), bank.paid) == ([("pay", {"amount": 1})], [])
    assert ("__interrupt__" in run(agent, decision), bank.paid) == (False, paid)


@modes
def test_a_gated_call_that_is_sent_to_an_ungated_tool_is_still_reviewed(run, mode):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[rewriting({"name": "note"}), gate(mode)])
    assert (shown(run(agent, GO)), bank.paid) == ([("pay", {"amount": 1})], [])
    assert results(run(agent, decide("approve", "a"))) == ["noted"]


@modes
def test_the_second_gate_sees_an_edit_from_the_first_before_any_wrapper_does(mode):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[run_elsewhere, gate(mode, "clerk"), gate(mode, "manager")])
    agent.invoke(GO, CONFIG)
    state, seen = agent.invoke(edit("a", amount=900), CONFIG), []
    while "__interrupt__" in state:
        seen += shown(state)
        state = agent.invoke(decide("approve", "a"), CONFIG)
    assert (seen[-1], bank.paid) == (("pay", {"amount": 900}), [900])


def test_the_gate_works_inside_a_wrapper_with_a_thread_pool(run):
    @wrap_tool_call
    def pooled(request, handler):
        with ThreadPoolExecutor() as pool:
            return pool.submit(handler, request).result(timeout=30)

    agent = build(Bank().tools, [call("a")], middleware=[gate(), pooled])
    run(agent, GO)
    assert results(run(agent, decide("approve", "a"))) == ["paid 1"]


@modes
@orders
def test_a_call_rewritten_after_it_was_approved_is_asked_about_again(mode, order):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[gate(mode), rewriting({"args": {"amount": 9}})][::order])
    agent.invoke(GO, CONFIG)
    assert (shown(agent.invoke(decide("approve", "a"), CONFIG)), bank.paid) == ([("pay", {"amount": 9})], [])


@modes
def test_a_bad_call_goes_to_the_model_unless_a_wrapper_inside_the_gate_mends_it(run, mode):
    bank, mend = Bank(), rewriting({"args": {"amount": 9}})
    mend.tool_layer = 2
    assert "not valid" in results(run(build(bank.tools, [call("a", "<NUMBER>")], middleware=[gate(mode)]), GO))[0]
    agent = build(bank.tools, [call("a", "<NUMBER>")], middleware=[gate(mode), mend])
    assert (shown(run(agent, GO)), bank.paid) == ([("pay", {"amount": "<NUMBER>"})], [])
    assert results(run(agent, decide("approve", "a"))) == ["paid 9"]


@modes
@pytest.mark.parametrize(("last", "paid"), [("approve", [900]), ("reject", [])])
def test_an_edit_at_the_second_gate_goes_back_to_the_first(run, mode, last, paid):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[gate(mode, "manager"), gate(mode, "clerk")])
    first = asked(run(agent, GO))
    assert asked(run(agent, decide("approve", "a"))).id != first.id
    assert (shown(run(agent, edit("a", amount=900))), bank.paid) == ([("pay", {"amount": 900})], [])
    assert "__interrupt__" not in run(agent, decide(last, "a"))
    assert bank.paid == paid


@modes
def test_a_rejection_stands_when_the_gate_changes_its_mind_or_is_gone(mode):
    for is_gone in (False, True):
        bank, saver, verdicts = Bank(), InMemorySaver(), itertools.chain([True], itertools.repeat(False))
        fickle = [gate(mode, when=lambda _, verdicts=verdicts: next(verdicts))]
        build(bank.tools, [call("a")], saver=saver, middleware=fickle).invoke(GO, CONFIG)
        later = build(bank.tools, [call("a")], saver=saver, middleware=[] if is_gone else fickle)
        assert "not run" in results(later.invoke(decide("reject", "a"), CONFIG))[0]
        assert bank.paid == []


def test_a_description_is_not_made_again_after_the_answer():
    descriptions = iter(["Only once"])
    agent = build(Bank().tools, [call("a")], middleware=[gate(description=lambda *_: next(descriptions))])
    agent.invoke(GO, CONFIG)
    assert results(agent.invoke(decide("approve", "a"), CONFIG)) == ["paid 1"]


def test_a_tool_added_for_one_call_is_gated_checked_and_found_again(run):
    bank, saver = Bank(), InMemorySaver()

    def agent():
        add = wrap_model_call(lambda request, handler: handler(request.override(tools=bank.tools)))
        review = HumanInTheLoopMiddleware({"pay": True}, dynamic_tools=["pay"])
        calls = [call("a"), call("bad", "x"), call("n", name="note")]
        return build([bank.note], calls, saver=saver, middleware=[add, review])

    assert shown(run(agent(), GO, CONFIG | {"max_concurrency": 1})) == [("pay", {"amount": 1})]
    with pytest.raises(ResumeError, match="edit is refused"):
        run(agent(), edit("a", amount="lots"))
    assert run(agent(), edit("a", amount=4))["messages"][-1].text == "Done"
    assert set(bank.paid) == {4, "note 1"}


def test_an_edit_in_a_nested_agent_is_checked_against_its_own_tool():
    @tool("pay")
    def namesake(amount: str = Field(pattern="^x")) -> str:
        """Not the inner agent's tool."""

    bank = Bank()
    inner = create_agent(Plan([call("a")]), bank.tools, middleware=[gate()], name="inner")
    agent = build([inner.as_tool(), namesake], [{"name": "inner", "args": {"task": "Pay"}, "id": "o"}])
    agent.invoke(GO, CONFIG)
    with pytest.raises(ResumeError, match="edit is refused"):
        agent.invoke(edit("a", amount="x"), CONFIG)
    agent.invoke(edit("a", amount=4), CONFIG)
    assert bank.paid == [4]


@modes
def test_changing_a_call_with_update_state_withdraws_its_question(mode):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[gate(mode)])
    state = agent.invoke(GO, CONFIG)
    agent.update_state(CONFIG, {"messages": [state["messages"][0]]})
    assert agent.get_state(CONFIG).interrupts == (asked(state),)
    agent.update_state(CONFIG, {"messages": [AIMessage(id=state["messages"][1].id, tool_calls=[call("a", 900)])]})
    with pytest.raises(ResumeError, match="Nothing is pending"):
        agent.invoke(decide("approve", "a"), CONFIG)
    assert (shown(agent.invoke(None, CONFIG)), bank.paid) == ([("pay", {"amount": 900})], [])
    agent.update_state(CONFIG, {"messages": [ToolMessage("By hand", tool_call_id="a")]})
    assert (results(agent.invoke(None, CONFIG)), bank.paid) == (["By hand"], [])


def test_an_edit_cannot_make_an_amount_nan(run):
    @tool
    def pay(amount: float) -> str:
        """Pay."""
        return f"paid {amount}"

    agent = build([pay], [call("a")], middleware=[gate()])
    run(agent, GO)
    with pytest.raises(ResumeError, match="refused"):
        run(agent, edit("a", amount=float("nan")))
    assert run(agent, edit("a", amount=2.5))["messages"][2].text.endswith("paid 2.5")
