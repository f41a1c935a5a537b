"""Converting the looser forms that callers write to message objects."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any, Literal

from pydantic import BaseModel

from .._internal.json import JSON
from .calls import convert_call
from .chunks import AIMessageChunk
from .compat_reading import from_langchain, is_langchain
from .content import Block, as_blocks, normalize
from .losses import warn_of_unread
from .response_items import join_response_items, warn_of_annotations, with_refusals_as_text
from .types import AIMessage, BaseMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage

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
_CONTENT_KEYS = {"content", "tool_calls", "invalid_tool_calls", "refusal", "images"}
# The keys that are read besides a class's own fields, or that say nothing of the conversation.
_COMMON_KEYS = {"role", "type", "status", "index", "images"}
_KEYS_BY_CLASS: dict[type[BaseMessage], set[str]] = {
    AIMessage: {"refusal", "reasoning_content", "function_call"},
    ToolMessage: {"is_error", "tool_name"},
}


def convert_to_messages(messages: MessagesLike) -> list[BaseMessage]:
    """Turn a string, or a list of messages, role dicts, `(role, text)` pairs and strings, into messages.

    It also reads the Responses API's items, an SDK's message objects, and LangChain's objects and stored forms.
    What it cannot keep raises `ValueError`, or is left out with an `AdjustmentWarning`.
    """
    # Most histories are message objects already, and this runs for every request.
    if type(messages) is list and _MESSAGE_CLASSES.issuperset(map(type, messages)):
        return messages.copy()

    converted: list[BaseMessage] = []
    for item in join_response_items(map(_unwrap, _as_items(messages))):
        if type(item) in _MESSAGE_CLASSES:
            converted.append(item)
            continue
        for part in _extract_tool_blocks(item):
            converted.append(_to_message(part))
    return converted


def is_one_message(messages: object) -> bool:
    """Return whether `messages` is a single message, in any form, and not a collection of them."""
    match messages:
        case tuple([str(role), _]):
            return role in ROLES
        case BaseModel():
            # Every Pydantic model is iterable, but only some define that as a list of their own.
            return type(messages).__iter__ is BaseModel.__iter__ and not is_langchain(messages, "PromptValue")
    return isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable)


def _as_items(messages: Any) -> Iterable[Any]:
    if is_one_message(messages):
        return [messages]
    items: Iterable[Any] = messages.to_messages() if is_langchain(messages, "PromptValue") else messages
    return items


def _unwrap(item: object) -> object:
    """Return another library's object or stored form as a dict of fields."""
    if isinstance(item, BaseMessage):
        return item
    item = from_langchain(item)
    if isinstance(item, BaseModel):
        return item.model_dump(by_alias=True, exclude_unset=True, warnings=False) | _tags_of(item)
    return item


def _tags_of(item: BaseModel) -> JSON:
    """Return the fields that say what an SDK's object is, which often have defaults."""
    return {key: value for key, value in item if key in ("role", "type") and value is not None}


def _extract_tool_blocks(item: object) -> list[object]:
    """Move the calls and results among the blocks of an Anthropic-style dict to where OpenAI's dicts have them."""
    if not isinstance(item, Mapping) or not isinstance(item.get("content"), list):
        return [item]

    calls = list(item.get("tool_calls") or ())
    listed_ids = {call.get("id") for call in [*calls, *(item.get("invalid_tool_calls") or ())]}
    results: list[object] = []
    other_blocks = []
    for block in item["content"]:
        match block:
            case {"type": "tool_use", "id": call_id, "name": name, "input": args}:
                if call_id not in listed_ids:
                    listed_ids.add(call_id)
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
        case {"role": str(role)}:
            return _from_fields(role, item)
        case {"type": "remove", "id": str(message_id)}:
            return RemoveMessage(message_id, name=item.get("name"), additional_kwargs=item.get("additional_kwargs"))
        case {"type": str(kind)} if kind not in ROLES:
            raise ValueError(
                f"Unknown message role or type {kind!r}. Use one of: {', '.join(ROLES)}. "
                "A provider's own items are read by get_adapter(provider).import_messages."
            )
        case {"type": str(role)}:
            return _from_fields(role, item)
    raise TypeError(f'Cannot read {item!r:.200} as a message. Use a message object or {{"role": ..., "content": ...}}.')


def _from_fields(role: str, given: Mapping[str, Any]) -> BaseMessage:
    _check_fields(role, given)
    message_class = ROLES[role]

    values = {}
    for field in fields(message_class):
        if given.get(field.name) is not None:
            values[field.name] = given[field.name]
    warn_of_unread(given, {*values, *_COMMON_KEYS, *_KEYS_BY_CLASS.get(message_class, ())}, "a message")
    warn_of_annotations(given.get("content"))
    if given.get("images"):
        values["content"] = [*as_blocks(normalize(values.get("content"))), *_image_blocks(given["images"])]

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


def _image_blocks(images: object) -> list[Block]:
    """Return the blocks for Ollama's `images`."""
    if not isinstance(images, list | tuple):
        raise ValueError(f'"images" is a list, not {images!r:.80}.')
    try:
        return as_blocks(normalize([_image_block(image) for image in images]))
    except ValueError as error:
        advice = "Give each as bytes, base64 or a URL; a file is never opened."
        raise ValueError(f'One of a message\'s "images" is not an image of a known type. {advice}') from error


def _image_block(image: object) -> Mapping[str, Any]:
    if isinstance(image, Mapping):
        return image
    is_url = isinstance(image, str) and image.startswith(("data:", "http://", "https://"))
    return {"type": "image", "url" if is_url else "base64": image}


def _build_tool_message(values: JSON, given: Mapping[str, Any]) -> ToolMessage:
    if "tool_call_id" not in values:
        raise ValueError('A tool message needs the "tool_call_id" of the call that it answers.')
    if given.get("is_error"):
        values["status"] = "error"
    values.setdefault("name", given.get("tool_name"))
    return ToolMessage(**values)


def _build_ai_message(values: JSON, given: Mapping[str, Any]) -> AIMessage:
    calls = [convert_call(call) for call in values.get("tool_calls", ())]
    malformed_calls = [call for call in calls if "error" in call]
    values["tool_calls"] = [call for call in calls if "error" not in call]
    values["invalid_tool_calls"] = [*values.get("invalid_tool_calls", ()), *malformed_calls]
    values["content"] = with_refusals_as_text(values.get("content")) or given.get("refusal")
    values["reasoning"] = given.get("reasoning_content") or ""
    return AIMessage(**values)
