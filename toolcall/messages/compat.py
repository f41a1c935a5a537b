"""LangChain's functions on lists of messages."""

from collections.abc import Iterable, Mapping
from typing import Any

from .._internal.json import JSON
from .convert import MessagesLike, convert_to_messages
from .types import AIMessage, BaseMessage


def messages_to_dict(messages: MessagesLike) -> list[JSON]:
    """Return `{"type": ..., "data": ...}` for each message, as JSON values."""
    return [
        {"type": message.type, "data": message.model_dump(mode="json")} for message in convert_to_messages(messages)
    ]


def messages_from_dict(messages: Iterable[Mapping[str, Any]]) -> list[BaseMessage]:
    """Read what `messages_to_dict` returned, here or in LangChain."""
    return convert_to_messages(messages)


def get_buffer_string(
    messages: MessagesLike,
    human_prefix: str = "Human",
    ai_prefix: str = "AI",
    *,
    system_prefix: str = "System",
    tool_prefix: str = "Tool",
    message_separator: str = "\n",
) -> str:
    """Return a transcript, with each message's text and calls after its speaker's prefix."""
    prefixes = {"human": human_prefix, "ai": ai_prefix, "system": system_prefix, "tool": tool_prefix}
    entries = []
    for message in convert_to_messages(messages):
        if message.type not in prefixes:
            raise ValueError(f"A {type(message).__name__} has no place in a transcript.")
        entry = f"{prefixes[message.type]}: {message.text}"
        if isinstance(message, AIMessage) and message.tool_calls:
            entry += str(message.tool_calls)
        entries.append(entry)
    return message_separator.join(entries)
