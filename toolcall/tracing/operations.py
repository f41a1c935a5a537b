"""The spans of model calls and tool calls, and the filtering of their content."""

import copy
import json
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from .._internal.generators import next_inner
from .._internal.json import JSON, without_none
from ..errors import ProviderError
from ..messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)
from ..messages.chunks import finished_reply
from ..messages.types import all_calls
from .spans import Destination, Span, destination

Batches = AsyncGenerator[list[AIMessageChunk], None]
Filter = Callable[[list[BaseMessage], bool], Awaitable[list[BaseMessage]]]

_PROVIDERS = {
    "openai-chat": "openai",
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
_SETTINGS = ("temperature", "max_tokens", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty")
_ROLES = {"human": "user", "ai": "assistant"}

# The filters of the agents around the running code, innermost first; None while one is at work.
_filters: ContextVar[tuple[Filter, ...] | None] = ContextVar("toolcall_trace_filters", default=())


class Operation(Span):
    """A span that may be given content, which it keeps only if that was asked for, and only once it is filtered."""

    def __init__(
        self, to: Destination, operation: str, subject: str | None, attributes: JSON, blocking: bool, *own: Filter
    ) -> None:
        super().__init__(to, operation, subject, attributes)
        outer = _filters.get()
        self._filters, self._blocking = None if outer is None else (*own, *outer), blocking
        self._content: list[tuple[str, Any, Callable[[Any], Any]]] = []

    def keep(self, key: str, messages: Any, render: Callable[[Any], Any] | None = None) -> None:
        """Offer messages as the attribute `key`. `render` gets them back filtered."""
        self._content.append((key, messages, render or _conversation))

    def keep_result(self, messages: Iterable[Any]) -> None:
        """Note the one of `messages` that answers this tool call."""
        for message in messages:
            if isinstance(message, ToolMessage):
                self.attributes["error.type"] = "tool_error" if message.status == "error" else None
                named = copy.copy(message)  # As a filter would meet it on its way into the log.
                named.name = message.name or self.attributes["gen_ai.tool.name"]
                self.keep("gen_ai.tool.call.result", [named], _text)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Be the current span for a block, and end with it."""
        inner = self._filters
        if inner and "gen_ai.tool.name" in self.attributes:
            inner = (*inner, partial(_as_results, self.attributes["gen_ai.tool.name"], inner))
        token = _filters.set(inner)
        try:
            with self.active():
                yield
        except BaseException as error:
            await self.end(error)
            raise
        else:
            await self.end()
        finally:
            _filters.reset(token)

    async def end(self, error: BaseException | None = None) -> None:
        """Close the span. A pause or a cancellation is not an error."""
        self.ended = time.time_ns()
        if isinstance(error, Exception):
            self.attributes["error.type"] = error.kind if isinstance(error, ProviderError) else type(error).__qualname__
        elif error is not None:
            self.attributes.setdefault("toolcall.outcome", "cancelled")
        wanted = os.environ.get("TOOLCALL_TRACING_CONTENT", "").strip().lower() in ("1", "true")
        try:
            allowed = self._filters is not None and self.attributes.get("toolcall.outcome") != "cancelled"
            if wanted and allowed and self.recorded:
                await self._add_content(error)
        finally:
            self._content.clear()
            self.close()

    async def _add_content(self, error: BaseException | None) -> None:
        for key, messages, render in self._content:
            with self._withholding():
                value = render(await self._filtered(convert_to_messages(messages)))
                text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
                self.attributes[key] = text
        if isinstance(error, Exception):
            with self._withholding():  # It may quote a result or an input, and filters may treat those differently.
                [result] = await self._filtered([ToolMessage(str(error), tool_call_id="", status="error")])
                self.attributes["toolcall.error.message"] = _text(await self._filtered([HumanMessage(result.text)]))

    @contextmanager
    def _withholding(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # A filter refuses it.
            self.attributes["toolcall.content_withheld"] = True

    async def _filtered(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        if not self._filters:
            return messages
        filtered = [_for_filters(message) for message in messages]
        with self.active():
            for apply in self._filters:
                filtered = await apply(filtered, self._blocking)
        pairs = zip(messages, filtered, strict=True)
        return [SystemMessage(new.content) if old.type == "system" else new for old, new in pairs]


async def _as_results(
    tool: str, filters: Sequence[Filter], messages: list[BaseMessage], blocking: bool
) -> list[BaseMessage]:
    """Whatever is said inside a tool may come out as its result, so it is filtered as that too."""
    calls: list[Any] = [call for message in messages if isinstance(message, AIMessage) for call in all_calls(message)]
    contents = [
        *(m.content for m in messages),
        *(json.dumps(c["args"], ensure_ascii=False, default=str) for c in calls),
    ]
    results: list[BaseMessage] = [ToolMessage(content, tool_call_id="", name=tool) for content in contents]
    for apply in filters:
        results = await apply(results, blocking)
    for message, result in zip(messages, results, strict=False):
        message.content = result.content
    for call, result in zip(calls, results[len(messages) :], strict=True):
        call["args"] = json.loads(result.text)
    return messages


def _for_filters(message: BaseMessage) -> BaseMessage:
    """A copy, since a filter may edit in place. A system prompt is never logged, so filters do not expect one."""
    made = copy.copy(HumanMessage(message.content) if message.type == "system" else message)
    for field in ("content", "tool_calls", "invalid_tool_calls"):
        if hasattr(made, field):
            setattr(made, field, copy.deepcopy(getattr(made, field)))
    if isinstance(made, ToolMessage):
        made.artifact = None
    return made


@contextmanager
def without_content() -> Iterator[None]:
    """For running a filter, which may ask a model about the very text that it will remove."""
    token = _filters.set(None)
    try:
        yield
    finally:
        _filters.reset(token)


def provider_name(model: Any) -> str:
    """A model's `gen_ai.provider.name`."""
    provider = str(getattr(model, "provider", "custom"))
    return _PROVIDERS.get(provider, provider)


def model_call(
    batches: Batches, model: Any, messages: list[BaseMessage], options: JSON, stream: bool, blocking: bool
) -> Batches:
    """`batches`, in a span if tracing is on."""
    if (to := destination()) is None:
        return batches
    name = getattr(model, "model_name", None) or type(model).__name__
    settings = {f"gen_ai.request.{key}": options[key] for key in _SETTINGS if isinstance(options.get(key), int | float)}
    attributes = {
        "gen_ai.provider.name": provider_name(model),
        "gen_ai.request.model": str(name),
        "gen_ai.request.stream": stream or None,
        **settings,
    }
    return _model_call(batches, lambda: Operation(to, "chat", name, attributes, blocking), messages, stream)


async def _model_call(
    batches: Batches, start: Callable[[], Operation], messages: list[BaseMessage], stream: bool
) -> Batches:
    span = start()
    span.keep("gen_ai.input.messages", messages)
    async with aclosing(batches):
        try:
            while True:
                with span.active():
                    batch = await next_inner(batches)
                assert batch is not None  # The last batch holds the reply.
                if stream:
                    waited = (time.time_ns() - span.started) / 1e9
                    span.attributes.setdefault("gen_ai.response.time_to_first_chunk", waited)
                if (reply := finished_reply(batch[-1])) is not None:
                    break
                yield batch
        except BaseException as error:
            await span.end(error)
            raise
        _note_reply(span, reply)
        await span.end()  # Before the last chunk, since its reader need never come back.
        yield batch
        await next_inner(batches)


def _note_reply(span: Operation, reply: AIMessage) -> None:
    span.keep("gen_ai.output.messages", [reply], replies)
    usage: Any = reply.usage_metadata or {}
    cached = usage.get("input_token_details", {})
    span.attributes |= {
        "gen_ai.response.id": reply.id,
        "gen_ai.response.model": reply.response_metadata.get("model_name"),
        "gen_ai.response.finish_reasons": reply.finish_reason and [reply.finish_reason],
        "gen_ai.usage.input_tokens": usage.get("input_tokens", 0) if usage else None,
        "gen_ai.usage.output_tokens": usage.get("output_tokens", 0) if usage else None,
        "gen_ai.usage.cache_read.input_tokens": cached.get("cache_read"),
        "gen_ai.usage.cache_creation.input_tokens": cached.get("cache_creation"),
        "gen_ai.usage.reasoning.output_tokens": usage.get("output_token_details", {}).get("reasoning"),
    }
    if usage:
        span.count_usage()


def tool_span(to: Destination, name: str, call_id: str | None, args: Any, blocking: bool) -> Operation:
    """The span of one attempt at a tool."""
    attributes = {"gen_ai.tool.name": name, "gen_ai.tool.type": "function", "gen_ai.tool.call.id": call_id or None}
    span = Operation(to, "execute_tool", name, attributes, blocking)
    if isinstance(args, dict):
        asked = AIMessage(tool_calls=[{"name": name or "tool", "args": args, "id": call_id or "call"}])
        span.keep("gen_ai.tool.call.arguments", [asked], lambda filtered: filtered[0].tool_calls[0]["args"])
    return span


async def tool_call(work: Awaitable[Any], name: str, call_id: str | None, args: Any, blocking: bool) -> Any:
    """The result of a tool that is called directly, in a span if tracing is on."""
    if (to := destination()) is None:
        return await work
    span = tool_span(to, name, call_id, args, blocking)
    async with span.running():
        result = await work
        span.keep_result([ToolMessage(result, tool_call_id="") if isinstance(result, str) else result])
    return result


def replies(messages: Sequence[AIMessage]) -> list[JSON]:
    """Replies as `gen_ai.output.messages` has them."""
    reasons = ["tool_call" if m.finish_reason == "tool_calls" else m.finish_reason or "stop" for m in messages]
    return [{**entry, "finish_reason": reason} for entry, reason in zip(_conversation(messages), reasons, strict=True)]


def _text(messages: Sequence[BaseMessage]) -> str:
    return messages[0].text


def _conversation(messages: Sequence[BaseMessage]) -> list[JSON]:
    return [{"role": _ROLES.get(message.type, message.type), "parts": _parts(message)} for message in messages]


def _parts(message: BaseMessage) -> list[JSON]:
    """Text and calls. Filters cannot see into media and may not rewrite signed reasoning, so those are only named."""
    parts: list[JSON]
    if isinstance(message, ToolMessage):
        parts = [{"type": "tool_call_response", "id": message.tool_call_id, "response": message.text}]
    else:
        parts = [{"type": "text", "content": message.text}] if message.text else []
    if not isinstance(message.content, str):
        others = [block for block in message.content if block["type"] not in ("text", "tool_call")]
        parts += [without_none(type="omitted", kind=b["type"], mime_type=b.get("mime_type")) for b in others]
    for call in all_calls(message) if isinstance(message, AIMessage) else ():
        parts.append({"type": "tool_call", "id": call["id"], "name": call["name"], "arguments": call["args"]})
    return parts
