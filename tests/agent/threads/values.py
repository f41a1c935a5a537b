"""A state with a value of each kind that a thread can store."""

import operator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any

from pydantic import BaseModel, Field

from toolcall.agent import AgentState


class Colour(Enum):
    RED = "red"


@dataclass(frozen=True)
class Point:
    x: int
    on: date


class Line(BaseModel):
    price: Decimal = Field(alias="Price")
    colour: Colour
    at: Point


class Order(BaseModel):
    lines: list[Line]
    scan: bytes
    tags: set[str]


class Gift(Line):
    to: str


class State(AgentState):
    order: Order | None
    colours: set[Colour]
    places: dict[Point, tuple[Colour, ...]]
    log: Annotated[list[Point], operator.add]
    anything: Any


POINT = Point(1, date(2030, 1, 2))

VALUES = {
    "order": Order(lines=[Line(Price=Decimal("1.10"), colour=Colour.RED, at=POINT)], scan=b"\xff\0", tags={"a"}),
    "colours": {Colour.RED},
    "places": {POINT: (Colour.RED,)},
    "log": [POINT],
    "anything": [
        {1: b"\xfe", (2, 3): frozenset([datetime(2030, 1, 2, tzinfo=UTC)])},
        {"$toolcall": "class", "name": "Order", "value": float("inf")},
    ],
}
