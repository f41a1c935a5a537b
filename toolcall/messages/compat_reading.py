"""Reads LangChain's message objects, and the forms in which it stores them, as flat dicts of fields."""

from collections.abc import Mapping
from typing import Any

from .._internal.json import JSON, omit
from .calls import cut_off_call, read_call
from .losses import warn_of_loss
from .serialize import from_plain_json

# A message's `type`, by the name of its class. A chunk's class adds "Chunk", and that name is also its `type`.
_TYPES = {
    "SystemMessage": "system",
    "HumanMessage": "human",
    "AIMessage": "ai",
    "ToolMessage": "tool",
    "RemoveMessage": "remove",
    "ChatMessage": "chat",
    "FunctionMessage": "function",
}
_CHUNK_TYPES = tuple(f"{name}Chunk" for name in _TYPES)
_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_TOKEN_LIMITS = ("length", "max_tokens")


def is_langchain(value: object, class_name: str) -> bool:
    """Return whether `value` is an instance of the class that has this name in `langchain_core`."""
    return any(
        cls.__name__ == class_name and cls.__module__.startswith("langchain_core.") for cls in type(value).__mro__
    )


def from_langchain(item: Any) -> Any:
    """Return the fields of a message in any of LangChain's forms. Anything else is returned as it is."""
    match item:
        case {"type": str(kind), "data": dict(fields)} if item.keys().isdisjoint(("role", "content")):
            # From `messages_to_dict`.
            return _flatten(kind, from_plain_json(fields))
        case {"type": str(kind)} if kind in _CHUNK_TYPES:
            return _flatten(kind, item)
        case {"role": _}:
            return item
        case {"type": "constructor", "lc": _, "id": [*_, str(class_name)], "kwargs": dict(fields)}:
            # From `dumpd`. The name is only looked up here, and never imported.
            _warn_of_unstored(fields)
            return _flatten(_TYPES.get(class_name) or fields.get("type") or class_name, fields)
        case {"type": "ai"}:
            return _flatten("ai", item)
    if is_langchain(item, "BaseMessage"):
        return _flatten(item.type, dict(item))
    return item


def _flatten(kind: str, given: Mapping[str, Any]) -> JSON:
    fields = omit(dict(given), "example", "tool_call_chunks", "chunk_position")
    fields["type"] = _TYPES.get(kind.removesuffix("Chunk"), kind)
    if fields["type"] == "remove":
        fields.setdefault("content", "")
    if fields["type"] != "ai":
        return fields

    extra = fields.get("additional_kwargs") or {}
    if given.get("tool_call_chunks") and kind.endswith("Chunk"):
        # A chunk's own `tool_calls` are guesses: LangChain closes up JSON that was cut off.
        fields["tool_calls"] = [_streamed_call(piece, given) for piece in given["tool_call_chunks"]]
        fields["invalid_tool_calls"] = []
    elif extra.get("tool_calls") and not fields.get("tool_calls") and not fields.get("invalid_tool_calls"):
        # Early versions stored calls only there.
        fields["tool_calls"] = extra["tool_calls"]
    if extra.get("refusal"):
        fields["refusal"] = extra["refusal"]
    return fields


def _streamed_call(piece: Mapping[str, Any], chunk: Mapping[str, Any]) -> JSON:
    arguments = piece.get("args") or ""
    may_be_unfinished = not arguments.strip() and not _has_finished(chunk)
    read = cut_off_call if may_be_unfinished or not piece.get("name") else read_call
    return read(piece.get("name"), piece.get("id"), arguments)


def _has_finished(chunk: Mapping[str, Any]) -> bool:
    """Return whether a stream is known to have ended, and not at a limit."""
    metadata = chunk.get("response_metadata") or {}
    reasons = [str(metadata[key]).lower() for key in _FINISH_KEYS if metadata.get(key)]
    if reasons:
        return reasons[0] not in _TOKEN_LIMITS
    return chunk.get("chunk_position") == "last"


def _warn_of_unstored(fields: JSON) -> None:
    for name, value in fields.items():
        match value:
            case {"lc": _, "type": "not_implemented"}:
                warn_of_loss(f"LangChain could not store the {name} of a message, so only a description of it is read.")
