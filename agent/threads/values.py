"""Converts a state key's value to and from JSON values.

An instance is stored with its class's name. Reading never imports that name: it builds only the classes that the
state schema declares for the key.
"""

import dataclasses
import re
import sys
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import cache
from typing import Any, get_args, get_origin

from pydantic import BaseModel, Secret, SecretBytes, SecretStr, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python
from typing_extensions import is_typeddict

from toolcall import BaseMessage
from toolcall._internal.json import JSON
from toolcall.messages.serialize import TAG, from_json, to_json
from toolcall.tools.hints import resolved

# The classes that a state key may hold, by name.
Classes = Mapping[str, type]

# The factories with which a `defaultdict` can be stored, by name.
_DEFAULT_FACTORIES: dict[str, Callable[[], Any]] = {
    "int": int,
    "float": float,
    "Decimal": Decimal,
    "str": str,
    "list": list,
    "set": set,
    "dict": dict,
}

# The types of Pydantic error that a value can start to raise after it was stored, such as `date_future`.
_CHANGEABLE_ERROR_TYPE = re.compile(r".*_(future|past)|value_error|assertion_error")


def _build_counter(pairs: list[Any]) -> Counter[Any]:
    return Counter(dict(pairs))


def _build_defaultdict(parts: list[Any]) -> defaultdict[Any, Any]:
    factory = _DEFAULT_FACTORIES[parts[0]]
    return defaultdict(factory, parts[1])


# How to build each container from its stored items, by its tag.
_CONTAINER_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "OrderedDict": OrderedDict,
    "Counter": _build_counter,
    "defaultdict": _build_defaultdict,
}


class ValueCodec:
    """Writes and reads the values of one state key.

    Args:
        classes: The classes whose instances are read back as instances.
        lenient: Accept a value that will be read back as simpler data, where otherwise it is an error.
    """

    def __init__(self, classes: Classes, *, lenient: bool) -> None:
        self._classes = classes
        self._lenient = lenient

    def write(self, value: Any) -> Any:
        """Return `value` as JSON values, with a tag on each type that JSON lacks."""
        cls: Any = type(value)
        if cls in self._classes.values():
            return self._write_instance(value)
        if cls is list:
            return [self.write(item) for item in value]
        if cls in (tuple, set, frozenset):
            items = [self.write(item) for item in value]
            return {TAG: cls.__name__, "value": items}
        if isinstance(value, dict):
            return self._write_dict(value)
        return self._write_other(value)

    def _write_dict(self, value: Any) -> Any:
        cls = type(value)
        if cls is dict and _is_json_object(value):
            return {key: self.write(item) for key, item in value.items()}
        if cls in (dict, Counter, OrderedDict):
            pairs = [[self.write(key), self.write(item)] for key, item in value.items()]
            return {TAG: cls.__name__, "value": pairs}
        if cls is defaultdict and value.default_factory in _DEFAULT_FACTORIES.values():
            factory_name = value.default_factory.__name__
            return {TAG: "defaultdict", "value": [factory_name, self.write(dict(value))]}
        if self._lenient:
            return self.write(dict(value))
        return self._write_other(value)

    def _write_other(self, value: object) -> Any:
        if self._lenient or isinstance(value, BaseMessage):
            return to_json(value, to_plain_data)
        return to_json(value, _refuse_undeclared)

    def _write_instance(self, value: object) -> JSON:
        cls: type = type(value)

        # Field by field comes first, since a dump forgets which subclass each field holds.
        if field_names := _field_types(cls).keys():
            with suppress(TypeError, ValueError):
                fields = {name: getattr(value, name) for name in field_names}
                lenient_codec = ValueCodec(self._classes, lenient=True)
                written = _tagged_instance(cls, lenient_codec.write(fields))
                if self.read(written) == value:
                    return written

        # A dump suits an enum, and a class that converts its fields itself.
        dump = _adapter(cls).dump_python(value, round_trip=True, by_alias=False, serialize_as_any=True)
        written = _tagged_instance(cls, to_json(dump, to_plain_data))
        if not self._lenient and self.read(written) != value:
            raise TypeError(f"this {cls.__name__} would not be the same when read back.")
        return written

    def read(self, written: Any) -> Any:
        """Return the value that was written. An instance of a class that is not declared comes back as its fields."""
        match written:
            case list():
                return [self.read(item) for item in written]
            case {"$toolcall": "class", "name": name, "value": fields}:
                return self._read_instance(name, self.read(fields))
            case {"$toolcall": kind, "value": items} if kind in _CONTAINER_BUILDERS:
                return _build_container(kind, self.read(items))
            case dict() if TAG not in written:
                return {key: self.read(item) for key, item in written.items()}
        return from_json(written)

    def _read_instance(self, name: str, fields: Any) -> Any:
        if name not in self._classes:
            return fields
        cls = self._classes[name]
        try:
            return _adapter(cls).validate_python(fields, strict=False, by_name=True)
        except ValueError as error:
            if self._lenient:
                # An old answer that its schema now refuses must not make the whole thread unreadable.
                return fields
            if not _may_have_passed_earlier(error) or not isinstance(fields, dict):
                raise
        # The value passed when it was stored. A check such as "is in the future" must not refuse it later.
        return _build_unvalidated(cls, fields)


