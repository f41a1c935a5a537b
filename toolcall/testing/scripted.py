"""A model that gives prepared replies, with no provider and no wire."""

import copy
import json
import threading
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .._internal.json import JSON, omit
from ..chat_models import BaseChatModel
from ..messages import AIMessage, AIMessageChunk, BaseMessage
from ..messages.chunks import as_message, last_chunk

Entry = AIMessage | str | BaseException | type[BaseException]
_PIECE = 4
_MUTABLE_FIELDS = ("content", "tool_calls", "invalid_tool_calls")


@dataclass(frozen=True, slots=True)
class ScriptedRequest:
    """One call to a `ScriptedModel`. `tools` are those bound, each with a `.name`; `options` holds the rest."""

    messages: list[BaseMessage]
    tools: list[Any]
    options: JSON
    stream: bool


class ScriptedModel(BaseChatModel):
    """Gives `replies` in order, whole or streamed. Its calls are checked against the bound tools, like any model's.

    Args:
        replies: `AIMessage`s, texts, and exceptions to raise. It may be endless, such as `itertools.repeat("Hi")`.

    Attributes:
        requests: Each call as it was at the time, including calls to the copies that `bind_tools` makes.
    """

    def __init__(self, replies: Iterable[Entry] = ()) -> None:
        if isinstance(replies, AIMessage | str | BaseException):
            replies = [replies]
        checked = map(_checked, replies)
        self._replies = iter(list(checked)) if isinstance(replies, Sequence) else checked
        self._lock = threading.Lock()
        self.requests: list[ScriptedRequest] = []

    def __deepcopy__(self, memo: Any) -> "ScriptedModel":
        return copy.copy(self)  # Every copy reads the one script.

    def _generate(self, messages: list[BaseMessage], **options: Any) -> AIMessage:
        return self._next(messages, options, stream=False)

    def _stream(self, messages: list[BaseMessage], **options: Any) -> Iterator[AIMessageChunk]:
        yield from _chunks(self._next(messages, options, stream=True))

    # The async twins keep calls off threads, so concurrent tasks get their replies in the order in which they ask.
    async def _agenerate(self, messages: list[BaseMessage], **options: Any) -> AIMessage:
        return self._generate(messages, **options)

    async def _astream(self, messages: list[BaseMessage], **options: Any) -> AsyncIterator[AIMessageChunk]:
        for chunk in self._stream(messages, **options):
            yield chunk

    def _next(self, messages: list[BaseMessage], options: JSON, stream: bool) -> AIMessage:
        tools = list(options.get("tools", ()))
        request = ScriptedRequest([*map(_snapshot, messages)], tools, omit(options, "tools"), stream)
        with self._lock:
            self.requests.append(request)
            number, entry = len(self.requests), next(self._replies, None)
        if entry is None:
            last = f" Its last message: {messages[-1].type} {messages[-1].text!r:.200}." if messages else ""
            raise AssertionError(f"ScriptedModel's script has run out: add a reply for call {number}.{last}")
        if isinstance(entry, AIMessage | str):
            return AIMessage(entry) if isinstance(entry, str) else copy.deepcopy(as_message(entry))
        raise entry


def _checked(entry: Any) -> Entry:
    if not isinstance(entry, AIMessage | str) and not issubclass(
        entry if isinstance(entry, type) else type(entry), BaseException
    ):
        raise TypeError(f"A ScriptedModel reply is an AIMessage, a string or an exception, not {entry!r:.200}.")
    return entry  # type: ignore[no-any-return]


def _snapshot(message: BaseMessage) -> BaseMessage:
    """Not a deep copy of the whole: an artifact may be anything, such as an open connection."""
    kept: BaseMessage = copy.copy(as_message(message))
    for name in _MUTABLE_FIELDS:
        if isinstance(value := getattr(kept, name, None), list):
            setattr(kept, name, copy.deepcopy(value) if value else [])
    kept.additional_kwargs = dict(kept.additional_kwargs)
    return kept


def _chunks(reply: AIMessage) -> Iterator[AIMessageChunk]:
    for piece in _pieces(reply.reasoning):
        yield AIMessageChunk(reasoning=piece, id=reply.id)
    for piece in _pieces(reply.text):
        yield AIMessageChunk(piece, id=reply.id)
    calls = [(c["id"], c["name"], json.dumps(c["args"], ensure_ascii=False)) for c in reply.tool_calls]
    calls += [(c["id"], c["name"], c["args"]) for c in reply.invalid_tool_calls]
    for index, (call_id, name, arguments) in enumerate(calls):
        yield AIMessageChunk(tool_call_chunks=[{"index": index, "id": call_id, "name": name}], id=reply.id)
        for piece in _pieces(arguments):
            yield AIMessageChunk(tool_call_chunks=[{"index": index, "args": piece}], id=reply.id)
    yield last_chunk(reply)


def _pieces(text: str) -> list[str]:
    return [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]
