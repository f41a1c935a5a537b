"""A tool runs on what the model meant, and only if every rule shown to the model holds."""

import copy
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Literal
from uuid import UUID, uuid4

import pytest
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, WithJsonSchema, model_validator

from toolcall import AIMessage, tool
from toolcall.testing import FakeProvider, ScriptedModel
from toolcall.tools import ToolArgumentError
from toolcall.tools.schema import Schema

from ..support import call, echo


class Full(BaseModel):
    order: str


class Partial(BaseModel):
    order: str
    amount: float
    reason: str = "goodwill"
    lines: list[int] = []


class Ours(BaseModel):
    refund: Full


class Theirs(BaseModel):
    refund: Partial


class Raw(BaseModel):
    refund: str


class Tagged(Partial):
    kind: Literal["tagged"]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True)
    cents: int


class InPlace(BaseModel):
    cents: int

    @model_validator(mode="before")
    @classmethod
    def from_euros(cls, data):
        data["cents"] *= 100
        return data


class Capped(BaseModel):
    cents: int = Field(json_schema_extra={"maximum": 1000})
    day: date | None = None


class OneOf(BaseModel):
    model_config = ConfigDict(json_schema_extra={"maxProperties": 1})
    iban: str = ""
    card: str = ""


Cents = Annotated[int, BeforeValidator(lambda sent: int(Decimal(sent) * 100) if isinstance(sent, str) else sent)]
Currency = Annotated[str, Field(json_schema_extra={"enum": ["EUR"]})]
Shares = dict[Annotated[str, Field(pattern="^acct_")], float]
NULLED = {"order": "A1", "amount": 5, "reason": None}
PART = Partial(order="A1", amount=5)


@pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")
@pytest.mark.parametrize(
    ("hint", "sent", "received"),
    [
        (Full | Partial, NULLED, PART),
        (Partial | Full, NULLED, PART),
        (Full | Partial, {"order": "A1"}, Full(order="A1")),
        (list[Full] | list[Partial], [NULLED], [PART]),
        (Ours | Theirs, {"refund": NULLED}, Theirs(refund=PART)),
        (Tagged | Full, NULLED | {"kind": "tagged"}, Tagged(order="A1", amount=5, kind="tagged")),
        (Full | Partial, NULLED | {"lines": "[1]"}, Partial(order="A1", amount=5, lines=[1])),
        (Ours | Raw, {"refund": '{"order": "A1"}'}, Raw(refund='{"order": "A1"}')),
    ],
)
def test_a_repair_keeps_the_member_of_a_union(hint, sent, received):
    made = echo(hint)
    reply = AIMessage(tool_calls=[call("echo", {"value": sent})])
    with FakeProvider([reply, json.dumps({"value": sent})]) as fake:
        model = fake.model("openai")
        (asked,) = model.bind_tools([made], strict=True).invoke("Refund.").tool_calls
        assert made.invoke(asked["args"]) == model.with_structured_output(hint).invoke("Refund.") == received


@pytest.mark.parametrize(
    ("hint", "sent", "kept", "received"),
    [
        (int, "7", 7, 7),
        (Literal[1, 2], "2", 2, 2),
        (Literal[2], "2", 2, 2),
        (Literal[1, "all"] | None, "1", 1, 1),
        (Literal[1, "1"], "1", "1", "1"),
        (Literal[True], "true", True, True),
        (list[Literal[1, 2] | Literal["all"] | Full], '["2", "all"]', [2, "all"], [2, "all"]),
        (tuple[Literal[2], Cents], ["2", "2"], [2, "2"], (2, 200)),
        (Annotated[Literal[1, 2], BeforeValidator(len)], "2", "2", 1),
        (Cents, "10.00", "10.00", 1000),
        (Cents | None, "10.50", "10.50", 1050),
        (list[Cents], '["10", 7]', ["10", 7], [1000, 7]),
        (Annotated[float, BeforeValidator(float)], "1.5", 1.5, 1.5),
        (InPlace, {"cents": 5}, {"cents": 5}, InPlace.model_construct(cents=500)),
        (Iterable[int], ["1"], [1], [1]),
        (Iterable, [1], [1], [1]),
        (Currency | None, "EUR", "EUR", "EUR"),
        (Capped, {"cents": "7"}, {"cents": 7}, Capped(cents=7)),
        (Shares, {"acct_1": "1.5"}, {"acct_1": 1.5}, {"acct_1": 1.5}),
        (int, 2.0**53 - 1, 2**53 - 1, 2**53 - 1),
        (int, "1234567890123456789.0", 1234567890123456789, 1234567890123456789),
        (int | float, 1e18, 1e18, 1e18),
    ],
)
def test_args_are_converted_only_where_the_tool_gets_the_same(hint, sent, kept, received):
    made = echo(hint)
    reply = AIMessage(tool_calls=[call("echo", {"value": copy.deepcopy(sent)})])
    args = ScriptedModel([reply]).bind_tools([made]).invoke("Go.").tool_calls[0]["args"]
    assert repr(args["value"]) == repr(kept)
    assert repr(made.invoke(args)) == repr(received)


