"""A model that returns prepared replies, with no provider and no wire."""

import copy
import json
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

from .._internal.forks import ForkSafeLock
from .._internal.json import JSON, omit
from ..chat_models import BaseChatModel
from ..messages import AIMessage, AIMessageChunk, BaseMessage
from ..messages.chunks import as_message, last_chunk

Entry = AIMessage | str | BaseException | type[BaseException]
_PIECE_LENGTH = 4
_MUTABLE_FIELDS = ("content", "tool_calls", "invalid_tool_calls")


@dataclass(frozen=True, slots=True)
class ScriptedRequest:
    """One call to a `ScriptedModel`. `tools` are those bound, each with a `.name`; `options` holds the rest."""

    messages: list[BaseMessage]
    tools: list[Any]
    options: JSON
    stream: bool


class ScriptedModel(BaseChatModel):
    """Returns `replies` in order, whole or streamed. Its calls are checked against the bound tools, like any model's.

    Args:
        replies: `AIMessage`s, texts, and exceptions to raise. It may be endless, such as `itertools.repeat("Hi")`.

    Attributes:
        requests: Each call as it was at the time, including calls to the copies that `bind_tools` makes.
    """

    def __init__(self, replies: Iterable[Entry] = ()) -> None:
        if isinstance(replies, AIMessage | str | BaseException):
            replies = [replies]
        self._replies: Iterator[Entry] = map(_checked, replies)
        if isinstance(replies, Sequence):
            self._replies = iter(list(self._replies))  # It has an end, so a wrong entry can be refused now.
        self._lock = ForkSafeLock()
        self.requests: list[ScriptedRequest] = []

    def __deepcopy__(self, memo: Any) -> "ScriptedModel":
        return copy.copy(self)  # Every copy reads the one script.

    def _generate(self, messages: list[BaseMessage], **options: Any) -> AIMessage:
        return self._next_reply(messages, options, stream=False)

    def _stream(self, messages: list[BaseMessage], **options: Any) -> Iterator[AIMessageChunk]:
        yield from _chunks(self._next_reply(messages, options, stream=True))

    # The async twins keep calls off threads, so concurrent tasks get their replies in the order in which they ask.
    async def _agenerate(self, messages: list[BaseMessage], **options: Any) -> AIMessage:
        return self._generate(messages, **options)

    async def _astream(self, messages: list[BaseMessage], **options: Any) -> AsyncIterator[AIMessageChunk]:
        for chunk in self._stream(messages, **options):
            yield chunk

    def _next_reply(self, messages: list[BaseMessage], options: JSON, stream: bool) -> AIMessage:
        request = ScriptedRequest(
            messages=[_snapshot(message) for message in messages],
            tools=list(options.get("tools", ())),
            options=omit(options, "tools"),
            stream=stream,
        )
        with self._lock:
            self.requests.append(request)
            call_number = len(self.requests)
            entry = next(self._replies, None)

        if entry is None:
            raise _ran_out(call_number, messages)
        if isinstance(entry, str):
            return AIMessage(entry)
        if isinstance(entry, AIMessage):
            reply: AIMessage = copy.deepcopy(as_message(entry))
            return reply
        raise entry


def _checked(entry: object) -> Entry:
    is_exception_class = isinstance(entry, type) and issubclass(entry, BaseException)
    if is_exception_class or isinstance(entry, AIMessage | str | BaseException):
        return cast(Entry, entry)
    raise TypeError(f"A ScriptedModel reply is an AIMessage, a string or an exception, not {entry!r:.200}.")


def _ran_out(call_number: int, messages: list[BaseMessage]) -> AssertionError:
    problem = f"ScriptedModel's script has run out: add a reply for call {call_number}."
    if messages:
        last = messages[-1]
        problem += f" Its last message: {last.type} {last.text!r:.200}."
    return AssertionError(problem)


def _snapshot(message: BaseMessage) -> BaseMessage:
    """Return a copy that later changes do not reach. The artifact is shared: it may be, say, an open connection."""
    snapshot: BaseMessage = copy.copy(as_message(message))
    for name in _MUTABLE_FIELDS:
        value = getattr(snapshot, name, None)
        if isinstance(value, list):
            # Every call copies the whole history, in which most of these lists are empty.
            setattr(snapshot, name, copy.deepcopy(value) if value else [])
    snapshot.additional_kwargs = dict(snapshot.additional_kwargs)
    return snapshot


def _chunks(reply: AIMessage) -> Iterator[AIMessageChunk]:
    for piece in _pieces(reply.reasoning):
        yield AIMessageChunk(reasoning=piece, id=reply.id)
    for piece in _pieces(reply.text):
        yield AIMessageChunk(piece, id=reply.id)
    for index, (call_id, name, arguments) in enumerate(_calls_as_text(reply)):
        yield AIMessageChunk(tool_call_chunks=[{"index": index, "id": call_id, "name": name}], id=reply.id)
        for piece in _pieces(arguments):
            yield AIMessageChunk(tool_call_chunks=[{"index": index, "args": piece}], id=reply.id)
    yield last_chunk(reply)


def _calls_as_text(reply: AIMessage) -> list[tuple[str, str, str]]:
    """Return the id, name and argument text of each call, valid or not."""
    valid = [(call["id"], call["name"], json.dumps(call["args"], ensure_ascii=False)) for call in reply.tool_calls]
    invalid = [(call["id"], call["name"], call["args"]) for call in reply.invalid_tool_calls]
    return valid + invalid


def _pieces(text: str) -> list[str]:
    return [text[start : start + _PIECE_LENGTH] for start in range(0, len(text), _PIECE_LENGTH)]
