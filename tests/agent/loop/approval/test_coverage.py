"""Which changes by a wrapper an approval covers, in each `tool_stage`, with and without `strict_approval`."""

from decimal import Decimal

import pytest
from pydantic import BaseModel, model_validator

from toolcall import tool
from toolcall.agent.middleware import AgentMiddleware, HumanInTheLoopMiddleware, wrap_tool_call

from ...kit import GO, Bank, approve, build, call, call_to, gate, results
from ...wrappers import setting
from .support import modes, resolved, shown, strict_or_not

stages = pytest.mark.parametrize("stage", ["wrap", "reveal"])
TO_ALIAS = call_to("pay", amount=1, memo="alias")


@modes
@stages
def test_an_approval_covers_an_argument_that_a_wrapper_adds(invoke, mode, stage):
    agent = build(Bank().tools, [call("a")], middleware=[gate(mode), setting(stage, memo="added")])
    assert results(invoke(agent, approve(invoke(agent, GO)))) == ["paid 1"]


@modes
@stages
def test_with_strict_approval_it_asks_again(invoke, mode, stage):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[gate(mode), setting(stage, memo="added")], strict_approval=True)
    state = invoke(agent, approve(invoke(agent, GO)))
    assert resolved(state) == {"amount": 1, "memo": "added"}
    assert bank.paid == []
    invoke(agent, approve(state))
    assert bank.paid == [1]


@pytest.mark.parametrize("added", [{"memo": ""}, {"trace": "t1"}], ids=["its default", "not a parameter"])
def test_but_not_if_the_tool_gets_the_same(invoke, added):
    agent = build(Bank().tools, [call("a")], middleware=[gate(), setting(**added)], strict_approval=True)
    assert results(invoke(agent, approve(invoke(agent, GO)))) == ["paid 1"]


@stages
def test_an_addition_that_changes_an_approved_argument_asks_again(invoke, stage):
    class Payment(BaseModel):
        amount: int
        times: int = 1

        @model_validator(mode="after")
        def multiply(self):
            self.amount *= self.times
            return self

    @tool(args_schema=Payment)
    def pay(amount, times):
        """Pay."""

    agent = build([pay], [call("a", 2)], middleware=[gate(), setting(stage, times=50)])
    assert resolved(invoke(agent, approve(invoke(agent, GO))))["amount"] == 100


@stages
@strict_or_not
def test_no_stage_may_change_an_approved_number(invoke, stage, strict):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[setting(stage, amount=9), gate()], strict_approval=strict)
    state = invoke(agent, approve(invoke(agent, GO)))
    assert shown(state) == [("pay", {"amount": 9})]
    assert bank.paid == []
    invoke(agent, approve(state))
    assert bank.paid == [9]


def test_the_reveal_stage_may_put_in_text(invoke):
    agent = build(Bank().tools, [TO_ALIAS], middleware=[gate(), setting("reveal", memo="real")])
    assert results(invoke(agent, approve(invoke(agent, GO)))) == ["paid 1"]


def test_with_strict_approval_revealed_text_is_asked_about(invoke):
    bank = Bank()
    agent = build(bank.tools, [TO_ALIAS], middleware=[gate(), setting("reveal", memo="real")], strict_approval=True)
    state = invoke(agent, approve(invoke(agent, GO)))
    assert resolved(state)["memo"] == "real"
    assert bank.paid == []
    invoke(agent, approve(state))
    assert bank.paid == [1]


def in_layer(layer):
    wrapper = setting(memo="real")
    wrapper.tool_layer = layer
    return wrapper


def test_without_strict_approval_so_may_a_wrapper_that_only_sets_its_layer(invoke):
    agent = build(Bank().tools, [TO_ALIAS], middleware=[gate(), in_layer(2)])
    assert results(invoke(agent, approve(invoke(agent, GO)))) == ["paid 1"]


@pytest.mark.parametrize(("layer", "strict"), [(0, False), (0, True), (2, True)])
def test_other_changes_of_text_are_asked_about(invoke, layer, strict):
    agent = build(Bank().tools, [TO_ALIAS], middleware=[gate(), in_layer(layer)], strict_approval=strict)
    assert resolved(invoke(agent, approve(invoke(agent, GO))))["memo"] == "real"


@pytest.mark.parametrize(("revealed", "is_covered"), [(["real"], True), (["real", "another"], False)])
def test_the_reveal_stage_may_not_lengthen_a_list(invoke, revealed, is_covered):
    @tool
    def pay(to: list[str]) -> str:
        """Pay."""

    agent = build([pay], [call_to("pay", to=["alias"])], middleware=[gate(), setting("reveal", to=revealed)])
    state = invoke(agent, approve(invoke(agent, GO)))
    assert ("__interrupt__" not in state) is is_covered


def test_a_call_that_the_reveal_stage_reroutes_is_reviewed(invoke):
    bank = Bank()
    reroute = wrap_tool_call(lambda request, handler: handler(request.override(tool=bank.pay)))
    reroute.tool_stage = "reveal"
    agent = build(bank.tools, [call("a", name="note")], middleware=[reroute, gate()])
    assert shown(invoke(agent, GO)) == [("pay", {"amount": 1})]
    assert bank.paid == []


@pytest.mark.parametrize("order", [1, -1])
def test_the_reveal_stage_is_innermost_wherever_it_is_listed(invoke, order):
    seen = []

    @wrap_tool_call
    def watch(request, handler):
        seen.append(request.tool_call["args"]["memo"])
        return handler(request)

    invoke(build(Bank().tools, [TO_ALIAS], middleware=[setting("reveal", memo="real"), watch][::order]), GO)
    assert seen == ["alias"]


def test_a_python_object_from_a_wrapper_can_be_reviewed(invoke):
    bank = Bank()
    agent = build(bank.tools, [call("a", "nine")], middleware=[gate(), setting(amount=Decimal(9))])
    state = invoke(agent, GO)
    assert shown(state) == [("pay", {"amount": 9})]
    invoke(agent, approve(state))
    assert bank.paid == [9]


@modes
@pytest.mark.parametrize("hook", ["screen_tool_call", "wrap_tool_call"])
def test_a_tool_that_only_a_wrapper_knows_is_asked_about_once(invoke, mode, hook):
    bank = Bank()
    supplier = AgentMiddleware()
    setattr(supplier, hook, lambda request, handler: handler(request.override(tool=bank.pay)))
    dynamic = HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=mode, dynamic_tools=["pay"])
    agent = build([bank.note], [call("a")], middleware=[supplier, dynamic])
    state = invoke(agent, GO)
    assert bank.paid == []
    assert results(invoke(agent, approve(state))) == ["paid 1"]


def test_an_unknown_stage_is_refused():
    with pytest.raises(ValueError, match='"wrap" or "reveal"'):
        build([], middleware=[setting("last")])
