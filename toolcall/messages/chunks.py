"""Pieces of a streamed reply, and their sum."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any, Literal, TypedDict

from .._internal.json import JSON, dumps
from .content import Block, Content
from .deltas import IS_LAST, MESSAGE, REASONING, TEXT, Delta, Fragment, Log, Total, fragments_of
from .types import AIMessage, ContentLike, FinishReason, InvalidToolCall, ToolCall, UsageMetadata

_EMPTY_DELTA: Delta = ("", "", None, False)

# Makes an instance without calling its constructor, whose conversions are too slow for every chunk of a stream.
_allocate = object.__new__


class ToolCallChunk(TypedDict):
    """A piece of one call. Pieces with the same `index` belong together; the first has the id and the name."""

    name: str | None
    args: str
    id: str | None
    index: int | None
    type: Literal["tool_call_chunk"]


class AIMessageChunk(AIMessage):
    """A piece of a streamed reply. Chunks add with `+`, and the sum of a finished stream equals the whole reply.

    Until the last chunk is added, `tool_calls` holds previews marked `"partial": True`.
    """

    __slots__ = ("_count", "_log")
    # The chunk is the first `_count` deltas of `_log`. That is a plain list until a total is needed.
    _log: list[Delta]
    _count: int

    def __init__(
        self,
        content: ContentLike = "",
        *,
        reasoning: str = "",
        tool_call_chunks: Iterable[Mapping[str, Any]] = (),
        tool_calls: Iterable[Mapping[str, Any]] = (),
        id: str | None = None,
        name: str | None = None,
        chunk_position: Literal["last"] | None = None,
        **metadata: Any,
    ) -> None:
        # chunk_position is taken for LangChain's sake. Only a model can finish a stream, as it must check the calls.
        parts = AIMessage(content, reasoning=reasoning, content_blocks=metadata.pop("content_blocks", None))
        fragment_fields = _fragment_fields(tool_call_chunks, [*tool_calls, *parts.tool_calls])
        metadata_message = None
        if metadata:
            metadata_message = AIMessage(**metadata)

        self._log = [(parts.text, parts.reasoning, metadata_message, False, *fragment_fields)]
        self._count = 1
        self.id = id
        self.name = name

    def __add__(self, other: "AIMessageChunk") -> "AIMessageChunk":
        if not isinstance(other, AIMessageChunk):
            return NotImplemented

        # Only the latest sum may extend its log. A single chunk, or a sum that was added to before, starts a new one.
        log = self._log
        count = self._count
        if count == 1 or len(log) != count:
            log = Log(log[:count])
        if other._count == 1:
            log += other._log
        else:
            log += other._log[: other._count]

        result = _allocate(AIMessageChunk)
        result._log = log
        result._count = count + other._count
        result.id = self.id or other.id
        result.name = self.name or other.name
        return result

    def __radd__(self, other: int | None) -> "AIMessageChunk":
        # `sum` starts from 0, and a loop often starts from None.
        if other is None or other == 0:
            return self
        return NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, AIMessage):
            return NotImplemented
        return bool(self.to_message() == as_message(other))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._log[: self._count], self.id, self.name)

    def to_message(self) -> AIMessage:
        """Return the chunk or sum as a plain `AIMessage`."""
        values = {field.name: getattr(self, field.name) for field in fields(AIMessage)}
        return AIMessage(**values)

    def model_copy(  # type: ignore[override]
        self, *, update: Mapping[str, Any] | None = None, deep: bool = False
    ) -> AIMessage:
        """Return a copy. It is a plain `AIMessage` if more than `id` and `name` change, as a chunk's are fixed."""
        if set(update or ()) <= {"id", "name"}:
            return super().model_copy(update=update, deep=deep)
        return self.to_message().model_copy(update=update, deep=deep)

    @property
    def content_blocks(self) -> list[Block]:
        """The reasoning, text and pieces of calls; in a finished sum, the reply's whole blocks."""
        if self._count > 1 and self.chunk_position == "last":
            return super().content_blocks
        said = AIMessage(self.text, reasoning=self.reasoning)
        return [*said.content_blocks, *(dict(piece) for piece in self.tool_call_chunks)]

    @property
    def text(self) -> str:
        """The visible text."""
        if self._count == 1:
            return self._log[0][TEXT]
        return self._total().text()

    @property
    def reasoning(self) -> str:
        """The readable part of the model's reasoning."""
        if self._count == 1:
            return self._log[0][REASONING]
        return self._total().reasoning()

    @property
    def content(self) -> Content:  # type: ignore[override]
        """The text; in a finished sum, the reply's whole content."""
        if self._count > 1 and self.chunk_position == "last":
            return self._total().message.content
        return self.text

    @property
    def tool_call_chunks(self) -> list[ToolCallChunk]:
        """The pieces of calls in this chunk; in a sum, one for each call."""
        return [
            {"name": name, "args": args, "id": call_id, "index": index, "type": "tool_call_chunk"}
            for index, call_id, name, args in self._fragments()
        ]

    @property
    def tool_calls(self) -> list[ToolCall]:  # type: ignore[override]
        """Previews while the stream is open; the checked calls once it has finished."""
        return self._total().tool_calls()

    @property
    def invalid_tool_calls(self) -> list[InvalidToolCall]:  # type: ignore[override]
        """Empty until the stream has finished."""
        return self._total().message.invalid_tool_calls

    @property
    def finish_reason(self) -> FinishReason | None:  # type: ignore[override]
        """Why the model stopped, once it has."""
        return self._total().message.finish_reason

    @property
    def usage_metadata(self) -> UsageMetadata | None:  # type: ignore[override]
        """Token counts, which come with the last chunk."""
        return self._total().message.usage_metadata

    @property
    def response_metadata(self) -> JSON:  # type: ignore[override]
        """Facts about the exchange, which come with the last chunk."""
        return self._total().message.response_metadata

    @property
    def additional_kwargs(self) -> JSON:  # type: ignore[override]
        """The application's own data."""
        return self._total().message.additional_kwargs

    @property
    def chunk_position(self) -> Literal["last"] | None:
        """`"last"` on the chunk that finishes a stream, and on a sum that ends with it."""
        if self._log[self._count - 1][IS_LAST]:
            return "last"
        return None

    def _fragments(self) -> list[Fragment]:
        if self._count == 1:
            return fragments_of(self._log[0])
        return [call.as_fragment() for call in self._total().calls]

    def _total(self) -> Total:
        if not isinstance(self._log, Log):
            self._log = Log(self._log)
        return self._log.total(self._count)


