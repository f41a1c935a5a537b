"""Our messages as AG-UI's, and the one kind that comes back."""

import base64
from collections.abc import Iterable, Iterator
from typing import Any

from ag_ui import core

from toolcall import AIMessage, BaseMessage, HumanMessage, ToolMessage
from toolcall._internal.json import dumps, sendable, well_formed
from toolcall.messages.content import MEDIA, Block, text_block
from toolcall.messages.types import all_calls


def shown(messages: Iterable[BaseMessage]) -> list[Any]:
    """What a client sees of a conversation: no system or agent-written messages, artifacts or providers' data."""
    return [part for message in messages for part in _shown(message)]


def reasoning_id(message_id: Any) -> str:
    """In AG-UI a reply's reasoning is a message of its own."""
    return f"{message_id}:reasoning"


def shown_call(call_id: str, name: str, args: Any) -> core.ToolCall:
    """A call whose `args` are an object, or the raw text of an invalid one."""
    arguments = well_formed(args) if isinstance(args, str) else dumps(args)
    return core.ToolCall(id=call_id, function=core.FunctionCall(name=name, arguments=arguments))


def _shown(message: BaseMessage) -> Iterator[Any]:
    metadata = message.additional_kwargs.get("ag_ui")
    common: Any = {"id": message.id, "metadata": metadata and sendable(metadata)}
    if isinstance(message, HumanMessage):
        if message.additional_kwargs.get("written_by") != "agent":
            yield core.UserMessage(content=_content(message), **common)
    elif isinstance(message, ToolMessage):
        error = (well_formed(message.text) or "The call failed.") if message.status == "error" else None
        yield core.ToolMessage(content=_content(message), tool_call_id=message.tool_call_id, error=error, **common)
    elif isinstance(message, AIMessage):
        if message.reasoning:
            yield core.ReasoningMessage(id=reasoning_id(message.id), content=well_formed(message.reasoning))
        calls = [shown_call(call["id"], call["name"], call["args"]) for call in all_calls(message)]
        if message.text or calls:
            yield core.AssistantMessage(content=well_formed(message.text) or None, tool_calls=calls or None, **common)


def _content(message: BaseMessage) -> Any:
    if isinstance(message.content, str):
        return well_formed(message.content)
    return [_part(block) for block in message.content if block["type"] in ("text", *MEDIA)]


def _part(block: Block) -> Block:
    if block["type"] == "text":
        return text_block(well_formed(block["text"]))
    kind, key = next(pair for pair in (("data", "base64"), ("url", "url"), ("file", "file_id")) if pair[1] in block)
    source = {"type": kind, "value": block[key], "mime_type": block.get("mime_type")}
    return {"type": "document" if block["type"] == "file" else block["type"], "source": source}


def from_user(message: core.UserMessage) -> HumanMessage:
    """The id and content of a client's message, and nothing else of it. Raises `ValueError`."""
    content = message.content
    blocks = [text_block(content)] if isinstance(content, str) else [_block(part) for part in content]
    if not message.id or all(block["type"] == "text" and not block["text"].strip() for block in blocks):
        raise ValueError("A user message needs an id and some content.")
    return HumanMessage(blocks, id=message.id)


def _block(part: Any) -> Block:
    if part.type == "text":
        return text_block(part.text)
    # A URL or a file id would be read with the server's credentials, not the user's.
    if part.source.type != "data":
        raise ValueError('Send an attachment inline, with a source of type "data".')
    try:
        data = base64.b64decode(part.source.value, validate=True)
    except ValueError:
        raise ValueError("An attachment's value must be base64.") from None
    return {
        "type": "file" if part.type == "document" else part.type,
        "base64": data,
        "mime_type": part.source.mime_type,
    }
