"""A native request's conversation, read by its shape so that no provider is named."""

import json
from collections.abc import Iterator
from typing import Any

from toolcall._internal.json import JSON

from ._io import Line, call_text

_ROLES = {"model": "assistant", "developer": "system"}


def conversation(body: JSON) -> list[Line]:
    """The system prompt and the turns of a request. Empty if its shape is unknown."""
    system = _first(body, "system", "systemInstruction", "instructions")
    return [*_lines(system, "system"), *_lines(_first(body, "messages", "input", "contents"), "user")]


def tool_names(node: Any) -> list[str]:
    """The names of the tools that a request offers."""
    if isinstance(node, list):
        return [name for item in node for name in tool_names(item)]
    if not isinstance(node, dict):
        return []
    inner = _first(node, "tools", "toolConfig", "functionDeclarations", "function", "toolSpec")
    return tool_names(inner) if inner else [str(name)] if (name := _first(node, "name", "type")) else []


def _lines(node: Any, role: str) -> Iterator[Line]:
    if isinstance(node, list):
        yield from (line for item in node for line in _lines(item, role))
    elif not isinstance(node, dict):
        if node:
            yield role, str(node)
    elif inner := _first(node, "function", "functionCall", "toolUse", "functionResponse", "toolResult"):
        yield from _lines(inner, role)
    elif "name" in node and node.keys() & {"arguments", "args", "input"}:
        yield "call", call_text({"name": node["name"], "args": _parsed(_first(node, "arguments", "args", "input"))})
    elif node.keys() & {"tool_call_id", "tool_use_id", "toolUseId", "call_id", "response"}:
        holder = node["response"] if isinstance(node.get("response"), dict) else node
        failed = node.get("is_error") or node.get("status") == "error" or "error" in holder
        yield from _lines(_first(holder, "content", "output", "error"), "failed" if failed else "result")
    elif node.get("thought") or node.get("type") in ("thinking", "reasoning") or "reasoningContent" in node:
        return  # It was shown with the reply that it came in.
    elif node.keys() & {"text", "content", "parts", "tool_calls"}:
        role = str(node.get("role", role))
        yield from _lines([_first(node, "text", "content", "parts"), node.get("tool_calls")], _ROLES.get(role, role))
    elif node:
        yield role, f"[{node.get('type') or next(iter(node))}]"


def _first(node: JSON, *keys: str) -> Any:
    return next((node[key] for key in keys if node.get(key) is not None), None)


def _parsed(arguments: Any) -> Any:
    try:
        return json.loads(arguments) if isinstance(arguments, str) else arguments or {}
    except ValueError:
        return arguments
