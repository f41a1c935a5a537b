"""A value is refused if reading it would take a guess."""

import enum
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Literal

import pytest
from pydantic import AliasChoices, AwareDatetime, BaseModel, BeforeValidator, Field, FutureDate, PositiveInt
from typing_extensions import TypedDict

from toolcall import tool
from toolcall.tools import ToolArgumentError
from toolcall.tools.execution import check_arguments

from ..support import echo, judged


class Level(enum.IntEnum):
    LOW = 1


class Payment(BaseModel):
    cents: int
    due: datetime | None = None


class Aliased(BaseModel):
    cents: int = Field(validation_alias=AliasChoices("cents", "amount"))


@dataclass
class Fee:
    rate: float


class Period(TypedDict):
    end: date


def from_digits(text):
    return datetime.strptime(text, "%Y%m%d")


Compact = Annotated[datetime, BeforeValidator(from_digits)]
Stripped = Annotated[datetime, BeforeValidator(str.strip)]


@pytest.mark.parametrize(
    ("hint", "sent"),
    [
        (datetime, "20270301"),
        (datetime, 20270301),
        (datetime, "20270301.5"),
        (datetime, "-20270301"),
        (datetime, "2027"),
        (datetime, "202703010930"),
        (datetime, 1803859200),
        (AwareDatetime, "20270301"),
        (date, "0"),
        (date, 86400),
        (FutureDate, "8640000000"),
        (time, 930),
        (timedelta, 30),
        (timedelta, True),
        (datetime | None, "20270301"),
        (date | datetime, "20270301"),
        (datetime | Literal["now"], "20270301"),
        (datetime | str, 20270301),
        (Stripped, "20270301"),
        (Stripped, " 20270301 "),
        (list[datetime], '["20270301"]'),
        (set[datetime], ["20270301"]),
        (tuple[int, datetime], [1, "20270301"]),
        (dict[str, datetime], {"rent": "20270301"}),
        (dict[datetime, int], {"20270301": 5}),
        (Payment, {"cents": 5, "due": "20270301"}),
        (Payment | Fee, {"cents": 5, "due": "20270301"}),
        (Period, {"end": "0"}),
    ],
)
def test_digits_are_not_a_time(hint, sent):
    (invalid,) = judged(echo(hint), {"value": sent}).invalid_tool_calls
    assert "write it like" in invalid["error"]


@pytest.mark.parametrize("sent", [True, False])
@pytest.mark.parametrize(
    "hint",
    [int, float, Decimal, Fraction, int | None, int | str, int | float, Decimal | None, Literal[0, 1], int | list[int]],
)
def test_a_boolean_is_not_a_number(hint, sent):
    (invalid,) = judged(echo(hint), {"value": sent}).invalid_tool_calls
    assert invalid["kind"] == "schema"


@pytest.mark.parametrize(
    ("hint", "sent"),
    [
        (PositiveInt, True),
        (Level, True),
        (list[int], [1, True]),
        (list[int], "[true]"),
        (tuple[str, float], ["a", True]),
        (dict[str, float], {"a": True}),
        (Payment, {"cents": True}),
        (Payment | Fee, {"rate": True}),
        (list[Payment | Fee] | None, [{"cents": True}]),
        (Aliased, {"amount": True}),
    ],
)
def test_a_boolean_is_not_a_number_anywhere_inside(hint, sent):
    (invalid,) = judged(echo(hint), {"value": sent}).invalid_tool_calls
    assert "true is not a number" in invalid["error"]


def test_the_error_names_the_place():
    with pytest.raises(ToolArgumentError, match=r"value\.1\.cents: true is not a number"):
        check_arguments(echo(list[Payment]), {"value": [{"cents": 1}, {"cents": True}]})


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        ({"type": "integer"}, True),
        ({"type": ["number", "null"]}, False),
        ({"anyOf": [{"type": "integer"}, {"type": "string"}]}, True),
        ({"enum": [0, 1]}, True),
        ({"type": "array", "items": {"type": "number"}}, [True]),
        ({"type": "string", "format": "date"}, "20270301"),
        ({"type": "string", "format": "date-time"}, "20270301"),
        ({"type": "string", "format": "time"}, "0930"),
        ({"type": "string", "format": "duration"}, 30),
    ],
)
def test_a_json_schema_makes_no_guess_either(schema, sent):
    definition = {"title": "pay", "type": "object", "properties": {"value": schema}}
    (invalid,) = judged(definition, {"value": sent}, name="pay").invalid_tool_calls
    assert invalid["kind"] == "schema"


def test_typed_keywords_make_no_guess():
    @tool
    def split(**shares: int) -> str:
        """Split a bill."""

    with pytest.raises(ToolArgumentError, match="amy: true is not a number"):
        check_arguments(split, {"amy": True})


@pytest.mark.parametrize(
    ("hint", "sent", "received"),
    [
        (int | bool, True, True),
        (Literal[True, 2], True, True),
        (object, True, True),
        (datetime | str, "20270301", "20270301"),
        (datetime | int, 20270301, 20270301),
        (timedelta | float, 1.5, 1.5),
        (Compact, "20270301", datetime(2027, 3, 1)),
        (Stripped, " 2027-03-01 ", datetime(2027, 3, 1)),
        (timedelta, "PT30M", timedelta(minutes=30)),
        (time, "09:30", time(9, 30)),
    ],
)
def test_a_type_that_asks_for_such_a_value_gets_it(hint, sent, received):
    made = echo(hint)
    (asked,) = judged(made, {"value": sent}).tool_calls
    assert repr(made.invoke(asked["args"])) == repr(received)


@pytest.mark.parametrize(
    ("hint", "given", "received"),
    [
        (timedelta, 30, timedelta(seconds=30)),
        (datetime, 1803859200, datetime(2027, 3, 1, tzinfo=UTC)),
    ],
)
def test_a_program_may_pass_seconds(hint, given, received):
    assert echo(hint).invoke({"value": given}) == received


@pytest.mark.parametrize(("hint", "given"), [(datetime, "20270301"), (datetime, 20270301), (int, True)])
def test_a_program_gets_no_wrong_reading(hint, given):
    with pytest.raises(ToolArgumentError):
        echo(hint).invoke({"value": given})
