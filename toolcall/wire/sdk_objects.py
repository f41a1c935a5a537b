"""Converts what an SDK returns into the JSON values that were on the wire."""

import base64
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from .._internal.json import MAX_DEPTH, loads
from .sse import BOM

# A call's arguments may be as deep as any, and stand a few levels down.
_MAX_REQUEST_DEPTH = MAX_DEPTH + 16


def to_wire_json(value: Any) -> Any:
    """Return the JSON values in JSON text, an SDK's object or a dict. Text that is not JSON is returned as it is."""
    if isinstance(value, str | bytes):
        try:
            data = value.encode() if isinstance(value, str) else value
            return loads(data.removeprefix(BOM))
        except ValueError:
            return value
    if not isinstance(value, BaseModel):
        return jsonable(value)
    if type(value).model_fields.keys() == {"data"}:  # mistralai wraps each event.
        return to_wire_json(value.data)  # type: ignore[attr-defined]
    return value.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)


def jsonable(value: Any) -> Any:
    """Return `value` with its bytes as base64, as they are on the wire."""
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [jsonable(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, str | int | float | None):
        return value
    return to_jsonable_python(value)


def request_json(value: Any, depth: int = 0) -> Any:
    """Return a copy of a request as JSON values. An SDK's objects may stand anywhere in it."""
    if depth > _MAX_REQUEST_DEPTH:
        raise ValueError(f"The request is nested more than {_MAX_REQUEST_DEPTH} levels deep.")
    if isinstance(value, BaseModel):
        # An SDK's parsing helpers add fields that it does not send. Python mode keeps Google's base64 standard.
        unsent = getattr(value, "__api_exclude__", None)
        value = value.model_dump(by_alias=True, exclude_none=True, exclude=unsent, warnings=False)
    if isinstance(value, Mapping):
        return {str(key): request_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | Iterator):
        return [request_json(item, depth + 1) for item in value]
    if isinstance(value, Enum):
        return request_json(value.value, depth)
    return jsonable(value)
