"""One run of an agent as AG-UI events."""

import logging
import uuid
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from contextlib import aclosing
from typing import Any

from ag_ui import core

from toolcall import BaseMessage, ProviderError
from toolcall._internal.concurrency import iterate_blocking
from toolcall._internal.json import JSON, sendable, well_formed
from toolcall._internal.mode import ASYNC, SYNC, Mode
from toolcall._internal.runnable import Config

from .. import Agent, ResumeError, ThreadBusyError
from ..middleware import PIIDetectionError
from .call_updates import CallUpdates
from .interrupts import shown_interrupts
from .reply import Events
from .thread import filter_error_text
from .transcript import Transcript

DescribeError = Callable[[Exception], Any]
BUSY = "Another run is working on this thread. Try again when it has finished."

logger = logging.getLogger("toolcall.agent.ag_ui")


class EventStream:
    """Runs an agent once, and translates what it streams.

    `client_messages` are the messages that the client already has.

    Attributes:
        client_left: Set this when the reader has gone. The run then ends as soon as no tool is running.
        running_calls: The ids of the calls whose tools are running now.
    """

    def __init__(
        self,
        agent: Agent,
        input: Any,
        config: Config,
        *,
        context: Any,
        run_id: str | None,
        describe_error: DescribeError | None,
        client_messages: Iterable[core.Message] = (),
        calls: CallUpdates | None = None,
    ) -> None:
        self.client_left = False
        self.running_calls: set[str] = set()

        self._agent = agent
        self._input = input
        self._config = config
        self._context = context
        self._describe_error = describe_error
        self._thread_id = _thread_id(config)
        self._run_id = run_id or uuid.uuid4().hex
        self._transcript = Transcript(client_messages)
        self._calls = calls
        self._state: JSON = {}
        self._started = False  # Whether the thread has accepted the input.

    async def events(self, mode: Mode, raise_early: bool = False) -> AsyncGenerator[core.BaseEvent, None]:
        """Run the agent. With `raise_early`, an error before the thread accepts the input is raised, not reported."""
        stream = self._agent.stream if mode.blocking else self._agent.astream
        source = stream(self._input, self._config, context=self._context, stream_mode=["messages", "values", "tools"])
        try:
            async with aclosing(mode.iterate(source)) as items:
                async for stream_mode, item in items:
                    for event in self._translate(stream_mode, item):
                        yield event
                    if self._calls and stream_mode != "messages":
                        for event in await self._calls.during_run(self.running_calls):
                            yield event
                    if self.client_left and not self.running_calls:
                        return
            last_events = list(self._finish())
        except Exception as error:
            if raise_early and not self._started:
                raise
            failure = await self.report(error, mode)
            last_events = [*self._start(), *self._transcript.abandon(), failure]

        if self._calls:
            last_events[-1:-1] = await self._calls.after_run()
        for event in last_events:
            yield event

    async def report(self, error: Exception, mode: Mode) -> core.RunErrorEvent:
        """Return what the client may know of `error`. An error that is not the client's own is logged."""
        if not self._started:
            if isinstance(error, ThreadBusyError):
                return core.RunErrorEvent(message=BUSY, code="conflict")
            if isinstance(error, ResumeError):
                message = await self._describe(error, str, mode, default="The answer was refused.")
                return core.RunErrorEvent(message=message, code="invalid_input")
            if isinstance(error, PIIDetectionError):
                message = await self._describe(error, self._describe_error, mode, default=str(error))
                return core.RunErrorEvent(message=message, code="invalid_input")

        logger.error("A run on the thread %r failed.", self._thread_id, exc_info=error)
        if isinstance(error, ProviderError):
            code = "provider_error"
            default = "The model's provider failed to answer."
        else:
            code = "run_failed"
            default = "The run failed."
        message = await self._describe(error, self._describe_error, mode, default=default)
        return core.RunErrorEvent(message=message, code=code)

    async def _describe(self, error: Exception, describe: DescribeError | None, mode: Mode, default: str) -> str:
        """Return `describe(error)` after the agent's filters, or `default` if there is no such text."""
        if not describe:
            return default
        try:
            description = await mode.call(describe, error)
            if description:
                filtered = await filter_error_text(self._agent, description, self._config, self._context, mode)
                return well_formed(filtered)
        except Exception:
            logger.exception("The description of an error could not be made, or a filter refused it.")
        return default

    def _start(self) -> Events:
        if not self._started:
            self._started = True
            yield core.RunStartedEvent(
                thread_id=self._thread_id,
                run_id=self._run_id,
                protocol_version=core.PROTOCOL_VERSION,
            )

    def _translate(self, stream_mode: str, item: Any) -> Events:
        yield from self._start()
        if stream_mode == "messages":
            yield from self._on_message(*item)
        elif stream_mode == "values":
            yield from self._on_state(item)
        elif item["event"] == "tool-started":
            self.running_calls.add(item["tool_call_id"])
        else:
            self.running_calls.discard(item["tool_call_id"])

    def _on_message(self, message: BaseMessage, metadata: JSON) -> Events:
        if metadata.get("void"):
            return self._transcript.retract(message.id)
        return self._transcript.add(message)

    def _on_state(self, state: JSON) -> Events:
        is_first = not self._state
        self._state = state
        return self._transcript.reconcile(state["messages"], force_snapshot=is_first)

    def _finish(self) -> Events:
        interrupts = shown_interrupts(self._state.get("__interrupt__", ()))
        outcome: core.RunFinishedSuccessOutcome | core.RunFinishedInterruptOutcome
        if interrupts:
            outcome = core.RunFinishedInterruptOutcome(interrupts=interrupts)
        else:
            outcome = core.RunFinishedSuccessOutcome()

        yield from self._transcript.reconcile(self._state["messages"], force_snapshot=bool(interrupts))
        fields = sendable({"result": self._state.get("structured_response")})
        yield core.RunFinishedEvent(
            thread_id=self._thread_id,
            run_id=self._run_id,
            result=fields["result"],
            outcome=outcome,
        )


def _thread_id(config: Config) -> str:
    """Return the config's thread id. AG-UI requires one, so a run without a thread gets a random id."""
    config = config or {}
    configurable = config.get("configurable") or {}
    return str(configurable.get("thread_id", uuid.uuid4().hex))


def astream_events(
    agent: Agent,
    input: Any,
    config: Config = None,
    *,
    context: Any = None,
    run_id: str | None = None,
    describe_error: DescribeError | None = None,
) -> AsyncGenerator[core.BaseEvent, None]:
    """Run `agent` as `astream` would, and yield AG-UI events. Closing the stream stops the run.

    A failure is logged, and ends the stream with a `RUN_ERROR` that has none of the exception's text.

    Args:
        agent: The agent.
        input: As for `invoke`. It is trusted: never pass a client's messages as they came.
        config: As for `invoke`.
        context: As for `invoke`.
        run_id: The client's name for the run.
        describe_error: `f(error)` returns the text to show instead, or `None`. It passes through `filter_message`.
    """
    stream = EventStream(agent, input, config, context=context, run_id=run_id, describe_error=describe_error)
    return stream.events(ASYNC)


def stream_events(
    agent: Agent,
    input: Any,
    config: Config = None,
    *,
    context: Any = None,
    run_id: str | None = None,
    describe_error: DescribeError | None = None,
) -> Generator[core.BaseEvent, None, None]:
    """The sync version of `astream_events`."""
    stream = EventStream(agent, input, config, context=context, run_id=run_id, describe_error=describe_error)
    return iterate_blocking(stream.events(SYNC))
