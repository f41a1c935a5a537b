"""A call that a reviewer edited or turned down does not run as it was, even once that gate is gone."""

import pytest

from toolcall.agent import InMemorySaver

from ...kit import GO, Bank, Crash, answer, approve, asked, build, call, gate, results
from .support import edit, modes, shown, strict_or_not

TO_FIVE = edit("a", amount=5).resume


def deploys(bank, strict):
    saver = InMemorySaver()
    return lambda *gates: build(bank.tools, [call("a", 990)], saver=saver, middleware=gates, strict_approval=strict)


@modes
@strict_or_not
def test_approving_a_repeat_does_not_undo_an_edit(invoke, mode, strict):
    bank = Bank(Crash)
    deploy = deploys(bank, strict)
    agent = deploy(gate(mode))
    with pytest.raises(Crash):
        invoke(agent, answer(invoke(agent, GO), TO_FIVE))
    state = invoke(agent, None)
    assert asked(state).value["type"] == "tool_in_doubt"
    invoke(deploy(), approve(state))
    assert bank.paid == [5]


@modes
@strict_or_not
def test_approving_at_another_gate_does_not_undo_an_edit(invoke, mode, strict):
    bank = Bank()
    deploy = deploys(bank, strict)
    agent = deploy(gate(mode, name="clerk"), gate(mode, name="manager"))
    state = invoke(agent, answer(invoke(agent, GO), TO_FIVE))
    assert shown(state) == [("pay", {"amount": 5})]
    (result,) = results(invoke(deploy(), approve(state)))
    assert "did not approve" in result
    assert bank.paid == []
