"""Messages, and the plain values that travel with them, to and from versioned JSON."""

import base64
import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from .._internal.json import JSON
from .chunks import as_message
from .types import AIMessage, BaseMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage

FORMAT, VERSION = "toolcall.messages", 1
TAG = "$toolcall"

_CLASSES = {kind.type: kind for kind in (SystemMessage, HumanMessage, AIMessage, ToolMessage, RemoveMessage)}
_KEPT_WHEN_EMPTY = frozenset({"id", "name", "artifact", "tool_call_id", "usage_metadata"})


def _write_datetime(value: datetime) -> str:
    """With its zone's name, as RFC 9557 has it, since an offset alone is wrong across daylight saving."""
    zone = value.tzinfo.key if isinstance(value.tzinfo, ZoneInfo) else None
    return value.isoformat() + (f"[{zone}]" if zone else "")


def _read_datetime(text: str) -> datetime:
    moment, _, zone = text.removesuffix("]").partition("[")
    value = datetime.fromisoformat(moment)
    with suppress(ZoneInfoNotFoundError):  # The offset still gives the instant.
        return value.astimezone(ZoneInfo(zone)) if zone else value
    return value


# The only types that loading ever builds: a tag is a key here, never a name to import.
_CODECS: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    bytes: (lambda value: base64.b64encode(value).decode(), partial(base64.b64decode, validate=True)),
    datetime: (_write_datetime, _read_datetime),
    date: (date.isoformat, date.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (lambda value: [value.days, value.seconds, value.microseconds], lambda parts: timedelta(*parts)),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
    float: (repr, float),
    tuple: (list, tuple),
    set: (list, set),
    frozenset: (list, frozenset),
    dict: (lambda value: [list(pair) for pair in value.items()], dict),
}
_READERS = {kind.__name__: read for kind, (_, read) in _CODECS.items()}


def dumps(messages: BaseMessage | Sequence[BaseMessage], *, indent: int | None = None) -> str:
    """Write a message or a list of them as JSON, without loss."""
    single = isinstance(messages, BaseMessage)
    body = message_to_json(messages) if isinstance(messages, BaseMessage) else [message_to_json(m) for m in messages]
    return json.dumps({"format": FORMAT, "version": VERSION, "message" if single else "messages": body}, indent=indent)


def loads(text: str | bytes) -> Any:
    """Read what `dumps` wrote: a message or a list of them. Raises `ValueError` for anything else."""
    try:
        return _read(json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text))
    except (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"The stored messages are damaged: {error!r}") from error


def _read(document: Any) -> Any:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(
            "This JSON was not written by toolcall.messages.dumps. For role dicts use convert_to_messages."
        )
    if document.get("version") != VERSION:
        raise ValueError(
            f"These messages have format version {document.get('version')!r}. Upgrade toolcall to read it."
        )
    if "message" in document:
        return message_from_json(document["message"])
    return [message_from_json(message) for message in document["messages"]]


def message_to_json(message: BaseMessage, fallback: Callable[[Any], Any] | None = None) -> JSON:
    """One message as JSON values, without the fields that hold their defaults."""
    if not isinstance(message, BaseMessage):
        raise TypeError(f"{message!r:.80} is not a message. Pass it through convert_to_messages first.")
    message = as_message(message)
    written: JSON = {"type": message.type}
    for field in fields(_CLASSES[message.type]):
        value = getattr(message, field.name)
        if value is not None and (field.name in _KEPT_WHEN_EMPTY or value):
            try:
                written[field.name] = to_json(value, fallback)
            except TypeError as error:
                raise TypeError(f"Cannot store the {field.name} of a {type(message).__name__}: {error}") from None
    return written


def message_from_json(written: JSON) -> BaseMessage:
    """The inverse of `message_to_json`."""
    return _CLASSES[written["type"]](**{key: from_json(value) for key, value in written.items() if key != "type"})


def to_json(value: Any, fallback: Callable[[Any], Any] | None = None) -> Any:
    """`value` as JSON values, with a tag on the standard types that JSON lacks. `fallback` simplifies the rest."""
    kind = type(value)
    if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [to_json(item, fallback) for item in value]
    if kind is dict and TAG not in value and all(type(key) is str for key in value):
        return {key: to_json(item, fallback) for key, item in value.items()}
    if isinstance(value, BaseMessage):
        return {TAG: "message", "value": message_to_json(value, fallback)}
    if kind in _CODECS:
        return {TAG: kind.__name__, "value": to_json(_CODECS[kind][0](value), fallback)}
    if fallback is None:
        raise TypeError(f"{kind.__name__} has no JSON form. Convert it to dicts, lists, strings and numbers first.")
    return to_json(fallback(value), fallback)


def from_json(value: Any) -> Any:
    """The inverse of `to_json`."""
    if isinstance(value, list):
        return [from_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    if TAG not in value:
        return {key: from_json(item) for key, item in value.items()}
    if value[TAG] == "message":
        return message_from_json(value["value"])
    return _READERS[value[TAG]](from_json(value["value"]))
