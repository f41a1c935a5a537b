"""Events to and from JSON text. Loading builds only classes that the agent's own code declared."""

import dataclasses
import json
import re
import sys
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import cache, partial
from typing import Any, get_args, get_origin

from pydantic import BaseModel, Secret, SecretBytes, SecretStr, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python
from typing_extensions import is_typeddict

from toolcall import BaseMessage
from toolcall._internal.json import JSON
from toolcall.messages.serialize import TAG, from_json, message_from_json, message_to_json, to_json
from toolcall.tools.hints import resolved

_CONTAINERS: JSON = {kind.__name__: kind for kind in (tuple, set, frozenset, dict, OrderedDict)}
_CONTAINERS["Counter"] = lambda pairs: Counter(dict(pairs))
_FACTORIES: JSON = {kind.__name__: kind for kind in (int, float, Decimal, str, list, set, dict)}
_CONTAINERS["defaultdict"] = lambda parts: defaultdict(_FACTORIES[parts[0]], parts[1])
_OUTDATED = re.compile(r".*_(future|past)|value_error|assertion_error")
Classes = Mapping[str, type]


def declared_classes(hints: Iterable[Any], found: dict[str, type] | None = None) -> Classes:
    """The models, dataclasses and enums that `hints` mention, with their subclasses and fields, by name."""
    found = {} if found is None else found
    for hint in hints:
        cls = get_origin(hint) or hint
        if isinstance(cls, type) and cls.__name__ not in found and cls not in (BaseModel, Enum):
            if is_typeddict(cls):
                found[cls.__name__] = cls
                declared_classes(resolved(cls.__annotations__, vars(sys.modules[cls.__module__])).values(), found)
            elif issubclass(cls, BaseModel | Enum) or dataclasses.is_dataclass(cls) or hasattr(cls, "_fields"):
                found[cls.__name__] = cls
                declared_classes([*type.__subclasses__(cls), *_field_types(cls).values()], found)
        declared_classes(get_args(hint), found)
    return found


def _field_types(cls: Any) -> JSON:
    if issubclass(cls, BaseModel):
        return {name: field.annotation for name, field in cls.model_fields.items()}
    return {field.name: field.type for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else {}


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
            return _written(value, self._classes.get(key, {}), lenient=key == "structured_response")
        except Exception as error:  # A model's own serializer may raise anything.
            raise TypeError(f"Cannot store the state key {key!r}: {error}") from error

    def _write_message(self, message: BaseMessage) -> Any:
        written = message_to_json(message, _plain)
        if self._unsaved.get(message.id, self._messages.get(message.id)) == written:
            return message.id
        self._unsaved[message.id] = written
        return written

    def _read(self, key: str, value: Any) -> Any:
        if key != "messages":
            return _rebuilt(value, self._classes.get(key, {}), lenient=key == "structured_response")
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


def _undeclared(value: Any) -> Any:
    raise TypeError(f"{type(value).__name__} is not a model, dataclass or enum that its type in state_schema names.")


def _written(value: Any, classes: Classes, lenient: bool) -> Any:
    """As `to_json`, with a tag on each instance of `classes`. If `lenient`, it need not come back the same."""
    cls: Any = type(value)
    inner = partial(_written, classes=classes, lenient=lenient)
    if cls in classes.values():
        return _instance(value, classes, lenient)
    if cls in (dict, Counter, OrderedDict):
        if cls is dict and TAG not in value and all(type(key) is str for key in value):
            return {key: inner(item) for key, item in value.items()}
        return {TAG: cls.__name__, "value": [[inner(key), inner(item)] for key, item in value.items()]}
    if cls is defaultdict and value.default_factory in _FACTORIES.values():
        return {TAG: "defaultdict", "value": [value.default_factory.__name__, inner(dict(value))]}
    if isinstance(value, dict) and lenient:
        return inner(dict(value))
    if cls in (list, tuple, set, frozenset):
        items = [inner(item) for item in value]
        return items if cls is list else {TAG: cls.__name__, "value": items}
    return to_json(value, _plain if lenient or isinstance(value, BaseMessage) else _undeclared)


def _instance(value: Any, classes: Classes, lenient: bool) -> JSON:
    cls: Any = type(value)
    tag = {TAG: "class", "name": cls.__name__}
    # Field by field, since a dump forgets which class each holds. The dump serves what the class converts itself.
    with suppress(TypeError, ValueError):
        tagged = {**tag, "value": _written({name: getattr(value, name) for name in _field_types(cls)}, classes, True)}
        if _field_types(cls) and _rebuilt(tagged, classes, lenient) == value:
            return tagged
    fields = _adapter(cls).dump_python(value, round_trip=True, by_alias=False, serialize_as_any=True)
    tagged = {**tag, "value": to_json(fields, _plain)}
    if not lenient and _rebuilt(tagged, classes, lenient) != value:
        raise TypeError(f"this {cls.__name__} would not be the same when read back.")
    return tagged


def _validated(cls: type, fields: Any, lenient: bool) -> Any:
    try:
        return _adapter(cls).validate_python(fields, strict=False, by_name=True)
    except ValidationError as error:
        # It passed when it was stored. A check such as "is still to come" must not close the thread later.
        is_outdated = all(_OUTDATED.fullmatch(fault["type"]) for fault in error.errors())
        if lenient or not is_outdated or not isinstance(fields, dict):
            raise
    if issubclass(cls, BaseModel):
        return cls.model_construct(**fields)
    value: Any = object.__new__(cls)
    for name in _field_types(cls).keys() & fields.keys():
        object.__setattr__(value, name, fields[name])
    return value


def _rebuilt(written: Any, classes: Classes, lenient: bool) -> Any:
    """The inverse of `_written`. An instance of a class that is not in `classes` comes back as its plain fields."""
    inner = partial(_rebuilt, classes=classes, lenient=lenient)
    match written:
        case list():
            return [inner(item) for item in written]
        case {"$toolcall": "class", "name": name, "value": fields}:
            fields = inner(fields)
            # An old answer that its schema now refuses must not close the whole thread.
            with suppress(*[ValueError] * lenient):
                if name in classes:
                    return _validated(classes[name], fields, lenient)
            return fields
        case {"$toolcall": kind, "value": items} if kind in _CONTAINERS:
            items = inner(items)
            with suppress(TypeError):  # Plain fields cannot be keys or members of a set.
                return _CONTAINERS[kind](items)
            return items
        case dict() if TAG not in written:
            return {key: inner(item) for key, item in written.items()}
    return from_json(written)
