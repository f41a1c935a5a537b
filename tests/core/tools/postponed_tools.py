"""Tools whose annotations are strings."""

from __future__ import annotations

from datetime import date
from typing import Annotated, NotRequired, TypedDict

from pydantic import BaseModel

from toolcall import tool
from toolcall.tools import ToolRuntime


class Leg(TypedDict):
    day: date
    note: NotRequired[Annotated[str, "Free text."]]
    then: NotRequired[Leg | None]


@tool
def book(leg: Leg, runtime: ToolRuntime[dict] | None = None):
    """Book a trip."""
    return leg, runtime


def with_local_class():
    class Seat(BaseModel):
        row: int

    @tool
    def sit(seat: Seat):
        """Take a seat."""
        return seat.row

    return sit
