"""One streamed reply as AG-UI events. There is no I/O here."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from ag_ui import core

from toolcall import AIMessageChunk
from toolcall._internal.json import well_formed
from toolcall.messages.arguments import parse_arguments

from .messages import reasoning_id, shown_call

Events = Iterator[core.BaseEvent]


@dataclass
class _StreamedCall:
    """A tool call that is arriving. `sent` counts the pieces of its arguments that the client has."""

    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    sent: int = 0

    def take_unsent(self) -> str:
        unsent = "".join(self.pieces[self.sent :])
        self.sent = len(self.pieces)
        return unsent

    def shown(self) -> core.ToolCall:
        """Return the call with its arguments spaced as in a snapshot, so that the two can be compared."""
        text = "".join(self.pieces)
        if text.strip():
            with suppress(ValueError):
                return shown_call(self.id, self.name, parse_arguments(text))
        return shown_call(self.id, self.name, text)


class StreamedReply:
    """Turns a reply's chunks into events, and keeps what the client builds from them."""

    def __init__(self, message_id: str, used_call_ids: set[str]) -> None:
        self.id = message_id
        self._reasoning_id = reasoning_id(message_id)
        self._used_call_ids = used_call_ids
        # The text so far of the reply's two messages, in the order in which they started.
        self._texts: dict[Literal["reasoning", "assistant"], list[str]] = {}
        self._started_calls: list[_StreamedCall] = []
        self._calls_by_index: dict[int | None, _StreamedCall] = {}
        self._is_reasoning = False

    def add(self, chunk: AIMessageChunk) -> Events:
        """Yield the events for one chunk."""
        if reasoning := well_formed(chunk.reasoning):
            yield from self._add_reasoning(reasoning)
        if text := well_formed(chunk.text):
            yield from self._end_reasoning()
            yield from self._add_text(text)
        for piece in chunk.tool_call_chunks:
            yield from self._end_reasoning()
            yield from self._add_to_call(piece)

    def end(self) -> Events:
        """Yield the events that close everything that is open."""
        yield from self._end_reasoning()
        if self._texts.get("assistant"):
            yield core.TextMessageEndEvent(message_id=self.id)
        for call in self._started_calls:
            yield core.ToolCallEndEvent(tool_call_id=call.id)

    def messages(self) -> Iterator[core.Message]:
        """Yield the messages that the client has built from the events."""
        calls = [call.shown() for call in self._started_calls]
        for role, pieces in self._texts.items():
            text = "".join(pieces)
            if role == "reasoning":
                yield core.ReasoningMessage(id=self._reasoning_id, content=text)
            else:
                yield core.AssistantMessage(id=self.id, content=text or None, tool_calls=calls or None)

    def _add_reasoning(self, delta: str) -> Events:
        if not self._is_reasoning:
            self._is_reasoning = True
            yield core.ReasoningStartEvent(message_id=self._reasoning_id)
            yield core.ReasoningMessageStartEvent(message_id=self._reasoning_id)
        self._texts.setdefault("reasoning", []).append(delta)
        yield core.ReasoningMessageContentEvent(message_id=self._reasoning_id, delta=delta)

    def _end_reasoning(self) -> Events:
        if self._is_reasoning:
            self._is_reasoning = False
            yield core.ReasoningMessageEndEvent(message_id=self._reasoning_id)
            yield core.ReasoningEndEvent(message_id=self._reasoning_id)

    def _add_text(self, delta: str) -> Events:
        pieces = self._texts.setdefault("assistant", [])
        if not pieces:
            yield core.TextMessageStartEvent(message_id=self.id, role="assistant")
        pieces.append(delta)
        yield core.TextMessageContentEvent(message_id=self.id, delta=delta)

    def _add_to_call(self, piece: Mapping[str, Any]) -> Events:
        call = self._call_for(piece)
        call.pieces.append(well_formed(piece["args"]))

        if not call.name:
            call.id = piece["id"] or call.id
            if not piece["name"]:
                return  # AG-UI cannot start a call before its name is known.
            call.name = piece["name"]
            yield self._start_call(call)

        if delta := call.take_unsent():
            yield core.ToolCallArgsEvent(tool_call_id=call.id, delta=delta)

    def _call_for(self, piece: Mapping[str, Any]) -> _StreamedCall:
        index = piece["index"]
        # Where pieces have no index, each name starts another call.
        if index not in self._calls_by_index or (index is None and piece["name"]):
            self._calls_by_index[index] = _StreamedCall()
        return self._calls_by_index[index]

    def _start_call(self, call: _StreamedCall) -> core.ToolCallStartEvent:
        if not call.id or call.id in self._used_call_ids:
            # The thread will give such a call another id, and a snapshot will bring that to the client.
            call.id = uuid.uuid4().hex
        self._used_call_ids.add(call.id)
        self._started_calls.append(call)
        self._texts.setdefault("assistant", [])
        return core.ToolCallStartEvent(tool_call_id=call.id, tool_call_name=call.name, parent_message_id=self.id)
