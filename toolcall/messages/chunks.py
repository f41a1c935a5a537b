"""Pieces of a streamed reply, and their sum."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from itertools import chain
from typing import Any, Literal, TypedDict

from .._internal.json import JSON, dumps
from .content import Content, normalize, text_block
from .preview import Preview
from .types import AIMessage, ContentLike, FinishReason, InvalidToolCall, ToolCall, UsageMetadata

Fragment = tuple[Any, str | None, str | None, str]  # index, id, name, arguments
# Text, reasoning, a message, whether that is the finished reply or only carries metadata, and then the fields of any
# fragments. It is flat because the garbage collector soon stops visiting a tuple of plain values, but not nested ones.
Delta = tuple[str, str, AIMessage | None, bool, *tuple[Any, ...]]


class ToolCallChunk(TypedDict):
    """A piece of one call. Pieces with the same `index` belong together; the first has the id and the name."""

    name: str | None
    args: str
    id: str | None
    index: int | None
    type: Literal["tool_call_chunk"]


class _OpenCall:
    __slots__ = ("id", "index", "name", "pieces", "preview", "previewed")

    def __init__(self, index: Any) -> None:
        self.index, self.id, self.name = index, "", ""
        self.pieces: list[str] = []
        self.preview, self.previewed = Preview(), 0

    def shown(self) -> ToolCall:
        if self.previewed < len(self.pieces):
            self.preview.feed("".join(self.pieces[self.previewed :]))
            self.previewed = len(self.pieces)
        return {"name": self.name, "args": self.preview.snapshot(), "id": self.id, "type": "tool_call", "partial": True}


class _Total:
    """The first `count` deltas of a log, added up."""

    __slots__ = ("calls", "closed", "count", "finished", "open", "reasoning", "settled", "text")

    def __init__(self) -> None:
        self.count = 0
        self.closed = AIMessage()  # Metadata, and the replies that have finished.
        self.finished = False
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.calls: list[_OpenCall] = []
        self.open: dict[Any, _OpenCall] = {}
        self.settled = 0  # How many of `calls` belong to replies that have finished.

    def add(self, deltas: list[Delta]) -> None:
        self.count += len(deltas)
        for delta in deltas:
            text, reasoning, message, self.finished = delta[:4]
            if text:
                self.text.append(text)
            if reasoning:
                self.reasoning.append(reasoning)
            for index, call_id, name, arguments in (delta[4:],) if len(delta) == 8 else _fragments(delta):
                call = self.open.get(index)
                if call is None or (index is None and name):
                    call = self.open[index] = _OpenCall(index)
                    self.calls.append(call)
                call.id, call.name = call_id or call.id, name or call.name
                call.pieces.append(arguments)
            if message is not None:
                self.closed = _joined(self.closed, message)
            if self.finished:
                self.text, self.reasoning, self.open, self.settled = [], [], {}, len(self.calls)


class _Log(list[Delta]):
    """Deltas shared by a run of sums. It only grows, and each sum sees its own length of it."""

    __slots__ = ("behind", "total")
    total: _Total
    behind: _Total  # For an earlier sum, so that comparing each sum with the one before it stays linear.


class AIMessageChunk(AIMessage):
    """A piece of a streamed reply. Chunks add with `+`, and the sum of a finished stream equals the whole reply.

    Until the last chunk is added, `tool_calls` holds previews marked `"partial": True`.
    """

    __slots__ = ("_count", "_log")
    _log: list[Delta]  # A `_Log` in a sum. Most single chunks are only added, and need no total.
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
        parts = AIMessage(content, reasoning=reasoning)
        tool_calls = list(tool_calls)
        if any(call.get("partial") for call in tool_calls):
            raise ValueError("A preview cannot become a chunk's call, as it would look whole. Pass tool_call_chunks.")
        fragments = (
            *((c.get("index"), c.get("id"), c.get("name"), c.get("args") or "") for c in tool_call_chunks),
            *((None, c.get("id"), c["name"], dumps(c["args"])) for c in tool_calls),
        )
        carrier = AIMessage(**metadata) if metadata else None
        self._log = [(parts.text, parts.reasoning, carrier, False, *chain.from_iterable(fragments))]
        self._count, self.id, self.name = 1, id, name

    def __add__(self, other: "AIMessageChunk") -> "AIMessageChunk":
        if not isinstance(other, AIMessageChunk):
            return NotImplemented
        log, count = self._log, self._count
        if count == 1 or len(log) != count:
            log = _Log(log[:count])
        log += other._log if other._count == 1 else other._log[: other._count]
        total = _new(AIMessageChunk)
        total._log, total._count = log, count + other._count
        total.id, total.name = self.id or other.id, self.name or other.name
        return total

    def __radd__(self, other: Literal[0] | None) -> "AIMessageChunk":
        return self if other is None or other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        return self.to_message() == as_message(other) if isinstance(other, AIMessage) else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._log[: self._count], self.id, self.name)

    def to_message(self) -> AIMessage:
        """The chunk or sum as a plain `AIMessage`."""
        return AIMessage(**{field.name: getattr(self, field.name) for field in fields(AIMessage)})

    @property
    def text(self) -> str:
        """The visible text."""
        if self._count == 1:
            return self._log[0][0]
        total = self._total()
        return total.closed.text + _compact(total.text)

    @property
    def reasoning(self) -> str:
        """The readable part of the model's reasoning."""
        if self._count == 1:
            return self._log[0][1]
        total = self._total()
        return total.closed.reasoning + _compact(total.reasoning)

    @property
    def content(self) -> Content:  # type: ignore[override]
        """The text; in a finished sum, the reply's whole content."""
        return self._total().closed.content if self._count > 1 and self.chunk_position else self.text

    @property
    def tool_call_chunks(self) -> list[ToolCallChunk]:
        """The pieces of calls in this chunk; in a sum, one for each call."""
        fragments = _fragments(self._log[0])
        if self._count > 1:
            fragments = [(c.index, c.id or None, c.name or None, "".join(c.pieces)) for c in self._total().calls]
        return [{"name": n, "args": a, "id": i, "index": x, "type": "tool_call_chunk"} for x, i, n, a in fragments]

    @property
    def tool_calls(self) -> list[ToolCall]:  # type: ignore[override]
        """Previews while the stream is open; the checked calls once it has finished."""
        total = self._total()
        if total.finished:
            return total.closed.tool_calls
        previews = [call.shown() for call in total.calls[total.settled :] if call.name]
        return total.closed.tool_calls + previews if total.settled else previews

    @property
    def invalid_tool_calls(self) -> list[InvalidToolCall]:  # type: ignore[override]
        """Empty until the stream has finished."""
        return self._total().closed.invalid_tool_calls

    @property
    def finish_reason(self) -> FinishReason | None:  # type: ignore[override]
        """Why the model stopped, once it has."""
        return self._total().closed.finish_reason

    @property
    def usage_metadata(self) -> UsageMetadata | None:  # type: ignore[override]
        """Token counts, which come with the last chunk."""
        return self._total().closed.usage_metadata

    @property
    def response_metadata(self) -> JSON:  # type: ignore[override]
        """Facts about the exchange, which come with the last chunk."""
        return self._total().closed.response_metadata

    @property
    def additional_kwargs(self) -> JSON:  # type: ignore[override]
        """The application's own data."""
        return self._total().closed.additional_kwargs

    @property
    def chunk_position(self) -> Literal["last"] | None:
        """`"last"` on the chunk that finishes a stream, and on a sum that ends with it."""
        return "last" if self._log[self._count - 1][3] else None

    def _total(self) -> _Total:
        log, count = self._log, self._count
        if not isinstance(log, _Log):
            log = self._log = _Log(log)
        total = getattr(log, "total", None)
        if total is None:
            total = log.total = _Total()
        elif total.count > count:
            total = getattr(log, "behind", None)
            if total is None or total.count > count:
                total = log.behind = _Total()
        if total.count < count:
            total.add(log[total.count : count])
        return total


