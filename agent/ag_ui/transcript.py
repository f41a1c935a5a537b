"""The events that keep a client's messages equal to the thread's. No I/O."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ag_ui import core

from toolcall import AIMessage, AIMessageChunk, BaseMessage, ToolMessage
from toolcall._internal.json import well_formed
from toolcall.messages.arguments import parse_arguments

from ..loop.reply_stream import whole_chunk
from .messages import reasoning_id, shown, shown_call

Events = Iterator[core.BaseEvent]


@dataclass
class _Call:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    sent: int = 0


class _Reply:
    """A reply that is being streamed. `parts` has the text so far of its messages, in the order of their start."""

    def __init__(self, message_id: str, taken: set[str]) -> None:
        self.id, self.taken = message_id, taken
        self.parts: dict[str, list[str]] = {}
        self.calls: list[_Call] = []
        self.by_index: dict[Any, _Call] = {}
        self.reasoning = False

    def add(self, chunk: AIMessageChunk) -> Events:
        if delta := well_formed(chunk.reasoning):
            if not self.reasoning:
                self.reasoning = True
                yield core.ReasoningStartEvent(message_id=reasoning_id(self.id))
                yield core.ReasoningMessageStartEvent(message_id=reasoning_id(self.id))
            self.parts.setdefault("reasoning", []).append(delta)
            yield core.ReasoningMessageContentEvent(message_id=reasoning_id(self.id), delta=delta)
        if delta := well_formed(chunk.text):
            yield from self._end_reasoning()
            if not (text := self.parts.setdefault("assistant", [])):
                yield core.TextMessageStartEvent(message_id=self.id, role="assistant")
            text.append(delta)
            yield core.TextMessageContentEvent(message_id=self.id, delta=delta)
        for piece in chunk.tool_call_chunks:
            yield from self._end_reasoning()
            yield from self._add_to_call(piece)

    def _add_to_call(self, piece: Any) -> Events:
        call = self.by_index.get(piece["index"])
        if call is None or (piece["index"] is None and piece["name"]):
            call = self.by_index[piece["index"]] = _Call()
        call.pieces.append(well_formed(piece["args"]))
        if not call.name:
            call.id, call.name = piece["id"] or call.id, piece["name"] or ""
            if not call.name:
                return
            # The thread will give such a call another id, and a snapshot will bring it.
            call.id = uuid.uuid4().hex if not call.id or call.id in self.taken else call.id
            self.taken.add(call.id)
            self.calls.append(call)
            self.parts.setdefault("assistant", [])
            yield core.ToolCallStartEvent(tool_call_id=call.id, tool_call_name=call.name, parent_message_id=self.id)
        delta, call.sent = "".join(call.pieces[call.sent :]), len(call.pieces)
        if delta:
            yield core.ToolCallArgsEvent(tool_call_id=call.id, delta=delta)

    def _end_reasoning(self) -> Events:
        if self.reasoning:
            self.reasoning = False
            yield core.ReasoningMessageEndEvent(message_id=reasoning_id(self.id))
            yield core.ReasoningEndEvent(message_id=reasoning_id(self.id))

    def end(self) -> Events:
        yield from self._end_reasoning()
        if self.parts.get("assistant"):
            yield core.TextMessageEndEvent(message_id=self.id)
        for call in self.calls:
            yield core.ToolCallEndEvent(tool_call_id=call.id)

    def messages(self) -> Iterator[Any]:
        """What the client has made of the events, with arguments spaced as a snapshot's would be."""
        calls = []
        for call in self.calls:
            args: Any = "".join(call.pieces)
            with suppress(ValueError):
                args = parse_arguments(args) if args.strip() else args
            calls.append(shown_call(call.id, call.name, args))
        for role, pieces in self.parts.items():
            if role == "reasoning":
                yield core.ReasoningMessage(id=reasoning_id(self.id), content="".join(pieces))
            else:
                yield core.AssistantMessage(id=self.id, content="".join(pieces) or None, tool_calls=calls or None)


class Transcript:
    """Follows what the client holds. Where streaming leaves it different from the thread, a snapshot puts it right."""

    def __init__(self, held: Iterable[Any] = ()) -> None:
        self._held = list(held)
        self._reply: _Reply | None = None

    def add(self, message: BaseMessage) -> Events:
        """An item of the `"messages"` stream."""
        if isinstance(message, AIMessageChunk):
            if self._reply is None or self._reply.id != message.id:
                yield from self._end_reply()
                taken = {call.id for held in self._held if held.role == "assistant" for call in held.tool_calls or ()}
                self._reply = _Reply(str(message.id), taken)
            yield from self._end_reply() if message.chunk_position else self._reply.add(message)
        elif isinstance(message, AIMessage):
            yield from self.add(whole_chunk(message))
            yield from self._end_reply()
        elif isinstance(message, ToolMessage):
            (result,) = shown([message])
            self._held.append(result.model_copy(update={"error": None, "metadata": None}))  # The event has neither.
            yield core.ToolCallResultEvent(
                message_id=result.id, tool_call_id=result.tool_call_id, content=result.content, role="tool"
            )

    def void(self, message_id: Any) -> Events:
        """Close whatever is open, and take back the reply with this id."""
        yield from self._end_reply()
        gone = (message_id, reasoning_id(message_id))
        yield from self._correct([held for held in self._held if held.id not in gone])

    def abandon(self) -> Events:
        """The run has failed: take back a reply that it left open."""
        if self._reply is not None:
            yield from self.void(self._reply.id)

    def settle(self, messages: list[BaseMessage], *, always: bool = False) -> Events:
        """These are the thread's messages now."""
        yield from self._end_reply()
        yield from self._correct(shown(messages), always)

    def _end_reply(self) -> Events:
        reply, self._reply = self._reply, None
        if reply is not None:
            self._held += reply.messages()
            yield from reply.end()

    def _correct(self, right: list[Any], always: bool = False) -> Events:
        held, self._held = self._held, right.copy()
        if held == right and not always:
            return
        # AG-UI's client merges a snapshot: it never moves a message, and keeps its reasoning if the snapshot has none.
        # So what is misplaced is removed first, and reasoning can be removed only after it is given another role.
        ids = {message.id for message in right}
        keeps_reasoning = all(message.role != "reasoning" for message in right)
        kept = [m for m in held if m.id in ids or (keeps_reasoning and m.role == "reasoning")]
        same = next((n for n, m in enumerate(kept) if n >= len(right) or m.id != right[n].id), len(kept))
        if same < len(kept):
            placed = {message.id for message in right[:same]}
            if blanks := [core.AssistantMessage(id=m.id) for m in held if m.role == "reasoning" and m.id not in placed]:
                yield core.MessagesSnapshotEvent(messages=[*right[:same], *blanks])
            if same < len(right):
                yield core.MessagesSnapshotEvent(messages=right[:same])
        yield core.MessagesSnapshotEvent(messages=right)
