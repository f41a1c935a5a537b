"""The spans of a run and of its tool calls. Their content, and that of the spans inside them, is filtered."""

from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from toolcall import BaseMessage
from toolcall._internal.mode import Mode
from toolcall.tracing.conventions import provider_name, replies
from toolcall.tracing.export import Destination, destination
from toolcall.tracing.operations import Operation, tool_span

from ..hooks.pauses import Pause, entered
from ..hooks.requests import Command
from ..hooks.runtime import Runtime
from ..hooks.scope import RunHandle, Scope
from ..hooks.stack import Stack
from ..threads.access import configured
from ..threads.log import ThreadLog
from ..threads.tasks import TaskPath
from .admission import Admission
from .definition import Definition
from .outputs import results_for


def traced_run(
    agent: Definition, run: RunHandle, runtime: Runtime[Any], input: Any
) -> AbstractAsyncContextManager[None]:
    """Return a span to put around a run, if tracing is on."""
    to = destination()
    if to is None:
        return nullcontext()
    return _run_span(to, agent, run, runtime, input)


@asynccontextmanager
async def _run_span(
    to: Destination, agent: Definition, run: RunHandle, runtime: Runtime[Any], input: Any
) -> AsyncIterator[None]:
    thread_id = configured(runtime.config, "thread_id")
    attributes = {
        "gen_ai.provider.name": provider_name(agent.model),
        "gen_ai.agent.name": agent.name,
        "gen_ai.conversation.id": None if thread_id is None else str(thread_id),
    }
    filters = []
    # A sub-agent's spans are inside its parent's, and so have passed the filters that it inherits.
    own_stack = agent.stack if run.parent is None else Stack(run.middleware)
    if own_stack.filters:
        filters.append(partial(_filter_for_span, own_stack, run, runtime))
    span = Operation(to, "invoke_agent", agent.name, attributes, run.mode, *filters)
    if isinstance(input, Mapping) and input.get("messages"):
        span.keep("gen_ai.input.messages", input["messages"])

    async with _pausable(span):
        yield
        state = run.log.state
        if state.is_cancelled:
            span.attributes["toolcall.outcome"] = "cancelled"
        elif state.progress.pending or state.next_step is not None:
            span.attributes["toolcall.outcome"] = "paused"
        elif reply := state.last_reply():
            span.keep("gen_ai.output.messages", [reply], replies)


async def traced_attempt(attempt: Awaitable[Any], tool_name: str, call_id: str, args: Any, mode: Mode) -> Any:
    """Return the output of `attempt`, which runs in a span if tracing is on."""
    to = destination()
    if to is None:
        return await attempt
    span = tool_span(to, tool_name, call_id, args, mode)
    async with _pausable(span):
        output = await attempt
        if not isinstance(output, Command):
            span.keep_result([output])
        elif isinstance(output.update, Mapping) and isinstance(output.update.get("messages"), list):
            span.keep_result(results_for(call_id, output.update))
    return output


@asynccontextmanager
async def _pausable(span: Operation) -> AsyncIterator[None]:
    async with span.running():
        try:
            yield
        except Pause:
            span.attributes["toolcall.outcome"] = "paused"
            raise


async def _filter_for_span(
    stack: Stack, run: RunHandle, runtime: Runtime[Any], messages: list[BaseMessage], mode: Mode
) -> list[BaseMessage]:
    """Filter without leaving a mark on the run: notes go to a copy, and nothing is streamed."""
    with run.log.lock:
        scratch_log = ThreadLog(run.log.state.with_copied_notes())
    silent_runtime = replace(runtime, stream_writer=_discard)
    admit = Admission(scratch_log.state, stack, silent_runtime, run.mode)
    scratch_run = replace(run, log=scratch_log, parent=None, stream_writer=_discard, filter_message=admit.message)

    async def filter_each() -> list[BaseMessage]:
        return [await admit.message(message) for message in messages]

    try:
        with entered(Scope(scratch_run, TaskPath("trace"))):
            if run.mode.blocking:
                return await filter_each()
            # The filters of an async run may suspend, even if the span is of a sync model call inside a tool.
            return await mode.wait(filter_each())
    except Pause:
        raise RuntimeError("A span cannot wait for an answer.") from None


def _discard(value: Any) -> None:
    pass
