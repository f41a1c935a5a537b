"""The spans of model calls and tool calls."""

import copy
import json
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Any, NamedTuple, TypeVar

from .._internal.generators import next_inner
from .._internal.json import JSON
from .._internal.mode import Mode
from ..errors import ProviderError
from ..messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage, ToolMessage, convert_to_messages
from ..messages.chunks import finished_reply
from ..messages.convert import MessagesLike
from .conventions import conversation, provider_name, replies, request_attributes, response_attributes
from .export import Destination, destination
from .filters import Filter, apply_filters, as_tool_results, current_filters, without_content
from .spans import Span

__all__ = ["Filter", "Operation", "model_call", "provider_name", "replies", "tool_call", "tool_span", "without_content"]

T = TypeVar("T")

Batches = AsyncGenerator[list[AIMessageChunk], None]
# Turns filtered messages into an attribute's value: a string, or anything that can be written as JSON.
Renderer = Callable[[list[Any]], object]


class _Content(NamedTuple):
    """Messages that become the attribute `key` when the span ends, if content is traced."""

    key: str
    messages: MessagesLike
    render: Renderer


class Operation(Span):
    """A span that may hold content. It exports the content only if that was asked for, and only after filtering."""

    def __init__(
        self, to: Destination, operation: str, subject: str | None, attributes: JSON, mode: Mode, *own_filters: Filter
    ) -> None:
        super().__init__(to, operation, subject, attributes)
        self._mode = mode
        self._content: list[_Content] = []
        self._filters = current_filters.get()
        if self._filters is not None:
            self._filters = own_filters + self._filters

    def keep(self, key: str, messages: MessagesLike, render: Renderer = conversation) -> None:
        """Offer messages as the attribute `key`. They are filtered before `render` is called with them."""
        self._content.append(_Content(key, messages, render))

    def keep_result(self, messages: Iterable[object]) -> None:
        """Record the `ToolMessage` among `messages` as the result of this tool call."""
        for message in messages:
            if not isinstance(message, ToolMessage):
                continue
            self.attributes["error.type"] = "tool_error" if message.status == "error" else None
            # A result has its tool's name when it is logged, and a filter may depend on that.
            named = copy.copy(message)
            named.name = message.name or self.attributes["gen_ai.tool.name"]
            self.keep("gen_ai.tool.call.result", [named], _first_text)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Make this the current span for a block, and end it with the block."""
        token = current_filters.set(self._filters_for_children())
        try:
            with self.active():
                yield
        except BaseException as error:
            await self.end(error)
            raise
        else:
            await self.end()
        finally:
            current_filters.reset(token)

    async def end(self, error: BaseException | None = None) -> None:
        """Close the span. A pause or a cancellation is not an error."""
        self.ended = time.time_ns()
        if isinstance(error, ProviderError):
            self.attributes["error.type"] = error.kind
        elif isinstance(error, Exception):
            self.attributes["error.type"] = type(error).__qualname__
        elif error is not None:
            self.attributes.setdefault("toolcall.outcome", "cancelled")

        try:
            if self._exports_content():
                await self._add_content()
                if isinstance(error, Exception):
                    await self._add_error_message(error)
        finally:
            self._content.clear()
            self.close()

    def _filters_for_children(self) -> tuple[Filter, ...] | None:
        if self._filters and self.operation == "execute_tool":
            result_filter = as_tool_results(self.attributes["gen_ai.tool.name"], self._filters)
            return (*self._filters, result_filter)
        return self._filters

    def _exports_content(self) -> bool:
        setting = os.environ.get("TOOLCALL_TRACING_CONTENT", "")
        if setting.strip().lower() not in ("1", "true"):
            return False
        if self._filters is None:
            return False
        if self.attributes.get("toolcall.outcome") == "cancelled":
            return False
        return self.recorded

    async def _add_content(self) -> None:
        for content in self._content:
            with self._withheld_on_error():
                messages = convert_to_messages(content.messages)
                filtered = await self._filtered(messages)
                value = content.render(filtered)
                if not isinstance(value, str):
                    value = json.dumps(value, ensure_ascii=False, default=str)
                self.attributes[content.key] = value

    async def _add_error_message(self, error: Exception) -> None:
        # The message may quote a result or an input. Filters may treat those differently, so it passes as both.
        with self._withheld_on_error():
            as_result = ToolMessage(str(error), tool_call_id="", status="error")
            filtered = await self._filtered([as_result])
            as_input = HumanMessage(_first_text(filtered))
            filtered = await self._filtered([as_input])
            self.attributes["toolcall.error.message"] = _first_text(filtered)

    @contextmanager
    def _withheld_on_error(self) -> Iterator[None]:
        """Leave out content that a filter refuses, and say so in the span."""
        try:
            yield
        except Exception:
            self.attributes["toolcall.content_withheld"] = True

    async def _filtered(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        if not self._filters:
            return messages
        with self.active():
            return await apply_filters(self._filters, messages, self._mode)


def model_call(
    batches: Batches, model: object, messages: list[BaseMessage], options: JSON, stream: bool, mode: Mode
) -> Batches:
    """Return `batches`, inside a span if tracing is on."""
    to = destination()
    if to is None:
        return batches
    attributes = request_attributes(model, options, stream)
    return _traced_batches(batches, to, attributes, messages, stream, mode)


async def _traced_batches(
    batches: Batches, to: Destination, attributes: JSON, messages: list[BaseMessage], stream: bool, mode: Mode
) -> Batches:
    span = Operation(to, "chat", attributes["gen_ai.request.model"], attributes, mode)
    span.keep("gen_ai.input.messages", messages)
    async with aclosing(batches):
        try:
            while True:
                with span.active():
                    batch = await next_inner(batches)
                assert batch is not None  # The loop ends at the last batch, which holds the reply.
                if stream:
                    seconds = (time.time_ns() - span.started) / 1e9
                    span.attributes.setdefault("gen_ai.response.time_to_first_chunk", seconds)
                reply = finished_reply(batch[-1])
                if reply is not None:
                    break
                yield batch
        except BaseException as error:
            await span.end(error)
            raise

        # The span ends before the last batch is handed over, since its reader may never come back.
        _record_reply(span, reply)
        await span.end()
        yield batch
        await next_inner(batches)


def _record_reply(span: Operation, reply: AIMessage) -> None:
    span.keep("gen_ai.output.messages", [reply], replies)
    span.attributes |= response_attributes(reply)
    if reply.usage_metadata:
        span.count_usage()


def tool_span(to: Destination, name: str, call_id: str | None, args: object, mode: Mode) -> Operation:
    """Start the span of one attempt at a tool."""
    attributes = {
        "gen_ai.tool.name": name,
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": call_id or None,
    }
    span = Operation(to, "execute_tool", name, attributes, mode)
    if isinstance(args, dict):
        # Filters work on messages, so the arguments reach them in the call that a model would have made.
        call = {"name": name or "tool", "args": args, "id": call_id or "call"}
        span.keep("gen_ai.tool.call.arguments", [AIMessage(tool_calls=[call])], _first_arguments)
    return span


async def tool_call(work: Awaitable[T], name: str, call_id: str | None, args: object, mode: Mode) -> T:
    """Return the result of a tool that is called directly, inside a span if tracing is on."""
    to = destination()
    if to is None:
        return await work
    span = tool_span(to, name, call_id, args, mode)
    async with span.running():
        result = await work
        if isinstance(result, str):
            span.keep_result([ToolMessage(result, tool_call_id="")])
        else:
            span.keep_result([result])
    return result


def _first_text(messages: Sequence[BaseMessage]) -> str:
    return messages[0].text


def _first_arguments(messages: Sequence[AIMessage]) -> JSON:
    call = messages[0].tool_calls[0]
    return call["args"]
