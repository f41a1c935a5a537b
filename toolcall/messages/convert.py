"""From the looser forms that callers write to message objects."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from .._internal.json import dumps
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
_READY = frozenset(ROLES.values())


def convert_to_messages(messages: MessagesLike) -> list[BaseMessage]:
    """Turn a string, or a list of messages, OpenAI-style dicts, `(role, text)` pairs and strings, into messages."""
    if type(messages) is list and _READY.issuperset(map(type, messages)):
        return messages.copy()
    is_pair = (
        isinstance(messages, tuple) and len(messages) == 2 and isinstance(messages[0], str) and messages[0] in ROLES
    )
    is_one = is_pair or isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable)
    items: Any = [messages] if is_one else messages
    converted: list[BaseMessage] = []
    for item in items:
        if type(item) in _READY:
            converted.append(item)
        else:
            converted += map(_message, _unblocked(item))
    return converted


def _unblocked(item: Any) -> list[Any]:
    """Anthropic's dicts hold calls and results among their blocks. This moves them to where OpenAI's have them."""
    if not isinstance(item, Mapping) or not isinstance(item.get("content"), list):
        return [item]
    blocks, calls, results = [], list(item.get("tool_calls") or ()), []
    for block in item["content"]:
        match block:
            case {"type": "tool_use", "id": call_id, "name": name, "input": args}:
                if all(call.get("id") != call_id for call in calls):
                    calls.append({"id": call_id, "function": {"name": name, "arguments": args}})
            case {"type": "tool_result", "tool_use_id": call_id}:
                status: Any = "error" if block.get("is_error") else "success"
                results.append(ToolMessage(block.get("content"), tool_call_id=call_id, status=status))
            case _:
                blocks.append(block)
    return results if results and not blocks else [*results, {**item, "content": blocks, "tool_calls": calls}]


def _message(item: Any) -> BaseMessage:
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
    if role not in ROLES:
        raise ValueError(f"Unknown message role {role!r}. Use one of: {', '.join(ROLES)}.")
    kind = ROLES[role]
    if any((given.get("function_call") or {}).values()) and not given.get("tool_calls"):
        raise ValueError('The legacy "function_call" is not read. Put the call in "tool_calls", with an id.')
    if not given.keys() & {"content", "tool_calls", "invalid_tool_calls", "refusal"}:
        raise ValueError(f'A message needs "content"; this one has only {list(given)}.')
    known = {field.name: given[field.name] for field in fields(kind) if given.get(field.name) is not None}
    if kind is ToolMessage and "tool_call_id" not in known:
        raise ValueError('A tool message needs the "tool_call_id" of the call that it answers.')
    if kind is ToolMessage and given.get("is_error"):
        known["status"] = "error"
    if kind is AIMessage:
        calls = [_call(call) for call in known.get("tool_calls", ())]
        known["tool_calls"] = [call for call in calls if "error" not in call]
        known["invalid_tool_calls"] = [*known.get("invalid_tool_calls", ()), *(c for c in calls if "error" in c)]
        known["content"] = known.get("content") or given.get("refusal")
        known["reasoning"] = given.get("reasoning_content") or ""
    return kind(**known)


def _call(call: Mapping[str, Any]) -> Mapping[str, Any]:
    if "function" not in call and ("args" in call or "arguments" not in call):
        return call
    function = call.get("function", call)
    arguments = function.get("arguments")
    text = arguments if isinstance(arguments, str) else dumps(arguments)
    named = {"name": function.get("name"), "id": function.get("call_id") or call.get("id")}
    try:
        return {**named, "args": parse_arguments(text)}
    except ValueError as error:
        return {**named, "args": text, "error": f"The arguments are not one JSON object: {error}.", "kind": "malformed"}
