"""What tells two arguments apart although they are written alike as JSON, as `Refund(5)` and `Charge(5)` are.

Each trait is a line of text with its place in it, so two sets of them can be compared. None is shown or stored.
"""

import inspect
import re
import sys
from collections import deque
from collections.abc import Hashable, Iterator, Mapping
from datetime import tzinfo
from enum import Enum
from functools import partial
from types import NoneType
from typing import Any

from pydantic import BaseModel, RootModel

from .._internal.json import omit
from .resolved import Opaque, fields_of, for_comparison, simple_attributes, to_plain

_Place = tuple[str, ...]
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_PLAIN_TYPES = (str, int, float, bool, NoneType, list, tuple, dict)


def classes_in(arguments: Mapping[str, Any]) -> set[str]:
    """Return the class of each object in `arguments`, and the name of each member of an enum."""
    traits = set()
    for place, value in _parts(arguments, ()):
        if isinstance(value, Enum):
            traits.add(f"{place} is {type(value).__name__}.{value.name}")
        elif isinstance(value, tuple) and hasattr(value, "_fields"):
            traits.add(f"{place} is a {type(value).__name__}{value._fields}")
        elif type(value) not in _PLAIN_TYPES:
            traits.add(f"{place} is a {type(value).__name__}")
    return traits


def hidden_state_in(arguments: Mapping[str, Any]) -> set[str]:
    """Return what `arguments` hold besides their values: functions, private attributes, order and time zones."""
    traits = set()
    for place, value in _parts(arguments, ()):
        traits |= _exact_description(place, value)
        attributes = _besides_fields(value)
        traits |= {f"{place}: {trait}" for trait in classes_in(attributes) | values_in(attributes)}
        if isinstance(value, BaseModel):
            # To a partial update, a field that is set to its default is not one that was left alone.
            traits.add(f"{place} has set {sorted(value.model_fields_set)}")
            traits |= {f"{place}: {alias}" for alias in aliases_of(value)}
        elif isinstance(value, Mapping) and place:
            traits.add(f"{place} has the order {list(map(_name_of, value))}")
    return traits


def aliases_of(value: Any) -> set[str]:
    """Return which attribute of a model each aliased argument fills."""
    if not isinstance(value, BaseModel):
        return set()
    aliases = {name: field.validation_alias for name, field in type(value).model_fields.items()}
    return {f"{alias} fills {name}" for name, alias in aliases.items() if alias is not None}


def shared_attributes(one: Any, other: Any) -> list[tuple[str, str]]:
    """Return what is the same in two objects that were made from the same arguments, if JSON cannot describe them."""
    if not isinstance(one, Opaque) or not isinstance(other, Opaque):
        return []
    return sorted(set(simple_attributes(one.instance)) & set(simple_attributes(other.instance)))


def bound_by(function: partial[Any]) -> dict[str, Any]:
    """Return the values that `functools.partial` has fixed, by position or keyword."""
    by_position = {str(position): value for position, value in enumerate(function.args)}
    return by_position | function.keywords


def only_hashable(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of `values` that can be compared later. A list changes as it is used."""
    return {name: value for name, value in values.items() if isinstance(value, Hashable)}


def _exact_description(place: _Place, value: Any) -> set[str]:
    """Return a function's name, or all of a value that JSON blurs, such as a time's zone or a decimal's scale."""
    if isinstance(value, partial):
        parts = only_hashable(bound_by(value))
        parts["<function>"] = value.func
        return {f"{place}: {trait}" for trait in values_in(parts)}
    if inspect.isroutine(value) or inspect.isclass(value):
        return {f"{place} is {getattr(value, '__module__', '')}.{value.__qualname__}"}
    if not _is_single_value(value):
        return set()

    # A `repr` of a user's own may be masked, or missing.
    is_built_in = type(value).__module__.partition(".")[0] in sys.stdlib_module_names
    traits = set() if is_built_in else {f"{place} has {attribute}" for attribute in simple_attributes(value)}
    text = repr(value)
    if not _ADDRESS.search(text):  # An address differs between processes.
        traits.add(f"{place} is {text}")
    return traits


def _is_single_value(value: Any) -> bool:
    """Return whether `value` is immutable and has no parts. A client or a counter is equal only to itself."""
    if type(value) in _PLAIN_TYPES or isinstance(value, tuple | frozenset) or fields_of(value) is not None:
        return False
    has_own_equality = any("__eq__" in vars(cls) for cls in type(value).__mro__ if cls is not object)
    return isinstance(value, Hashable) and (has_own_equality or isinstance(value, tzinfo))


def values_in(attributes: Mapping[str, Any]) -> set[str]:
    """Return one trait for each single value, so that one which is new each time does not hide the others."""
    traits = set()
    for place, value in _parts(attributes, ()):
        traits |= _exact_description(place, value)
        written = to_plain(value, for_comparison)
        if not isinstance(written, dict | list | Opaque):  # A client changes as it is used.
            traits.add(f"{place} is {written!r}")
    return traits


def _besides_fields(value: Any) -> dict[str, Any]:
    """Return a model's private attributes, or those that a dataclass has set for itself."""
    if isinstance(value, BaseModel):
        return value.__pydantic_private__ or {}
    fields = fields_of(value)
    if fields is None or isinstance(value, Mapping):
        return {}
    return omit(getattr(value, "__dict__", {}), *fields)


def _parts(value: Any, place: _Place) -> Iterator[tuple[_Place, Any]]:
    yield place, value
    if isinstance(value, RootModel):
        yield from _parts(value.root, (*place, "root"))
    elif isinstance(value, list | tuple | deque):
        for position, item in enumerate(value):
            yield from _parts(item, (*place, str(position)))
    elif isinstance(value, set | frozenset):
        for item in value:
            yield from _parts(item, (*place, _name_of(item)))
    else:
        for key, item in (fields_of(value) or {}).items():
            name = _name_of(key)
            if type(key) is not str:
                yield from _parts(key, (*place, name, "key"))
            yield from _parts(item, (*place, name))


def _name_of(key: Any) -> str:
    return key if type(key) is str else str(to_plain(key, for_comparison))
