"""One model step's share of the `"messages"` stream."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from toolcall import AIMessage, AIMessageChunk, BaseMessage
from toolcall._internal.json import JSON, dumps
from toolcall._internal.mode import Mode
from toolcall.messages.chunks import last_chunk
from toolcall.messages.types import all_calls

from ..hooks.hook import Hook
from ..hooks.runtime import Runtime
from ..threads.steps import MODEL
from .reporter import Reporter


@dataclass
class Draft:
    """One try at a reply, as the reader has seen it so far.

    Attributes:
        held: Each stream filter's own data, by its label.
        is_shown: A chunk has been sent.
        is_void: The reply is not going to be stored, as after a failure or a retry.
    """

    id: str
    texts: list[str] = field(default_factory=list)
    held: dict[str, JSON] = field(default_factory=dict)
    is_shown: bool = False
    is_void: bool = False


class ReplyStream:
    """Sends chunks as they come, and says which are void. The last chunk waits for the wrappers and filters."""

    def __init__(self, reporter: Reporter, filters: Sequence[Hook], runtime: Runtime[Any], mode: Mode) -> None:
        self._reporter = reporter
        self._filters = filters
        self._runtime = runtime
        self._mode = mode
        self._drafts: list[Draft] = []
        self._lock = threading.Lock()  # A wrapper may call its handler from several threads.

    def begin(self, message_id: str) -> Draft:
        """Start a try, which takes the place of any before it."""
        draft = Draft(message_id)
        with self._lock:
            self.void_all()
            self._drafts.append(draft)
        return draft

    async def send(self, draft: Draft, chunks: list[AIMessageChunk]) -> None:
        """Pass chunks through every `filter_stream`, and on to the reader."""
        for hook in self._filters:
            chunks = await self._filter(hook, draft, chunks)
        with self._lock:
            for chunk in chunks:
                if chunk.chunk_position or draft.is_void:
                    continue
                chunk.id = draft.id
                chunk.name = self._reporter.agent_name
                draft.is_shown = True
                draft.texts.append(chunk.text)
                self._reporter.message(chunk, MODEL)
        await self._reporter.drain()

    async def _filter(self, hook: Hook, draft: Draft, chunks: list[AIMessageChunk]) -> list[AIMessageChunk]:
        held = draft.held.setdefault(hook.label, {})
        passed = []
        for chunk in chunks:
            returned = await hook.call(chunk, held, self._runtime, mode=self._mode)
            for item in _as_chunks(returned, chunk, hook.label):
                if not item.chunk_position:
                    passed.append(item)
            if chunk.chunk_position:
                passed.append(chunk)  # Every filter must see the end, whatever the one before it returned.
        return passed

    def void(self, draft: Draft) -> None:
        """Tell the reader to drop one try's chunks."""
        if draft.is_shown and not draft.is_void:
            self._reporter.message(AIMessageChunk(id=draft.id), MODEL, void=True)
        draft.is_void = True

    def void_all(self, keep: Draft | None = None) -> None:
        """Tell the reader to drop all the chunks so far, except those of `keep`."""
        for draft in self._drafts:
            if draft is not keep:
                self.void(draft)

    def was_voided(self, message_id: str | None) -> bool:
        """Return whether the reader has been told to drop what came under this id."""
        return any(draft.id == message_id and draft.is_shown and draft.is_void for draft in self._drafts)

    def reconcile(self, messages: list[BaseMessage]) -> None:
        """Void what does not match the messages that are about to be stored."""
        if not self._drafts:
            return
        texts = {message.id: message.text for message in messages if isinstance(message, AIMessage)}
        matching = (draft for draft in self._drafts if texts.get(draft.id) == "".join(draft.texts))
        self.void_all(keep=next(matching, None))

    def finish(self, messages: list[BaseMessage]) -> None:
        """Send the last chunk of each stored reply, after the whole of one that was not streamed."""
        streamed = {draft.id for draft in self._drafts if draft.is_shown and not draft.is_void}
        self._drafts.clear()
        for message in messages:
            if isinstance(message, AIMessage):
                if message.id not in streamed:
                    self._reporter.message(whole_chunk(message), MODEL)
                self._reporter.message(last_chunk(message), MODEL)
            elif message.type == "tool":
                self._reporter.message(message, MODEL)


def _as_chunks(returned: Any, original: AIMessageChunk, label: str) -> list[AIMessageChunk]:
    if returned is None:
        return [original]
    chunks = returned if isinstance(returned, list) else [returned]
    if not all(isinstance(chunk, AIMessageChunk) for chunk in chunks):
        raise TypeError(f"{label} must return None, a chunk or a list of chunks, not {chunks!r:.80}.")
    return chunks


def whole_chunk(message: AIMessage) -> AIMessageChunk:
    """Return all of a reply as one chunk."""
    call_chunks: list[Any] = []
    for index, call in enumerate(all_calls(message)):
        args = call["args"]
        if not isinstance(args, str):
            args = dumps(args)
        call_chunks.append({**call, "index": index, "args": args})
    return AIMessageChunk(
        message.text,
        reasoning=message.reasoning,
        tool_call_chunks=call_chunks,
        id=message.id,
        name=message.name,
    )
