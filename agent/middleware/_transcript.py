"""A conversation written out for a summary, in pieces of a bounded size."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolcall import AIMessage, BaseMessage, HumanMessage, ToolMessage
from toolcall.messages import count_tokens_approximately

_CHARACTERS_PER_TOKEN = 4
MEDIA = ("image", "file", "audio", "video")
_SPEAKERS = {"human": "User", "ai": "Assistant", "system": "System"}


@dataclass
class Piece:
    """A stretch of the conversation, and the attachments that it mentions."""

    lines: list[str] = field(default_factory=list)
    attachments: list[Any] = field(default_factory=list)
    size: int = 0


def pieces(messages: Sequence[BaseMessage], tokens: int | None) -> list[Piece]:
    """All of `messages`, in pieces of about `tokens`. A message is split only if it would not fit in one."""
    room = None if tokens is None else tokens * _CHARACTERS_PER_TOKEN
    found = [Piece()]
    for message in messages:
        for text, attachments in _entries(message):
            weight = count_tokens_approximately([HumanMessage(attachments)]) if attachments else 0
            step = len(text) if attachments else room or len(text)
            for start in range(0, len(text), step):
                line = text[start : start + step]
                size = len(line) + weight * _CHARACTERS_PER_TOKEN
                if room and found[-1].size and found[-1].size + size > room:
                    found.append(Piece())
                found[-1].lines.append(line)
                found[-1].attachments += attachments
                found[-1].size += size
    return found


def _entries(message: BaseMessage) -> Iterator[tuple[str, list[Any]]]:
    speaker = _SPEAKERS.get(message.type, message.type) + (f" ({message.name})" if message.name else "")
    if isinstance(message, ToolMessage):
        speaker = f"{'Error from' if message.status == 'error' else 'Result of'} call {message.tool_call_id}"
    if message.text or not isinstance(message, AIMessage):
        yield f"{speaker}: {message.text}", []
    for block in () if isinstance(message.content, str) else message.content:
        if block["type"] in MEDIA:
            yield f"{speaker}: [the attached {block['type']}]", [block]
        elif block["type"] not in ("text", "reasoning", "tool_call", "native"):
            yield f"{speaker}: {_json(block)}", []
    if isinstance(message, AIMessage):
        calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
        for call in calls:
            yield f"{speaker}, in call {call['id']}: {call['name']}({_json(call['args'])})", []


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
