"""The per-run `context`, checked against the agent's `context_schema`."""

import traceback
import types
from collections.abc import Mapping
from typing import Any, get_origin

from typing_extensions import is_typeddict


def as_context(context: Any, schema: Any) -> Any:
    """Return `context` as an instance of `schema`."""
    schema = get_origin(schema) or schema
    if context is None or not _can_be_built(schema):
        return context
    if not is_typeddict(schema) and isinstance(context, schema):
        return context
    try:
        return _build(schema, context)
    except (TypeError, ValueError) as error:
        name = schema.__name__
        raise TypeError(f"context must be a {name} (the context_schema), or a dict of its fields: {error}") from error


def _can_be_built(schema: Any) -> bool:
    if not isinstance(schema, type) or schema in (Any, types.UnionType):
        return False
    return not getattr(schema, "_is_protocol", False)


def _build(schema: Any, fields: Any) -> Any:
    if not isinstance(fields, Mapping):
        raise TypeError(f"it is a {type(fields).__name__}")
    required = getattr(schema, "__required_keys__", ())
    if missing := [key for key in required if key not in fields]:
        raise TypeError(f"it lacks {', '.join(sorted(missing))}")
    return schema(**fields)


def explain_wrong_context(error: BaseException, schema: Any, context: Any) -> None:
    """Add advice to an error from code that read a missing context, or read a plain dict by attribute."""
    if not isinstance(error, AttributeError | TypeError):
        return
    if f"'{type(context).__name__}' object" not in str(error):
        return
    if context is None:
        advice = f"This run has no context: pass context={getattr(schema, '__name__', 'Context')}(...)."
    elif isinstance(context, dict) and schema is None:
        advice = "The context is a plain dict: build the agent with context_schema=, or read it by key."
    else:
        return
    reader = _innermost_reader(error)
    if reader is not None and advice not in str(error):
        error.args = (f"{error}, in {reader}. {advice}",)


def _innermost_reader(error: BaseException) -> str | None:
    """Return the name of the last of the user's functions in the traceback that mentions `context`."""
    reader = None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package != "toolcall" and "context" in frame.f_code.co_names:
            reader = frame.f_code.co_qualname.rpartition("<locals>.")[2]
    return reader
