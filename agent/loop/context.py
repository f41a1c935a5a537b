"""The per-run `context`, checked against the agent's `context_schema`."""

import traceback
import types
from collections.abc import Mapping
from typing import Any, get_origin

from typing_extensions import is_typeddict


def as_context(context: Any, schema: Any) -> Any:
    """`context` as an instance of `schema`."""
    schema = get_origin(schema) or schema
    is_class = isinstance(schema, type) and schema not in (Any, types.UnionType)
    if context is None or not is_class or getattr(schema, "_is_protocol", False):
        return context
    if not is_typeddict(schema) and isinstance(context, schema):
        return context
    try:
        if not isinstance(context, Mapping):
            raise TypeError(f"it is a {type(context).__name__}")
        if missing := [key for key in getattr(schema, "__required_keys__", ()) if key not in context]:
            raise TypeError(f"it lacks {', '.join(sorted(missing))}")
        return schema(**context)
    except (TypeError, ValueError) as error:
        name = schema.__name__
        raise TypeError(f"context must be a {name} (the context_schema), or a dict of its fields: {error}") from error


def explain_wrong_context(error: BaseException, schema: Any, context: Any) -> None:
    """If code that reads the context trips over `None`, or over a dict that has no schema, say which, and the fix."""
    kind = type(context).__name__
    if not isinstance(error, AttributeError | TypeError) or f"'{kind}' object" not in str(error):
        return
    if context is None:
        fix = f"This run has no context: pass context={getattr(schema, '__name__', 'Context')}(...)."
    elif isinstance(context, dict) and schema is None:
        fix = "The context is a plain dict: build the agent with context_schema=, or read it by key."
    else:
        return
    readers = [
        frame.f_code.co_qualname.rpartition("<locals>.")[2]
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if "context" in frame.f_code.co_names and frame.f_globals.get("__name__", "").partition(".")[0] != "toolcall"
    ]
    if readers and fix not in str(error):
        error.args = (f"{error}, in {readers[-1]}. {fix}",)
