"""The per-run `context`, checked against the agent's `context_schema`."""

import traceback
from collections.abc import Mapping
from typing import Any, get_origin

from typing_extensions import is_typeddict


def as_context(context: Any, schema: Any) -> Any:
    """`context` as an instance of `schema`."""
    schema = get_origin(schema) or schema
    if context is None or schema is None or (not is_typeddict(schema) and isinstance(context, schema)):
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


def explain_missing_context(error: Exception, schema: Any, context: Any) -> None:
    """A run may leave the context out. If some code then trips over `None`, say which, and what to do."""
    if schema and context is None and isinstance(error, AttributeError | TypeError) and "'NoneType'" in str(error):
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        user = frame.f_code.co_qualname.rpartition("<locals>.")[2]
        error.args = (f"{error}, in {user}. This run has no context: pass context={schema.__name__}(...).",)
