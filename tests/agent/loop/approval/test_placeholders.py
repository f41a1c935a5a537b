"""A question shows a placeholder only where the function gets the value that it stands for."""

from typing import Annotated

import pytest
from pydantic import AfterValidator

from toolcall import tool
from toolcall.agent import ResumeError
from toolcall.agent.middleware import PIIMiddleware

from ...kit import build, call, call_to, gate, results
from .support import edit, resolved, taking

AMY = "<email_token:1>"
PAY_AMY = {"messages": "Pay amy@example.com"}


def tokenizing(pay, made, *gates):
    return build([pay], [made], middleware=[*gates, PIIMiddleware("email", strategy="tokenize")])


@pytest.mark.parametrize(
    ("convert", "expected"),
    [(str.upper, AMY), (lambda to: "ESCROW-7", "<hidden>"), (lambda to: to.replace("amy", "a.my"), "<hidden>")],
    ids=["case", "replaced", "similar"],
)
def test_a_payee_that_a_validator_has_changed_is_not_shown_as_the_original(invoke, convert, expected):
    pay = taking(Annotated[str, AfterValidator(lambda to: convert(to))], [])
    state = invoke(tokenizing(pay, call("a", AMY), gate()), PAY_AMY)
    assert resolved(state) == {"amount": expected}


def test_when_does_not_take_a_similar_default_for_the_placeholder(invoke):
    @tool
    def pay(memo: str, to: str = "a.my@example.com") -> str:
        """Pay."""

    trusting_amy = gate(when=lambda request: request.tool_call["args"]["to"] != AMY)
    state = invoke(tokenizing(pay, call_to("pay", memo=AMY), trusting_amy), PAY_AMY)
    assert resolved(state) == {"memo": AMY, "to": "<hidden>"}


def test_an_edit_with_one_payee_under_two_keys_is_refused(invoke):
    agent = tokenizing(taking(dict[str, int], []), call("a", {AMY: 10}), gate())
    invoke(agent, PAY_AMY)
    with pytest.raises(ResumeError, match="stand for the same value"):
        invoke(agent, edit("a", amount={AMY: 1, "amy@example.com": 9}))


def test_a_call_with_one_payee_under_two_keys_does_not_run(invoke):
    got = []
    made = call("a", {f"to {AMY}": 1, "to amy@example.com": 9})
    (text,) = results(invoke(tokenizing(taking(dict[str, int], got), made), PAY_AMY))
    assert "stand for the same value" in text
    assert got == []


def test_two_values_that_differ_only_at_their_start_keep_their_own_placeholders(invoke):
    judged = []
    tokens = ["<email_token:2>", AMY]
    watching = gate(when=lambda request: judged.append(request.tool_call["args"]["amount"]) or True)
    agent = tokenizing(taking(list[str], []), call("a", tokens), watching)
    state = invoke(agent, {"messages": "From _amy@example.com to amy@example.com"})
    assert judged == [tokens]
    assert resolved(state) == {"amount": tokens}


def test_a_converted_value_is_hidden_although_its_placeholder_is_also_in_a_memo(invoke):
    @tool
    def pay(to: Annotated[str, AfterValidator(lambda to: to.replace("@", " at "))], memo: str) -> str:
        """Pay."""

    state = invoke(tokenizing(pay, call_to("pay", to=AMY, memo=f"for {AMY}"), gate()), PAY_AMY)
    assert resolved(state) == {"to": "<hidden>", "memo": f"for {AMY}"}


def test_a_converted_key_is_hidden(invoke):
    payee = Annotated[str, AfterValidator(lambda to: to.replace("@", " at "))]
    state = invoke(tokenizing(taking(dict[payee, int], []), call("a", {AMY: 5}), gate()), PAY_AMY)
    assert resolved(state) == {"amount": {"<hidden> (1)": 5}}


@pytest.mark.parametrize("sent_back", ["[REDACTED_EMAIL], al", "[REDACTED_EMAIL] <ip_token:1>"])
def test_a_mask_inside_an_edited_text_is_refused(invoke, sent_back):
    @tool
    def pay(amount: int, host: str, copy_to: str = "amy@example.com") -> str:
        """Pay."""

    filters = [
        PIIMiddleware("email", apply_to_output=True),
        PIIMiddleware("ip", strategy="tokenize"),
    ]
    agent = build([pay], [call_to("pay", amount=1, host="<ip_token:1>")], middleware=[gate(), *filters])
    assert resolved(invoke(agent, {"messages": "From 10.1.2.3"}))["copy_to"] == "[REDACTED_EMAIL]"
    with pytest.raises(ResumeError, match="only stands for a value"):
        invoke(agent, edit("a", amount=2, host="<ip_token:1>", copy_to=sent_back))


def masking(kind, strategy, default, memo=""):
    @tool
    def pay(memo: str, hidden: str = default) -> str:
        """Pay."""
        return f"{memo} / {hidden}"

    middleware = [gate(), PIIMiddleware(kind, strategy=strategy, apply_to_output=True)]
    return build([pay], [call_to("pay", memo=memo)], middleware=middleware)


@pytest.mark.parametrize(
    ("kind", "strategy", "default", "memo"),
    [
        ("credit_card", "mask", "4111-1111-1111-1111", ""),
        ("ip", "mask", "2001::1", ""),
        ("ip", "mask", "10.1.2.3", ""),
        ("email", "mask", "amy@example.com", ""),
        ("email", "redact", "cc amy@example.com", "for [REDACTED_EMAIL]"),
    ],
)
@pytest.mark.parametrize("wording", ["{}. And al", "to:{}/2027", "Amy <{}>", "x{}x", "**{}**"])
def test_a_shown_mask_is_refused_however_it_is_reworded(invoke, kind, strategy, default, memo, wording):
    agent = masking(kind, strategy, default, memo)
    shown = resolved(invoke(agent, PAY_AMY))["hidden"]
    with pytest.raises(ResumeError, match="only stands for a value"):
        invoke(agent, edit("a", memo="", hidden=wording.format(shown)))


def test_a_reviewers_own_stars_are_not_a_mask(invoke):
    agent = masking("credit_card", "mask", "4111-1111-1111-1111")
    invoke(agent, PAY_AMY)
    (text,) = results(invoke(agent, edit("a", memo="card **** 4444")))
    assert text.endswith("card **** 4444 / 4111-1111-1111-1111")
