"""A call's arguments as its function will get them, written as JSON so that a person can review them."""

import dataclasses
import inspect
import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any, Self

from pydantic import BaseModel, RootModel, Secret, SecretBytes, SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import PydanticSerializationError, to_jsonable_python

from .._internal.json import omit
from .schema import Path

LeafWriter = Callable[[Any], Any]
# The values that a call has under each key, at any level.
GivenValues = Mapping[str, list[Any]]

HIDDEN = "<hidden>"

_SIMPLE_TYPES = (str, int, float, Decimal, Enum, date, time, timedelta)
# How many objects deep a default is read. It may be a client, with cycles and much that is beside the point.
_ATTRIBUTE_DEPTH = 4


class Opaque(str):
    """Stands for an object that JSON cannot describe. Its `repr` may hide much, or hold an address."""

    instance: object

    def __new__(cls, text: str, instance: object = None) -> Self:
        """Write `text` for `instance`."""
        opaque = super().__new__(cls, text)
        opaque.instance = instance
        return opaque

    def __deepcopy__(self, memo: object) -> Self:
        return self  # The object may be one that cannot be copied.


class Untraced(Opaque):
    """Describes an object whose source among the given arguments is not known."""


class HiddenExtra(Untraced):
    """The key of an extra argument that cannot be shown as it is. `instance` is its name, if a field has that too."""


def by_attributes(opaque: Opaque) -> Untraced:
    """Return a description of an object for a person."""
    public = [f" {name}={text}" for name, text in simple_attributes(opaque.instance) if not name.startswith("_")]
    return Untraced(f"<{type(opaque.instance).__name__}{''.join(public)}>")


