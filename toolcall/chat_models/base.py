"""The interface that every model shares."""

import copy
from collections.abc import AsyncGenerator, Callable, Container, Generator, Iterable, Mapping
from contextlib import aclosing
from functools import partial
from typing import Any, Literal, Self, TypeVar, overload

from typing_extensions import TypeForm

from .._internal.concurrency import iterate_blocking
from .._internal.config import ConfigLike, warn_of_unknown_keys
from .._internal.generators import next_inner
from .._internal.json import JSON
from .._internal.mode import ASYNC, SYNC, Mode
from .._internal.runnable import Config
from .._internal.typed_runnable import RunnableOf
from ..messages import AIMessage, AIMessageChunk, BaseMessage, convert_to_messages
from ..messages.chunks import as_message, closing_chunks, finished_reply
from ..messages.convert import MessagesLike
from ..tools.forms import ToolLike, as_tools
from ..tracing import operations as tracing
from ..wire.profile import Profile
from ..wire.toolset import read_tool_choice
from .custom import CustomReply
from .settings import ToolChoiceLike
from .structured import AnswerMethod, AnswerWithRaw, StructuredModel
from .tracking import Meter, collecting
from .usage import Source

# A reply as it arrives, in lists of chunks. The very last chunk holds the finished reply.
Batches = AsyncGenerator[list[AIMessageChunk], None]
AnswerT = TypeVar("AnswerT")


class BaseChatModel(RunnableOf[MessagesLike, AIMessage]):
    """A chat model. Subclass it with `_generate`, and `_stream` if you can, and it inherits the rest.

    Either may be `async def`, or have a twin called `_agenerate` or `_astream`. They receive the bound tools as
    `options["tools"]`. The tool calls that they return are checked against those tools, like any provider's.

    Attributes:
        profile: Facts about the model, such as `max_input_tokens`.
    """

    profile: Profile = Profile()
    _options: Mapping[str, Any] = {}
    # In a copy that `bind` made, the model that the user created.
    _unbound: "BaseChatModel | None" = None

    def _generate(self, messages: list[BaseMessage], **options: Any) -> Any:
        """Return the `AIMessage` that answers `messages`."""
        raise NotImplementedError(f"{type(self).__name__} must define _generate(self, messages, **options).")

    def bind(self, **options: Any) -> Self:
        """Return a model that sends these options with every call. This one is not changed."""
        bound = copy.copy(self)
        original = self if self._unbound is None else self._unbound
        # Written through `vars`, since a subclass may be a frozen dataclass.
        vars(bound).update(_options=self._merged_options(options), _unbound=original)
        return bound

    def bind_tools(
        self,
        tools: Iterable[ToolLike],
        *,
        tool_choice: ToolChoiceLike = None,
        parallel_tool_calls: bool | None = None,
        strict: bool | None = None,
        **options: Any,
    ) -> Self:
        """Return a model that offers `tools`, in place of any that this one offers.

        Args:
            tools: `@tool` objects, functions, Pydantic classes, dataclasses, `TypedDict`s, JSON Schemas with a
                title, or OpenAI- or Anthropic-style dicts. Any other dict is a tool that the provider runs.
            tool_choice: `"auto"`, `"any"` (or `"required"`), `"none"`, or a tool's name.
            parallel_tool_calls: `False` allows one call in a reply.
            strict: Have the provider hold the model to the schemas, where it can.
            options: As for `bind`.
        """
        return self.bind(
            tools=tools, tool_choice=tool_choice, parallel_tool_calls=parallel_tool_calls, strict=strict, **options
        )

    @overload
    def with_structured_output(
        self,
        schema: TypeForm[AnswerT],
        *,
        method: AnswerMethod = "auto",
        include_raw: Literal[False] = False,
        strict: bool | None = None,
    ) -> StructuredModel[Self, AnswerT]: ...
    @overload
    def with_structured_output(
        self,
        schema: TypeForm[AnswerT],
        *,
        method: AnswerMethod = "auto",
        include_raw: Literal[True],
        strict: bool | None = None,
    ) -> StructuredModel[Self, AnswerWithRaw[AnswerT]]: ...
    @overload
    def with_structured_output(
        self, schema: object, *, method: AnswerMethod = "auto", include_raw: bool = False, strict: bool | None = None
    ) -> StructuredModel[Self, Any]: ...
    def with_structured_output(
        self,
        schema: Any,
        *,
        method: AnswerMethod = "auto",
        include_raw: bool = False,
        strict: bool | None = None,
    ) -> StructuredModel[Self, Any]:
        """Return a model whose `invoke` returns a validated value.

        `schema` is a Pydantic class, a dataclass, a `TypedDict` or a JSON Schema.
        It uses the provider's own structured output where this model has it, and a forced tool otherwise.
        With `include_raw`, the result is `{"raw", "parsed", "parsing_error"}` and a bad answer does not raise.
        """
        return StructuredModel(self, schema, method, include_raw, strict)

    def stream(
        self, input: MessagesLike, config: ConfigLike = None, **options: Any
    ) -> Generator[AIMessageChunk, None, None]:
        """Yield the reply in chunks, which add up to what `invoke` returns. Leaving early closes the connection."""
        source = self._batches(input, config, options, stream=True, mode=SYNC)
        batches = iterate_blocking(source)
        try:
            for batch in batches:
                yield from batch
        finally:
            batches.close()

    async def astream(
        self, input: MessagesLike, config: ConfigLike = None, **options: Any
    ) -> AsyncGenerator[AIMessageChunk, None]:
        """The async twin of `stream`."""
        batches = self._batches(input, config, options, stream=True, mode=ASYNC)
        async with aclosing(batches):
            while (batch := await next_inner(batches)) is not None:
                for chunk in batch:
                    yield chunk

    def close(self) -> None:
        """Close any connections. The model can still be used afterwards."""

    async def aclose(self) -> None:
        """The async twin of `close`."""

    def _merged_options(self, overrides: JSON) -> JSON:
        """Return the bound options with `overrides` validated and applied. An override of `None` removes an option."""
        combined = {**self._options, **overrides}
        options = {key: value for key, value in combined.items() if value is not None}
        if overrides.get("tools") is not None:
            options["tools"] = as_tools(overrides["tools"])
        if overrides and "tool_choice" in options:
            read_tool_choice(options["tool_choice"], options.get("tools", ()))
        return options

    async def _invoke(self, input: Any, config: Config, options: JSON, mode: Mode) -> Any:
        async for batch in self._batches(input, config, options, stream=False, mode=mode):
            last_chunk = batch[-1]
        return finished_reply(last_chunk)

    def _batches(self, input: MessagesLike, config: Config, options: JSON, *, stream: bool, mode: Mode) -> Batches:
        """Make one call. Every way of calling a model comes through here."""
        warn_of_unknown_keys(config)
        messages = convert_to_messages(input)
        taken_ids = _taken_call_ids(messages, config)
        options = self._merged_options(options)
        batches = self._answer(messages, options, taken_ids, stream, mode)
        return tracing.model_call(batches, self, messages, options, stream, mode)

    async def _answer(
        self, messages: list[BaseMessage], options: JSON, taken_ids: Container[str], stream: bool, mode: Mode
    ) -> Batches:
        """Get the reply from a custom model's own methods. A provider's model overrides this."""
        # The original is called, not a bound copy, so that anything that it records about its calls is seen on it.
        model = self if self._unbound is None else self._unbound
        generate = _custom_method(model, "_generate", "_agenerate", mode)
        stream_chunks = None
        if stream or generate is None:
            stream_chunks = _custom_method(model, "_stream", "_astream", mode)

        reply = CustomReply(options, taken_ids, seed=str(len(messages)))
        name = getattr(model, "model_name", None) or type(model).__name__
        meter = Meter(Source(str(name)), options)
        has_yielded = False
        if stream_chunks is None:
            with collecting(meter.inner_calls):
                answer = await mode.call(partial(generate or model._generate, messages, **options))
            _read_generated(reply, answer, model)
        else:
            with collecting(meter.inner_calls):
                chunks = mode.iterate(stream_chunks(messages, **options))
            async with aclosing(chunks):
                while True:
                    # Not around the `yield`, since the reader's own calls are no part of this one.
                    with collecting(meter.inner_calls):
                        try:
                            chunk = await anext(chunks)
                        except StopAsyncIteration:
                            break
                    reply.read_chunk(chunk)
                    if reply.chunks:
                        has_yielded = True
                        yield reply.take()
        rest = reply.take()
        message = reply.settle()
        meter.record(message)
        yield closing_chunks(rest, message, has_yielded)


