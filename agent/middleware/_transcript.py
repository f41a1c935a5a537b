"""Writes a conversation out as text for a summary, in pieces of a bounded size."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolcall import AIMessage, BaseMessage, HumanMessage, ToolMessage
from toolcall.messages import count_tokens_approximately
from toolcall.messages.text_size import SIZE_OF_TOKEN, split_text, text_size
from toolcall.messages.types import all_calls

MEDIA = ("image", "file", "audio", "video")
_SPEAKERS = {"human": "User", "ai": "Assistant", "system": "System"}
# Text and calls are written from the message's own fields, and the other two are for the provider alone.
_SKIPPED_BLOCKS = ("text", "tool_call", "reasoning", "native")


@dataclass
class Piece:
    """A part of the transcript, with the attachments that it mentions. `size` is as `text_size` counts."""

    lines: list[str] = field(default_factory=list)
    attachments: list[Any] = field(default_factory=list)
    size: int = 0

    def add(self, line: "Line") -> None:
        """Append a line and its attachment."""
        self.lines.append(line.text)
        self.size += line.size
        if line.attachment is not None:
            self.attachments.append(line.attachment)


@dataclass(frozen=True)
class Line:
    """One line of the transcript, and the media block that it stands for, if any."""

    text: str
    attachment: Any = None

    @property
    def size(self) -> int:
        """The size of the line's text, with an estimate for its attachment."""
        if self.attachment is None:
            return text_size(self.text)
        tokens = count_tokens_approximately([HumanMessage([self.attachment])])
        return text_size(self.text) + tokens * SIZE_OF_TOKEN

    def split(self, max_size: int | None) -> Iterator["Line"]:
        """Yield the line in parts of at most `max_size`. A line with an attachment stays whole."""
        if max_size is None or self.attachment is not None:
            yield self
            return
        for part in split_text(self.text, max_size):
            yield Line(part)


def transcript_pieces(messages: Sequence[BaseMessage], max_tokens: int | None) -> list[Piece]:
    """Return all of `messages` in pieces of about `max_tokens`. Only a line that fits in no piece is split."""
    max_size = None if max_tokens is None else max_tokens * SIZE_OF_TOKEN
    piece = Piece()
    pieces = [piece]
    for line in _bounded_lines(messages, max_size):
        if max_size and piece.size and piece.size + line.size > max_size:
            piece = Piece()
            pieces.append(piece)
        piece.add(line)
    return pieces


def _bounded_lines(messages: Sequence[BaseMessage], max_size: int | None) -> Iterator[Line]:
    for message in messages:
        for line in _lines(message):
            yield from line.split(max_size)


def _lines(message: BaseMessage) -> Iterator[Line]:
    speaker = _speaker(message)
    if message.text or not isinstance(message, AIMessage):
        yield Line(f"{speaker}: {message.text}")

    if not isinstance(message.content, str):
        for block in message.content:
            if block["type"] in MEDIA:
                yield Line(f"{speaker}: [the attached {block['type']}]", block)
            elif block["type"] not in _SKIPPED_BLOCKS:
                yield Line(f"{speaker}: {_json(block)}")

    if isinstance(message, AIMessage):
        for call in all_calls(message):
            arguments = _json(call["args"])
            yield Line(f"{speaker}, in call {call['id']}: {call['name']}({arguments})")


def _speaker(message: BaseMessage) -> str:
    if isinstance(message, ToolMessage):
        if message.status == "error":
            return f"Error from call {message.tool_call_id}"
        return f"Result of call {message.tool_call_id}"
    role = _SPEAKERS.get(message.type, message.type)
    if message.name:
        return f"{role} ({message.name})"
    return role


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
