"""A model behind a provider's API: build, send, retry, decode."""

import copy
import random
from collections.abc import AsyncGenerator, Container, Generator, Mapping
from contextlib import aclosing
from typing import Any, Self

from .._internal.concurrency import run_blocking, sleep
from .._internal.json import JSON
from .._internal.runnable import Config
from ..errors import ProviderError
from ..messages import AIMessageChunk, BaseMessage
from ..messages.chunks import closing_chunks
from ..messages.convert import MessagesLike
from ..wire import Prompt, Provider, Request, Response, Transport, failure
from ..wire.adapter import check_options
from ..wire.registry import adapter_for, load
from ..wire.transport import Interceptor, interceptors
from .base import BaseChatModel, Batches

FIRST_RETRY_DELAY, LONGEST_BACKOFF, LONGEST_RETRY_AFTER = 0.5, 8.0, 60.0


class ProviderChatModel(BaseChatModel):
    """What `init_chat_model` returns.

    Attributes:
        model_name: The provider's name for the model.
        provider: The prefix of its model string.
    """

    _made_under: Interceptor | None = None

    def __init__(
        self,
        provider: Provider,
        model_name: str,
        *,
        api_key: Any = None,
        base_url: str | None = None,
        timeout: float | None = 600.0,
        max_retries: int = 2,
        client: Any = None,
        client_options: Mapping[str, Any] | None = None,
        profile: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(max_retries, int) or max_retries < 0:
            raise ValueError(f"max_retries must be a whole number, 0 or more, not {max_retries!r}.")
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}.")
        self.provider, self.model_name, self.max_retries = provider.name, model_name, max_retries
        self._adapter = adapter_for(provider)
        self.profile = provider.profile(self._adapter.profile, model_name).but(profile or {})
        self._transport: Transport = load(provider.transport)(
            provider, api_key=api_key, base_url=base_url, timeout=timeout, client=client, client_options=client_options
        )
        self._host = self._transport.host
        self._warned: dict[str, None] = {}
        self._options = self._with(options)

    def __repr__(self) -> str:
        return f"<model {self.provider}:{self.model_name}>"

    def stream(
        self, input: MessagesLike, config: Config = None, **options: Any
    ) -> Generator[AIMessageChunk, None, None]:
        """Give the reply in chunks, which add up to what `invoke` gives. Leaving early closes the connection."""
        return BaseChatModel.stream(self._for_stream(), input, config, **options)

    def astream(
        self, input: MessagesLike, config: Config = None, **options: Any
    ) -> AsyncGenerator[AIMessageChunk, None]:
        """The async twin of `stream`."""
        return BaseChatModel.astream(self._for_stream(), input, config, **options)

    def _for_stream(self) -> Self:
        """A stream sends nothing until it is read, by when the recording that it was made in may have ended."""
        if not (innermost := interceptors[-1:]):
            return self
        model = copy.copy(self)
        model._made_under = innermost[0]
        return model

    def close(self) -> None:
        """Close the sync client's connections. The model can still be used afterwards."""
        run_blocking(self._transport.close(True))

    async def aclose(self) -> None:
        """Close the connections of the sync client and of this event loop's."""
        await self._transport.close(False)

    def _with(self, options: JSON) -> JSON:
        check_options(options)
        for name, value in (options.get("extra_headers") or {}).items():
            if not (isinstance(value, str) and value.isascii() and value.isprintable() and value == value.strip()):
                raise ValueError(f"The header {name!r} must be one line of ASCII text, with no space around it.")
        return super()._with(options)

    async def _answer(
        self, messages: list[BaseMessage], options: JSON, taken: Container[str], stream: bool, blocking: bool
    ) -> Batches:
        if self._made_under and self._made_under not in interceptors:
            raise RuntimeError("This stream was made in a recording or guard that has ended. Read it inside the block.")
        prompt = self._adapter.prepare(self.model_name, self.profile, messages, options, stream, self._host)
        retries = 0
        while True:
            begun = False
            try:
                async with aclosing(self._attempt(prompt, taken, blocking)) as batches:
                    async for batch in batches:
                        begun = True
                        yield batch
                return
            except ProviderError as error:
                self._redact(error, prompt)
                # Once the caller has seen part of a reply, starting another would splice two together.
                if not begun and self._adapter.mend(prompt, error):
                    continue
                if begun or not error.retryable or retries >= self.max_retries:
                    raise
                backoff = min(FIRST_RETRY_DELAY * 2 ** min(retries, 16), LONGEST_BACKOFF) * random.uniform(0.75, 1)
                delay = backoff if error.retry_after is None else error.retry_after
                if delay > LONGEST_RETRY_AFTER:
                    raise
            retries += 1
            await (interceptors[-1].pause if interceptors else sleep)(delay, blocking)

    async def _attempt(self, prompt: Prompt, taken: Container[str], blocking: bool) -> Batches:
        adapter = self._adapter
        body = adapter.body(prompt)
        prompt.notes.warn(f"{self.provider}:{self.model_name}", self._warned)
        headers = {**prompt.options.get("extra_headers", {}), **prompt.headers}
        request = Request(self.provider, adapter.wire, self.model_name, adapter.path, body, prompt.stream, headers)
        decoder = adapter.start(prompt, taken)
        reply, status, begun = decoder.reply, None, False
        try:
            async with aclosing(self._transport.exchange(request, blocking)) as exchange:
                async for item in exchange:
                    if isinstance(item, Response):
                        if (status := item.status) >= 300:
                            raise failure(item.body, status, item.headers) from item.cause
                        if not item.streamed:
                            decoder.read_whole(item.body)
                        continue
                    try:
                        decoder.read_events(item)
                    finally:
                        # Also before an error, so what the caller sees does not depend on how the bytes were split.
                        if (chunks := reply.take()) and prompt.stream:
                            begun = True
                            yield chunks
            message = decoder.message()
        except ProviderError as error:
            if error.kind != "connection" or not reply.ended:
                error.status = error.status or status
                raise
            message = decoder.message()
        yield closing_chunks(reply.take(), message, begun)

    def _redact(self, error: BaseException | None, prompt: Prompt) -> None:
        """Hosts echo a wrong key back, and the SDK's exception repeats it."""
        headers = prompt.options.get("extra_headers", {}).values()
        secrets = self._transport.secrets() + [value.split()[-1] for value in headers if len(value.strip()) >= 16]
        seen = set()
        while error is not None and id(error) not in seen:
            seen.add(id(error))
            error.args = tuple(_without(argument, secrets) for argument in error.args)
            for name in vars(error).keys() & {"message", "body", "details", "headers", "response"}:
                vars(error)[name] = _without(vars(error)[name], secrets)
            error = error.__cause__ or error.__context__


def _without(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, secrets) for item in value]
    for secret in secrets if isinstance(value, str) else ():
        value = value.replace(secret, "[redacted]")
    return value
