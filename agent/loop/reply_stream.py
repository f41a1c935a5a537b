"""One model step's share of the `"messages"` stream."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from toolcall import AIMessage, AIMessageChunk, BaseMessage
from toolcall._internal.json import JSON, dumps
from toolcall.messages.chunks import last_chunk
from toolcall.messages.types import all_calls

if TYPE_CHECKING:
    from .run import Run


@dataclass
class Attempt:
    """The chunks of one try at a reply."""

    id: str
    text: list[str] = field(default_factory=list)
    held: dict[str, JSON] = field(default_factory=dict)
    shown: bool = False
    void: bool = False


class ReplyStream:
    """Sends chunks as they come, and says which are void. The last chunk waits for the wrappers and filters."""

    def __init__(self, run: "Run") -> None:
        self._run = run
        self._attempts: list[Attempt] = []

    def begin(self, message_id: str) -> Attempt:
        """Start a try, which takes the place of any before it."""
        with self._run.journal.lock:  # A wrapper may call its handler from several threads.
            self.void()
            self._attempts.append(attempt := Attempt(message_id))
        return attempt

    async def send(self, attempt: Attempt, chunks: list[AIMessageChunk]) -> None:
        """Pass chunks through every `filter_stream`, and on to the reader."""
        run = self._run
        for hook in run.agent.stack.hooks["filter_stream"]:
            passed: list[AIMessageChunk] = []
            for chunk in chunks:
                held = attempt.held.setdefault(hook.label, {})
                given = await hook.call(chunk, held, run.runtime, blocking=run.blocking)
                given = [chunk] if given is None else given if isinstance(given, list) else [given]
                if not all(isinstance(item, AIMessageChunk) for item in given):
                    raise TypeError(f"{hook.label} must return None, a chunk or a list of chunks, not {given!r:.80}.")
                passed += [item for item in given if not item.chunk_position] + [chunk] * bool(chunk.chunk_position)
            chunks = passed
        with run.journal.lock:
            for chunk in chunks:
                if not chunk.chunk_position and not attempt.void:
                    chunk.id, chunk.name, attempt.shown = attempt.id, run.agent.name, True
                    attempt.text.append(chunk.text)
                    run.show(chunk, "model")
        await run.channel.drain()

    def void(self, keep: Attempt | None = None) -> None:
        """Tell the reader that the chunks so far, but for those of `keep`, are not part of the conversation."""
        for attempt in self._attempts:
            if attempt is not keep:
                self.abandon(attempt)

    def abandon(self, attempt: Attempt) -> None:
        """Tell the reader to drop one try's chunks."""
        if attempt.shown and not attempt.void:
            self._run.show(AIMessageChunk(id=attempt.id), "model", void=True)
        attempt.void = True

    def is_void(self, message_id: Any) -> bool:
        """Whether the reader has been told to drop what came under this id."""
        return any(attempt.void and attempt.shown and attempt.id == message_id for attempt in self._attempts)

    def reconcile(self, messages: list[BaseMessage]) -> None:
        """Void what does not match the messages about to be stored."""
        replies = {message.id: message.text for message in messages if isinstance(message, AIMessage)}
        self.void(keep=next((a for a in self._attempts if replies.get(a.id) == "".join(a.text)), None))

    def finish(self, messages: list[BaseMessage]) -> None:
        """Send the last chunk of each stored reply, after the whole of one that was not streamed."""
        streamed = {attempt.id for attempt in self._attempts if attempt.shown and not attempt.void}
        self._attempts.clear()  # What is stored stands, even if the run now fails.
        for message in messages:
            if isinstance(message, AIMessage):
                if message.id not in streamed:
                    self._run.show(whole_chunk(message), "model")
                self._run.show(last_chunk(message), "model")
            elif message.type == "tool":
                self._run.show(message, "model")


def whole_chunk(message: AIMessage) -> AIMessageChunk:
    """All of a reply in one chunk."""
    return AIMessageChunk(
        message.text,
        reasoning=message.reasoning,
        tool_call_chunks=[
            {**call, "index": index, "args": call["args"] if isinstance(call["args"], str) else dumps(call["args"])}
            for index, call in enumerate(all_calls(message))
        ],
        id=message.id,
        name=message.name,
    )
