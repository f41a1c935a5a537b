"""Checks that the built-in middleware makes of its settings."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

from toolcall import BaseTool

ErrorTest = type[Exception] | tuple[type[Exception], ...] | Callable[[Exception], Any]


def whole(setting: str, value: Any, least: int = 0) -> int:
    """`value`, if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise ValueError(f"{setting} must be a whole number, {least} or more, not {value!r:.80}.")
    return value


def one_of(setting: str, value: Any, *choices: str) -> str:
    """`value`, if it is one of `choices`."""
    if value not in choices:
        raise ValueError(f"{setting} is one of {', '.join(map(repr, choices))}; not {value!r:.80}.")
    return str(value)


def function(setting: str, value: Any) -> Any:
    """`value`, if it is a function or `None`."""
    if value is not None and not callable(value):
        raise TypeError(f"{setting} must be a function, not {value!r:.80}.")
    return value


def tool_names(setting: str, tools: Iterable[Any]) -> list[str]:
    """The names in a list of tools and names."""
    if isinstance(tools, str) or not isinstance(tools, Iterable):
        raise TypeError(f"{setting} is a list of tools or their names: [{tools!r:.80}].")
    names = [tool.name if isinstance(tool, BaseTool) else getattr(tool, "__name__", tool) for tool in tools]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"{setting} is a list of tools or their names, not {names!r:.80}.")
    return names


def error_test(setting: str, given: Any) -> Callable[[Exception], Any]:
    """A predicate, from one or from exception types."""
    if callable(given) and not isinstance(given, type):
        return given  # type: ignore[no-any-return]
    types = tuple(given) if isinstance(given, tuple | list) else (given,)
    if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in types):
        raise TypeError(f"{setting} takes exception types, or a function of the exception; not {given!r:.80}.")
    return lambda error: isinstance(error, types)


def earlier(old: str, new: str, stacklevel: int = 3) -> None:
    """Warn that a setting has a newer spelling."""
    warnings.warn(f"{old} is an earlier spelling. Write {new}.", DeprecationWarning, stacklevel=stacklevel)
