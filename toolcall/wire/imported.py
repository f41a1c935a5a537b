"""What an imported message remembers of the request that it came from.

A wire has several spellings for one thing, and fields for which a message has no place. Where a request differs from
what its format would write, the message keeps the request's entries, with a hole wherever it holds the text itself.
They are used only while the message is unchanged, so an export never undoes an edit.
"""

import hashlib
import json
from collections.abc import Container, Iterator
from copy import copy, deepcopy
from typing import Any, TypedDict, cast

from .._internal.json import JSON, omit
from ..messages import AIMessage, BaseMessage, ToolMessage
from ..messages.blocks import is_media
from ..messages.content import as_blocks, as_url
from .adjustments import Adjustments

# The key in a message's `additional_kwargs`. Stored messages hold it.
IMPORTED = "toolcall_imported"
# Shorter text takes less room than the path to its hole.
_SHORTEST_HOLE = 40

Path = list[str | int]


class Layout(TypedDict):
    """A message's part of a request.

    Attributes:
        fingerprint: Of the message as it was imported.
        entries: The part, with `None` in each hole.
        holes: The path to each hole, and the number of the message's text that fills it.
    """

    fingerprint: str
    entries: list[Any]
    holes: list[tuple[Path, int]]


class Imported(TypedDict, total=False):
    """The record under `IMPORTED`.

    Attributes:
        origin: The provider whose request it was.
        field: The request's field, for a system prompt that has one of its own.
        joins: Whether the message shared an entry with the one before it, if that is not the wire's habit.
        made_ids: The ids that were made for calls that had none.
        extras: The names of the fields that only `layout` holds.
    """

    origin: str
    field: str
    joins: bool
    made_ids: list[str]
    extras: list[str]
    layout: Layout


def record_of(message: BaseMessage) -> Imported:
    """Return what a message remembers, which is nothing if it was not imported."""
    record = message.additional_kwargs.get(IMPORTED)
    if isinstance(record, dict) and "origin" in record:
        return cast(Imported, record)
    return {}


def note_extras(message: BaseMessage, notes: Adjustments) -> None:
    """Report the fields that a request which is built from `message` will lack."""
    extras = record_of(message).get("extras")
    if extras:
        names = ", ".join(map(repr, extras))
        notes.note("content", f"Imported fields that only an export keeps are left out: {names}.", lossy=True)


def make_layout(message: BaseMessage, entries: list[Any]) -> Layout:
    """Return the layout of the `entries` that `message` was read from."""
    numbers = {text: number for number, text in enumerate(_long_texts(message))}
    holes: list[Any] = []
    hollow = deepcopy(entries)
    for path, value in _leaves(entries, []):
        if isinstance(value, str) and value in numbers:
            holes.append([path, numbers[value]])
            _put(hollow, path, None)
    return {"fingerprint": _fingerprint(message), "entries": hollow, "holes": holes}


def original_entries(message: BaseMessage) -> list[Any] | None:
    """Return the entries that a message was read from, if it has a layout and has not changed since."""
    layout = record_of(message).get("layout")
    if layout is None or layout["fingerprint"] != _fingerprint(message):
        return None
    texts = _long_texts(message)
    entries = deepcopy(layout["entries"])
    for path, number in layout["holes"]:
        _put(entries, path, texts[number])
    return entries


def without_stale_layout(message: BaseMessage) -> BaseMessage:
    """Return `message`, or a copy without its layout if it has changed. That may still spell out what was removed."""
    record = record_of(message)
    if "layout" not in record or record["layout"]["fingerprint"] == _fingerprint(message):
        return message
    cleaned = copy(message)
    cleaned.additional_kwargs = {**message.additional_kwargs, IMPORTED: omit(dict(record), "layout")}
    return cleaned


def extra_fields(given: list[Any], written: list[Any], ignored: Container[str]) -> list[str]:
    """Return the names of the fields of `given` that say something which `written` does not."""
    known_keys: set[str | int] = set()
    known_values = set()
    for path, value in _leaves(written, []):
        known_keys.update(path)
        known_values.add(value)

    extras = []
    for path, value in _leaves(given, []):
        keys = [key for key in path if isinstance(key, str)]
        if not value or value in known_values or any(key in ignored for key in keys):
            continue
        extras += [key for key in keys if key not in known_keys][:1]
    return list(dict.fromkeys(extras))


def _substance(message: BaseMessage) -> JSON:
    """Return the fields of a message that a request can hold."""
    fields: JSON = {"type": message.type, "content": message.content, "name": message.name}
    if isinstance(message, AIMessage):
        calls = [*message.tool_calls, *message.invalid_tool_calls]
        fields["calls"] = [[call["id"], call["name"], call["args"]] for call in calls]
    elif isinstance(message, ToolMessage):
        fields["result"] = [message.tool_call_id, message.status]
    return fields


def _fingerprint(message: BaseMessage) -> str:
    text = json.dumps(_substance(message), sort_keys=True, default=repr)  # A database may reorder keys.
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _long_texts(message: BaseMessage) -> list[str]:
    texts = {value for _, value in _leaves(_substance(message), []) if isinstance(value, str)}
    texts |= {as_url(block) for block in as_blocks(message.content) if is_media(block) and "base64" in block}
    return sorted(text for text in texts if len(text) >= _SHORTEST_HOLE)


def _leaves(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, [*path, key])
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from _leaves(item, [*path, position])
    else:
        yield path, value


def _put(container: Any, path: Path, value: str | None) -> None:
    *parents, last = path
    for key in parents:
        container = container[key]
    container[last] = value
