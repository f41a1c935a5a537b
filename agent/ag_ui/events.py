"""One run of an agent as AG-UI events."""

import uuid
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, nullcontext
from functools import partial
from typing import Any

from ag_ui import core

from toolcall import BaseMessage
from toolcall._internal.concurrency import iterate_blocking
from toolcall._internal.json import JSON, sendable
from toolcall._internal.mode import ASYNC, SYNC, Mode
from toolcall._internal.runnable import Config

from .. import Agent
from .calls.updates import CallUpdates
from .client_tools.middleware import ClientTools, awaited_results
from .errors import DescribeError, ErrorReports
from .interrupts import shown_interrupts
from .reply import Events
from .subagents import Namespace, Subagents
from .thread import astream_with
from .transcript import Transcript
from .usage import RunUsage


class EventStream:
    """Runs an agent once, and translates what it streams.

    `transcript` has the messages that the client already has. `calls`, `with_subagents` and `with_usage` each add to
    what it is sent. Those and `client_tools` are for the app, whose runs are async.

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
        transcript: Transcript | None = None,
        client_tools: ClientTools | None = None,
        calls: CallUpdates | None = None,
        with_subagents: bool = False,
        with_usage: bool = False,
    ) -> None:
        self.client_left = False
        self.running_calls: set[str] = set()

        self._agent = agent
        self._input = input
        self._config = config
        self._context = context
        self._thread_id = _thread_id(config)
        self._errors = ErrorReports(agent, self._thread_id, config, context, describe_error)
        self._run_id = run_id or uuid.uuid4().hex
        self._transcript = transcript or Transcript()
        self._client_tools = client_tools
        self._calls = calls
        self._subagents = Subagents(self._transcript) if with_subagents else None
        self._usage = RunUsage() if with_usage else None
        self._state: JSON = {}
        self._started = False  # Whether the thread has accepted the input.

    async def events(self, mode: Mode, raise_early: bool = False) -> AsyncGenerator[core.BaseEvent, None]:
        """Run the agent. With `raise_early`, an error before the thread accepts the input is raised, not reported."""
        try:
            with self._usage.counting() if self._usage else nullcontext():
                async with aclosing(mode.iterate(self._source(mode))) as items:
                    async for *labels, stream_mode, item in items:
                        namespace = labels[0] if labels else ()
                        for event in self._translate(namespace, stream_mode, item):
                            yield event
                        if self._calls and not namespace and stream_mode != "messages":
                            for event in await self._calls.changes(self.running_calls):
                                yield event
                        if self.client_left and not self.running_calls:
                            return
            closing_events = list(self._close())
            last_event: core.BaseEvent = self._finished()
        except Exception as error:
            if raise_early and not self._started:
                raise
            last_event = await self._errors.report(error, mode, is_accepted=self._started)
            closing_events = list(self._abandon())

        if self._calls:
            closing_events += await self._calls.changes()
        if self._usage:
            last_event = last_event.model_copy(update=await mode.call(self._usage.fields))
        for event in (*closing_events, last_event):
            yield event

    def _start(self) -> Events:
        if not self._started:
            self._started = True
            yield core.RunStartedEvent(
                thread_id=self._thread_id,
                run_id=self._run_id,
                protocol_version=core.PROTOCOL_VERSION,
            )

    def _source(self, mode: Mode) -> Any:
        stream: Callable[..., Any] = self._agent.stream if mode.blocking else self._agent.astream
        if self._client_tools:
            stream = partial(astream_with, self._agent, self._client_tools)
        return stream(
            self._input,
            self._config,
            context=self._context,
            stream_mode=["messages", "values", "tools"],
            subgraphs=self._subagents is not None,
        )

    def _translate(self, namespace: Namespace, stream_mode: str, item: Any) -> Events:
        yield from self._start()
        if self._subagents:
            yield from self._subagents.translate(namespace, stream_mode, item)
        if namespace:
            return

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

    def _close(self) -> Events:
        pending = self._state.get("__interrupt__", ())
        if self._subagents:
            yield from self._subagents.end_all(is_paused=bool(pending))
        yield from self._transcript.reconcile(self._state["messages"], force_snapshot=bool(pending))

    def _abandon(self) -> Events:
        yield from self._start()
        if self._subagents:
            yield from self._subagents.end_all(is_paused=False)
        yield from self._transcript.abandon()

    def _finished(self) -> core.RunFinishedEvent:
        fields = sendable({"result": self._state.get("structured_response")})
        return core.RunFinishedEvent(
            thread_id=self._thread_id,
            run_id=self._run_id,
            result=fields["result"],
            outcome=_outcome(self._state),
        )


def _outcome(state: JSON) -> core.RunFinishedOutcome:
    if state.get("__cancelled__"):
        return core.RunFinishedCancelledOutcome()
    pending = state.get("__interrupt__", ())
    if interrupts := shown_interrupts(pending):
        return core.RunFinishedInterruptOutcome(interrupts=interrupts)
    call_ids = list(awaited_results(pending, state["messages"]))
    return core.RunFinishedSuccessOutcome(pending_tool_call_ids=call_ids or None)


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
