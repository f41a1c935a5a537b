"""Passing a span's content through the filters of the agents around it, so that it shows nothing that they remove."""

import copy
import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .._internal.mode import Mode
from ..messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from ..messages.types import all_calls

# Returns one message for each that it is passed, or raises to refuse them.
Filter = Callable[[list[BaseMessage], Mode], Awaitable[list[BaseMessage]]]

# The filters of the agents around the running code, innermost first. `None` means that no content may be traced.
current_filters: ContextVar[tuple[Filter, ...] | None] = ContextVar("toolcall_trace_filters", default=())


@contextmanager
def without_content() -> Iterator[None]:
    """Trace no content in this block. A filter runs in one, as it may ask a model about the text that it removes."""
    token = current_filters.set(None)
    try:
        yield
    finally:
        current_filters.reset(token)


async def apply_filters(filters: Sequence[Filter], messages: list[BaseMessage], mode: Mode) -> list[BaseMessage]:
    """Return filtered copies of `messages`."""
    filtered = [_copy_for_filters(message) for message in messages]
    for apply in filters:
        filtered = await apply(filtered, mode)

    results = []
    for original, result in zip(messages, filtered, strict=True):
        if original.type == "system":
            result = SystemMessage(result.content)
        results.append(result)
    return results


def as_tool_results(tool_name: str, filters: Sequence[Filter]) -> Filter:
    """Return a filter that applies `filters` to any content as if it were a result of the named tool.

    Whatever is said inside a tool may come out as its result, so it has to pass as that too.
    """

    async def filter_as_results(messages: list[BaseMessage], mode: Mode) -> list[BaseMessage]:
        calls = _calls_in(messages)
        contents = [message.content for message in messages]
        for call in calls:
            contents.append(json.dumps(call["args"], ensure_ascii=False, default=str))

        results: list[BaseMessage] = [ToolMessage(content, tool_call_id="", name=tool_name) for content in contents]
        for apply in filters:
            results = await apply(results, mode)

        message_results = results[: len(messages)]
        call_results = results[len(messages) :]
        for message, result in zip(messages, message_results, strict=True):
            message.content = result.content
        for call, result in zip(calls, call_results, strict=True):
            call["args"] = json.loads(result.text)
        return messages

    return filter_as_results


def _calls_in(messages: list[BaseMessage]) -> list[Any]:
    calls: list[Any] = []
    for message in messages:
        if isinstance(message, AIMessage):
            calls.extend(all_calls(message))
    return calls


def _copy_for_filters(message: BaseMessage) -> BaseMessage:
    """Return a copy that a filter may edit in place."""
    if message.type == "system":
        # A system prompt is never logged, so filters do not expect one.
        message = HumanMessage(message.content)
    duplicate = copy.copy(message)
    for field in ("content", "tool_calls", "invalid_tool_calls"):
        if hasattr(duplicate, field):
            value = getattr(duplicate, field)
            setattr(duplicate, field, copy.deepcopy(value))
    if isinstance(duplicate, ToolMessage):
        duplicate.artifact = None
    return duplicate
