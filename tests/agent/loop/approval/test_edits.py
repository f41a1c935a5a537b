"""What a reviewer's edit must satisfy."""

from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator

from toolcall.agent import InMemorySaver, ResumeError
from toolcall.agent.middleware import HumanInTheLoopMiddleware

from ...kit import GO, Bank, approve, asked, build, call, decide, delegate, gate, results, subagent
from .support import edit, modes, shown, taking

AT_MOST_50 = {"type": "object", "properties": {"amount": {"maximum": 50}}}
InCents = Annotated[int, AfterValidator(lambda euros: euros * 100)]


@pytest.mark.parametrize(
    ("annotation", "amount"),
    [(int, "51"), (float, "5.1e1"), (Decimal, "50.01"), (Decimal, "50000.000000000000000001"), (InCents, 1)],
    ids=["int", "float", "decimal", "long decimal", "validator"],
)
def test_a_limit_binds_the_converted_value(invoke, annotation, amount):
    got = []
    agent = build([taking(annotation, got)], [call("a", 0)], middleware=[gate(args_schema=AT_MOST_50)])
    invoke(agent, GO)
    with pytest.raises(ResumeError, match="edit is refused"):
        invoke(agent, edit("a", amount=amount))
    invoke(agent, edit("a", amount=0))
    assert got == [0]


@pytest.mark.parametrize("unknown", ["Memo", "urgent", "runtime"])
def test_an_edit_with_an_unknown_argument_is_refused(invoke, unknown):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[gate()])
    invoke(agent, GO)
    with pytest.raises(ResumeError, match=unknown):
        invoke(agent, edit("a", amount=2, memo="", **{unknown: "x"}))
    assert bank.paid == []


def test_a_limit_that_only_a_subagents_validator_shows_to_be_broken_asks_again(invoke):
    got = []
    inner = subagent([taking(InCents, got)], [call("a", 0)], middleware=[gate(args_schema=AT_MOST_50)])
    agent = build([inner.as_tool()], [delegate()])
    invoke(agent, GO)
    assert shown(invoke(agent, edit("a", amount=1))) == [("pay", {"amount": 0})]
    assert got == []


@modes
def test_a_limit_that_a_deploy_adds_binds_an_edit_to_an_older_question(invoke, mode):
    bank = Bank()
    saver = InMemorySaver()
    invoke(build(bank.tools, [call("a")], saver=saver, middleware=[gate(mode)]), GO)
    later = build(bank.tools, [call("a")], saver=saver, middleware=[gate(mode, args_schema=AT_MOST_50)])
    assert shown(invoke(later, edit("a", amount=51))) == [("pay", {"amount": 1})]
    assert bank.paid == []


def renaming(bank, rule_for_pay):
    both = HumanInTheLoopMiddleware({"note": True, "pay": rule_for_pay})
    return build(bank.tools, [call("a", name="note")], middleware=[both])


def test_a_rename_is_bound_by_the_limits_of_the_new_tool(invoke):
    bank = Bank()
    agent = renaming(bank, {"args_schema": AT_MOST_50})
    invoke(agent, GO)
    with pytest.raises(ResumeError, match="edit is refused"):
        invoke(agent, edit("a", "pay", amount=51))
    invoke(agent, edit("a", "pay", amount=50))
    assert bank.paid == [50]


def test_a_rename_cannot_write_a_call_that_may_not_be_edited(invoke):
    agent = renaming(Bank(), {"allowed_decisions": ["approve", "reject"]})
    invoke(agent, GO)
    with pytest.raises(ResumeError, match="may not write a call to pay"):
        invoke(agent, edit("a", "pay", amount=1))


@pytest.mark.parametrize("order", [1, -1])
def test_a_rename_is_reviewed_by_the_gate_of_the_new_tool(invoke, order):
    bank = Bank()
    gates = [HumanInTheLoopMiddleware({"note": True}), gate()][::order]
    agent = build(bank.tools, [call("a", name="note")], middleware=gates)
    invoke(agent, GO)
    state = invoke(agent, edit("a", "pay", amount=8))
    assert shown(state) == [("pay", {"amount": 8})]
    assert bank.paid == []
    invoke(agent, approve(state))
    assert bank.paid == [8]


def test_two_gates_cannot_pass_a_call_back_and_forth(invoke):
    agent = build(Bank().tools, [call("a")], middleware=[gate(name="manager"), gate(name="clerk")])
    invoke(agent, GO)
    invoke(agent, decide("approve", "a"))
    (config,) = asked(invoke(agent, edit("a", amount=2))).value["review_configs"]
    assert config["allowed_decisions"] == ["approve", "reject", "respond"]


@modes
def test_the_model_is_told_of_an_edit_once(invoke, mode):
    agent = build(Bank().tools, [call("a")], middleware=[gate(mode)])
    invoke(agent, GO)
    (result,) = results(invoke(agent, edit("a", amount=2)))
    assert result.count("A reviewer edited") == 1


def test_the_notice_can_be_left_out(invoke):
    agent = build(Bank().tools, [call("a")], middleware=[HumanInTheLoopMiddleware({"pay": True}, edit_notice=None)])
    invoke(agent, GO)
    assert results(invoke(agent, edit("a", amount=2))) == ["paid 2"]
