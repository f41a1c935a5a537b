"""LangChain's `convert_to_openai_messages`. An adapter's `export_messages` is the way that loses nothing."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Literal, get_args, overload

from .._internal.json import JSON, without_none
from .blocks import Block, is_media, is_text, text_block
from .content import as_blocks, as_url
from .convert import MessageLike, MessagesLike, convert_to_messages, is_one_message
from .losses import warn_of_loss
from .types import AIMessage, BaseMessage, InvalidToolCall, ToolCall, ToolMessage, all_calls

TextFormat = Literal["string", "block"]

_ROLES = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool"}


@overload
def convert_to_openai_messages(  # type: ignore[overload-overlap]
    messages: BaseMessage | str | Mapping[str, Any], *, text_format: TextFormat = ..., include_id: bool = ...
) -> JSON: ...
@overload
def convert_to_openai_messages(
    messages: Iterable[MessageLike], *, text_format: TextFormat = ..., include_id: bool = ...
) -> list[JSON]: ...
def convert_to_openai_messages(
    messages: MessagesLike, *, text_format: TextFormat = "string", include_id: bool = False
) -> JSON | list[JSON]:
    """Return Chat Completions dicts: a list, or one dict for one message. It warns of content that they cannot hold.

    Args:
        messages: Anything that `convert_to_messages` reads.
        text_format: Whether content that is only text becomes a `"string"` or a list with a `"block"` for each text.
        include_id: Add the `id` of each message that has one.
    """
    if text_format not in get_args(TextFormat):
        raise ValueError(f'text_format is "string" or "block", not {text_format!r}.')
    dicts = [_to_dict(message, text_format, include_id) for message in convert_to_messages(messages)]
    if is_one_message(messages) and len(dicts) == 1:
        return dicts[0]
    return dicts


def _to_dict(message: BaseMessage, text_format: TextFormat, include_id: bool) -> JSON:
    if message.type not in _ROLES:
        raise ValueError(f"A {type(message).__name__} has no OpenAI form.")
    written = without_none(role=_ROLES[message.type], name=message.name, content=_content(message, text_format))
    if include_id and message.id:
        written["id"] = message.id
    if isinstance(message, AIMessage) and all_calls(message):
        written["tool_calls"] = [_call(call) for call in all_calls(message)]
    if isinstance(message, ToolMessage):
        written["tool_call_id"] = message.tool_call_id
        if message.status == "error" and not message.text.startswith("Error"):
            warn_of_loss('An OpenAI dict cannot mark a result as failed. Start its text with "Error".')
    return written


def _call(call: ToolCall | InvalidToolCall) -> JSON:
    if call.get("partial"):
        raise ValueError("A preview of a call would look whole in an OpenAI dict. Convert the finished reply.")
    arguments = call["args"]
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    return {"type": "function", "id": call["id"], "function": {"name": call["name"], "arguments": arguments}}


def _content(message: BaseMessage, text_format: TextFormat) -> str | list[JSON]:
    parts = []
    for block in as_blocks(message.content):
        part = _part(block)
        if part:
            parts.append(part)
        elif block["type"] != "tool_call":
            warn_of_loss(f"An OpenAI dict cannot hold this {block['type']!r} block, so it is left out.")
    if text_format == "string" and all(map(is_text, parts)):
        return "\n".join(part["text"] for part in parts)
    return parts


def _part(block: Block) -> JSON | None:
    """Return a block as a content part, if there is one for it."""
    if is_text(block):
        return text_block(block["text"])
    if not is_media(block):
        return None
    match dict(block):
        case {"file_id": file_id}:
            return {"type": "file", "file": {"file_id": file_id}}
        case {"type": "image"}:
            return {"type": "image_url", "image_url": without_none(url=as_url(block), detail=block.get("detail"))}
        case {"type": "audio", "base64": data, "mime_type": str(mime_type)}:
            subtype = mime_type.partition("/")[2].removeprefix("x-")
            return {"type": "input_audio", "input_audio": {"data": data, "format": subtype.replace("mpeg", "mp3")}}
        case {"type": "file", "base64": _}:
            return {"type": "file", "file": without_none(file_data=as_url(block), filename=block.get("filename"))}
    return None
