"""Converting the looser forms that callers write to message objects."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any, Literal

from .._internal.json import JSON, dumps
from .arguments import parse_arguments
from .chunks import AIMessageChunk
from .types import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

MessageLike = BaseMessage | str | tuple[str, Any] | Mapping[str, Any]
MessagesLike = MessageLike | Iterable[MessageLike]

ROLES: dict[str, type[BaseMessage]] = {
    "system": SystemMessage,
    "developer": SystemMessage,
    "user": HumanMessage,
    "human": HumanMessage,
    "assistant": AIMessage,
    "ai": AIMessage,
    "tool": ToolMessage,
}
# An instance of exactly one of these needs no conversion.
_MESSAGE_CLASSES = frozenset(ROLES.values())
# A dict must have one of these to be a message.
_CONTENT_KEYS = {"content", "tool_calls", "invalid_tool_calls", "refusal"}


def convert_to_messages(messages: MessagesLike) -> list[BaseMessage]:
    """Turn a string, or a list of messages, OpenAI-style dicts, `(role, text)` pairs and strings, into messages."""
    # Most histories are message objects already, and this runs for every request.
    if type(messages) is list and _MESSAGE_CLASSES.issuperset(map(type, messages)):
        return messages.copy()

    converted: list[BaseMessage] = []
    for item in _as_items(messages):
        if type(item) in _MESSAGE_CLASSES:
            converted.append(item)
            continue
        for part in _extract_tool_blocks(item):
            converted.append(_to_message(part))
    return converted


def _as_items(messages: object) -> Iterable[Any]:
    """Return `messages`, put in a list if it is only one message."""
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        return [messages]
    if isinstance(messages, tuple) and len(messages) == 2:
        role, _ = messages
        if isinstance(role, str) and role in ROLES:
            return [messages]
    return messages


def _extract_tool_blocks(item: object) -> list[object]:
    """Move the calls and results among the blocks of an Anthropic-style dict to where OpenAI's dicts have them."""
    if not isinstance(item, Mapping) or not isinstance(item.get("content"), list):
        return [item]

    calls = list(item.get("tool_calls") or ())
    results: list[object] = []
    other_blocks = []
    for block in item["content"]:
        match block:
            case {"type": "tool_use", "id": call_id, "name": name, "input": args}:
                is_listed = any(call.get("id") == call_id for call in calls)
                if not is_listed:
                    calls.append({"id": call_id, "function": {"name": name, "arguments": args}})
            case {"type": "tool_result", "tool_use_id": call_id}:
                status: Literal["success", "error"] = "error" if block.get("is_error") else "success"
                results.append(ToolMessage(block.get("content"), tool_call_id=call_id, status=status))
            case _:
                other_blocks.append(block)

    if results and not other_blocks:
        return results
    remainder = {**item, "content": other_blocks, "tool_calls": calls}
    return [*results, remainder]


def _to_message(item: Any) -> BaseMessage:
    match item:
        case AIMessageChunk():
            return item.to_message()
        case BaseMessage():
            return item
        case str():
            return HumanMessage(item)
        case [str(role), content]:
            return _from_fields(role, {"content": content})
        case {"role": str(role)} | {"type": str(role)}:
            return _from_fields(role, item)
    raise TypeError(f'Cannot read {item!r:.200} as a message. Use a message object or {{"role": ..., "content": ...}}.')


def _from_fields(role: str, given: Mapping[str, Any]) -> BaseMessage:
    _check_fields(role, given)
    message_class = ROLES[role]

    values = {}
    for field in fields(message_class):
        if given.get(field.name) is not None:
            values[field.name] = given[field.name]

    if message_class is ToolMessage:
        return _build_tool_message(values, given)
    if message_class is AIMessage:
        return _build_ai_message(values, given)
    return message_class(**values)


def _check_fields(role: str, given: Mapping[str, Any]) -> None:
    if role not in ROLES:
        raise ValueError(f"Unknown message role {role!r}. Use one of: {', '.join(ROLES)}.")
    legacy_call = given.get("function_call") or {}
    if any(legacy_call.values()) and not given.get("tool_calls"):
        raise ValueError('The legacy "function_call" is not read. Put the call in "tool_calls", with an id.')
    if _CONTENT_KEYS.isdisjoint(given):
        raise ValueError(f'A message needs "content"; this one has only {list(given)}.')


def _build_tool_message(values: JSON, given: Mapping[str, Any]) -> ToolMessage:
    if "tool_call_id" not in values:
        raise ValueError('A tool message needs the "tool_call_id" of the call that it answers.')
    if given.get("is_error"):
        values["status"] = "error"
    return ToolMessage(**values)


def _build_ai_message(values: JSON, given: Mapping[str, Any]) -> AIMessage:
    calls = [_convert_call(call) for call in values.get("tool_calls", ())]
    malformed_calls = [call for call in calls if "error" in call]
    values["tool_calls"] = [call for call in calls if "error" not in call]
    values["invalid_tool_calls"] = [*values.get("invalid_tool_calls", ()), *malformed_calls]
    values["content"] = values.get("content") or given.get("refusal")
    values["reasoning"] = given.get("reasoning_content") or ""
    return AIMessage(**values)


def _convert_call(call: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a call in this library's form. It has an `"error"` if its arguments cannot be read."""
    if "function" in call:
        # Chat Completions nests the name and the arguments.
        function = call["function"]
    elif "arguments" in call and "args" not in call:
        function = call
    else:
        return call

    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        arguments = dumps(arguments)

    identity = {"name": function.get("name"), "id": function.get("call_id") or call.get("id")}
    try:
        return {**identity, "args": parse_arguments(arguments)}
    except ValueError as error:
        reason = f"The arguments are not one JSON object: {error}."
        return {**identity, "args": arguments, "error": reason, "kind": "malformed"}
