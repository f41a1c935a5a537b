"""A reviewer is shown the call that the function will get, and an approval holds for that call alone."""

import itertools
import json
from dataclasses import InitVar, dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    Json,
    PlainValidator,
    SecretStr,
    create_model,
    field_serializer,
    model_validator,
)

from toolcall import tool
from toolcall.agent import InMemorySaver, ResumeError
from toolcall.agent.middleware import PIIMiddleware, ToolRetryMiddleware, wrap_tool_call
from toolcall.tools import InjectedToolArg, OutcomeUnknownError
from toolcall.tools.resolved import for_comparison

from ...kit import CONFIG, GO, Bank, Crash, answer, approve, asked, build, call, call_to, gate, results
from ...wrappers import setting, with_args
from .support import edit, modes, resolved, shown, strict_or_not, taking


class Speed(Enum):
    SLOW = "slow"


class Masked(BaseModel):
    iban: str = Field(exclude=True)
    cents: int

    @field_serializer("cents")
    def _hide(self, cents):
        return 0


def in_currency(default, got):
    @tool
    def pay(amount: int, currency: str = default) -> str:
        """Pay."""
        got.append((amount, currency))
        return "paid"

    return pay


@pytest.mark.parametrize(
    ("annotation", "given", "displayed", "received"),
    [
        (int, "12", 12, 12),
        (Decimal, "12.50", 12.5, Decimal("12.50")),
        (Decimal, "0.12345678901234567891", "0.12345678901234567891", Decimal("0.12345678901234567891")),
        (date, "2031-05-06", "2031-05-06", date(2031, 5, 6)),
        (Speed, "slow", "slow", Speed.SLOW),
        (set[int], [2, 1, 2], [1, 2], {1, 2}),
        (Annotated[int, AfterValidator(lambda euros: euros * 100)], 3, 300, 300),
        (Masked, {"iban": "X1", "cents": 5}, {"iban": "X1", "cents": 5}, Masked(iban="X1", cents=5)),
        (SecretStr, "sesame", "**********", SecretStr("sesame")),
    ],
    ids=["int", "decimal", "long decimal", "date", "enum", "set", "validator", "serializer", "secret"],
)
def test_the_question_shows_the_converted_value(invoke, annotation, given, displayed, received):
    got = []
    agent = build([taking(annotation, got)], [call("a", given)], middleware=[gate()])
    state = invoke(agent, GO)
    assert resolved(state) == {"amount": displayed}
    invoke(agent, approve(state))
    assert got == [received]


@modes
def test_when_gets_the_defaults_and_the_converted_values(invoke, mode):
    seen = []
    watching = gate(mode, when=lambda request: seen.append(request.tool_call["args"]))
    agent = build([in_currency("EUR", [])], [call("a", "4")], middleware=[watching])
    assert results(invoke(agent, GO)) == ["paid"]
    assert seen == [{"amount": 4, "currency": "EUR"}]


@modes
def test_when_gets_a_secret_that_the_reviewer_does_not(invoke, mode):
    abroad = gate(mode, when=lambda request: request.tool_call["args"]["amount"] == "CH93")
    state = invoke(build([taking(SecretStr, [])], [call("a", "CH93")], middleware=[abroad]), GO)
    assert resolved(state) == {"amount": "**********"}


@modes
def test_a_when_that_raises_lets_nothing_run(invoke, mode):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[gate(mode, when=lambda request: 1 / 0)])
    with pytest.raises(ZeroDivisionError):
        invoke(agent, GO)
    assert bank.paid == []


@modes
def test_a_misspelt_argument_goes_back_to_the_model_and_not_to_a_person(invoke, mode):
    got = []
    made = call_to("pay", amount=1, Currency="CHF")
    state = invoke(build([in_currency("EUR", got)], [made], middleware=[gate(mode)]), GO)
    assert "Currency" in results(state)[0]
    assert got == []


def test_an_argument_that_the_tool_would_not_get_is_not_shown(invoke):
    agent = build([taking(int, [])], [call("a")], middleware=[gate("per_call"), setting(amount=2, trace="t1")])
    state = invoke(agent, approve(invoke(agent, GO)))
    assert shown(state) == [("pay", {"amount": 2})]


# Objects that JSON cannot describe


class Money:
    def __init__(self, text):
        self.text = text


AsMoney = Annotated[str, AfterValidator(Money)]


@pytest.mark.parametrize(
    ("annotation", "given"),
    [(AsMoney, "5 EUR"), (list[AsMoney], ["5 EUR"]), (dict[str, AsMoney], {"rent": "5 EUR"})],
    ids=["alone", "in a list", "in a dict"],
)
def test_an_object_is_shown_as_what_it_was_made_from(invoke, annotation, given):
    agent = build([taking(annotation, [])], [call("a", given)], middleware=[gate()], strict_approval=True)
    state = invoke(agent, GO)
    assert resolved(state) == {"amount": given}
    assert results(invoke(agent, approve(state))) == ["paid"]


