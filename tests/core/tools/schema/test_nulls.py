"""A null in an optional argument is read as absent, unless that would be a guess."""

from dataclasses import dataclass, field
from typing import Annotated

import pytest
from pydantic import BaseModel, BeforeValidator, Field

from toolcall import tool
from toolcall.tools import ToolArgumentError

from ..support import echo, judged

INT = {"type": "integer"}


def with_tip(tip, **keywords):
    schema = {"type": "object", "properties": {"tip": tip}, **keywords}
    return {"name": "pay", "parameters": schema}


def with_default(hint, default):
    def pay(tip: hint = default):
        """Pay."""
        return tip

    return tool(pay)


def accepted(form, args, name="pay"):
    return [call["args"] for call in judged(form, args, name).tool_calls]


@pytest.mark.parametrize(
    "form",
    [
        with_tip(INT),
        with_tip({**INT, "default": None}),
        with_default(int, None),
        with_default(int, 0),
        with_default(list[int], []),
        with_default(list[int], Field(default_factory=list)),
    ],
)
def test_it_is_left_out_if_nothing_takes_its_place(form):
    assert accepted(form, {"tip": None}) == [{}]


@pytest.mark.parametrize(
    "form",
    [
        with_tip(INT, required=["tip"]),
        with_tip(INT, allOf=[{"required": ["tip"]}]),
        with_tip({**INT, "default": 15}),
        with_tip(INT, default={"tip": 15}),
        with_tip(INT, allOf=[{"properties": {"tip": {"default": 15}}}]),
        with_tip({"$ref": "#/$defs/tip"}, **{"$defs": {"tip": {**INT, "default": 15}}}),
        with_default(int, 15),
        with_default(float, float("inf")),
        with_default(int, Field(default_factory=lambda: 15)),
        tool("pay", description="Pay.", args_schema=with_tip(INT)["parameters"])(lambda tip=15: tip),
    ],
)
def test_it_never_becomes_a_default_and_never_fills_a_required_argument(form):
    assert accepted(form, {"tip": None}) == []


class Order(BaseModel):
    note: str = ""
    tip: int = Field(default_factory=lambda: 15, alias="extra")


@dataclass
class Line:
    note: str = ""
    tip: int = field(default_factory=lambda: 15)


@pytest.mark.parametrize(("hint", "tip"), [(Order, "extra"), (Line, "tip")])
def test_the_rule_holds_at_every_level(hint, tip):
    made = echo(list[hint])
    assert accepted(made, {"value": [{"note": None}]}, "echo") == [{"value": [{}]}]
    assert accepted(made, {"value": '[{"note": null}]'}, "echo") == [{"value": [{}]}]
    assert accepted(made, {"value": [{tip: None}]}, "echo") == []


@pytest.mark.parametrize("form", [with_tip(INT), with_default(int, None)])
def test_an_unknown_argument_may_have_been_meant_for_it(form):
    (invalid,) = judged(form, {"tip": None, "tips": 5}, "pay").invalid_tool_calls
    assert "Did you mean 'tip'?" in invalid["error"]


@pytest.mark.parametrize("hint", [int | None, Annotated[int, BeforeValidator(lambda tip: tip or 7)]])
def test_a_null_that_the_tool_accepts_is_kept(hint):
    assert accepted(with_default(hint, 0), {"tip": None}) == [{"tip": None}]


def test_a_program_may_pass_only_the_null_that_is_the_default():
    assert with_default(int, None).invoke({"tip": None}) is None
    with pytest.raises(ToolArgumentError):
        with_default(int, 0).invoke({"tip": None})