_new = object.__new__


def make_chunk(delta: Delta, message_id: str | None) -> AIMessageChunk:
    """A chunk, without the constructor's conversions: streams make thousands."""
    chunk = _new(AIMessageChunk)
    chunk._log, chunk._count, chunk.id, chunk.name = [delta], 1, message_id, None
    return chunk


def last_chunk(reply: AIMessage) -> AIMessageChunk:
    """The chunk that finishes the stream of `reply`."""
    return _restore([("", "", reply, True)], reply.id, reply.name)


def closing_chunks(rest: list[AIMessageChunk], reply: AIMessage, begun: bool) -> list[AIMessageChunk]:
    """The end of a stream. The last chunk never comes alone, since only a sum shows the reply's content."""
    return [*(rest if rest or begun else [make_chunk(("", "", None, False), reply.id)]), last_chunk(reply)]


def finished_reply(chunk: AIMessageChunk) -> AIMessage | None:
    """The whole reply, if `chunk` is the last of its stream."""
    message, last = chunk._log[chunk._count - 1][2:4]
    return message if last else None


def as_message(message: Any) -> Any:
    """`message`, or its plain form if it is a chunk."""
    return message.to_message() if type(message) is AIMessageChunk else message


def _restore(deltas: list[Delta], message_id: str | None, name: str | None) -> AIMessageChunk:
    chunk = _new(AIMessageChunk)
    chunk._log, chunk._count, chunk.id, chunk.name = _Log(deltas), len(deltas), message_id, name
    return chunk


def _fragments(delta: tuple[Any, ...]) -> list[Fragment]:
    return [delta[at : at + 4] for at in range(4, len(delta), 4)]


def _compact(pieces: list[str]) -> str:
    pieces[:] = ["".join(pieces)]
    return pieces[0]


def _joined(first: AIMessage, second: AIMessage) -> AIMessage:
    content = second.content or first.content
    if first.content and second.content:
        both = (first.content, second.content)
        content = normalize([block for c in both for block in ([text_block(c)] if isinstance(c, str) else c)])
    return AIMessage(
        content,
        tool_calls=first.tool_calls + second.tool_calls,
        invalid_tool_calls=first.invalid_tool_calls + second.invalid_tool_calls,
        finish_reason=second.finish_reason or first.finish_reason,
        usage_metadata=add_counts(first.usage_metadata, second.usage_metadata),
        response_metadata=first.response_metadata | second.response_metadata,
        additional_kwargs=first.additional_kwargs | second.additional_kwargs,
    )


def add_counts(first: Any, second: Any) -> Any:
    """The sum of two usage reports, either of which may be missing."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, dict):
        return {key: add_counts(first.get(key), second.get(key)) for key in first | second}
    return first + second