@strict_or_not
def test_an_approval_does_not_cover_another_object_of_the_same_class(invoke, strict):
    got = []
    middleware = [gate(), setting(amount="9000 GBP")]
    agent = build([taking(AsMoney, got)], [call("a", "5 EUR")], middleware=middleware, strict_approval=strict)
    state = invoke(agent, approve(invoke(agent, GO)))
    assert resolved(state) == {"amount": "9000 GBP"}
    assert got == []
    invoke(agent, approve(state))
    assert [money.text for money in got] == ["9000 GBP"]


def test_when_gets_what_an_object_was_made_from(invoke):
    seen = []
    watching = gate(when=lambda request: seen.append(request.tool_call["args"]))
    invoke(build([taking(AsMoney, [])], [call("a", "5 EUR")], middleware=[watching]), GO)
    assert seen == [{"amount": "5 EUR"}]


# Deploys


def deploys(mode, made=None):
    saver = InMemorySaver()
    return lambda pay: build([pay], [made or call("a")], saver=saver, middleware=[gate(mode)])


@modes
@pytest.mark.parametrize("decision", [approve, lambda state: edit("a", amount=1)], ids=["approve", "edit"])
def test_a_deploy_that_changes_a_default_asks_again(invoke, mode, decision):
    got = []
    deploy = deploys(mode)
    first = invoke(deploy(in_currency("EUR", got)), GO)
    later = deploy(in_currency("BTC", got))
    second = invoke(later, decision(first))
    assert resolved(second) == {"amount": 1, "currency": "BTC"}
    assert asked(second).id != asked(first).id
    assert got == []
    invoke(later, approve(second))
    assert got == [(1, "BTC")]


@modes
def test_a_lapsed_approval_is_asked_about_again_whatever_when_says(invoke, mode):
    got = []
    saver = InMemorySaver()
    euros_only = [gate(mode, when=lambda request: request.tool_call["args"]["currency"] == "EUR")]
    first = invoke(build([in_currency("EUR", got)], [call("a")], saver=saver, middleware=euros_only), GO)
    later = build([in_currency("BTC", got)], [call("a")], saver=saver, middleware=euros_only)
    assert resolved(invoke(later, approve(first)))["currency"] == "BTC"
    assert got == []


@modes
def test_a_deploy_that_changes_nothing_keeps_the_approval(invoke, mode):
    got = []
    deploy = deploys(mode)
    state = invoke(deploy(in_currency("EUR", got)), GO)
    invoke(deploy(in_currency("EUR", got)), approve(state))
    assert got == [(1, "EUR")]


@modes
def test_a_deploy_that_drops_an_approved_parameter_runs_nothing(invoke, mode):
    got = []
    deploy = deploys(mode, call_to("pay", amount=1, currency="CHF"))
    state = invoke(deploy(in_currency("EUR", got)), GO)
    invoke(deploy(taking(int, got)), approve(state))
    assert got == []


@modes
def test_a_secret_default_is_compared_by_its_value(invoke, mode):
    got = []

    def signing(key):
        secret = SecretStr(key)

        @tool
        def pay(amount: int, key: SecretStr = secret) -> str:
            """Pay."""
            got.append(key)

        return pay

    deploy = deploys(mode)
    state = invoke(deploy(signing("test key")), GO)
    state = invoke(deploy(signing("live key")), approve(state))
    assert "live key" not in repr(asked(state))
    assert got == []


class SlottedMoney:
    __slots__ = ("text",)

    def __init__(self, text):
        self.text = text


@pytest.mark.parametrize("cls", [Money, SlottedMoney])
@pytest.mark.parametrize(("later", "paid"), [("5 EUR", ["5 EUR"]), ("9000 GBP", [])], ids=["the same", "another"])
def test_a_default_object_is_compared_by_its_attributes(invoke, cls, later, paid):
    got = []

    def charging(default):
        @tool
        def pay(amount: int, fee: Annotated[str, AfterValidator(cls)] = Field(default, validate_default=True)) -> str:
            """Pay."""
            got.append(fee.text)

        return pay

    deploy = deploys("batched")
    state = invoke(deploy(charging("5 EUR")), GO)
    invoke(deploy(charging(later)), approve(state))
    assert got == paid