def to_plain_data(value: Any) -> Any:
    """Return simpler data for a value that has no declared type to be read back as."""
    if isinstance(value, Secret | SecretStr | SecretBytes):
        raise TypeError("a secret is never stored. Pass it as context instead.")
    if isinstance(value, BaseModel):
        return value.model_dump()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    try:
        if isinstance(value, Mapping):
            return dict(value)
        return to_jsonable_python(value)
    except ValueError:
        raise TypeError(f"{type(value).__name__} has no JSON form. Pass such objects as context instead.") from None


def _refuse_undeclared(value: object) -> Any:
    raise TypeError(f"{type(value).__name__} is not a model, dataclass or enum that its type in state_schema names.")


def _is_json_object(value: dict[Any, Any]) -> bool:
    """Return whether a dict can be stored as it is: its keys are strings, and none looks like a tag."""
    return TAG not in value and all(type(key) is str for key in value)


def _tagged_instance(cls: type, written_fields: object) -> JSON:
    return {TAG: "class", "name": cls.__name__, "value": written_fields}


def _build_container(kind: str, items: list[Any]) -> Any:
    try:
        return _CONTAINER_BUILDERS[kind](items)
    except TypeError:
        # An instance that came back as a dict of its fields cannot be a key or a member of a set.
        return items


def _may_have_passed_earlier(error: ValueError) -> bool:
    """Return whether only checks failed whose verdict can change with time."""
    if not isinstance(error, ValidationError):
        return False
    return all(_CHANGEABLE_ERROR_TYPE.fullmatch(detail["type"]) for detail in error.errors())


def _build_unvalidated(cls: type, fields: JSON) -> Any:
    if issubclass(cls, BaseModel):
        return cls.model_construct(**fields)
    instance: object = object.__new__(cls)
    for name in _field_types(cls).keys() & fields.keys():
        object.__setattr__(instance, name, fields[name])  # The dataclass may be frozen.
    return instance


@cache
def _adapter(cls: type) -> TypeAdapter[Any]:
    return TypeAdapter(cls)


def declared_classes(hints: Iterable[Any]) -> Classes:
    """Return the models, dataclasses and enums that `hints` mention, with their subclasses and their fields' types."""
    found: dict[str, type] = {}
    _collect_classes(hints, found)
    return found


def describe_classes(classes: Classes) -> str:
    """Return the names and fields of `classes`, as a text that is the same in every process."""
    described = []
    for name, cls in sorted(classes.items()):
        fields = list(cls.__members__.items()) if issubclass(cls, Enum) else _field_types(cls)
        described.append(f"{name}: {fields}")
    return re.sub(r" at 0x\w+", "", "; ".join(described))


def _collect_classes(hints: Iterable[Any], found: dict[str, type]) -> None:
    for hint in hints:
        cls = get_origin(hint) or hint
        if _is_declarable(cls) and cls.__name__ not in found:
            found[cls.__name__] = cls
            _collect_classes(_related_hints(cls), found)
        _collect_classes(get_args(hint), found)


def _is_declarable(cls: object) -> bool:
    # To name one of these bases would declare every model or enum in the process.
    if not isinstance(cls, type) or cls in (BaseModel, Enum):
        return False
    if is_typeddict(cls) or issubclass(cls, BaseModel | Enum):
        return True
    is_named_tuple = hasattr(cls, "_fields")
    return is_named_tuple or dataclasses.is_dataclass(cls)


def _related_hints(cls: type) -> list[Any]:
    """Return the further types that a value declared as `cls` may be or hold."""
    if is_typeddict(cls):
        namespace = vars(sys.modules[cls.__module__])
        return list(resolved(cls.__annotations__, namespace).values())
    return [*type.__subclasses__(cls), *_field_types(cls).values()]


def _field_types(cls: type) -> dict[str, Any]:
    if issubclass(cls, BaseModel):
        return {name: field.annotation for name, field in cls.model_fields.items()}
    if dataclasses.is_dataclass(cls):
        return {field.name: field.type for field in dataclasses.fields(cls)}
    return {}
