"""Type hints as people write them, made readable for Pydantic."""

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


@dataclass(eq=False)
class SharedDefault:
    """A default factory that gives the very object, as Python does. Pydantic would copy a mutable default."""

    value: Any

    def __call__(self) -> Any:
        """The default."""
        return self.value


def resolved(annotations: dict[str, Any], namespace: dict[str, Any]) -> dict[str, Any]:
    """Evaluate annotations, which may be strings that name classes local to a calling function."""
    holder = types.SimpleNamespace(__annotations__=annotations)
    try:
        return typing.get_type_hints(holder, namespace, include_extras=True)
    except NameError:
        callers = ChainMap(*(dict(caller.frame.f_locals) for caller in inspect.stack(0)))
        return typing.get_type_hints(holder, {**callers, **namespace}, include_extras=True)


def for_pydantic(hint: Any, twins: dict[Any, Any] | None = None) -> Any:
    """`hint`, with a string in `Annotated` as a description, and `TypedDict`s that Pydantic takes on Python 3.11."""
    twins = {} if twins is None else twins
    origin, arguments = get_origin(hint), get_args(hint)
    if typing_extensions.is_typeddict(hint):
        if hint not in twins:
            twin = twins[hint] = typing_extensions.TypedDict(hint.__name__, {})  # type: ignore[operator]
            for name in ("__doc__", "__required_keys__", "__optional_keys__", "__pydantic_config__"):
                if hasattr(hint, name):
                    setattr(twin, name, getattr(hint, name))
            fields = resolved(hint.__annotations__, {**vars(sys.modules[hint.__module__]), hint.__name__: hint})
            twin.__annotations__ = {name: for_pydantic(field, twins) for name, field in fields.items()}
        return twins[hint]
    if origin is Annotated:
        notes = [Field(description=note) if isinstance(note, str) else note for note in arguments[1:]]
        return Annotated[for_pydantic(arguments[0], twins), *notes]
    if (origin or hint) is Iterable:  # Pydantic would check each item only when the running tool reaches it.
        return for_pydantic(types.GenericAlias(list, arguments or Any), twins)
    if origin is None or origin is Literal:
        return hint
    changed = tuple(for_pydantic(argument, twins) for argument in arguments)
    if changed == arguments:
        return hint
    return (Union if origin is types.UnionType else origin)[changed if len(changed) > 1 else changed[0]]