@modes
def test_a_rerun_after_a_crash_is_compared_too(invoke, mode):
    got = []

    @tool
    def pay(amount: int, currency: str = "EUR") -> str:
        """Pay."""
        raise Crash

    deploy = deploys(mode)
    with pytest.raises(Crash):
        invoke(deploy(pay), approve(invoke(deploy(pay), GO)))

    later = deploy(in_currency("BTC", got))
    state = invoke(later, None)
    assert asked(state).value["type"] == "tool_in_doubt"
    state = invoke(later, approve(state))
    assert resolved(state)["currency"] == "BTC"
    assert got == []
    invoke(later, approve(state))
    assert got == [(1, "BTC")]


# Values that are new each time


@modes
def test_a_generated_default_keeps_the_value_that_was_shown(invoke, mode):
    got = []
    numbers = itertools.count()

    @tool
    def pay(amount: int, reference: int = Field(default_factory=numbers.__next__)) -> str:
        """Pay."""
        got.append(reference)

    deploy = deploys(mode)
    state = invoke(deploy(pay), GO)
    assert shown(state) == [("pay", {"amount": 1})]
    invoke(deploy(pay), approve(state))
    assert got == [resolved(state)["reference"]]


@pytest.mark.parametrize("kind", ["model", "dataclass"])
def test_so_does_one_inside_a_list(invoke, kind):
    got = []
    numbers = itertools.count()

    class Line(BaseModel):
        cents: int
        reference: int = Field(default_factory=numbers.__next__)

    @dataclass
    class PlainLine:
        cents: int
        reference: int = field(default_factory=numbers.__next__)

    pay = taking(list[Line] if kind == "model" else list[PlainLine], got)
    agent = build([pay], [call("a", [{"cents": 1}, {"cents": 2}])], middleware=[gate()])
    state = invoke(agent, GO)
    invoke(agent, approve(state))
    (lines,) = got
    assert [vars(line) for line in lines] == resolved(state)["amount"]


@modes
def test_a_factory_that_always_makes_the_same_leaves_its_field_unset(invoke, mode):
    class Order(BaseModel):
        lines: list[int] = Field(default_factory=list)

    got = []
    agent = build([taking(Order, got)], [call("a", {})], middleware=[gate(mode)])
    invoke(agent, approve(invoke(agent, GO)))
    assert [order.model_fields_set for order in got] == [set()]


@modes
def test_when_judges_the_generated_default_that_the_tool_gets(invoke, mode):
    got = []
    judged = []
    numbers = itertools.count()

    @tool
    def pay(amount: int, reference: int = Field(default_factory=numbers.__next__)) -> str:
        """Pay."""
        got.append(reference)

    watching = gate(mode, when=lambda request: judged.append(request.tool_call["args"]["reference"]))
    invoke(build([pay], [call("a")], middleware=[watching]), GO)
    assert len(got) == 1
    assert judged == got


def test_each_call_has_its_own_generated_default():
    got = []
    numbers = itertools.count()

    @tool
    def pay(amount: int, reference: int = Field(default_factory=numbers.__next__)) -> str:
        """Pay."""
        got.append(reference)

    agent = build([pay], [call("a")], [call("b")], middleware=[gate()])
    state = agent.invoke(approve(agent.invoke(GO, CONFIG)), CONFIG)
    agent.invoke(approve(state), CONFIG)
    assert len(set(got)) == 2


@strict_or_not
def test_a_default_that_is_made_from_other_fields_follows_an_edit(invoke, strict):
    got = []

    class Payment(BaseModel):
        payee: str
        account: str = Field(default_factory=lambda data: f"account of {data['payee']}")

    @tool(args_schema=Payment)
    def pay(payee, account):
        """Pay."""
        got.append(account)

    agent = build([pay], [call_to("pay", payee="landlord")], middleware=[gate()], strict_approval=strict)
    invoke(agent, answer(invoke(agent, GO), edit("a", payee="plumber").resume))
    assert got == ["account of plumber"]


def test_only_the_field_that_is_new_each_time_is_left_open(invoke):
    numbers = itertools.count()

    class Line(BaseModel):
        cents: int
        reference: int | None = None

        @model_validator(mode="after")
        def number(self):
            self.reference = next(numbers)
            return self

    pay = taking(Line, [])
    agent = build([pay], [call("a", {"cents": 5})], middleware=[gate()], strict_approval=True)
    state = invoke(agent, GO)
    assert resolved(state) == {"amount": {"cents": 5, "reference": "<new each time>"}}
    assert results(invoke(agent, approve(state))) == ["paid"]


def stamping(got):
    numbers = itertools.count()
    return taking(Annotated[str, AfterValidator(lambda text: f"{text} #{next(numbers)}")], got)


def test_a_value_that_a_validator_stamps_can_be_approved(invoke):
    got = []
    agent = build([stamping(got)], [call("a", "rent")], middleware=[gate()])
    state = invoke(agent, GO)
    assert resolved(state) == {"amount": "<new each time>"}
    invoke(agent, approve(state))
    (text,) = got
    assert text.startswith("rent #")