def make_chunk(delta: Delta, message_id: str | None) -> AIMessageChunk:
    """Return the chunk for one delta. This is the fast way that streams use."""
    chunk = _allocate(AIMessageChunk)
    chunk._log = [delta]
    chunk._count = 1
    chunk.id = message_id
    chunk.name = None
    return chunk


def last_chunk(reply: AIMessage) -> AIMessageChunk:
    """Return the chunk that finishes the stream of `reply`."""
    return _restore([("", "", reply, True)], reply.id, reply.name)


def closing_chunks(rest: list[AIMessageChunk], reply: AIMessage, begun: bool) -> list[AIMessageChunk]:
    """Return the end of a stream: `rest`, and the last chunk. `begun` says whether any chunk has been sent."""
    if not rest and not begun:
        # The last chunk never comes alone, since only a sum shows the reply's content.
        rest = [make_chunk(_EMPTY_DELTA, reply.id)]
    return [*rest, last_chunk(reply)]


def finished_reply(chunk: AIMessageChunk) -> AIMessage | None:
    """Return the whole reply if `chunk` is the last of its stream, and otherwise `None`."""
    delta = chunk._log[chunk._count - 1]
    if delta[IS_LAST]:
        return delta[MESSAGE]
    return None


def as_message(message: Any) -> Any:
    """Return `message`, or its plain form if it is a chunk."""
    if type(message) is AIMessageChunk:
        return message.to_message()
    return message


def _restore(deltas: list[Delta], message_id: str | None, name: str | None) -> AIMessageChunk:
    chunk = _allocate(AIMessageChunk)
    chunk._log = Log(deltas)
    chunk._count = len(deltas)
    chunk.id = message_id
    chunk.name = name
    return chunk


def _fragment_fields(pieces: Iterable[Mapping[str, Any]], whole_calls: list[Mapping[str, Any]]) -> list[object]:
    """Return a fragment for each piece and each whole call, flattened as in a delta."""
    if any(call.get("partial") for call in whole_calls):
        raise ValueError("A preview cannot become a chunk's call, as it would look whole. Pass tool_call_chunks.")

    flattened: list[object] = []
    for piece in pieces:
        flattened += (piece.get("index"), piece.get("id"), piece.get("name"), piece.get("args") or "")
    for call in whole_calls:
        flattened += (None, call.get("id"), call["name"], dumps(call["args"]))
    return flattened
