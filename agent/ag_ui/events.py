"""One run of an agent as AG-UI events."""

import logging
import uuid
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from ag_ui import core

from toolcall import ProviderError, ToolMessage
from toolcall._internal.concurrency import call, iterate, iterate_blocking
from toolcall._internal.json import JSON, sendable, well_formed
from toolcall._internal.runnable import Config

from ..agent import Agent
from ..errors import ResumeError, ThreadBusyError
from ..hooks.pauses import Scope, entered
from ..loop.streaming import Channel
from ..middleware.errors import PIIDetectionError
from .interrupts import shown_interrupts
from .transcript import Events, Transcript

DescribeError = Callable[[Exception], Any]
BUSY = "Another run is working on this thread. Try again when it has finished."

logger = logging.getLogger("toolcall.agent.ag_ui")


@dataclass
class EventStream:
    """A run, and what its reader needs to know of it.

    Attributes:
        held: The messages that the client has already.
        started: The thread has taken the input.
        leaving: The reader has gone, so the run ends as soon as no tool is running.
        running: The calls whose tools are running now.
    """

    agent: Agent
    input: Any
    config: Config
    context: Any
    run_id: str | None
    describe_error: DescribeError | None
    held: Iterable[Any] = ()
    started: bool = False
    leaving: bool = False
    running: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        thread_id = ((self.config or {}).get("configurable") or {}).get("thread_id", uuid.uuid4().hex)
        self._ids: Any = {"thread_id": str(thread_id), "run_id": self.run_id or uuid.uuid4().hex}
        self._transcript = Transcript(self.held)
        self._values: JSON = {}

    async def events(self, blocking: bool, raise_early: bool = False) -> AsyncGenerator[core.BaseEvent, None]:
        """Run. With `raise_early`, a failure before the thread has taken the input is raised, not reported."""
        stream = self.agent.stream if blocking else self.agent.astream
        source = stream(self.input, self.config, context=self.context, stream_mode=["messages", "values", "tools"])
        try:
            async with aclosing(iterate(source, blocking)) as items:
                async for mode, item in items:
                    for event in self._translate(mode, item):
                        yield event
                    if self.leaving and not self.running:
                        return
            ending = [*self._finish()]
        except Exception as error:
            if raise_early and not self.started:
                raise
            failure = await self.report(error, blocking)
            ending = [*self._start(), *self._transcript.abandon(), failure]
        for event in ending:
            yield event

    def _start(self) -> Events:
        if not self.started:
            self.started = True
            yield core.RunStartedEvent(**self._ids, protocol_version=core.PROTOCOL_VERSION)

    def _translate(self, mode: str, item: Any) -> Events:
        yield from self._start()
        if mode == "values":
            is_first, self._values = not self._values, item
            yield from self._transcript.settle(item["messages"], always=is_first)
        elif mode == "tools":
            (self.running.add if item["event"] == "tool-started" else self.running.discard)(item["tool_call_id"])
        else:
            message, metadata = item
            yield from self._transcript.void(message.id) if metadata.get("void") else self._transcript.add(message)

    def _finish(self) -> Events:
        outcome: Any = core.RunFinishedSuccessOutcome()
        if interrupts := shown_interrupts(self._values.get("__interrupt__", ())):
            outcome = core.RunFinishedInterruptOutcome(interrupts=interrupts)
        yield from self._transcript.settle(self._values["messages"], always=bool(interrupts))
        result = sendable({"result": self._values.get("structured_response")})
        yield core.RunFinishedEvent(**self._ids, **result, outcome=outcome)

    async def report(self, error: Exception, blocking: bool) -> core.RunErrorEvent:
        """Log `error`, and give what the client may know of it."""
        if isinstance(error, ThreadBusyError) and not self.started:
            return core.RunErrorEvent(message=BUSY, code="conflict")
        describe = self.describe_error
        if isinstance(error, ResumeError) and not self.started:
            describe, code, text = str, "invalid_input", "The answer was refused."
        elif isinstance(error, PIIDetectionError) and not self.started:
            code, text = "invalid_input", str(error)
        else:
            logger.error("A run on the thread %r failed.", self._ids["thread_id"], exc_info=error)
            code, text = "run_failed", "The run failed."
            if isinstance(error, ProviderError):
                code, text = "provider_error", "The model's provider failed to answer."
        try:
            if describe and (described := await call(describe, error, blocking=blocking)):
                text = await self._filtered(described, blocking)
        except Exception:
            logger.exception("The description of an error could not be made, or a filter refused it.")
        return core.RunErrorEvent(message=text, code=code)

    async def _filtered(self, text: str, blocking: bool) -> str:
        """`text` after every `filter_message`, in a run of its own, since the failed one has let go of its thread."""
        run = self.agent._new_run(self.agent._threads.journal(), self.config, self.context, Channel(), blocking)
        with entered(Scope(run, "error")):
            return well_formed((await run.admit.message(ToolMessage(text, tool_call_id="", status="error"))).text)


def astream_events(
    agent: Agent,
    input: Any,
    config: Config = None,
    *,
    context: Any = None,
    run_id: str | None = None,
    describe_error: DescribeError | None = None,
) -> AsyncGenerator[core.BaseEvent, None]:
    """Run `agent` as `astream` would, and give AG-UI events. Closing the stream stops the run.

    A failure is logged, and ends the stream with a `RUN_ERROR` that has none of the exception's text.

    Args:
        agent: The agent.
        input: As for `invoke`. It is trusted: never pass a client's messages as they came.
        config: As for `invoke`.
        context: As for `invoke`.
        run_id: The client's name for the run.
        describe_error: `f(error)` gives the text to show instead, or `None`. It passes through `filter_message`.
    """
    return EventStream(agent, input, config, context, run_id, describe_error).events(False)


def stream_events(
    agent: Agent,
    input: Any,
    config: Config = None,
    *,
    context: Any = None,
    run_id: str | None = None,
    describe_error: DescribeError | None = None,
) -> Generator[core.BaseEvent, None, None]:
    """The sync twin of `astream_events`."""
    return iterate_blocking(EventStream(agent, input, config, context, run_id, describe_error).events(True))