def test_with_strict_approval_a_stamped_value_is_an_error(invoke):
    got = []
    agent = build([stamping(got)], [call("a", "rent")], middleware=[gate()], strict_approval=True)
    with pytest.raises(ValueError, match="pay converts amount differently each time"):
        invoke(agent, GO)
    assert got == []


def test_what_a_stamped_value_is_made_from_is_compared(invoke):
    got = []
    middleware = [gate(), setting(amount="bonus")]
    agent = build([stamping(got)], [call("a", "rent")], middleware=middleware)
    state = invoke(agent, approve(invoke(agent, GO)))
    assert shown(state) == [("pay", {"amount": "bonus"})]
    assert got == []


# Code means what it says, and a model may not


def test_a_wrapper_may_give_a_unix_time(invoke):
    got = []
    invoke(build([taking(datetime, got)], [call("a", "tomorrow")], middleware=[setting(amount=1893456000)]), GO)
    assert got == [datetime(2030, 1, 1, tzinfo=UTC)]


def test_a_wrappers_argument_does_not_excuse_the_models(invoke):
    bank = Bank()
    state = invoke(build(bank.tools, [call("a", True)], middleware=[setting(trace="t1")]), GO)
    assert "amount" in results(state)[0]
    assert bank.paid == []


class Payout(BaseModel):
    to: Annotated[str, AfterValidator(lambda address: address.partition("@")[0])]
    dry_run: bool = True
    cents: int


def paying_out(payouts, when=None):
    @tool
    def pay(amount: list[Payout]) -> str:
        """Pay."""

    pii = PIIMiddleware("email", strategy="tokenize")
    return build([pay], [call("a", payouts)], middleware=[pii, gate(when=when)])


def test_when_sees_converted_items_beside_a_placeholder(invoke):
    seen = []
    payouts = [{"to": "<email_token:1>", "dry_run": "false", "cents": 5}]
    agent = paying_out(payouts, when=lambda request: seen.append(request.tool_call["args"]["amount"][0]["dry_run"]))
    invoke(agent, {"messages": "Pay amy@example.com"})
    assert seen == [False]


def test_items_whose_values_cannot_be_traced_are_hidden_and_keep_their_defaults(invoke):
    agent = paying_out([{"to": "<email_token:1>", "cents": 5}, {"to": "<email_token:2>", "cents": 6}])
    state = invoke(agent, {"messages": "Pay amy@example.com and bob@example.com"})
    assert resolved(state)["amount"] == [{"to": "<hidden>", "dry_run": True, "cents": cents} for cents in (5, 6)]


@pytest.mark.parametrize("hold", [str, lambda code: [code], lambda code: {"code": code}, lambda code: {code}])
def test_a_default_is_compared_down_to_the_objects_inside_it(hold):
    class Part:
        def __init__(self, **attributes):
            vars(self).update(attributes)

    def compared(code):
        money = Part(amount=5, currency=Part(code=hold(code)))
        money.currency.of = money
        return for_comparison(money)

    assert compared("EUR") == compared("EUR")
    assert compared("EUR") != compared("USD")


@pytest.mark.parametrize(("deployed", "paid"), [("EUR", ["EUR"]), ("USD", [])])
def test_a_default_that_the_schema_leaves_out_is_compared_but_not_shown(invoke, deployed, paid):
    saver = InMemorySaver()
    currencies = []

    def deploy(default):
        @tool(args_schema={"type": "object", "properties": {"amount": {"type": "integer"}}})
        def pay(amount: int, currency: str = default) -> str:
            """Pay."""
            currencies.append(currency)
            return "paid"

        return build([pay], [call("a")], middleware=[gate()], saver=saver, strict_approval=True)

    state = invoke(deploy("EUR"), GO)
    assert "EUR" not in str(asked(state).value)
    state = invoke(deploy(deployed), approve(state))
    assert currencies == paid
    assert ("__interrupt__" in state) == (not paid)


class Account:
    def __init__(self, name):
        self.name = name


class Transfer(BaseModel):
    to: Annotated[str, AfterValidator(Account)]
    cents: Annotated[int, AfterValidator(lambda euros: euros * 100)]


