"""The spans of a run and of its tool calls. What they and the spans inside them hold goes through the run's filters."""

import copy
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from toolcall import ToolMessage
from toolcall._internal.concurrency import wait
from toolcall._internal.mode import Mode
from toolcall.tracing.operations import Operation, provider_name, replies, tool_span
from toolcall.tracing.spans import Destination, destination

from ..hooks.pauses import Pause, Scope, entered
from ..hooks.requests import Command
from ..threads.journal import Journal
from .admission import Admission

if TYPE_CHECKING:
    from .run import Run


def traced_run(run: "Run", input: Any) -> AbstractAsyncContextManager[None]:
    """A span around `run`, if tracing is on."""
    return nullcontext() if (to := destination()) is None else _run_span(to, run, input)


@asynccontextmanager
async def _run_span(to: Destination, run: "Run", input: Any) -> AsyncIterator[None]:
    thread_id = (run.runtime.config.get("configurable") or {}).get("thread_id")
    attributes = {
        "gen_ai.provider.name": provider_name(run.agent.model),
        "gen_ai.agent.name": run.agent.name,
        "gen_ai.conversation.id": None if thread_id is None else str(thread_id),
    }
    own = [partial(_filtered, run)] if run.agent.stack.hooks["filter_message"] else []
    span = Operation(to, "invoke_agent", run.agent.name, attributes, Mode.of(bool(run.blocking)), *own)
    if isinstance(input, Mapping) and input.get("messages"):
        span.keep("gen_ai.input.messages", input["messages"])
    async with _pausable(span):
        yield
        if run.journal.pending or run.journal.next is not None:
            span.attributes["toolcall.outcome"] = "paused"
        elif reply := run.journal.last_reply():
            span.keep("gen_ai.output.messages", [reply], replies)


async def traced_attempt(attempt: Awaitable[Any], run: "Run", name: str, call_id: str, args: Any) -> Any:
    """What `attempt` gives, in a span if tracing is on."""
    if (to := destination()) is None:
        return await attempt
    async with _pausable(span := tool_span(to, name, call_id, args, Mode.of(bool(run.blocking)))):
        output = await attempt
        if not isinstance(output, Command):
            span.keep_result([output])
        elif isinstance(output.update, Mapping) and isinstance(messages := output.update.get("messages"), list):
            span.keep_result(m for m in messages if isinstance(m, ToolMessage) and m.tool_call_id == call_id)
    return output


@asynccontextmanager
async def _pausable(span: Operation) -> AsyncIterator[None]:
    async with span.running():
        try:
            yield
        except Pause:
            span.attributes["toolcall.outcome"] = "paused"
            raise


class _ScratchJournal:
    """A journal whose notes are a copy, so that filtering for a span leaves no mark on the run."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        with journal.lock:
            self.notes = copy.deepcopy(journal.notes)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._journal, name)

    def record(self, kind: str, /, *, owner: str, scope: str, key: str, value: Any) -> None:
        """Keep a note, which is all that a filter can log."""
        self.notes[scope].setdefault(owner, {})[key] = value


async def _filtered(run: "Run", messages: list[Any], blocking: bool) -> list[Any]:
    aside: Any = copy.copy(run)
    aside.journal, aside.runtime = _ScratchJournal(run.journal), replace(run.runtime, stream_writer=lambda _: None)

    async def each() -> list[Any]:
        return [await Admission(aside).message(message) for message in messages]

    try:
        with entered(Scope(aside, "trace")):
            # A sync tool's model call cannot suspend, though the filters of an async run may.
            return await wait(each(), blocking and not run.blocking)
    except Pause:
        raise RuntimeError("A span cannot wait for an answer.") from None
