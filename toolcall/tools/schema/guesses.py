"""The conversions of Pydantic's lax mode that guess at what a value means."""

from collections.abc import Callable
from datetime import date, time, timedelta
from typing import Any, NamedTuple

from pydantic_core import SchemaValidator, core_schema

from ..._internal.json import JSON
from .as_sent import parts_of
from .jsonschemas import Path, types_of

# A smaller Unix time is before March 1973, and is likelier to be a date such as 20270301.
_FIRST_PLAUSIBLE_TIMESTAMP = 10**8


class _TimeFormat(NamedTuple):
    example: str
    convert: Callable[[Any], Any]


_TIME_FORMATS = {
    "date": _TimeFormat("2027-03-01", SchemaValidator(core_schema.date_schema()).validate_python),
    "date-time": _TimeFormat("2027-03-01T09:30:00Z", SchemaValidator(core_schema.datetime_schema()).validate_python),
    "time": _TimeFormat("09:30:00", SchemaValidator(core_schema.time_schema()).validate_python),
    "duration": _TimeFormat("PT1H30M", SchemaValidator(core_schema.timedelta_schema()).validate_python),
}


class Guess(NamedTuple):
    """A value that Pydantic would read as something that the sender may not have meant.

    Attributes:
        message: What to send in its place.
        as_time: The date, time or duration that Pydantic makes of it, if that is the guess.
        is_seconds: A program that passes it can be taken to mean a number of seconds.
        is_certain: No other member of a union takes the value.
        path: Where it is.
    """

    message: str
    as_time: date | time | timedelta | None = None
    is_seconds: bool = False
    is_certain: bool = True
    path: Path = ()


def guess_in(value: object, schema: JSON) -> Guess | None:
    """Return the guess that it would take to read the scalar `value` as `schema`, if any."""
    if isinstance(value, bool) and _takes_only_as_number(value, schema):
        return Guess(f"{str(value).lower()} is not a number")

    name = schema.get("format")
    if name not in _TIME_FORMATS or not isinstance(value, str | int | float):
        return None
    # The schema of a dict's keys has no type.
    is_for_text = types_of(schema) == ["string"] if "type" in schema else isinstance(value, str)
    if not is_for_text:
        return None

    if isinstance(value, str):
        value = value.strip()
    time_format = _TIME_FORMATS[name]
    try:
        number = float(value)
        as_time = time_format.convert(value)
    except (ValueError, OverflowError):
        return None

    is_early_date = isinstance(as_time, date) and abs(number) < _FIRST_PLAUSIBLE_TIMESTAMP
    is_seconds = not is_early_date and not isinstance(value, bool)
    return Guess(f"{value!r} is not a {name}; write it like {time_format.example!r}", as_time, is_seconds)


def _takes_only_as_number(value: bool, schema: JSON) -> bool:
    options = schema.get("enum", [])
    if "const" in schema:
        options = [schema["const"]]
    if options:
        # In Python, True equals 1.
        return value in options and not any(option is value for option in options)

    types = types_of(schema)
    return "boolean" not in types and ("integer" in types or "number" in types)


def times_in(typed: object) -> set[object]:
    """Return the dates, times and durations that are anywhere in a validated value."""
    found: set[object] = set()
    seen = {}
    pending = [typed]
    while pending:
        item = pending.pop()
        if isinstance(item, date | time | timedelta):
            found.add(item)
        elif id(item) not in seen:
            seen[id(item)] = item
            parts = parts_of(item)
            pending += parts.keys()
            pending += parts.values()
            if isinstance(item, set | frozenset):
                pending += item
    return found