@pytest.mark.parametrize(
    ("tidy", "expected"),
    [
        (list, [("<Account name=amy>", 900), ("<Account name=bob>", 0), ("<Account name=cy>", 100)]),
        (
            lambda items: sorted(items, key=lambda item: item.cents),
            [("<Account name=bob>", 0), ("<Account name=cy>", 100), ("<Account name=amy>", 900)],
        ),
        (
            lambda items: [item for item in items if item.cents],
            [("<Account name=amy>", 900), ("<Account name=cy>", 100)],
        ),
    ],
    ids=["as given", "sorted", "filtered"],
)
def test_the_objects_in_a_list_are_shown_beside_their_own_amounts(invoke, tidy, expected):
    @tool
    def pay(items: Annotated[list[Transfer], AfterValidator(lambda items: tidy(items))]) -> str:
        """Pay."""
        return "paid"

    items = [{"to": "amy", "cents": 9}, {"to": "bob", "cents": 0}, {"to": "cy", "cents": 1}]
    large = gate(when=lambda request: {"to": "amy", "cents": 900} in request.tool_call["args"]["items"])
    agent = build([pay], [call_to("pay", items=items)], middleware=[large], strict_approval=True)
    state = invoke(agent, GO)

    (request,) = asked(state).value["action_requests"]
    assert [(item["to"], item["cents"]) for item in request["resolved_args"]["items"]] == expected
    assert results(invoke(agent, approve(state))) == ["paid"]


class Swapped(BaseModel):
    payer: Annotated[str, AfterValidator(Account)]
    payee: Annotated[str, AfterValidator(Account)]

    @model_validator(mode="after")
    def turn_round(self):
        self.payer, self.payee = self.payee, self.payer
        return self


@pytest.mark.parametrize(
    ("annotation", "given", "expected"),
    [
        (Swapped, {"payer": "amy", "payee": "bob"}, {"payer": "<Account name=bob>", "payee": "<Account name=amy>"}),
        (Json[Transfer], '{"to": "amy", "cents": 2}', {"to": "<Account name=amy>", "cents": 200}),
        (
            dict[Annotated[str, AfterValidator(Account)], int],
            {"amy": 1, "bob": 2},
            {"<Account name=amy>": 1, "<Account name=bob>": 2},
        ),
        (
            Annotated[list[AsMoney], PlainValidator(lambda texts: [Money(text) for text in sorted(texts)])],
            ["9 EUR", "1 EUR"],
            ["<Money text=1 EUR>", "<Money text=9 EUR>"],
        ),
        (frozenset[AsMoney], ["9 EUR"], ["<Money text=9 EUR>"]),
        (dict[Annotated[str, AfterValidator(str.upper)], AsMoney], {"rent": "9 EUR"}, {"RENT": "<Money text=9 EUR>"}),
        (dict[SecretStr, int], {"amy": 1, "bob": 2}, {"**********": 1, "********** (2)": 2}),
    ],
    ids=[
        "swapped fields",
        "parsed from text",
        "objects as keys",
        "plain validator",
        "set",
        "changed keys",
        "secrets as keys",
    ],
)
def test_no_object_is_shown_as_anothers_source(invoke, annotation, given, expected):
    agent = build([taking(annotation, [])], [call("a", given)], middleware=[gate()], strict_approval=True)
    state = invoke(agent, GO)
    assert resolved(state) == {"amount": expected}
    assert results(invoke(agent, approve(state))) == ["paid"]


def test_a_default_of_another_class_with_the_same_fields_is_asked_about_again(invoke):
    saver = InMemorySaver()

    class Euros(BaseModel):
        cents: int = 5

    class Dollars(BaseModel):
        cents: int = 5

    def deploy(default):
        @tool
        def pay(fee: Euros | Dollars = default) -> str:
            """Pay."""
            return "paid"

        return build([pay], [call_to("pay")], middleware=[gate()], saver=saver, strict_approval=True)

    state = invoke(deploy(Dollars()), approve(invoke(deploy(Euros()), GO)))
    assert results(state) == []
    assert results(invoke(deploy(Dollars()), approve(state))) == ["paid"]


def test_an_edit_does_not_give_an_item_the_default_that_was_made_for_another(invoke):
    got = []
    numbers = itertools.count()

    class Line(BaseModel):
        to: str
        reference: int = Field(default_factory=numbers.__next__)

    agent = build([taking(list[Line], got)], [call("a", [{"to": "amy"}, {"to": "bob"}])], middleware=[gate()])
    amy, _ = resolved(invoke(agent, GO))["amount"]
    invoke(agent, edit("a", amount=[{"to": "bob"}]))
    ((bob,),) = got
    assert bob.reference != amy["reference"]


def test_a_sorted_item_keeps_its_own_default_through_an_edit(invoke):
    got = []

    class Line(BaseModel):
        cents: int
        currency: str = Field(default_factory=lambda: "EUR")

    by_size = AfterValidator(lambda lines: sorted(lines, key=lambda line: line.cents))
    given = [{"cents": 900, "currency": "GBP"}, {"cents": 50}]
    agent = build([taking(Annotated[list[Line], by_size], got)], [call("a", given)], middleware=[gate()])
    invoke(agent, GO)
    invoke(agent, edit("a", amount=[{"cents": 9, "currency": "GBP"}, {"cents": 50}]))
    assert [(line.cents, line.currency) for line in got[0]] == [(9, "GBP"), (50, "EUR")]


