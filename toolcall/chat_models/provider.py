"""A model behind a provider's API: build, send, retry, decode."""

import copy
import math
from collections.abc import AsyncGenerator, Container, Generator, Iterable, Mapping
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

from .._internal.concurrency import run_blocking
from .._internal.config import ConfigLike
from .._internal.json import JSON
from .._internal.mode import Mode
from ..errors import ProviderError
from ..messages import AIMessage, AIMessageChunk, BaseMessage
from ..messages.chunks import closing_chunks
from ..messages.convert import MessagesLike
from ..tools.forms import ToolLike
from ..wire import Adapter, Exchange, Profile, Prompt, Provider, Request, Response, Transport
from ..wire.approvals import was_turned_away
from ..wire.deadline import Deadline
from ..wire.failures import raise_for_status, should_retry
from ..wire.prompt import check_options
from ..wire.registry import adapter_for, transport_for
from ..wire.text_calls import TextSettings
from ..wire.timeouts import DEFAULT_TIMEOUT
from ..wire.transport import Interceptor, Recording, active_recording, check_still_active, innermost_interceptor
from .base import BaseChatModel, Batches
from .continuation import Continuations
from .fitting import Fitting, facts_learned
from .memory import Memory
from .redaction import redact_error, secrets_in_headers
from .retries import retry_delay, wait_to_retry
from .settings import CallSettings, RequestSettings, ToolChoiceLike
from .tracking import Meter
from .usage import Source


