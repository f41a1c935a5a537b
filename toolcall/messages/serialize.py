"""Messages, and the plain values that travel with them, to and from versioned JSON."""

import base64
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import fields
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from .._internal.json import JSON
from .chunks import as_message
from .types import AIMessage, BaseMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage

FORMAT = "toolcall.messages"
VERSION = 1
# The key that marks an object as a value of a type that JSON lacks: {TAG: the type's name, "value": ...}.
TAG = "$toolcall"

# Simplifies a value that has no JSON form.
Fallback = Callable[[Any], Any]

CLASSES = {cls.type: cls for cls in (SystemMessage, HumanMessage, AIMessage, ToolMessage, RemoveMessage)}
# For these fields an empty value is not the default, so it is written.
_KEPT_WHEN_EMPTY = frozenset({"id", "name", "artifact", "tool_call_id", "usage_metadata"})
# What reading damaged JSON may raise, besides `ValueError`.
_DAMAGE = (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


class _Codec(NamedTuple):
    """Converts a value to simpler ones, and back."""

    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def _write_bytes(value: bytes) -> str:
    return base64.b64encode(value).decode()


def _read_bytes(text: str) -> bytes:
    return base64.b64decode(text, validate=True)


def _write_datetime(value: datetime) -> str:
    # An offset alone is wrong across daylight saving, so the zone's name follows it, as in RFC 9557.
    if isinstance(value.tzinfo, ZoneInfo) and value.tzinfo.key:
        return f"{value.isoformat()}[{value.tzinfo.key}]"
    return value.isoformat()


def _read_datetime(text: str) -> datetime:
    moment, _, zone = text.removesuffix("]").partition("[")
    value = datetime.fromisoformat(moment)
    if not zone:
        return value
    try:
        return value.astimezone(ZoneInfo(zone))
    except ZoneInfoNotFoundError:
        # The offset still gives the instant.
        return value


def _write_timedelta(value: timedelta) -> list[int]:
    return [value.days, value.seconds, value.microseconds]


def _read_timedelta(parts: list[int]) -> timedelta:
    return timedelta(*parts)


def _write_pairs(value: dict[object, object]) -> list[list[object]]:
    return [[key, item] for key, item in value.items()]


# The only types that loading ever builds: a tag is a key here, never a name to import.
_CODECS: dict[type, _Codec] = {
    bytes: _Codec(_write_bytes, _read_bytes),
    datetime: _Codec(_write_datetime, _read_datetime),
    date: _Codec(date.isoformat, date.fromisoformat),
    time: _Codec(time.isoformat, time.fromisoformat),
    timedelta: _Codec(_write_timedelta, _read_timedelta),
    Decimal: _Codec(str, Decimal),
    UUID: _Codec(str, UUID),
    tuple: _Codec(list, tuple),
    set: _Codec(list, set),
    frozenset: _Codec(list, frozenset),
    # Only a float that is not finite, and a dict with keys that JSON cannot hold, need these.
    float: _Codec(repr, float),
    dict: _Codec(_write_pairs, dict),
}
_CODECS_BY_TAG = {kind.__name__: codec for kind, codec in _CODECS.items()}


def dumps(messages: BaseMessage | Sequence[BaseMessage], *, indent: int | None = None) -> str:
    """Write a message or a list of them as JSON, without loss."""
    document: JSON = {"format": FORMAT, "version": VERSION}
    if isinstance(messages, BaseMessage):
        document["message"] = message_to_json(messages)
    else:
        document["messages"] = [message_to_json(message) for message in messages]
    return json.dumps(document, indent=indent)


def loads(text: str | bytes) -> Any:
    """Read what `dumps` wrote: a message or a list of them. Raises `ValueError` for anything else."""
    if isinstance(text, str):
        # Some editors add a byte order mark.
        text = text.removeprefix("\ufeff")
    try:
        return _read_document(json.loads(text))
    except _DAMAGE as error:
        raise ValueError(f"The stored messages are damaged: {error!r}") from error


def _read_document(document: object) -> BaseMessage | list[BaseMessage]:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(
            "This JSON was not written by toolcall.messages.dumps. For role dicts use convert_to_messages."
        )
    version = document.get("version")
    if version != VERSION:
        is_newer = isinstance(version, int) and version > VERSION
        advice = "Upgrade toolcall to read it" if is_newer else f"It should be the number {VERSION}"
        raise ValueError(f"These messages have format version {version!r}. {advice}.")

    if "message" in document:
        return message_from_json(document["message"])
    return [message_from_json(message) for message in document["messages"]]


def message_to_json(message: BaseMessage, fallback: Fallback | None = None) -> JSON:
    """Return one message as JSON values, without the fields that hold their defaults."""
    if not isinstance(message, BaseMessage):
        raise TypeError(f"{message!r:.80} is not a message. Pass it through convert_to_messages first.")
    message = as_message(message)
    written: JSON = {"type": message.type}
    for field in fields(CLASSES[message.type]):
        value = getattr(message, field.name)
        is_default = value is None or (field.name not in _KEPT_WHEN_EMPTY and not value)
        if is_default:
            continue
        try:
            written[field.name] = to_json(value, fallback)
        except TypeError as error:
            raise TypeError(f"Cannot store the {field.name} of a {type(message).__name__}: {error}") from None
    return written


def message_from_json(written: JSON) -> BaseMessage:
    """Return the message that `message_to_json` wrote."""
    message_class = CLASSES[written["type"]]
    values = {key: from_json(value) for key, value in written.items() if key != "type"}
    return message_class(**values)


def to_json(value: Any, fallback: Fallback | None = None) -> Any:
    """Return `value` as JSON, with a tag on the standard types that JSON lacks. `fallback` simplifies the rest."""
    kind = type(value)
    if value is None or kind in (str, int, bool):
        return value
    if kind is float and math.isfinite(value):
        return value
    if kind is list:
        return [to_json(item, fallback) for item in value]
    if kind is dict and TAG not in value and all(type(key) is str for key in value):
        return {key: to_json(item, fallback) for key, item in value.items()}
    if isinstance(value, BaseMessage):
        return {TAG: "message", "value": message_to_json(value, fallback)}
    if kind in _CODECS:
        simpler = _CODECS[kind].write(value)
        return {TAG: kind.__name__, "value": to_json(simpler, fallback)}
    if fallback is None:
        raise TypeError(f"{kind.__name__} has no JSON form. Convert it to dicts, lists, strings and numbers first.")
    return to_json(fallback(value), fallback)


def from_json(value: Any) -> Any:
    """Return the value that `to_json` wrote."""
    if isinstance(value, list):
        return [from_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    if TAG not in value:
        return {key: from_json(item) for key, item in value.items()}
    if value[TAG] == "message":
        return message_from_json(value["value"])
    codec = _CODECS_BY_TAG[value[TAG]]
    return codec.read(from_json(value["value"]))


def from_plain_json(values: JSON) -> JSON:
    """Return `from_json(values)` for input from outside. Raises `ValueError` for a tag that cannot be read."""
    try:
        read: JSON = from_json(values)
    except _DAMAGE as error:
        raise ValueError(f"A value tagged {TAG!r} is damaged: {error!r}") from error
    return read