def test_when_can_tell_apart_two_placeholders_whose_values_look_alike(invoke):
    judged = []
    watching = gate(when=lambda request: judged.append(request.tool_call["args"]["amount"]))
    tokens = ["<email_token:1>", "<email_token:2>"]
    middleware = [watching, PIIMiddleware("email", strategy="tokenize")]
    agent = build([taking(list[str], [])], [call("a", tokens)], middleware=middleware)
    invoke(agent, {"messages": "From a.b@example.com to ab@example.com"})
    assert judged == [tokens]


def test_what_a_validator_puts_in_a_generated_field_follows_an_edit(invoke):
    got = []

    class Payment(BaseModel):
        cents: int
        parts: list[int] = Field(default_factory=list)

        @model_validator(mode="after")
        def fill_in(self):
            self.parts = self.parts or [self.cents]
            return self

    agent = build([taking(Payment, got)], [call("a", {"cents": 90000})], middleware=[gate()])
    invoke(agent, GO)
    invoke(agent, edit("a", amount={"cents": 900}))
    assert [payment.parts for payment in got] == [[900]]


def test_an_item_keeps_its_generated_default_although_its_model_has_a_validator(invoke):
    got = []
    numbers = itertools.count()

    class Line(BaseModel):
        reference: int = Field(default_factory=numbers.__next__)

        @model_validator(mode="after")
        def check(self):
            return self

    agent = build([taking(list[Line], got)], [call("a", [{}, {}])], middleware=[gate()], strict_approval=True)
    state = invoke(agent, GO)
    invoke(agent, approve(state))
    assert [vars(line) for line in got[0]] == resolved(state)["amount"]


def test_an_edit_to_an_address_that_looks_like_a_placeholders_is_kept(invoke):
    got = []
    middleware = [gate(), PIIMiddleware("email", strategy="tokenize")]
    agent = build([taking(list[str], got)], [call("a", ["<email_token:1>"] * 2)], middleware=middleware)
    invoke(agent, {"messages": "Pay amy.lee@example.com"})
    invoke(agent, edit("a", amount=["amylee@example.com", "<email_token:1>"]))
    assert got == [["amylee@example.com", "amy.lee@example.com"]]


def test_an_extra_argument_cannot_stand_in_for_a_field_that_has_an_alias(invoke):
    got = []

    class Payment(BaseModel):
        model_config = ConfigDict(extra="allow")
        amount_cents: int = Field(alias="amountCents", le=100)

    @tool(args_schema=Payment)
    def pay(amount_cents, **extras):
        """Pay."""
        got.append(amount_cents)

    invoke(build([pay], [call_to("pay", amountCents=5, amount_cents=9000)]), GO)
    assert got == [5]


def test_a_field_that_conversion_consumes_is_compared(invoke):
    got = []

    @dataclass
    class Payment:
        cents: int
        iban: InitVar[str]

        def __post_init__(self, iban):
            self.account = iban

    middleware = [gate(), setting(amount={"cents": 5, "iban": "BOB"})]
    made = call("a", {"cents": 5, "iban": "AMY"})
    agent = build([taking(Payment, got)], [made], middleware=middleware, strict_approval=True)
    state = invoke(agent, approve(invoke(agent, GO)))
    assert "BOB" in str(asked(state).value)
    assert got == []


def test_an_edit_keeps_the_default_that_was_shown_although_its_factory_has_moved_on(invoke):
    got = []
    today = [date(2030, 1, 1)]

    class Payment(BaseModel):
        cents: int
        due: date = Field(default_factory=lambda: today[-1])

    agent = build([taking(Payment, got)], [call("a", {"cents": 900})], middleware=[gate()])
    invoke(agent, GO)
    today.append(date(2030, 1, 2))
    invoke(agent, edit("a", amount={"cents": 9}))
    assert [(payment.cents, payment.due) for payment in got] == [(9, today[0])]


def test_a_default_is_kept_under_a_key_that_is_not_text(invoke):
    got = []
    numbers = itertools.count()

    class Line(BaseModel):
        reference: int = Field(default_factory=numbers.__next__)

    agent = build([taking(dict[int, Line], got)], [call("a", {"7": {}})], middleware=[gate()])
    state = invoke(agent, GO)
    invoke(agent, approve(state))
    assert {"7": vars(got[0][7])} == resolved(state)["amount"]


