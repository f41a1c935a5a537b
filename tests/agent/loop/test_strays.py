"""A run on a thread that has lost its tool's context is refused if it looks like that tool's sub-agent."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from toolcall import tool
from toolcall.agent import InMemorySaver
from toolcall.agent.middleware import before_model, wrap_model_call, wrap_tool_call

from ..driving import PATIENCE
from ..kit import CONFIG, GO, Bank, build, call, delegate, gate, results, subagent


def on_another_thread(agent, config=None):
    with ThreadPoolExecutor() as pool:
        return pool.submit(agent.invoke, GO, config).result(PATIENCE)


def above(stray, config=None, **settings):
    @tool
    def inner(task: str) -> str:
        """Run an agent."""
        return on_another_thread(stray, config)["messages"][-1].text

    return build([inner, Bank().pay], [delegate()], middleware=[gate()], **settings)


def test_a_run_with_a_key_is_refused(invoke):
    bank = Bank()
    with pytest.raises(RuntimeError, match=r"has a run_key.*copy_context"):
        invoke(above(subagent(bank.tools, [call("a")]), {"run_key": "first"}), GO)
    assert bank.paid == []


@pytest.mark.parametrize("is_nested", [False, True], ids=["its own tool", "its sub-agent's"])
def test_with_strict_approval_so_is_one_that_could_call_a_gated_tool(invoke, is_nested):
    bank = Bank()
    stray = subagent(bank.tools, [call("a")])
    if is_nested:
        stray = subagent([stray.as_tool()], [delegate()])
    with pytest.raises(RuntimeError, match=r"could call pay.*copy_context"):
        invoke(above(stray, strict_approval=True), GO)
    assert bank.paid == []


def test_without_strict_approval_a_run_with_no_key_runs_by_itself(invoke):
    bank = Bank()
    invoke(above(subagent(bank.tools, [call("a")])), GO)
    assert bank.paid == [1]


def test_a_run_that_has_no_gated_tool_is_left_alone(invoke):
    bank = Bank()
    invoke(above(subagent([bank.note], [call("a", name="note")]), strict_approval=True), GO)
    assert bank.paid == ["note 1"]


def test_a_checkpointer_is_no_way_round_a_gate(invoke):
    bank = Bank()
    separate = subagent(bank.tools, [call("a")], checkpointer=InMemorySaver())
    with pytest.raises(RuntimeError, match=r"could call pay.*gate of its own"):
        invoke(above(separate, CONFIG, strict_approval=True), GO)
    assert bank.paid == []


@pytest.mark.parametrize("is_nested", [False, True], ids=["its own gate", "its sub-agent's"])
def test_a_run_that_has_a_checkpointer_and_a_gate_is_left_alone(invoke, is_nested):
    bank = Bank()
    own_gate = gate(when=lambda request: False)
    separate = build(bank.tools, [call("a")], middleware=[own_gate], name="inner")
    if is_nested:
        separate = build([separate.as_tool()], [delegate()])
    invoke(above(separate, CONFIG, strict_approval=True), GO)
    assert bank.paid == [1]


def test_a_gated_tool_that_cannot_be_seen_beforehand_is_refused_at_its_call(invoke):
    bank = Bank()

    @tool
    def inner(task: str) -> str:
        """Run an agent."""
        return subagent(bank.tools, [call("a")]).invoke(GO)["messages"][-1].text

    with pytest.raises(RuntimeError, match="could call pay"):
        invoke(above(subagent([inner], [delegate()]), strict_approval=True), GO)
    assert bank.paid == []


@pytest.mark.parametrize("decorator", [before_model, wrap_model_call, wrap_tool_call])
def test_a_thread_that_a_hook_starts_is_refused_too(invoke, decorator):
    bank = Bank()

    def hook(first, second):
        on_another_thread(subagent(bank.tools, [call("a")]))

    agent = build(bank.tools, [call("n", name="note")], middleware=[gate(), decorator(hook)], strict_approval=True)
    with pytest.raises(RuntimeError, match="could call pay"):
        invoke(agent, GO)
    assert bank.paid == []


def test_nothing_is_refused_once_the_tool_has_ended(invoke):
    stray = subagent(Bank().tools, [call("a")])
    with pytest.raises(RuntimeError, match="copy_context"):
        invoke(above(stray, strict_approval=True), GO)
    assert results(on_another_thread(stray, {"run_key": "first"})) == ["paid 1"]
