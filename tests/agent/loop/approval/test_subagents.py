"""A parent's gate holds in every agent below it."""

import itertools

import pytest

from toolcall import ToolMessage, tool
from toolcall.agent import ResumeError, create_agent, interrupt
from toolcall.agent.errors import NoCheckpointerError
from toolcall.agent.middleware import (
    HumanInTheLoopMiddleware,
    after_model,
    before_agent,
    wrap_model_call,
    wrap_tool_call,
)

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


def in_a_tool_wrapper(consult):
    return wrap_tool_call(lambda request, handler: ToolMessage(consult(), tool_call_id=request.tool_call["id"]))


def in_a_model_wrapper(consult):
    @wrap_model_call
    def first(request, handler):
        if len(request.messages) == 1:
            consult()
        return handler(request)

    return first


def before_the_agent(consult):
    @before_agent
    def first(state, runtime):
        consult()

    return first


def after_the_model(consult):
    @after_model
    def last(state, runtime):
        if not state["messages"][-1].tool_calls:
            consult()

    return last


places = pytest.mark.parametrize("place", [in_a_tool_wrapper, in_a_model_wrapper, before_the_agent, after_the_model])


def consulting(inner, place, *middleware, **settings):
    consult = place(lambda: inner.invoke(GO)["messages"][-1].text)
    return build(Bank().tools, [call("n", name="note")], middleware=[consult, *middleware], **settings)


@strict_or_not
@places
def test_a_gated_call_raises_in_an_agent_that_middleware_runs(invoke, place, strict):
    bank = Bank()
    agent = consulting(subagent(bank.tools, [call("a")]), place, gate(), strict_approval=strict)
    with pytest.raises(NoCheckpointerError, match="as_tool"):
        invoke(agent, GO)
    assert bank.paid == []


@strict_or_not
@places
def test_such_an_agent_may_make_calls_that_need_no_approval(invoke, place, strict):
    bank = Bank()
    inner = subagent(bank.tools, [call("a", name="note"), call("b", 5)])
    large_only = gate(when=lambda request: request.tool_call["args"]["amount"] > 100)
    invoke(consulting(inner, place, large_only, strict_approval=strict), GO)
    assert set(bank.paid) == {"note 1", 5}


def test_the_gate_reaches_an_agent_that_is_hidden_in_such_an_agents_tool(invoke):
    bank = Bank()

    @tool
    def inner(task: str) -> str:
        """Run an agent."""
        subagent(bank.tools, [call("a")]).invoke(GO)

    triage = subagent([inner], [delegate()], name="triage")
    with pytest.raises(NoCheckpointerError):
        invoke(consulting(triage, in_a_tool_wrapper, gate()), GO)
    assert bank.paid == []


def test_such_an_agents_gate_of_the_same_name_does_not_replace_its_callers(invoke):
    bank = Bank()
    inner = subagent(bank.tools, [call("a")], middleware=[gate(when=lambda request: False)])
    with pytest.raises(NoCheckpointerError):
        invoke(consulting(inner, before_the_agent, gate()), GO)
    assert bank.paid == []


def test_in_such_an_agent_when_gets_the_context_of_the_agent_that_has_the_gate():
    bank = Bank()
    for_guests = gate(when=lambda request: request.runtime.context == "guest")
    agent = consulting(subagent(bank.tools, [call("a")]), before_the_agent, for_guests)
    with pytest.raises(NoCheckpointerError):
        agent.invoke(GO, CONFIG, context="guest")
    assert bank.paid == []


def test_it_also_gets_the_gates_notes(invoke):
    bank = Bank()
    watching = gate(when=lambda request: request.runtime.notes(watching, "thread").get("is_suspect"))

    @before_agent
    def suspect(state, runtime):
        runtime.notes(watching, "thread")["is_suspect"] = True

    agent = consulting(subagent(bank.tools, [call("a")]), after_the_model, suspect, watching)
    with pytest.raises(NoCheckpointerError):
        invoke(agent, GO)
    assert bank.paid == []


def test_such_an_agent_may_get_a_new_input_when_its_wrapper_starts_again(invoke):
    numbers = itertools.count()
    adviser = subagent(Bank().tools, [call("n", name="note")])

    @wrap_tool_call
    def advised(request, handler):
        adviser.invoke({"messages": f"Check {next(numbers)}"})
        interrupt("Go on?")
        return handler(request)

    agent = build(Bank().tools, [call("a", name="note")], middleware=[advised, gate()])
    assert results(invoke(agent, answer(invoke(agent, GO), True))) == ["noted"]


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


@modes
@strict_or_not
def test_one_gate_of_a_parent_does_not_serve_for_another(invoke, mode, strict):
    bank = Bank()
    gates = [gate(mode, "clerk"), gate(mode, "manager")]
    agent = above(subagent(bank.tools, [call("a")]), *gates, strict_approval=strict)
    assert count_questions(invoke, agent) == 2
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