def test_an_idempotent_tool_is_in_doubt_if_it_would_get_a_new_value():
    references = []
    numbers = itertools.count()

    class Line(BaseModel):
        reference: int = Field(default_factory=lambda other_fields: next(numbers))

    @tool(idempotent=True)
    def pay(amount: Line) -> str:
        """Pay."""
        references.append(amount.reference)
        raise Crash

    agent = build([pay], [call("a", {})], middleware=[gate()], strict_approval=True)
    with pytest.raises(Crash):
        agent.invoke(approve(agent.invoke(GO, CONFIG)), CONFIG)
    assert asked(agent.invoke(None, CONFIG)).value["type"] == "tool_in_doubt"
    assert len(references) == 1


def test_a_wrappers_addition_does_not_make_a_generated_object_anew(invoke):
    numbers = itertools.count()
    new_tags = Field(default_factory=lambda: {"id": next(numbers)})

    @tool
    def pay(amount: int, memo: str = "", tags: dict = new_tags) -> dict:
        """Pay."""
        return tags

    agent = build([pay], [call("a")], middleware=[gate(), setting(memo="traced")])
    state = invoke(agent, GO)
    assert results(invoke(agent, approve(state))) == [json.dumps(resolved(state)["tags"])]


@modes
def test_an_edit_that_brings_a_default_that_was_not_shown_is_asked_about(invoke, mode):
    got = []
    currencies = ["EUR"]

    class Line(BaseModel):
        cents: int
        currency: str = Field(default_factory=lambda: currencies[-1])

    large = gate(mode, when=lambda request: request.tool_call["args"]["amount"][0]["cents"] > 800)
    agent = build([taking(list[Line], got)], [call("a", [{"cents": 900}])], middleware=[large], strict_approval=True)
    state = invoke(agent, GO)
    currencies.append("USD")
    state = invoke(agent, answer(state, edit("a", amount=[{"cents": 500}]).resume))
    assert resolved(state) == {"amount": [{"cents": 500, "currency": "USD"}]}
    assert got == []

    invoke(agent, approve(state))
    assert got == [[Line(cents=500, currency="USD")]]


def test_a_reference_outlasts_a_crash_although_a_wrapper_completes_the_call():
    references = []
    numbers = itertools.count()

    @tool(idempotent=True)
    def pay(amount: int, token: int, reference: int = Field(default_factory=numbers.__next__)) -> str:
        """Pay."""
        references.append(reference)
        if len(references) == 1:
            raise Crash
        return "paid"

    signing = setting(token=7)
    agent = build([pay], [call("a")], middleware=[gate(when=lambda request: False), signing], strict_approval=True)
    with pytest.raises(Crash):
        agent.invoke(GO, CONFIG)
    agent.invoke(None, CONFIG)
    first, second = references
    assert first == second


def test_a_rejection_of_an_edit_stands_although_its_default_is_the_shown_one_again(invoke):
    got = []
    currencies = ["EUR"]

    class Line(BaseModel):
        cents: int
        currency: str = Field(default_factory=lambda: currencies[-1])

    def deploy(line):
        made = call("a", [{"cents": 900}])
        return build([taking(list[line], got)], [made], middleware=[gate()], saver=saver, strict_approval=True)

    saver = InMemorySaver()
    state = invoke(deploy(Line), GO)
    currencies.append("USD")
    state = invoke(deploy(Line), answer(state, edit("a", amount=[{"cents": 500}]).resume))

    plain_line = create_model("Line", cents=(int, ...), currency=(str, "EUR"))
    invoke(deploy(plain_line), answer(state, {"type": "reject"}))
    assert got == []


def test_a_default_that_a_validator_fills_follows_an_argument_that_an_edit_adds(invoke):
    got = []

    class Payment(BaseModel):
        amount: int
        region: str = "EU"
        route: dict = Field(default_factory=dict)

        @model_validator(mode="after")
        def choose(self):
            self.route.setdefault("via", self.region)
            return self

    @tool(args_schema=Payment)
    def pay(amount, region, route):
        """Pay."""
        got.append(route)

    agent = build([pay], [call("a")], middleware=[gate()])
    invoke(agent, GO)
    invoke(agent, edit("a", amount=1, region="US"))
    assert got == [{"via": "US"}]


def test_a_rerun_is_in_doubt_if_a_wrapper_has_changed_the_item_that_holds_its_reference():
    got = []
    numbers = itertools.count()

    class Line(BaseModel):
        cents: int
        reference: int = Field(default_factory=numbers.__next__)

    @tool(idempotent=True)
    def pay(amount: list[Line]) -> str:
        """Pay."""
        got.append(amount)
        raise Crash

    converting = wrap_tool_call(lambda request, handler: handler(with_args(request, amount=[{"cents": next(numbers)}])))
    middleware = [gate(when=lambda request: False), converting]
    agent = build([pay], [call("a", [{"cents": -1}])], middleware=middleware, strict_approval=True)
    with pytest.raises(Crash):
        agent.invoke(GO, CONFIG)
    assert asked(agent.invoke(None, CONFIG)).value["type"] == "tool_in_doubt"
    assert len(got) == 1


