"""An edit that is filled in from the question never sends a tool what only stood for a value."""

from typing import Annotated

import pytest
from pydantic import AfterValidator, Secret, SecretStr

from toolcall import tool
from toolcall.agent import ResumeError
from toolcall.agent.middleware import PIIMiddleware

from ...kit import GO, build, gate
from .support import edit


class Pin(Secret[str]):
    def _display(self):
        return "####"


class Account:
    def __init__(self, number):
        self.number = number


def paused(invoke, hint, given, middleware=()):
    """Return an agent that waits for a decision, the edit of its amount that a form would send, and its payees."""
    payees = []

    @tool
    def pay(amount: int, payee: hint = "bob@example.com", memo: str = "") -> str:
        """Pay."""
        payees.append(payee)
        return "paid"

    call = {"name": "pay", "id": "a", "args": {"amount": 1, **given}}
    agent = build([pay], [call], middleware=[gate(), *middleware])
    [action] = invoke(agent, GO)["__interrupt__"][0].value["action_requests"]
    return agent, edit("a", **action["resolved_args"] | {"amount": 2}), payees


def hiding_emails(strategy):
    return [PIIMiddleware("email", strategy=strategy, apply_to_output=True, apply_to_tool_results=True)]


@pytest.mark.parametrize(
    ("hint", "given", "middleware"),
    [
        (Pin, {"payee": "1234"}, []),
        (SecretStr, {"payee": "1234", "memo": "**********"}, []),
        (dict[Annotated[str, AfterValidator(Account)], int], {"payee": {"1234": 1}}, []),
        (str, {}, hiding_emails("mask")),
        (str, {}, hiding_emails("redact")),
        (str, {}, hiding_emails("hash")),
    ],
)
def test_whatever_stood_for_a_value_is_refused(invoke, hint, given, middleware):
    agent, from_form, payees = paused(invoke, hint, given, middleware)
    with pytest.raises(ResumeError, match="only stands for a value"):
        invoke(agent, from_form)
    assert payees == []


@pytest.mark.parametrize("text", ["a <hidden> tag", "**********"])
def test_the_models_own_text_may_look_like_a_mask(invoke, text):
    agent, from_form, payees = paused(invoke, str, {"payee": text})
    invoke(agent, from_form)
    assert payees == [text]