@pytest.mark.parametrize(
    ("hint", "sent"),
    [
        (Strict, {"cents": True}),
        (Strict, '{"cents": "7"}'),
        (StrictBool, "y"),
        (Decimal, True),
        (Literal[1, 2], "3"),
        (Literal[1, 2], "1.5"),
        (Literal[True, "all"], "1"),
        (tuple[Literal[2], Strict], ["2", {"cents": "2"}]),
        (Iterable[Annotated[int, Field(gt=0)]], [100, -5]),
        (Currency, "BTC"),
        (list[Currency | None], ["BTC"]),
        (Capped, {"cents": "1001"}),
        (OneOf, {"iban": "a", "card": "b"}),
        (Annotated[int, Field(json_schema_extra=lambda schema: schema.update(maximum=1))], 2),
        (Annotated[str, WithJsonSchema({"type": "string", "enum": ["EUR"]})], "BTC"),
        (Shares, {"acct_1": "NaN"}),
        (Full | Partial, {"order": "A1", "amount": "NaN"}),
        (int, 2.0**53),
        (int, -1234567890123456789.0),
        (list[int | str], [1e18]),
    ],
)
def test_refused_before_the_tool_starts(hint, sent):
    with pytest.raises(ToolArgumentError):
        echo(hint).invoke({"value": sent})


def test_written_rules_take_python_values():
    assert echo(Capped).invoke({"value": {"cents": 1, "day": date(2026, 1, 2)}}).day == date(2026, 1, 2)


def test_nested_unions_cost_no_power_of_their_depth():
    options = [{"properties": {"next": {"$ref": "#"}, name: {"type": "integer"}}} for name in "abc"]
    options = [option | {"additionalProperties": False} for option in options]
    value = {"c": "1"}
    for _ in range(25):
        value = {"next": value}
    assert "'c': 1" in repr(Schema({"anyOf": options}).read(value)[0])


class Keyed(BaseModel):
    dry_run: bool
    key: UUID = Field(default_factory=uuid4)


@dataclass
class Stamped:
    dry_run: bool
    price: Cents
    at: datetime = field(default_factory=datetime.now)


@pytest.mark.parametrize(
    ("hint", "sent", "args"),
    [
        (Keyed, {"dry_run": "false"}, {"dry_run": False}),
        (list[Keyed], [{"dry_run": "false"}], [{"dry_run": False}]),
        (Stamped, {"dry_run": "false", "price": "10.00"}, {"dry_run": False, "price": "10.00"}),
    ],
)
def test_a_generated_default_or_a_validator_leaves_no_other_field_as_text(hint, sent, args):
    assert Schema(hint).read(sent)[0] == args


def test_a_value_that_fits_a_json_schema_union_is_kept_as_it_is():
    text = {"account": {"type": "string"}}
    number = {"account": {"type": "integer"}, "memo": {"type": "string"}}
    sent = {"account": "00123", "memo": "rent"}
    assert Schema({"anyOf": [{"properties": text}, {"properties": number}]}).read(sent)[0] == sent


def test_notes_and_wrappers_that_add_no_rule_refuse_nothing():
    class Order(BaseModel):
        on: datetime
        iban: str = Field(json_schema_extra={"format": "iban"})

    @tool
    def find(query: str, *args: object, **kwargs: object) -> str:
        """Find."""
        return query

    assert Schema(Order).read({"on": "2030-01-01", "iban": "x"})[1].on == datetime(2030, 1, 1)
    assert find.invoke({"query": "x"}) == "x"