@pytest.mark.parametrize("days", [1, 0])
def test_a_generated_default_is_not_converted_twice(invoke, days):
    got = []
    numbers = itertools.count()

    @dataclass
    class Hold:
        days: int
        until: int = field(default_factory=numbers.__next__)

        def __post_init__(self):
            self.until += 1000 * self.days

    agent = build([taking(Hold, got)], [call("a", {"days": 1})], middleware=[gate()])
    invoke(agent, GO)
    invoke(agent, edit("a", amount={"days": days}))
    assert [hold.until // 1000 for hold in got] == [days]


@pytest.mark.parametrize(("gates", "attempts"), [([gate(when=lambda request: False)], 2), ([], 1)])
def test_an_idempotent_tool_is_retried_only_under_the_same_reference(invoke, gates, attempts):
    references = []
    numbers = itertools.count()

    class Line(BaseModel):
        reference: int = Field(default_factory=numbers.__next__)

    @tool(idempotent=True)
    def pay(amount: Line) -> str:
        """Pay."""
        references.append(amount.reference)
        if len(references) == 1:
            raise TimeoutError
        return "paid"

    middleware = [*gates, ToolRetryMiddleware(initial_delay=0)]
    agent = build([pay], [call("a", {})], middleware=middleware, strict_approval=True)
    state = invoke(agent, GO)
    assert references == [references[0]] * attempts
    assert ("__interrupt__" in state) == (attempts == 1)


@pytest.mark.parametrize("mask", ["**********", "<new each time>", "<hidden>", "<hidden> (1)", "to <hidden>"])
def test_an_edit_cannot_send_back_what_only_stands_for_a_value(invoke, mask):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[gate()])
    invoke(agent, GO)
    with pytest.raises(ResumeError, match="only stands for a value"):
        invoke(agent, edit("a", amount=2, memo=mask))
    assert bank.paid == []


@pytest.mark.parametrize("gates", [[], [gate(when=lambda request: False)]], ids=["ungated", "gated"])
def test_the_parts_of_a_split_call_get_references_of_their_own(invoke, gates):
    paid = {}
    numbers = itertools.count()

    @tool(idempotent=True)
    def pay(amount: int, reference: int = Field(default_factory=numbers.__next__)) -> str:
        """Pay."""
        paid.setdefault(reference, amount)
        return "paid"

    @wrap_tool_call
    def split(request, handler):
        handler(with_args(request, amount=300))
        return handler(with_args(request, amount=200))

    invoke(build([pay], [call("a", 500)], middleware=[*gates, split], strict_approval=True), GO)
    assert list(paid.values()) == [300, 200]


@pytest.mark.parametrize("was_strict", [True, False])
def test_an_idempotent_tool_is_in_doubt_if_a_wrapper_stamps_it_anew(was_strict):
    bank = Bank(Crash(), idempotent=True)
    saver = InMemorySaver()
    numbers = itertools.count()
    stamp = wrap_tool_call(lambda request, handler: handler(with_args(request, memo=str(next(numbers)))))

    def deploy(strict):
        return build(bank.tools, [call("a")], middleware=[stamp], saver=saver, strict_approval=strict)

    with pytest.raises(Crash):
        deploy(was_strict).invoke(GO, CONFIG)
    assert asked(deploy(True).invoke(None, CONFIG)).value["type"] == "tool_in_doubt"
    assert bank.paid == [1]


def test_a_lost_answer_is_not_retried_under_a_newly_injected_reference(invoke):
    references = []
    numbers = itertools.count()

    @tool(idempotent=True)
    def pay(amount: int, reference: Annotated[int, InjectedToolArg]) -> str:
        """Pay."""
        references.append(reference)
        raise OutcomeUnknownError("No answer.")

    stamp = wrap_tool_call(lambda request, handler: handler(with_args(request, reference=next(numbers))))
    middleware = [ToolRetryMiddleware(initial_delay=0), stamp]
    (text,) = results(invoke(build([pay], [call("a")], middleware=middleware, strict_approval=True), GO))
    assert references == [0]
    assert "outcome is unknown" in text


def test_an_edit_of_a_call_that_a_wrapper_has_changed_keeps_its_reference(invoke):
    paid = []
    numbers = itertools.count()

    @tool
    def pay(amount: int, reference: int = Field(default_factory=numbers.__next__)) -> str:
        """Pay."""
        paid.append({"amount": amount, "reference": reference})
        return "paid"

    agent = build([pay], [call("a", 500)], middleware=[gate(), setting(amount=550)], strict_approval=True)
    state = invoke(agent, approve(invoke(agent, GO)))
    invoke(agent, answer(state, edit("a", amount=100).resume))
    assert paid == [resolved(state) | {"amount": 100}]
