"""What a reviewer is shown, and what each decision does."""

import itertools

import pytest
from pydantic import Field

from toolcall import AIMessage, ToolMessage, tool
from toolcall.agent import Command, InMemorySaver, ResumeError, create_agent
from toolcall.agent.middleware import (
    HumanInTheLoopMiddleware,
)

from ...kit import CONFIG, GO, Bank, Plan, asked, build, call, decide, gate, results
from .support import edit, modes, shown


def test_a_batch_holds_every_call_and_takes_all_four_decisions(invoke):
    bank = Bank()
    calls = [call("n", name="note"), *(call(id, amount) for amount, id in enumerate("abcd", 1))]
    agent = build(bank.tools, calls, middleware=[gate(description="Sure?")])
    value = asked(invoke(agent, GO)).value
    assert value["action_requests"][0] == {
        "name": "pay",
        "args": {"amount": 1},
        "resolved_args": {"amount": 1, "memo": ""},
        "description": "Sure?",
    }
    assert value["review_configs"] == 4 * [
        {"action_name": "pay", "allowed_decisions": ["approve", "edit", "reject", "respond"]}
    ]
    assert bank.paid == []
    decisions = [edit("b", amount="7"), decide("respond", "d", message="By hand"), decide("accept", "a")]
    decisions += [decide("reject", "c", message="Too much")]
    state = invoke(agent, Command(resume={"decisions": [decision.resume for decision in decisions]}))
    _, approved, edited, rejected, responded = results(state)
    assert set(bank.paid) == {"note 1", 1, 7}
    assert approved == "paid 1"
    assert responded == "By hand"
    assert edited.startswith("A reviewer edited")
    assert edited.endswith("paid 7")
    assert "do not try it again" in rejected
    assert "Too much" in rejected
    assert state["messages"][1].tool_calls[2]["args"] == {"amount": 2}


def test_per_call_lets_others_run_and_takes_partial_answers(invoke):
    bank = Bank()
    big = gate("per_call")
    agent = build(bank.tools, [call("a", 20), call("b", 30), call("c", "3")], middleware=[big])
    big.interrupt_on["pay"]["when"] = lambda request: request.tool_call["args"]["amount"] > 10
    assert len(invoke(agent, GO)["__interrupt__"]) == 2
    assert bank.paid == [3]
    assert shown(invoke(agent, decide("approve", "b"))) == [("pay", {"amount": 20})]
    assert bank.paid == [3, 30]
    with pytest.raises(ResumeError):
        invoke(agent, decide("approve", "b"))
    assert "__interrupt__" not in invoke(agent, decide("reject", "a"))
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
    bank = Bank()
    limit = {"type": "object", "properties": {"amount": {"maximum": 50}}}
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


@modes
def test_a_rejection_stands_when_the_gate_changes_its_mind_or_is_gone(mode):
    for is_gone in (False, True):
        bank = Bank()
        saver = InMemorySaver()
        verdicts = itertools.chain([True], itertools.repeat(False))
        fickle = [gate(mode, when=lambda _, verdicts=verdicts: next(verdicts))]
        build(bank.tools, [call("a")], saver=saver, middleware=fickle).invoke(GO, CONFIG)
        middleware = [] if is_gone else fickle
        later = build(bank.tools, [call("a")], saver=saver, middleware=middleware)
        assert "not run" in results(later.invoke(decide("reject", "a"), CONFIG))[0]
        assert bank.paid == []


def test_a_description_is_not_made_again_after_the_answer():
    descriptions = iter(["Only once"])
    agent = build(Bank().tools, [call("a")], middleware=[gate(description=lambda *_: next(descriptions))])
    agent.invoke(GO, CONFIG)
    assert results(agent.invoke(decide("approve", "a"), CONFIG)) == ["paid 1"]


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
    assert shown(agent.invoke(None, CONFIG)) == [("pay", {"amount": 900})]
    assert bank.paid == []
    agent.update_state(CONFIG, {"messages": [ToolMessage("By hand", tool_call_id="a")]})
    assert results(agent.invoke(None, CONFIG)) == ["By hand"]
    assert bank.paid == []


def test_an_edit_cannot_make_an_amount_nan(invoke):
    @tool
    def pay(amount: float) -> str:
        """Pay."""
        return f"paid {amount}"

    agent = build([pay], [call("a")], middleware=[gate()])
    invoke(agent, GO)
    with pytest.raises(ResumeError, match="refused"):
        invoke(agent, edit("a", amount=float("nan")))
    assert invoke(agent, edit("a", amount=2.5))["messages"][2].text.endswith("paid 2.5")
