"""Converting the thread's messages to AG-UI's, and a client's user messages and results back."""

import base64
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ag_ui import core

from toolcall import AIMessage, BaseMessage, HumanMessage, ToolMessage
from toolcall._internal.json import JSON, dumps, sendable, well_formed
from toolcall.messages.content import MEDIA
from toolcall.messages.types import all_calls

# AG-UI's type of source for each key that can hold a media block's data.
_SOURCE_TYPES = {"base64": "data", "url": "url", "file_id": "file"}


def shown_messages(messages: Iterable[BaseMessage]) -> list[core.Message]:
    """Return what a client sees of a conversation.

    That leaves out system messages, user messages that the agent wrote, artifacts and providers' own data.
    """
    shown: list[core.Message] = []
    for message in messages:
        if isinstance(message, AIMessage):
            shown.extend(_shown_reply(message))
        elif isinstance(message, ToolMessage):
            shown.append(shown_result(message))
        elif isinstance(message, HumanMessage) and message.additional_kwargs.get("written_by") != "agent":
            shown.append(core.UserMessage(content=_content(message), **_common_fields(message)))
    return shown


def shown_result(message: ToolMessage) -> core.ToolMessage:
    """Return a tool's result as a client sees it."""
    error = None
    if message.status == "error":
        error = well_formed(message.text) or "The call failed."
    return core.ToolMessage(
        content=_content(message),
        tool_call_id=message.tool_call_id,
        error=error,
        **_common_fields(message),
    )


def shown_call(call_id: str, name: str, args: Any) -> core.ToolCall:
    """Return a call as a client sees it. `args` is an object, or the raw text of an invalid call."""
    arguments = well_formed(args) if isinstance(args, str) else dumps(args)
    function = core.FunctionCall(name=name, arguments=arguments)
    return core.ToolCall(id=call_id, function=function)


def reasoning_id(message_id: str | None) -> str:
    """Return the id of a reply's reasoning, which is a message of its own in AG-UI."""
    return f"{message_id}:reasoning"


def _shown_reply(reply: AIMessage) -> Iterator[core.Message]:
    if reply.reasoning:
        yield core.ReasoningMessage(id=reasoning_id(reply.id), content=well_formed(reply.reasoning))

    text = well_formed(reply.text)
    calls = [shown_call(call["id"], call["name"], call["args"]) for call in all_calls(reply)]
    if text or calls:
        yield core.AssistantMessage(content=text or None, tool_calls=calls or None, **_common_fields(reply))


def _common_fields(message: BaseMessage) -> JSON:
    metadata = message.additional_kwargs.get("ag_ui")
    if metadata:
        metadata = sendable(metadata)
    return {"id": message.id, "metadata": metadata}


def _content(message: BaseMessage) -> Any:
    """Return a message's text, or its text and media parts as dicts for AG-UI's models to validate."""
    if isinstance(message.content, str):
        return well_formed(message.content)

    parts = []
    block: Mapping[str, Any]
    for block in message.content:
        if block["type"] == "text":
            parts.append({"type": "text", "text": well_formed(block["text"])})
        elif block["type"] in MEDIA:
            parts.append(_media_part(block))
    return parts


def _media_part(block: Mapping[str, Any]) -> JSON:
    key = next(key for key in _SOURCE_TYPES if key in block)
    source = {"type": _SOURCE_TYPES[key], "value": block[key], "mime_type": block.get("mime_type")}
    part_type = "document" if block["type"] == "file" else block["type"]
    return {"type": part_type, "source": source}


def to_human_message(message: core.UserMessage) -> HumanMessage:
    """Return a message with the id and content of a client's, and nothing else of it. Raises `ValueError`."""
    blocks = _to_blocks(message.content)
    if not message.id or all(map(_is_blank, blocks)):
        raise ValueError("A user message needs an id and some content.")
    return HumanMessage(blocks, id=message.id)


def to_tool_message(message: core.ToolMessage, tool_name: str) -> ToolMessage:
    """Return a client's result, without its id, which could be that of another result. Raises `ValueError`."""
    blocks = _to_blocks(message.content)
    if not message.error:
        return ToolMessage(blocks, tool_call_id=message.tool_call_id, name=tool_name)

    blocks = [block for block in blocks if not _is_blank(block)]
    if message.error != message.content:
        separator = "\n" if blocks else ""
        blocks.append({"type": "text", "text": separator + message.error})
    return ToolMessage(blocks, tool_call_id=message.tool_call_id, name=tool_name, status="error")


def _to_blocks(content: str | list[Any]) -> list[Any]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [_to_block(part) for part in content]


def _is_blank(block: JSON) -> bool:
    return block["type"] == "text" and not block["text"].strip()


def _to_block(part: Any) -> JSON:
    if part.type == "text":
        return {"type": "text", "text": part.text}

    # A URL or a file id would be read with the server's credentials, not the user's.
    if part.source.type != "data":
        raise ValueError('Send an attachment inline, with a source of type "data".')
    try:
        data = base64.b64decode(part.source.value, validate=True)
    except ValueError:
        raise ValueError("An attachment's value must be base64.") from None

    block_type = "file" if part.type == "document" else part.type
    return {"type": block_type, "base64": data, "mime_type": part.source.mime_type}
