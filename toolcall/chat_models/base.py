"""The interface that every model shares."""

import copy
from collections.abc import AsyncGenerator, Container, Generator, Iterable, Mapping
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

from .._internal.concurrency import call, iterate, iterate_blocking
from .._internal.generators import next_inner
from .._internal.json import JSON
from .._internal.runnable import Config, Runnable
from ..messages import AIMessage, AIMessageChunk, BaseMessage, convert_to_messages
from ..messages.chunks import as_message, closing_chunks, finished_reply
from ..messages.convert import MessagesLike
from ..tools.forms import ToolLike, as_tools
from ..tracing import operations as tracing
from ..wire.profile import Profile
from ..wire.toolset import read_tool_choice
from .custom import CustomReply

if TYPE_CHECKING:
    from .structured import StructuredModel

Batches = AsyncGenerator[list[AIMessageChunk], None]


class BaseChatModel(Runnable):
    """A chat model. Subclass it with `_generate`, and `_stream` if you can, and the rest comes with it.

    Either may be `async def`, or have a twin called `_agenerate` or `_astream`. They get the bound tools as
    `options["tools"]`. Their calls are checked against those tools, like any provider's.

    Attributes:
        profile: Facts about the model, such as `max_input_tokens`.
    """

    profile: Profile = Profile()
    _options: Mapping[str, Any] = {}
    _unbound: "BaseChatModel | None" = None

    if TYPE_CHECKING:

        def invoke(self, input: MessagesLike, config: Config = None, **options: Any) -> AIMessage:
            """Send a string, or a list of messages, role dicts and `(role, text)` pairs, and give the reply."""

        async def ainvoke(self, input: MessagesLike, config: Config = None, **options: Any) -> AIMessage:
            """The async twin of `invoke`."""

    def _generate(self, messages: list[BaseMessage], **options: Any) -> Any:
        """Give the `AIMessage` that answers `messages`."""
        raise NotImplementedError(f"{type(self).__name__} must define _generate(self, messages, **options).")

    def bind(self, **options: Any) -> Self:
        """A model that sends these options with every call. This one is not changed."""
        bound = copy.copy(self)
        vars(bound).update(_options=self._with(options), _unbound=self if self._unbound is None else self._unbound)
        return bound

    def bind_tools(
        self,
        tools: Iterable[ToolLike],
        *,
        tool_choice: Any = None,
        parallel_tool_calls: bool | None = None,
        strict: bool | None = None,
        **options: Any,
    ) -> Self:
        """A model that offers `tools`, in place of any that this one offers.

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

    def with_structured_output(
        self,
        schema: Any,
        *,
        method: Literal["auto", "json_schema", "function_calling"] = "auto",
        include_raw: bool = False,
        strict: bool | None = None,
    ) -> "StructuredModel":
        """A model whose `invoke` gives a validated Pydantic object, dataclass, `TypedDict` or JSON Schema value.

        It uses the provider's own structured output where this model has it, and a forced tool otherwise.
        With `include_raw`, the result is `{"raw", "parsed", "parsing_error"}` and a bad answer does not raise.
        """
        from .structured import StructuredModel

        return StructuredModel(self, schema, method, include_raw, strict)

    def stream(
        self, input: MessagesLike, config: Config = None, **options: Any
    ) -> Generator[AIMessageChunk, None, None]:
        """Give the reply in chunks, which add up to what `invoke` gives. Leaving early closes the connection."""
        batches = iterate_blocking(self._batches(input, config, options, True, True))
        try:
            for batch in batches:
                yield from batch
        finally:
            batches.close()

    async def astream(
        self, input: MessagesLike, config: Config = None, **options: Any
    ) -> AsyncGenerator[AIMessageChunk, None]:
        """The async twin of `stream`."""
        async with aclosing(self._batches(input, config, options, True, False)) as batches:
            while (batch := await next_inner(batches)) is not None:
                for chunk in batch:
                    yield chunk

    def close(self) -> None:
        """Close any connections. The model can still be used afterwards."""

    async def aclose(self) -> None:
        """The async twin of `close`."""

    def _with(self, options: JSON) -> JSON:
        whole = {key: value for key, value in {**self._options, **options}.items() if value is not None}
        if options.get("tools") is not None:
            whole["tools"] = as_tools(options["tools"])
        if "tool_choice" in whole and options:
            read_tool_choice(whole["tool_choice"], whole.get("tools", ()))
        return whole

    async def _invoke(self, input: Any, config: Config, options: JSON, blocking: bool) -> Any:
        async for batch in self._batches(input, config, options, False, blocking):
            last = batch[-1]
        return finished_reply(last)

    def _batches(self, input: MessagesLike, config: Config, options: JSON, stream: bool, blocking: bool) -> Batches:
        """One call, as lists of chunks; the very last holds the reply. Every way of calling a model comes here."""
        messages = convert_to_messages(input)
        taken = set((config or {}).get("reserved_call_ids", ()))
        for message in messages:
            if isinstance(message, AIMessage):
                for made in message.tool_calls:
                    taken.add(made["id"])
                for failed in message.invalid_tool_calls:
                    taken.add(failed["id"])
        options = self._with(options)
        batches = self._answer(messages, options, taken, stream, blocking)
        return tracing.model_call(batches, self, messages, options, stream, blocking)

    async def _answer(
        self, messages: list[BaseMessage], options: JSON, taken: Container[str], stream: bool, blocking: bool
    ) -> Batches:
        # So that what a custom model records about its calls is seen on the original.
        model, begun = self if self._unbound is None else self._unbound, False
        reply = CustomReply(options, taken, seed=str(len(messages)))
        source = model._hook("_stream", blocking) if stream or not model._hook("_generate", blocking) else None
        if source is None:
            generate = model._hook("_generate", blocking) or model._generate
            answer = await call(partial(generate, messages, **options), blocking=blocking)
            if not isinstance(answer, AIMessage):
                raise TypeError(f"{type(model).__name__}._generate must return an AIMessage, not {answer!r:.80}.")
            if isinstance(answer, AIMessageChunk) and not answer.chunk_position:  # The sum of its own stream.
                reply.read_chunk(answer)
            else:
                reply.read_whole(as_message(answer))
        else:
            async with aclosing(iterate(source(messages, **options), blocking)) as chunks:
                async for chunk in chunks:
                    reply.read_chunk(chunk)
                    if reply.chunks:
                        begun = True
                        yield reply.take()
        yield closing_chunks(reply.take(), reply.settle(), begun)

    def _hook(self, name: str, blocking: bool) -> Any:
        """The subclass's own `_generate` or `_stream`, or its async twin, whichever suits the caller."""
        twins = (name, f"_a{name[1:]}") if blocking else (f"_a{name[1:]}", name)
        defined = (n for n in twins if getattr(type(self), n, None) is not getattr(BaseChatModel, n, None))
        return next((getattr(self, n) for n in defined), None)
