"""A parent's gate holds in every agent below it."""

import pytest

from toolcall import tool
from toolcall.agent import ResumeError, create_agent
from toolcall.agent.middleware import HumanInTheLoopMiddleware

from ...kit import CONFIG, GO, Bank, Plan, answer, approve, build, call, decide, delegate, gate, results, subagent
from .support import edit, modes, shown, strict_or_not


def above(inner, *middleware, **settings):
    return build([inner.as_tool()], [delegate(inner.name)], middleware=middleware, **settings)


@modes
@pytest.mark.parametrize(
    ("decision", "paid"),
    [(decide("approve", "a"), [1]), (edit("a", amount=5), [5]), (decide("reject", "a"), [])],
    ids=["approve", "edit", "reject"],
)
def test_a_gate_holds_two_levels_down(invoke, mode, decision, paid):
    bank = Bank()
    middle = subagent([subagent(bank.tools, [call("a")]).as_tool()], [delegate(id="m")], name="middle")
    agent = above(middle, gate(mode))
    assert shown(invoke(agent, GO)) == [("pay", {"amount": 1})]
    assert bank.paid == []
    assert results(invoke(agent, decision)) == ["Done"]
    assert bank.paid == paid


def test_a_gate_holds_in_an_agent_that_a_tool_invokes(invoke):
    bank = Bank()

    @tool
    def inner(task: str) -> str:
        """Run an agent."""
        subagent(bank.tools, [call("a")]).invoke(GO)

    agent = build([inner], [delegate()], middleware=[HumanInTheLoopMiddleware({"pay": True}, dynamic_tools=["pay"])])
    state = invoke(agent, GO)
    assert bank.paid == []
    invoke(agent, approve(state))
    assert bank.paid == [1]


def test_the_subagent_is_not_gated_when_it_runs_by_itself(invoke):
    inner = subagent(Bank().tools, [call("a")])
    invoke(above(inner, gate()), GO)
    assert results(invoke(inner, GO)) == ["paid 1"]


def test_with_no_checkpointer_the_call_does_not_run(invoke):
    bank = Bank()
    agent = create_agent(Plan([delegate()]), [subagent(bank.tools, [call("a")]).as_tool()], middleware=[gate()])
    with pytest.raises(RuntimeError, match="checkpointer"):
        invoke(agent, GO)
    assert bank.paid == []


def count_questions(invoke, agent):
    state = invoke(agent, GO)
    for count in range(5):
        if "__interrupt__" not in state:
            return count
        state = invoke(agent, approve(state))
    raise AssertionError("It never stops asking.")


@modes
@pytest.mark.parametrize(("strict", "questions"), [(False, 1), (True, 2)])
def test_only_with_strict_approval_does_a_parent_ask_after_the_subagents_gate(invoke, mode, strict, questions):
    bank = Bank()
    agent = above(subagent(bank.tools, [call("a")], middleware=[gate(mode)]), gate(mode), strict_approval=strict)
    assert count_questions(invoke, agent) == questions
    assert bank.paid == [1]


@strict_or_not
def test_a_gate_that_both_agents_list_asks_once(invoke, strict):
    shared = gate()
    agent = above(subagent(Bank().tools, [call("a")], middleware=[shared]), shared, strict_approval=strict)
    assert count_questions(invoke, agent) == 1


@modes
def test_a_parent_asks_about_what_the_subagents_gate_lets_through(invoke, mode):
    bank = Bank()
    lax = gate(mode, when=lambda request: False)
    assert shown(invoke(above(subagent(bank.tools, [call("a")], middleware=[lax]), gate(mode)), GO))
    assert bank.paid == []


@modes
def test_a_parent_asks_about_an_edit_at_the_subagents_gate(invoke, mode):
    bank = Bank()
    agent = above(subagent(bank.tools, [call("a")], middleware=[gate(mode)]), gate(mode))
    invoke(agent, GO)
    assert shown(invoke(agent, edit("a", amount=70))) == [("pay", {"amount": 70})]
    assert bank.paid == []


def test_when_gets_the_context_of_the_agent_that_has_the_gate():
    seen = []

    @tool
    def inner(task: str) -> str:
        """Run an agent."""
        subagent(Bank().tools, [call("a")]).invoke(GO, context="inner")

    rule = {"when": lambda request: seen.append(request.runtime.context)}
    agent = build([inner], [delegate()], middleware=[HumanInTheLoopMiddleware({"pay": rule}, dynamic_tools=["pay"])])
    agent.invoke(GO, CONFIG, context="outer")
    assert seen == ["outer"]


def test_an_edit_in_a_subagent_cannot_have_an_unknown_argument(invoke):
    agent = above(subagent(Bank().tools, [call("a")]), gate())
    state = invoke(agent, GO)
    with pytest.raises(ResumeError, match="urgent"):
        invoke(agent, answer(state, edit("a", amount=1, urgent=True).resume))
