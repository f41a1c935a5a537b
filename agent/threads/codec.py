"""Events to and from JSON text. Loading builds only classes that the agent's own code declared."""

import dataclasses
import json
import sys
from collections.abc import Iterable, Mapping
from enum import Enum
from functools import cache, partial
from typing import Any, get_args, get_origin

from pydantic import BaseModel, Secret, SecretBytes, SecretStr, TypeAdapter
from pydantic_core import to_jsonable_python
from typing_extensions import is_typeddict

from toolcall import BaseMessage
from toolcall._json import JSON
from toolcall.messages.serialize import from_json, message_from_json, message_to_json, to_json
from toolcall.tools.hints import resolved

_CLASS = "$class"
Classes = Mapping[str, type]


def declared_classes(hints: Iterable[Any], found: dict[str, type] | None = None) -> Classes:
    """The models, dataclasses and enums that `hints` mention, and their subclasses, by name."""
    found = {} if found is None else found
    for hint in hints:
        cls = get_origin(hint) or hint
        if isinstance(cls, type) and cls.__name__ not in found and cls not in (BaseModel, Enum):
            if is_typeddict(cls):
                found[cls.__name__] = cls
                declared_classes(resolved(cls.__annotations__, vars(sys.modules[cls.__module__])).values(), found)
            elif issubclass(cls, BaseModel | Enum) or dataclasses.is_dataclass(cls) or hasattr(cls, "_fields"):
                found[cls.__name__] = cls
                declared_classes(type.__subclasses__(cls), found)
        declared_classes(get_args(hint), found)
    return found


class Codec:
    """Writes and reads one thread's events, in order. A message that is already in the log is written as its id."""

    def __init__(self, classes: Mapping[str, Classes]) -> None:
        self._classes = classes
        self._messages: dict[Any, JSON] = {}
        self._unsaved: dict[Any, JSON] = {}

    def write(self, event: JSON) -> str:
        """`event` as text. Raises `TypeError`, naming the key, for a value that would not come back the same."""
        self._unsaved = {}
        written = {key: to_json(value, _plain) for key, value in event.items() if key != "update"}
        if "update" in event:
            written["update"] = {key: self._write(key, value) for key, value in event["update"].items()}
        return json.dumps(written, separators=(",", ":"))

    def keep(self) -> None:
        """Note that the event last written is going into the log."""
        self._messages |= self._unsaved

    def read(self, text: str) -> JSON:
        """The inverse of `write`."""
        written = json.loads(text)
        event = {key: from_json(value) for key, value in written.items() if key != "update"}
        if "update" in written:
            event["update"] = {key: self._read(key, value) for key, value in written["update"].items()}
        return event

    def _write(self, key: str, value: Any) -> Any:
        try:
            if key == "messages":
                return [self._write_message(message) for message in value]
            classes = self._classes.get(key, {})
            return to_json(value, partial(_tagged, classes=classes, lenient=key == "structured_response"))
        except (TypeError, ValueError, RecursionError) as error:
            raise TypeError(f"Cannot store the state key {key!r}: {error}") from error

    def _write_message(self, message: BaseMessage) -> Any:
        written = message_to_json(message, _plain)
        if self._unsaved.get(message.id, self._messages.get(message.id)) == written:
            return message.id
        self._unsaved[message.id] = written
        return written

    def _read(self, key: str, value: Any) -> Any:
        if key != "messages":
            return _rebuilt(from_json(value), self._classes.get(key, {}))
        messages = []
        for written in value:
            if not isinstance(written, str):
                self._messages[written["id"]] = written
            messages.append(message_from_json(self._messages[written] if isinstance(written, str) else written))
        return messages


@cache
def _adapter(cls: type) -> TypeAdapter[Any]:
    return TypeAdapter(cls)


def _plain(value: Any) -> Any:
    """Simpler data for a value that has no declared type to come back as."""
    if isinstance(value, Secret | SecretStr | SecretBytes):
        raise TypeError("a secret is never stored. Pass it as context instead.")
    if isinstance(value, BaseModel):
        return value.model_dump()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    try:
        return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)
    except ValueError:
        raise TypeError(f"{type(value).__name__} has no JSON form. Pass such objects as context instead.") from None


def _tagged(value: Any, classes: Classes, lenient: bool) -> Any:
    cls: Any = type(value)
    if isinstance(value, dict):
        return dict(value)
    if classes.get(cls.__name__) is not cls:
        if lenient:
            return _plain(value)
        raise TypeError(f"{cls.__name__} is not a model, dataclass or enum that the key's type in state_schema names.")
    fields = to_json(_adapter(cls).dump_python(value, round_trip=True, by_alias=False, serialize_as_any=True), _plain)
    tagged = {_CLASS: cls.__name__, "fields": from_json(fields)}
    if not lenient and _rebuilt(tagged, classes) != value:
        raise TypeError(f"this {cls.__name__} would not be the same when read back.")
    return tagged


def _rebuilt(value: Any, classes: Classes) -> Any:
    if isinstance(value, dict) and value.keys() == {_CLASS, "fields"}:
        cls = classes.get(value[_CLASS])
        fields = value["fields"]
        return fields if cls is None else _adapter(cls).validate_python(fields, strict=False, by_name=True)
    if isinstance(value, dict):
        return {key: _rebuilt(item, classes) for key, item in value.items()}
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(_rebuilt(item, classes) for item in value)
    return value
