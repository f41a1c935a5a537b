"""Reading a tool call that is written in another library's form."""

from collections.abc import Mapping
from typing import Any

from .._internal.json import JSON, dumps
from .arguments import parse_arguments
from .losses import warn_of_unread

_CALL_KEYS = {"type", "id", "call_id", "index", "status", "function", "name", "arguments"}


def convert_call(call: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a call in this library's form. It has an `"error"` if its arguments cannot be read."""
    if "function" in call:
        # Chat Completions nests the name and the arguments.
        function = call["function"]
    elif "arguments" in call and "args" not in call:
        function = call
    else:
        return call

    warn_of_unread(call, _CALL_KEYS, "a tool call")
    call_id = function.get("call_id") or call.get("id")
    return read_call(function.get("name"), call_id, function.get("arguments"))


def read_call(name: str | None, call_id: str | None, arguments: object) -> JSON:
    """Return a call whose arguments are JSON text or values: a valid one, or else one with an `"error"`."""
    text = arguments if isinstance(arguments, str) else dumps(arguments)
    try:
        return {"type": "tool_call", "name": name, "id": call_id, "args": parse_arguments(text)}
    except ValueError as error:
        reason = f"The arguments are not one JSON object: {error}."
        return _invalid_call(name, call_id, text, reason) | {"kind": "malformed"}


def cut_off_call(name: str | None, call_id: str | None, arguments: str | None) -> JSON:
    """Return a call that the model did not finish."""
    return _invalid_call(name, call_id, arguments or "", "The call was cut off.") | {"kind": "cut_off"}


def _invalid_call(name: str | None, call_id: str | None, text: str, reason: str) -> JSON:
    return {"type": "invalid_tool_call", "name": name, "id": call_id, "args": text, "error": reason}