def to_plain(value: Any, write_leaf: LeafWriter, given: GivenValues | None = None) -> Any:
    """Return `value` as dicts and lists, with `write_leaf` applied to all that is not a container.

    Pydantic's own dump is not used, because a serializer or an excluded field could hide what the function gets.

    Args:
        given: As in `fields_of`.
    """
    if isinstance(value, RootModel):
        return to_plain(value.root, write_leaf, given)
    if isinstance(value, Enum):
        return to_plain(value.value, write_leaf)
    if isinstance(value, list | tuple | deque):
        return [to_plain(item, write_leaf, given) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((to_plain(item, write_leaf, given) for item in value), key=repr)

    fields = fields_of(value, given)
    if fields is None:
        return write_leaf(value)
    plain: dict[str, Any] = {}
    for key, item in fields.items():
        name = _name_of(key, write_leaf)
        if name in plain:  # Two keys may be written alike, as masked secrets are.
            name = Untraced(f"{name} ({len(plain) + 1})")
        plain[name] = to_plain(item, write_leaf, given)
    return plain


def _name_of(key: Any, write_leaf: LeafWriter) -> str:
    if isinstance(key, HiddenExtra):
        return key
    written = to_plain(key, write_leaf)
    return by_attributes(written) if isinstance(written, Opaque) else str(written)


def for_display(leaf: Any) -> Any:
    """Write a value as JSON. A `Decimal` is a number wherever that loses nothing, and a secret is masked."""
    if isinstance(leaf, float | Decimal) and not math.isfinite(leaf):
        return str(leaf)
    if isinstance(leaf, Decimal):
        return _exact_number(leaf)
    if isinstance(leaf, bytes):
        return leaf.decode(errors="backslashreplace")
    if isinstance(leaf, str):
        return str.__str__(leaf)
    if not isinstance(leaf, Iterator):  # Writing one would use it up.
        with suppress(PydanticSerializationError):
            return to_jsonable_python(leaf)
    return Opaque(f"<{type(leaf).__name__}>", leaf)


def for_comparison(leaf: Any) -> Any:
    """As `for_display`, but two secrets are equal only if their values are."""
    if isinstance(leaf, Secret | SecretStr | SecretBytes):
        return to_plain(leaf.get_secret_value(), for_comparison)
    written = for_display(leaf)
    if isinstance(written, Opaque):
        return Opaque(f"{written}{simple_attributes(leaf)}", leaf)
    return written


def simple_attributes(instance: object, depth: int = _ATTRIBUTE_DEPTH) -> list[tuple[str, str]]:
    """Return what tells two defaults of one class apart, leaving out what may differ between processes."""
    found = []
    for name, part in _parts_of(instance):
        if isinstance(part, _SIMPLE_TYPES):
            found.append((name, str(part)))
        elif depth > 1 and not name.startswith("_") and not callable(part):
            found += [(f"{name}.{inner}", text) for inner, text in simple_attributes(part, depth - 1)]
    return sorted(set(found))


def _parts_of(instance: object) -> list[tuple[str, Any]]:
    """Return a container's items or an object's attributes, each with a name. No property is run."""
    if isinstance(instance, dict):
        return [(str(key), item) for key, item in instance.items() if isinstance(key, _SIMPLE_TYPES)]
    if isinstance(instance, list | tuple):
        return [(str(position), item) for position, item in enumerate(instance)]
    if isinstance(instance, set | frozenset):
        return [("", item) for item in instance]
    parts = inspect.getmembers_static(instance, lambda member: isinstance(member, _SIMPLE_TYPES))
    parts += getattr(instance, "__dict__", {}).items()
    parts += [(name, getattr(instance, name, None)) for name in getattr(instance, "__slots__", ())]
    return [(name, part) for name, part in parts if not name.startswith("__")]


def is_json(value: Any) -> bool:
    """Return whether `value` would be read back from JSON just as it is."""
    if type(value) is list:
        return all(map(is_json, value))
    if type(value) is dict:
        return all(type(key) is str and is_json(item) for key, item in value.items())
    return value is None or type(value) in (str, int, float, bool)


def for_limits(leaf: Any) -> Any:
    """As `for_comparison`, but every `Decimal` is a number, so that none slips past a `maximum` as text."""
    written = for_comparison(leaf)
    if isinstance(leaf, float | Decimal) and isinstance(written, str):
        return float(leaf)
    return written


def holds_opaque(plain: Any, kind: type[Opaque] = Opaque) -> bool:
    """Return whether there is an `Opaque` of this kind anywhere in `plain`."""
    if isinstance(plain, dict):
        return any(holds_opaque(part, kind) for part in (*plain, *plain.values()))
    if isinstance(plain, list):
        return any(holds_opaque(item, kind) for item in plain)
    return isinstance(plain, kind)


def innermost_at(value: Any, path: Path) -> Any:
    """Return the part of `value` at `path`, or else the innermost part on the way there."""
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            break
    return value


def with_value(args: Any, path: Sequence[str | int], value: Any) -> Any:
    """Return a copy of `args` with `value` at `path`."""
    step, *rest = path
    changed = args.copy()
    changed[step] = with_value(args[step], rest, value) if rest else value
    return changed


def _schema_name(name: str, info: FieldInfo) -> str:
    alias = info.validation_alias
    return alias if isinstance(alias, str) else name


def _exact_number(number: Decimal) -> int | float | str:
    if number == number.to_integral_value():
        return int(number)
    if Decimal(repr(float(number))) == number:
        return float(number)
    return str(number)


def fields_of(value: Any, given: GivenValues | None = None) -> Mapping[Any, Any] | None:
    """Return the parts of a mapping, model or dataclass, under the names that its schema has for them.

    Args:
        given: Tells a dataclass's extra arguments from its other attributes, which may be secrets.
    """
    if isinstance(value, Mapping):
        return value
    if isinstance(value, BaseModel):
        return _fields_of_model(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        declared = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
        attributes = omit(getattr(value, "__dict__", {}), *declared)
        return declared | _extra_arguments(attributes, given or {})
    return None


def _extra_arguments(attributes: dict[str, Any], given: GivenValues) -> dict[str, Any]:
    extras = {}
    for name, item in attributes.items():
        if name not in given:
            continue
        if is_json(item) and item in given[name]:
            extras[name] = item
        else:  # It is an argument that has been converted, or else something that only shares the name.
            extras[HiddenExtra(name)] = HIDDEN
    return extras


def _fields_of_model(model: BaseModel) -> dict[str, Any]:
    """Return every value that a model holds. Where two would have one name, neither replaces the other."""
    declared = type(model).model_fields
    fields: dict[str, Any] = {}
    for name, info in declared.items():
        shown_name = _schema_name(name, info)
        if shown_name in fields:  # Two fields may have one alias.
            shown_name = f"{shown_name} ({name})"
        fields[shown_name] = getattr(model, name)

    extras = {}
    for name, extra in (model.model_extra or {}).items():
        is_hidden = name in declared or name in fields
        extras[HiddenExtra(f"{name} (extra)", name) if is_hidden else name] = extra
    return extras | fields
