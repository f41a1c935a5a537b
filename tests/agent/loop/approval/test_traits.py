"""An approval does not hold for another value that only looks the same as JSON."""

import json
import pickle
from collections import namedtuple
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from functools import partial
from typing import Annotated, Any
from uuid import uuid4
from zoneinfo import ZoneInfo

import pytest
from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, PrivateAttr, create_model

from toolcall import tool
from toolcall.agent import InMemorySaver, ResumeError
from toolcall.agent.middleware import PIIMiddleware
from toolcall.tools import StructuredTool, Tool

from ...kit import GO, approve, build, call, call_to, gate, results
from ...wrappers import setting
from .support import edit, resolved, strict_or_not, taking

LONDON = ZoneInfo("Europe/London")


class Refund(BaseModel):
    cents: int = 5


class Charge(BaseModel):
    cents: int = 5


class Account:
    def __init__(self, name):
        self.name = name
        self.session = uuid4().hex


class Iban:
    def __init__(self, number):
        self._number = number

    def __eq__(self, other):
        return self._number == other._number

    def __hash__(self):
        return hash(self._number)


def sandbox():
    pass


def live():
    pass


def with_default(default):
    return create_model("Payment", setting=(Any, default))


def converted_to(cls):
    return Annotated[dict, AfterValidator(lambda given: cls())]


def with_private(setting):
    class Payment(BaseModel):
        _setting: Any = PrivateAttr(setting)
        _trace: str = PrivateAttr(default_factory=lambda: uuid4().hex)

    return Payment


def with_attribute(is_dry):
    @dataclass
    class Payment:
        def __post_init__(self):
            self.is_dry = is_dry

    return Payment


def with_aliases(payer, payee):
    names = {"from": "amy", "to": "bob"}
    payer_field = Field(names[payer], alias=payer)
    payee_field = Field(names[payee], alias=payee)
    return create_model("Payment", payer=(str, payer_field), payee=(str, payee_field))


def with_account(name):
    return with_default(Field(default_factory=lambda: Account(name)))


def runs_after_deploy(invoke, before, after, strict):
    """Return whether a call that was approved under one annotation runs under another."""
    got = []
    saver = InMemorySaver()

    def deploy(annotation):
        return build(
            [taking(annotation, got)], [call("a", {})], middleware=[gate()], saver=saver, strict_approval=strict
        )

    invoke(deploy(after), approve(invoke(deploy(before), GO)))
    return bool(got)


@strict_or_not
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (Refund | Charge, Charge | Refund),
        (with_default([Refund()]), with_default([Charge()])),
        (with_default(Enum("Rail", "WIRE").WIRE), with_default(Enum("Rail", "INSTANT WIRE").INSTANT)),
        (converted_to(type("Sandbox", (), {})), converted_to(type("Live", (), {}))),
        (with_default(namedtuple("Move", "src dst")(1, 2)), with_default(namedtuple("Move", "dst src")(1, 2))),
        (with_default(type("Cents", (int,), {})(5)), with_default(type("Euros", (int,), {})(5))),
    ],
    ids=["union", "nested default", "enum", "validator's object", "named tuple", "subclass"],
)
def test_another_class_or_member_asks_again(invoke, before, after, strict):
    assert runs_after_deploy(invoke, before, before, strict)
    assert not runs_after_deploy(invoke, before, after, strict)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (with_private(True), with_private(False)),
        (with_private({"to": ("amy",)}), with_private({"to": ("bob",)})),
        (with_private(uuid4()), with_private(uuid4())),
        (with_default({"zed": 1, "amy": 1}), with_default({"amy": 1, "zed": 1})),
        (with_default(datetime(2030, 1, 1, tzinfo=UTC)), with_default(datetime(2030, 1, 1, tzinfo=LONDON))),
        (with_default(ZoneInfo("UTC")), with_default(LONDON)),
        (with_default(Decimal("1.00")), with_default(Decimal("1"))),
        (with_private(Iban("DE11")), with_private(Iban("FR11"))),
        (with_private(partial(round, ndigits=1)), with_private(partial(round, ndigits=2))),
        (with_private(json.loads), with_private(pickle.loads)),
        (with_aliases("from", "to"), with_aliases("to", "from")),
        (with_attribute(True), with_attribute(False)),
        (with_account("sandbox"), with_account("live")),
    ],
    ids=[
        "private",
        "private container",
        "private uuid",
        "order",
        "zone",
        "zone alone",
        "scale",
        "value object",
        "partial",
        "module",
        "aliases",
        "attribute",
        "object that is partly new",
    ],
)
def test_a_strict_run_asks_again_about_hidden_state(invoke, before, after):
    assert runs_after_deploy(invoke, before, before, strict=True)
    assert not runs_after_deploy(invoke, before, after, strict=True)
    assert runs_after_deploy(invoke, before, after, strict=False)


@pytest.mark.parametrize(("later", "expected"), [(sandbox, ["sandbox"]), (live, [])])
def test_a_strict_run_compares_a_default_that_is_a_function(invoke, later, expected):
    saver = InMemorySaver()

    def deploy(default):
        @tool(args_schema=create_model("Payment", amount=(int, ...)))
        def pay(amount, send=default):
            """Pay."""
            return send.__name__

        return build([pay], [call("a")], middleware=[gate()], saver=saver, strict_approval=True)

    assert results(invoke(deploy(later), approve(invoke(deploy(sandbox), GO)))) == expected