class ProviderChatModel(BaseChatModel):
    """A model that a provider serves, as `init_chat_model` returns it.

    Attributes:
        model_name: The provider's name for the model.
        provider: The prefix of its model string.
    """

    # In the copy that serves one stream, the recording or guard that was active when the stream was created.
    _stream_interceptor: Interceptor | None = None

    def __init__(
        self,
        provider: Provider,
        model_name: str,
        *,
        api_key: Any = None,
        base_url: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        deadline: float | None = None,
        max_retries: int = 2,
        transport: Literal["sdk", "http"] = "sdk",
        client: Any = None,
        client_options: Mapping[str, Any] | None = None,
        profile: Mapping[str, Any] | None = None,
        learn_from_refusals: bool = True,
        **options: Unpack[CallSettings],
    ) -> None:
        _check_max_retries(max_retries)
        _check_seconds("timeout", timeout)
        _check_seconds("deadline", deadline)
        if not isinstance(learn_from_refusals, bool):
            raise ValueError(f"learn_from_refusals must be True or False, not {learn_from_refusals!r}.")
        self.provider = provider.name
        self._prefix = provider.name  # Prices are found under this one, even if a call is routed to another wire.
        self.model_name = model_name
        self.max_retries = max_retries
        self.deadline = None if deadline == math.inf else deadline
        self.learn_from_refusals = learn_from_refusals

        self._profile_overrides = dict(profile or ())
        # What has been learned on each wire that the model uses. Bound copies share it.
        self._memories: dict[str, Memory] = {}
        adapter = adapter_for(provider)

        transport_class = transport_for(provider, transport, has_key=bool(api_key), has_client=client is not None)
        self._transport: Transport = transport_class(
            provider, api_key=api_key, base_url=base_url, timeout=timeout, client=client, client_options=client_options
        )
        self._host = self._transport.host
        self._use(adapter)
        # The warnings that have been issued already. Bound copies share it.
        self._warned: dict[str, None] = {}
        self._options = self._merged_options(dict(options))

    if TYPE_CHECKING:  # A custom model takes any option, and a provider's only these.

        def invoke(  # type: ignore[override]
            self, input: MessagesLike, config: ConfigLike = None, **options: Unpack[CallSettings]
        ) -> AIMessage:
            """Send a string, or a list of messages, role dicts and `(role, text)` pairs, and return the reply."""

        async def ainvoke(  # type: ignore[override]
            self, input: MessagesLike, config: ConfigLike = None, **options: Unpack[CallSettings]
        ) -> AIMessage:
            """The async twin of `invoke`."""

        def bind(self, **options: Unpack[CallSettings]) -> Self:  # type: ignore[override]
            """Return a model that sends these options with every call. This one is not changed."""

        def bind_tools(  # type: ignore[override]
            self,
            tools: Iterable[ToolLike],
            *,
            tool_choice: ToolChoiceLike = None,
            parallel_tool_calls: bool | None = None,
            strict: bool | None = None,
            **options: Unpack[RequestSettings],
        ) -> Self:
            """Return a model that offers `tools`, in place of any that this one offers."""

    def __repr__(self) -> str:
        return f"<model {self.provider}:{self.model_name}>"

    @property
    def learned_facts(self) -> dict[str, Any]:
        """What refusals have taught it about calls with its own settings, in the form that `profile=` takes."""
        lessons = self._memory.recall(self._options, active_recording())
        return facts_learned(self.profile, lessons)

    def stream(  # type: ignore[override]
        self, input: MessagesLike, config: ConfigLike = None, **options: Unpack[CallSettings]
    ) -> Generator[AIMessageChunk, None, None]:
        """Yield the reply in chunks, which add up to what `invoke` returns. Leaving early closes the connection."""
        return BaseChatModel.stream(self._for_stream(), input, config, **options)

    def astream(  # type: ignore[override]
        self, input: MessagesLike, config: ConfigLike = None, **options: Unpack[CallSettings]
    ) -> AsyncGenerator[AIMessageChunk, None]:
        """The async twin of `stream`."""
        return BaseChatModel.astream(self._for_stream(), input, config, **options)

    def close(self) -> None:
        """Close the sync client's connections. The model can still be used afterwards."""
        run_blocking(self._transport.close(blocking=True))

    async def aclose(self) -> None:
        """Close the connections of the sync client and of this event loop's."""
        await self._transport.close(blocking=False)

    def _use(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._memory = self._memories.setdefault(adapter.wire, Memory())
        known_profile = adapter.provider.profile(adapter.profile, self.model_name)
        if hostname := self._transport.hostname:
            known_profile = known_profile.but(adapter.facts_at(hostname))
        self.profile = known_profile.but(self._profile_overrides)

    def _routed(self, options: JSON) -> Self:
        """Return this model, or a copy of it on another of the host's wires if the call needs that one."""
        adapter = self._adapter.route(options, self.profile)
        if adapter is self._adapter:
            return self
        model = copy.copy(self)
        model.provider = adapter.provider.name
        model._use(adapter)
        return model

    def _for_stream(self) -> Self:
        """Return a model that remembers the active recording or guard."""
        interceptor = innermost_interceptor()
        if interceptor is None:
            return self
        model = copy.copy(self)
        model._stream_interceptor = interceptor
        return model

    def _merged_options(self, overrides: JSON) -> JSON:
        check_options(overrides)
        TextSettings.of(overrides, self.profile)  # So that a wrong value is refused where it is set.
        headers = overrides.get("extra_headers") or {}
        for name, value in headers.items():
            if not _is_header_value(value):
                raise ValueError(f"The header {name!r} must be one line of ASCII text, with no space around it.")
        return super()._merged_options(overrides)

    def _answer(
        self, messages: list[BaseMessage], options: JSON, taken_ids: Container[str], stream: bool, mode: Mode
    ) -> Batches:
        return self._routed(options)._send(messages, options, taken_ids, stream, mode)

    async def _send(
        self, messages: list[BaseMessage], options: JSON, taken_ids: Container[str], stream: bool, mode: Mode
    ) -> Batches:
        """Send the request, and send it again after a failure that may pass or a refusal that says what to change."""
        deadline = None if self.deadline is None else Deadline(self.deadline)
        recording = active_recording()
        fitting = self._start_fitting(messages, options, stream, recording)

        retry_count = 0
        while True:
            prompt = fitting.prompt
            has_yielded = False
            batches = self._attempt(prompt, taken_ids, deadline, mode)
            try:
                async with aclosing(batches):
                    async for batch in batches:
                        if not has_yielded:
                            # The provider has accepted the request, which proves what was learned on the way.
                            self._memory.keep(fitting.learned, options, recording)
                        has_yielded = True
                        yield batch
                return
            except ProviderError as error:
                redact_error(error, self._secrets(prompt))
                if prompt.has_effect and not was_turned_away(error):
                    error.retryable = False
                    error.add_note("The request approved a call, which may have been made. It was not sent again.")
                    raise
                if has_yielded:
                    # The caller has seen part of a reply, so starting another would splice two together.
                    raise
                if self._adapter.mend(prompt, error) or self._refit(fitting, error, recording):
                    # What the provider refused has been changed. This does not count as a retry.
                    continue
                delay = retry_delay(error, retry_count, self.max_retries, deadline)
                if delay is None:
                    raise
            retry_count += 1
            await wait_to_retry(delay, mode)

    def _start_fitting(
        self, messages: list[BaseMessage], options: JSON, stream: bool, recording: Recording | None
    ) -> Fitting:
        """Fit a call to the model's profile, and to what it has learned so far."""

        def prepare(profile: Profile) -> Prompt:
            return self._adapter.prepare(self.model_name, profile, messages, options, stream, self._host)

        fitting = Fitting(self._adapter, self.profile, prepare)
        if not self.learn_from_refusals:
            return fitting
        fitting.recall(self._memory.recall(options, recording))
        if recording is None:
            return fitting
        refusals = recording.refusals(self.provider, self.model_name)
        return fitting.caught_up(refusals, partial(self._is_answerable, recording))

    def _refit(self, fitting: Fitting, error: ProviderError, recording: Recording | None) -> bool:
        """Fit the call again after a refusal. Return whether there is a new request to send."""
        if not self.learn_from_refusals:
            return False
        # A call that ended with this refusal when it was recorded ends with it in the replay.
        return fitting.learn(error, partial(self._is_answerable, recording))

    def _is_answerable(self, recording: Recording | None, prompt: Prompt) -> bool:
        return recording is None or recording.can_answer(self._build_request(prompt), self._transport)

    async def _attempt(
        self, prompt: Prompt, taken_ids: Container[str], deadline: Deadline | None, mode: Mode
    ) -> Batches:
        """Send the request once, and decode the response and any that continue it."""
        check_still_active(self._stream_interceptor)
        request = self._build_request(prompt, deadline)
        prompt.notes.warn(f"{self.provider}:{self.model_name}", self._warned)
        decoder = self._adapter.start(prompt, taken_ids)
        reply = decoder.reply
        continuations = Continuations(self._transport, request, self.max_retries, mode, self._stream_interceptor)
        meter = Meter(self._source(), prompt.options)
        response = None
        has_yielded = False
        try:
            exchange: Exchange | None = self._transport.exchange(request, mode.blocking)
            while exchange is not None:
                async with aclosing(exchange):
                    # Every event of a stream passes through this loop, so it is not split into further generators.
                    async for item in exchange:
                        if isinstance(item, Response):
                            response = item
                            raise_for_status(item)
                            meter.start()
                            if not item.streamed:
                                decoder.read_whole(item.body)
                            continue
                        try:
                            decoder.read_events(item)
                        finally:
                            # Also before an error, so what the caller sees does not depend on how bytes were split.
                            chunks = reply.take()
                            if chunks and prompt.stream:
                                has_yielded = True
                                yield chunks
                exchange = continuations.next_exchange(reply)
            message = decoder.message()
        except ProviderError as error:
            dropped_after_the_end = error.kind == "connection" and reply.ended
            if not dropped_after_the_end:
                _add_context(error, response, was_continued=continuations.count > 0)
                raise
            message = decoder.message()
        meter.record(message)
        yield closing_chunks(reply.take(), message, has_yielded)

    def _source(self) -> Source:
        other_url = self._transport.base_url if self._host else None
        return Source(self.model_name, self._prefix, other_url)

    def _build_request(self, prompt: Prompt, deadline: Deadline | None = None) -> Request:
        body = self._adapter.body(prompt)
        extra_headers = prompt.options.get("extra_headers", {})
        return Request(
            provider=self.provider,
            wire=self._adapter.wire,
            model=self.model_name,
            path=self._adapter.path,
            body=body,
            stream=prompt.stream,
            headers={**extra_headers, **prompt.headers},
            max_tokens=self._adapter.max_tokens_in(body, prompt.profile),
            deadline=deadline,
        )

    def _secrets(self, prompt: Prompt) -> list[str]:
        extra_headers = prompt.options.get("extra_headers", {})
        return self._transport.secrets() + secrets_in_headers(extra_headers)


def _check_max_retries(max_retries: object) -> None:
    if not isinstance(max_retries, int) or max_retries < 0:
        raise ValueError(f"max_retries must be a whole number, 0 or more, not {max_retries!r}.")


def _check_seconds(name: str, seconds: object) -> None:
    if seconds is None:
        return
    is_positive_number = isinstance(seconds, int | float) and seconds > 0
    if not is_positive_number:
        raise ValueError(f"{name} must be a positive number of seconds, not {seconds!r}.")


def _is_header_value(value: object) -> bool:
    if not isinstance(value, str):
        return False
    is_one_ascii_line = value.isascii() and value.isprintable()
    return is_one_ascii_line and value == value.strip()


def _add_context(error: ProviderError, response: Response | None, was_continued: bool) -> None:
    """Complete an error with what is known of the attempt that it ended."""
    if response is not None:
        error.status = error.status or response.status
        if should_retry(response.headers) is False:
            error.retryable = False
    if was_continued:
        error.retryable = False  # Starting again would pay again for the parts that have arrived.
