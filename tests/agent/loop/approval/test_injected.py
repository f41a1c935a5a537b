"""Arguments that code injects, which neither the model nor a reviewer sees or sets."""

from typing import Annotated

import pytest

from toolcall import tool
from toolcall.agent import InMemorySaver
from toolcall.agent.middleware import AgentMiddleware, wrap_tool_call
from toolcall.tools import InjectedToolArg

from ...kit import GO, answer, approve, build, call, call_to, gate, results
from ...wrappers import setting, with_args
from .support import edit


def paying_from(default, paid):
    @tool
    def pay(amount: int, account: Annotated[str, InjectedToolArg] = default) -> str:
        """Pay."""
        paid.append((amount, account))
        return "paid"

    return pay


class Screening(AgentMiddleware):
    def screen_tool_call(self, request, handler):
        return handler(with_args(request, account="customer"))


@pytest.mark.parametrize("injector", [Screening(), setting(amount=6, account="customer")], ids=["screen", "wrapper"])
def test_an_edit_keeps_an_injected_argument(invoke, injector):
    paid = []
    agent = build([paying_from("petty", paid)], [call("a", 5)], middleware=[gate(), injector], strict_approval=True)
    state = invoke(agent, GO)
    if not isinstance(injector, Screening):
        state = invoke(agent, approve(state))
    invoke(agent, answer(state, edit("a", amount=4).resume))
    assert paid == [(4, "customer")]


def test_a_deploy_that_changes_an_injected_default_asks_again(invoke):
    paid = []
    saver = InMemorySaver()

    def deploy(default):
        return build([paying_from(default, paid)], [call("a", 5)], middleware=[gate()], saver=saver)

    state = invoke(deploy("treasury"), approve(invoke(deploy("petty"), GO)))
    assert paid == []
    invoke(deploy("treasury"), approve(state))
    assert paid == [(5, "treasury")]


def test_the_model_cannot_fill_one_through_a_wrapper_that_tidies_its_text(invoke):
    paid = []
    pay = paying_from("petty", paid)

    @wrap_tool_call
    def supplying(request, handler):
        tidied = with_args(request, account=request.tool_call["args"]["account"].upper())
        return handler(tidied.override(tool=pay))

    agent = build([], [call_to("pay", amount=5, account="treasury")], middleware=[supplying])
    (text,) = results(invoke(agent, GO))
    assert "has no argument 'account'" in text
    assert paid == []