def _taken_call_ids(messages: list[BaseMessage], config: Config) -> set[str]:
    """Return the ids that a new tool call must not reuse."""
    taken_ids: set[str] = set()
    if config:
        taken_ids.update(config.get("reserved_call_ids", ()))
    for message in messages:
        if isinstance(message, AIMessage):
            # This reads the whole history on every call, so it builds no list of a message's calls.
            for call in message.tool_calls:
                taken_ids.add(call["id"])
            for invalid_call in message.invalid_tool_calls:
                taken_ids.add(invalid_call["id"])
    return taken_ids


def _custom_method(model: BaseChatModel, sync_name: str, async_name: str, mode: Mode) -> Callable[..., Any] | None:
    """Return whichever of two twin methods a subclass defines, preferring the one that suits the caller."""
    names = mode.choose((sync_name, async_name), (async_name, sync_name))
    for name in names:
        inherited = getattr(BaseChatModel, name, None)
        if getattr(type(model), name, None) is not inherited:
            method: Callable[..., Any] | None = getattr(model, name)
            return method
    return None


def _read_generated(reply: CustomReply, answer: object, model: BaseChatModel) -> None:
    """Add what `_generate` returned to `reply`."""
    if not isinstance(answer, AIMessage):
        raise TypeError(f"{type(model).__name__}._generate must return an AIMessage, not {answer!r:.80}.")
    if isinstance(answer, AIMessageChunk) and not answer.chunk_position:
        # The model returned the sum of its own stream, whose calls have not been parsed yet.
        reply.read_chunk(answer)
    else:
        reply.read_whole(as_message(answer))
