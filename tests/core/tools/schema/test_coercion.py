"""A value in the wrong JSON type is converted only if nothing is lost."""

import enum
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Literal, TypedDict
from uuid import UUID

import pytest
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from toolcall import AIMessage
from toolcall.testing import ScriptedModel
from toolcall.tools import ToolArgumentError

from ..support import Address, Point, Unit, call, echo


class Level(enum.IntEnum):
    LOW = 1


class Exact(BaseModel):
    model_config = ConfigDict(strict=True)
    day: date


class Span(TypedDict):
    start: date


@pytest.mark.parametrize(
    ("hint", "sent", "received"),
    [
        (int, "7", 7),
        (int, 7.0, 7),
        (int, str(2**70), 2**70),
        (float, "1.5", 1.5),
        (bool, "false", False),
        (str, '{"a": 1}', '{"a": 1}'),
        (int | None, "7", 7),
        (int | str, "7", "7"),
        (float | Literal["inf"], "inf", "inf"),
        (list[int], '[1, "2"]', [1, 2]),
        (list[int] | None, "[1]", [1]),
        (set[int], [1], {1}),
        (tuple[int, date], ["1", "2026-01-02"], (1, date(2026, 1, 2))),
        (dict[int, Unit], {"1": "celsius"}, {1: Unit.C}),
        (Literal[1, 2], 2, 2),
        (Level, "1", Level.LOW),
        (Decimal, 19.99, Decimal("19.99")),
        (Decimal, "0.10", Decimal("0.10")),
        (datetime, "2026-01-02T03:04:05", datetime(2026, 1, 2, 3, 4, 5)),
        (UUID, str(UUID(int=1)), UUID(int=1)),
        (Address, '{"title": "Dr", "since": "2026-01-02"}', Address(title="Dr", since=date(2026, 1, 2))),
        (Exact, {"day": "2026-01-02"}, Exact(day=date(2026, 1, 2))),
        (Point, {"x": "1"}, Point(1)),
        (Address | Point, {"x": "1"}, Point(1)),
        (list[Span], [{"start": "2026-01-02"}], [{"start": date(2026, 1, 2)}]),
        (Annotated[int, AfterValidator(lambda dollars: dollars * 100)], 5, 500),
    ],
)
def test_values_are_checked_in_the_reply_and_typed_once_in_the_run(hint, sent, received):
    made = echo(hint)
    reply = ScriptedModel([AIMessage(tool_calls=[call("echo", {"value": sent})])]).bind_tools([made]).invoke("Go.")
    value = made.invoke(reply.tool_calls[0]["args"])
    assert value == received
    assert type(value) is type(received)


@pytest.mark.parametrize(
    ("hint", "sent"),
    [
        (int, 7.5),
        (int, "seven"),
        (int, None),
        (str, 7),
        (float, "NaN"),
        (float | None, "inf"),
        (list[float], ["1e999"]),
        (Decimal, "NaN"),
        (list[int], "[1, 2"),
        (list[int], 1),
        (Unit, "kelvin"),
        (date, "tomorrow"),
        (Address, {}),
        (Annotated[int, Field(gt=0)], 0),
        (Annotated[int, AfterValidator(lambda value: 1 / value)], 0),
    ],
)
def test_values_with_no_lossless_reading_are_refused(hint, sent):
    with pytest.raises(ToolArgumentError, match="arguments for echo are not valid"):
        echo(hint).invoke({"value": sent})


@pytest.mark.parametrize("value", [date(2026, 1, 2), Unit.C, Point(1), Address(title="Dr"), Decimal("0.1"), (1, 2)])
def test_python_values_can_be_passed_directly(value):
    assert echo(type(value)).invoke({"value": value}) == value
