"""A native request's conversation. It is read by its shape, so that no provider is named."""

import json
from collections.abc import Iterator
from typing import Any

from toolcall._internal.json import JSON

from ._io import Line, call_text

_ROLE_LABELS = {"model": "assistant", "developer": "system"}

# The names that the wires have for each thing.
SYSTEM_KEYS = ("system", "systemInstruction", "instructions")
TURNS_KEYS = ("messages", "input", "contents")
_TOOL_WRAPPER_KEYS = ("tools", "toolConfig", "functionDeclarations", "function", "toolSpec")
_PART_WRAPPER_KEYS = ("function", "functionCall", "toolUse", "functionResponse", "toolResult")
_ARGUMENTS_KEYS = ("arguments", "args", "input")
_RESULT_KEYS = ("tool_call_id", "tool_use_id", "toolUseId", "call_id", "response")
_CONTENT_KEYS = ("text", "content", "parts")


def conversation(request: JSON) -> list[Line]:
    """Return the system prompt and the turns of a request, or nothing if its shape is unknown."""
    system = _first(request, *SYSTEM_KEYS)
    turns = _first(request, *TURNS_KEYS)
    return [*_lines(system, "system"), *_lines(turns, "user")]


def offered_tools(request: JSON) -> list[str]:
    """Return the names of the tools that a request offers."""
    definitions = request.get("tools") or request.get("toolConfig")
    return list(_tool_names(definitions))


def _tool_names(node: Any) -> Iterator[str]:
    if isinstance(node, list):
        for item in node:
            yield from _tool_names(item)
    elif isinstance(node, dict):
        if inner := _first(node, *_TOOL_WRAPPER_KEYS):
            yield from _tool_names(inner)
        elif name := _first(node, "name", "type"):
            yield str(name)


def _lines(node: Any, label: str) -> Iterator[Line]:
    if isinstance(node, list):
        for item in node:
            yield from _lines(item, label)
    elif isinstance(node, dict):
        yield from _object_lines(node, label)
    elif node:
        yield label, str(node)


def _object_lines(node: JSON, label: str) -> Iterator[Line]:
    if inner := _first(node, *_PART_WRAPPER_KEYS):
        yield from _lines(inner, label)
    elif "name" in node and _has_any(node, *_ARGUMENTS_KEYS):
        yield "call", call_text({"name": node["name"], "args": _arguments(node)})
    elif _has_any(node, *_RESULT_KEYS):
        yield from _result_lines(node)
    elif _is_reasoning(node):
        return  # It was shown with the reply that it came in.
    elif _has_any(node, *_CONTENT_KEYS, "tool_calls"):
        role = str(node.get("role", label))
        label = _ROLE_LABELS.get(role, role)
        yield from _lines(_first(node, *_CONTENT_KEYS), label)
        yield from _lines(node.get("tool_calls"), label)
    elif node:
        kind = node.get("type") or next(iter(node))
        yield label, f"[{kind}]"


def _result_lines(node: JSON) -> Iterator[Line]:
    response = node.get("response")
    result = response if isinstance(response, dict) else node
    failed = node.get("is_error") or node.get("status") == "error" or "error" in result
    label = "failed" if failed else "result"
    return _lines(_first(result, "content", "output", "error"), label)


def _arguments(call: JSON) -> Any:
    """Return a call's arguments, or their raw text if that is not JSON."""
    arguments = _first(call, *_ARGUMENTS_KEYS)
    if not isinstance(arguments, str):
        return arguments or {}
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def _is_reasoning(node: JSON) -> bool:
    if node.get("thought") or "reasoningContent" in node:
        return True
    return node.get("type") in ("thinking", "reasoning")


def _has_any(node: JSON, *keys: str) -> bool:
    return any(key in node for key in keys)


def _first(node: JSON, *keys: str) -> Any:
    """Return the value of the first of `keys` that is present and not null."""
    for key in keys:
        if node.get(key) is not None:
            return node[key]
    return None