@pytest.mark.parametrize(("is_strict", "expected"), [(True, []), (False, ["5 USD"])])
def test_a_strict_run_asks_again_if_a_deploy_binds_another_value(invoke, is_strict, expected):
    saver = InMemorySaver()

    def pay(amount: int, currency: str) -> str:
        return f"{amount} {currency}"

    def deploy(currency):
        bound = StructuredTool.from_function(partial(pay, currency=currency), name="pay", description="Pay.")
        return build([bound], [call("a", 5)], middleware=[gate()], saver=saver, strict_approval=is_strict)

    state = invoke(deploy("EUR"), GO)
    assert results(invoke(deploy("USD"), approve(state))) == expected


def test_an_extra_argument_that_a_field_hides_is_not_shown(invoke):
    class Payment(BaseModel):
        model_config = ConfigDict(extra="allow")
        cents: int = Field(validation_alias="amountCents")

    @tool(args_schema=Payment)
    def pay(**arguments):
        """Pay."""

    state = invoke(build([pay], [call_to("pay", amountCents=99999, cents=5)], middleware=[gate()]), GO)
    assert resolved(state) == {"amountCents": 99999}


def test_an_edit_with_a_placeholder_that_was_never_made_is_refused(invoke):
    middleware = [gate(), PIIMiddleware("email", strategy="tokenize")]
    agent = build([taking(str, [])], [call("a", "<email_token:1>")], middleware=middleware)
    invoke(agent, {"messages": "Pay amy@example.com"})
    with pytest.raises(ResumeError, match="No value is known for <email_token:9>"):
        invoke(agent, edit("a", amount="<email_token:9>"))


@pytest.mark.parametrize("kind", ["default", "partial"])
@pytest.mark.parametrize(("later", "expected"), [("EUR", ["5 EUR"]), ("USD", [])])
def test_a_tool_of_one_value_has_its_own_function_compared(invoke, kind, later, expected):
    saver = InMemorySaver()

    def deploy(default):
        def pay(amount, currency=default if kind == "default" else None):
            return f"{amount} {currency}"

        function = pay if kind == "default" else partial(pay, currency=default)
        made = call_to("pay", tool_input="5")
        return build([Tool("pay", function, "Pay.")], [made], middleware=[gate()], saver=saver, strict_approval=True)

    assert results(invoke(deploy(later), approve(invoke(deploy("EUR"), GO)))) == expected


def test_a_strict_run_asks_again_if_a_wrapper_sets_a_field_to_its_default(invoke):
    got = []
    middleware = [gate(), setting(amount={"cents": 5})]
    agent = build([taking(Refund, got)], [call("a", {})], middleware=middleware, strict_approval=True)
    state = invoke(agent, approve(invoke(agent, GO)))
    assert got == []
    invoke(agent, approve(state))
    assert got == [Refund()]


@pytest.mark.parametrize("alias", ["cents", AliasChoices("cents", "amt")], ids=["alias", "choices"])
def test_a_nested_extra_with_a_fields_name_is_shown_whatever_when_says(invoke, alias):
    class Payment(BaseModel):
        model_config = ConfigDict(extra="allow")
        amount: int = Field(validation_alias=alias)

    made = call("a", {"cents": 5, "amount": 99999})
    state = invoke(build([taking(Payment, [])], [made], middleware=[gate(when=lambda request: False)]), GO)
    assert resolved(state)["amount"]["amount (extra)"] == 99999


def test_an_extra_with_a_fields_alias_is_shown_whatever_when_says(invoke):
    class Payment(BaseModel):
        model_config = ConfigDict(extra="allow", validate_by_alias=False, validate_by_name=True)
        amount: int = Field(alias="cents")

    made = call("a", {"amount": 5, "cents": 999})
    state = invoke(build([taking(Payment, [])], [made], middleware=[gate(when=lambda request: False)]), GO)
    assert resolved(state)["amount"] == {"cents": 5, "cents (extra)": 999}


def test_a_dataclasss_extra_argument_is_shown_but_not_its_own_attribute(invoke):
    @dataclass
    class Payment:
        __pydantic_config__ = ConfigDict(extra="allow")
        cents: int

        def __post_init__(self):
            self.api_key = "sesame"

    state = invoke(build([taking(Payment, [])], [call("a", {"cents": 5, "fee": 999})], middleware=[gate()]), GO)
    assert resolved(state)["amount"] == {"cents": 5, "fee": 999}


def test_an_attribute_that_only_shares_a_name_with_an_argument_is_not_shown(invoke):
    @dataclass
    class Payment:
        meta: dict

        def __post_init__(self):
            self.token = "sesame"

    state = invoke(build([taking(Payment, [])], [call("a", {"meta": {"token": "a"}})], middleware=[gate()]), GO)
    assert resolved(state)["amount"] == {"meta": {"token": "a"}, "token": "<hidden>"}


def test_an_extra_that_is_named_like_an_inferred_field_is_shown(invoke):
    @tool
    def pay(amount: int, **extras):
        """Pay."""

    made = call_to("pay", amount=1, toolcall_parameter_0=999)
    state = invoke(build([pay], [made], middleware=[gate(when=lambda request: False)]), GO)
    assert 999 in resolved(state).values()


@pytest.mark.parametrize(
    ("before", "after"), [(1, 2), (range(1), range(2)), (UTC, LONDON)], ids=["int", "range", "zone"]
)
def test_a_default_outside_the_schema_is_compared_although_an_alias_has_its_name(invoke, before, after):
    saver = InMemorySaver()

    def deploy(default):
        @tool(args_schema=create_model("Payment", cents=(int, Field(alias="amount"))))
        def pay(cents, amount=default):
            """Pay."""
            return "paid"

        return build([pay], [call("a")], middleware=[gate()], saver=saver, strict_approval=True)

    state = invoke(deploy(after), approve(invoke(deploy(before), GO)))
    assert results(state) == []
    assert results(invoke(deploy(after), approve(state))) == ["paid"]
