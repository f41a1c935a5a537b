"""Validates the settings of the built-in middleware."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from toolcall import BaseTool
from toolcall.tools.compat_hints import is_from_langchain

ErrorTest = type[Exception] | tuple[type[Exception], ...] | Callable[[Exception], Any]
T = TypeVar("T")


def whole(setting: str, value: object, least: int = 0) -> int:
    """Return `value` if it is a whole number of at least `least`, and otherwise raise."""
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise ValueError(f"{setting} must be a whole number, {least} or more, not {value!r:.80}.")
    return value


def optional_whole(setting: str, value: object, least: int = 0) -> int | None:
    """Validate `value` as `whole` does, but allow `None`."""
    if value is None:
        return None
    return whole(setting, value, least)


def one_of(setting: str, value: object, *choices: str) -> str:
    """Return `value` if it is one of `choices`, and otherwise raise."""
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{setting} is one of {listed}; not {value!r:.80}.")
    return str(value)


def optional_function(setting: str, value: T) -> T:
    """Return `value` if it is a function or `None`, and otherwise raise."""
    if value is not None and not callable(value):
        raise TypeError(f"{setting} must be a function, not {value!r:.80}.")
    return value


def tool_names(setting: str, tools: Iterable[object]) -> list[str]:
    """Return the names in a list of tools, functions and names."""
    if isinstance(tools, str) or not isinstance(tools, Iterable):
        raise TypeError(f"{setting} is a list of tools or their names: [{tools!r:.80}].")
    names = [_name_of(tool) for tool in tools]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"{setting} is a list of tools or their names, not {names!r:.80}.")
    return names


def _name_of(tool: object) -> Any:
    if isinstance(tool, BaseTool) or is_from_langchain(type(tool), "BaseTool"):
        return tool.name  # type: ignore[attr-defined]
    return getattr(tool, "__name__", tool)


def error_predicate(setting: str, test: ErrorTest) -> Callable[[Exception], Any]:
    """Return a function of an exception, given either such a function or exception types."""
    if callable(test) and not isinstance(test, type):
        return test
    types = tuple(test) if isinstance(test, tuple | list) else (test,)
    if not all(map(_is_exception_type, types)):
        raise TypeError(f"{setting} takes exception types, or a function of the exception; not {test!r:.80}.")
    return lambda error: isinstance(error, types)


def _is_exception_type(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException)


def earlier(old: str, new: str, stacklevel: int = 3) -> None:
    """Warn that a setting is deprecated, and say what replaces it."""
    warnings.warn(f"{old} is an earlier spelling. Write {new}.", DeprecationWarning, stacklevel=stacklevel)
