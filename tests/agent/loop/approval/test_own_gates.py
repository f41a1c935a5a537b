"""Gates that users write: an `approval_rule`, a subclass of the built-in one, and a middleware that holds one."""

import pytest

from toolcall.agent import ResumeError
from toolcall.agent.middleware import AgentMiddleware, ApprovalRule, HumanInTheLoopMiddleware, before_model

from ...kit import GO, Bank, approve, asked, build, call, decide, delegate, gate, results, subagent
from ...wrappers import setting, stubborn
from .support import edit, modes, shown


class Rules(AgentMiddleware):
    def __init__(self, **settings):
        self.rule = ApprovalRule(**settings)

    def approval_rule(self, tool_name):
        return self.rule if tool_name.startswith("p") else None


def test_a_rule_makes_any_middleware_a_gate(invoke):
    bank = Bank()
    agent = build(bank.tools, [call("a"), call("n", name="note")], middleware=[stubborn, Rules()])
    state = invoke(agent, GO)
    assert shown(state) == [("pay", {"amount": 1})]
    assert bank.paid == []
    assert results(invoke(agent, approve(state))) == ["paid 1", "noted"]


def test_the_settings_of_a_rule_are_followed(invoke):
    bank = Bank()
    rules = Rules(
        allowed_decisions=["approve"],
        when=lambda request: request.tool_call["args"]["amount"] > 10,
        description="A large one",
        batched=False,
    )
    agent = build(bank.tools, [call("a", 20), call("b", 2)], middleware=[rules])
    assert asked(invoke(agent, GO)).value["description"] == "A large one"
    assert bank.paid == [2]
    with pytest.raises(ResumeError, match="one of approve;"):
        invoke(agent, edit("a", amount=3))


@pytest.mark.parametrize(("covers", "paid"), [(True, []), (False, [1])])
def test_a_rule_holds_in_a_subagent_if_its_middleware_covers_them(invoke, covers, paid):
    bank = Bank()
    rules = Rules()
    rules.covers_subagents = covers
    invoke(build([subagent(bank.tools, [call("a")]).as_tool()], [delegate()], middleware=[rules]), GO)
    assert bank.paid == paid


class LogsWraps(HumanInTheLoopMiddleware):
    async def wrap_tool_call(self, request, handler):
        self.seen.append(request.tool_call["id"])
        return await super().wrap_tool_call(request, handler)


class LogsScreens(HumanInTheLoopMiddleware):
    async def screen_tool_call(self, request, handler):
        self.seen.append(request.tool_call["id"])
        return await super().screen_tool_call(request, handler)


class LogsBoth(LogsWraps, LogsScreens):
    pass


class ForgetsSuper(HumanInTheLoopMiddleware):
    def wrap_tool_call(self, request, handler):
        self.seen.append(request.tool_call["id"])
        return handler(request)


@modes
@pytest.mark.parametrize("subclass", [LogsWraps, LogsScreens, LogsBoth, ForgetsSuper])
def test_a_subclass_that_overrides_a_hook_asks_once(invoke, mode, subclass):
    bank = Bank()
    middleware = subclass({"pay": True}, interrupt_mode=mode)
    middleware.seen = []
    agent = build(bank.tools, [call("a")], middleware=[middleware])
    assert shown(invoke(agent, GO)) == [("pay", {"amount": 1})]
    (result,) = results(invoke(agent, edit("a", amount=2)))
    assert result.count("A reviewer edited") == 1
    assert bank.paid == [2]
    assert "a" in middleware.seen


class TrustsSmallCalls(HumanInTheLoopMiddleware):
    async def screen_tool_call(self, request, handler):
        return await handler(request)

    async def wrap_tool_call(self, request, handler):
        if request.tool_call["args"]["amount"] < 10:
            return await handler(request)
        return await super().wrap_tool_call(request, handler)


def test_a_subclass_that_overrides_both_hooks_chooses_which_calls_are_reviewed(invoke):
    bank = Bank()
    agent = build(bank.tools, [call("a", 2), call("b", 20)], middleware=[TrustsSmallCalls({"pay": True})])
    assert shown(invoke(agent, GO)) == [("pay", {"amount": 20})]
    assert bank.paid == [2]


class Holder(AgentMiddleware):
    def __init__(self, held):
        self.held = held

    async def wrap_tool_call(self, request, handler):
        return await self.held.wrap_tool_call(request, handler)


@modes
@pytest.mark.parametrize(
    ("decision", "paid"),
    [(decide("approve", "a"), [1]), (edit("a", amount=5), [5]), (decide("reject", "a"), [])],
    ids=["approve", "edit", "reject"],
)
def test_a_middleware_can_hand_a_call_to_a_gate_that_it_holds(invoke, mode, decision, paid):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[Holder(gate(mode))])
    assert shown(invoke(agent, GO)) == [("pay", {"amount": 1})]
    assert "__interrupt__" not in invoke(agent, decision)
    assert bank.paid == paid


def test_a_held_gate_sees_what_an_inner_wrapper_changes(invoke):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[Holder(gate()), setting(amount=9)])
    assert shown(invoke(agent, approve(invoke(agent, GO)))) == [("pay", {"amount": 9})]
    assert bank.paid == []


def test_a_gate_that_is_called_from_another_kind_of_hook_says_so(invoke):
    @before_model
    async def too_early(state, runtime):
        await gate().wrap_tool_call(None, None)

    with pytest.raises(RuntimeError, match="only from a wrap_tool_call"):
        invoke(build([], middleware=[too_early]), GO)
