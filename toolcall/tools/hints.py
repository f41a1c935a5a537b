"""Type hints as people write them, converted to what Pydantic can read."""

import inspect
import sys
import types
import typing
from collections import ChainMap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typing_extensions
from pydantic import Field

# Type hints by the name of their parameter or field.
Hints = dict[str, Any]

# The copy of each `TypedDict` that has been met, so that a recursive one refers to its own copy.
_Copies = dict[type, type]

_TYPED_DICT_ATTRIBUTES = ("__doc__", "__required_keys__", "__optional_keys__", "__pydantic_config__")


@dataclass(eq=False)
class SharedDefault:
    """A default factory that returns the same object each time, as Python does. Pydantic copies a mutable default."""

    value: Any

    def __call__(self) -> Any:
        """Return the default."""
        return self.value


def resolved(annotations: Hints, namespace: dict[str, Any]) -> Hints:
    """Evaluate annotations, which may be strings that name classes local to a calling function."""
    holder = types.SimpleNamespace(__annotations__=annotations)
    try:
        return typing.get_type_hints(holder, namespace, include_extras=True)
    except NameError:
        scopes = [dict(caller.frame.f_locals) for caller in inspect.stack(0)]
        wider_namespace = dict(ChainMap(namespace, *scopes))
        return typing.get_type_hints(holder, wider_namespace, include_extras=True)


def for_pydantic(hint: Any) -> Any:
    """Return `hint` in a form that Pydantic validates as its author meant.

    A string in `Annotated` becomes a description, an `Iterable` becomes a list, and a `typing.TypedDict` becomes
    the kind that Pydantic accepts on Python 3.11.
    """
    return _convert(hint, {})


def _convert(hint: Any, copies: _Copies) -> Any:
    if typing_extensions.is_typeddict(hint):
        return _copy_typed_dict(hint, copies)

    origin = get_origin(hint)
    arguments = get_args(hint)
    if origin is Annotated:
        inner, *metadata = arguments
        metadata = [_text_as_description(item) for item in metadata]
        return Annotated[_convert(inner, copies), *metadata]
    if hint is Iterable or origin is Iterable:
        # Pydantic would validate each item only when the running tool reaches it.
        as_list = types.GenericAlias(list, arguments or Any)
        return _convert(as_list, copies)
    if origin is None or origin is Literal:
        return hint

    converted = tuple(_convert(argument, copies) for argument in arguments)
    if converted == arguments:
        return hint
    if origin is types.UnionType:
        origin = Union
    if len(converted) == 1:
        return origin[converted[0]]
    return origin[converted]


def _text_as_description(metadata: object) -> object:
    if isinstance(metadata, str):
        return Field(description=metadata)
    return metadata


def _copy_typed_dict(original: type, copies: _Copies) -> type:
    if original in copies:
        return copies[original]

    make_typed_dict: Any = typing_extensions.TypedDict  # Type checkers allow only a literal name.
    copy: type = make_typed_dict(original.__name__, {})
    copies[original] = copy
    for name in _TYPED_DICT_ATTRIBUTES:
        if hasattr(original, name):
            setattr(copy, name, getattr(original, name))

    module = sys.modules[original.__module__]
    namespace = {**vars(module), original.__name__: original}
    hints = resolved(original.__annotations__, namespace)
    copy.__annotations__ = {name: _convert(hint, copies) for name, hint in hints.items()}
    return copy
