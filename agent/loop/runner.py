"""Starting a run: finding its log, building its runtime, and reporting how it ended."""

from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

from toolcall._internal.config import warn_of_unknown_keys
from toolcall._internal.json import JSON, omit
from toolcall._internal.mode import Mode
from toolcall._internal.runnable import Config
from toolcall._internal.thread_pool import reusing_threads

from ..hooks.channel import Channel
from ..hooks.pauses import Pause, Stop, entered
from ..hooks.placeholders import reveal
from ..hooks.requests import Command
from ..hooks.runtime import Runtime
from ..hooks.scope import Scope, current_scope
from ..threads.access import Threads
from ..threads.events import Resumed, StateEdited
from ..threads.history import snapshot
from ..threads.log import ThreadLog
from .context import as_context, explain_wrong_context
from .definition import Definition
from .deliveries import Delivery, delivery_of, in_order_of_callers_runs, note_thread_is_reached
from .inheritance import gates_of_caller, keep_borrowed_gates, under_caller, with_inherited_middleware
from .nesting import identify, nested_log
from .requests import Request, request_id_in, result_of_turn
from .run import Run
from .spans import traced_run
from .state_edits import accounting_for_started_calls
from .strays import check_not_stray, stray_guards
from .subagent_stream import channel_for_subagent


class Runner:
    """Starts the runs of one agent."""

    def __init__(self, agent: Definition, threads: Threads) -> None:
        self.agent = agent
        self.threads = threads

    async def run(
        self, input: Any, config: Config, context: Any, channel: Channel, mode: Mode, as_tool: bool = False
    ) -> JSON:
        """Run until the end or a pause, and return the public state. `as_tool` leaves the checkpointer unused."""
        self._check_input(input)
        if not as_tool:  # That config is the calling agent's, which has checked it.
            warn_of_unknown_keys(config)
        uses_checkpointer = self.agent.checkpointer is not None and not as_tool
        outer = None if uses_checkpointer else _enclosing_tool()
        request_id = request_id_in(config, uses_checkpointer)

        if outer is not None:
            return await self._run_nested(input, config, context, channel, mode, outer)

        async with AsyncExitStack() as cleanup:
            delivery = None
            request = None
            if isinstance(input, Mapping) and not uses_checkpointer:
                check_not_stray(self.agent, (config or {}).get("run_key") is not None)
                log = self.threads.unstored_log()
            else:
                _, thread_id = self.threads.locate(config)
                # First, since code may also fall back because the thread is busy or its database is down.
                cleanup.enter_context(in_order_of_callers_runs(self.agent, thread_id, channel))
                log = await cleanup.enter_async_context(self.threads.held(config, mode, request_id))
                note_thread_is_reached(self.agent, thread_id)
                if request_id is not None:
                    request = Request(request_id, input, log.state)
                    input = request.input
                    if request.past_turn is not None:
                        result = await result_of_turn(self.threads, thread_id, request.past_turn, mode)
                        channel.send("values", result)
                        return result
                delivery = delivery_of(input, self.agent, thread_id, log)
            run = self._new_run(log, config, context, channel, mode)
            # An answer, an update or a new message says nothing about a call that has raised.
            run.handle.retry_is_chosen = input is None and not (config or {}).get("confirm_retries")
            if delivery is not None and not await delivery.begin():
                # The code that sent this input has started again, so the run carries on.
                run.handle.retry_is_chosen = delivery.sender.retry_is_chosen
                input = None
                delivery = None
            if request is not None and request.is_redelivered:
                run.handle.retry_is_chosen = False
                input = None
            if log.is_stored:
                keep_borrowed_gates(run.handle, is_new_input=isinstance(input, Mapping))
            async with traced_run(self.agent, run.handle, run.runtime, input):
                await self._drive(run, input, delivery, request)

        if pending := tuple(log.state.progress.pending.values()):
            # Sent once the thread is unlocked, since the reader may answer at once.
            channel.send("updates", {"__interrupt__": pending})
            channel.send("values", run.result())
        return run.result()

    async def _run_nested(
        self, input: Any, config: Config, context: Any, channel: Channel, mode: Mode, outer: Scope
    ) -> JSON:
        """Run as a part of the run whose tool is `outer`."""
        if not channel.modes:
            channel = channel_for_subagent(outer, mode)
        run_id = identify(self.agent, outer, input, (config or {}).get("run_key"), context)

        with nested_log(self.threads, outer, run_id, mode) as claim:
            log = claim.log
            claim.channel = channel
            run = self._new_run(log, config, context, channel, mode, outer)
            run.handle.retry_is_chosen = outer.retry_is_chosen and not claim.is_reopened
            async with traced_run(run.agent, run.handle, run.runtime, input):
                if log.state.step_count:
                    _pass_on_answers(outer, log)
                    input = None  # The tool has started again, so this run carries on.
                try:
                    await self._drive(run, input)
                finally:
                    await channel.flush()

                pending = list(log.state.progress.pending.values())
                if pending or (run.handle.must_stop and log.state.next_step is not None):
                    questions = await outer.subruns.pause_together(claim, pending, mode)
                    raise Pause(*questions) if pending else Stop(*questions)
        if outer.is_agent:
            return run.result()
        # The tool's own code reads this result, and a tool has real values.
        return reveal(outer.run, run.result())

    async def update_state(self, config: Config, values: Mapping[str, Any], mode: Mode) -> JSON:
        """Apply an update to a stored thread, and return the config of the result."""
        _, thread_id = self.threads.locate(config)
        async with self.threads.held(config, mode) as log:
            run = self._new_run(log, config, None, Channel(), mode)
            with entered(run.scope("edit")):
                update = await run.admit.update(values)
                await log.save(StateEdited(accounting_for_started_calls(run.handle, update)))
            return snapshot(log.state, thread_id).config

    async def filter_error_text(self, text: str, config: Config, context: Any, mode: Mode) -> str:
        """Return the text of an error after the filters. They get a run of their own, as the failed one has ended."""
        run = self._new_run(self.threads.unstored_log(), config, context, Channel(), mode)
        with entered(run.scope("error")):
            return await run.admit.error_text(text)

    def _check_input(self, input: Any) -> None:
        if isinstance(input, Mapping):
            is_usable = not input or any(key in self.agent.schema.hints for key in input)
        else:
            is_usable = isinstance(input, Command | None)
        if not is_usable:
            raise TypeError(f'An agent takes a dict, as in {{"messages": "Hello"}}; not {input!r:.80}.')

    def _new_run(
        self, log: ThreadLog, config: Config, context: Any, channel: Channel, mode: Mode, outer: Scope | None = None
    ) -> Run:
        agent = self.agent
        store = agent.store
        borrowed_gates = []
        if outer is None:
            borrowed_gates = gates_of_caller(agent)
            gates = [gate.middleware for gate in borrowed_gates]
            agent = under_caller(agent, [*gates, *stray_guards(agent)])
        else:
            agent = with_inherited_middleware(agent, outer.run)
            if context is None and agent.context_schema in (None, outer.run.context_schema):
                context = outer.run.context
            if store is None:
                store = outer.run.store
        runtime = Runtime(
            context=as_context(context, agent.context_schema),
            config=_config_for_hooks(config),
            store=store,
            stream_writer=partial(channel.send, "custom"),
            tools=tuple(agent.tools_by_name.values()),
        )
        run = Run(agent, log, runtime, channel, mode, outer)
        run.handle.borrowed_gates = borrowed_gates
        return run

    async def _drive(
        self, run: Run, input: Any, delivery: Delivery | None = None, request: Request | None = None
    ) -> None:
        try:
            with reusing_threads():
                await run.begin(input, request.event if request else None)
                if delivery is not None:
                    await delivery.confirm()
                if request is not None and request.is_redelivered and run.waits_at_breakpoint():
                    return
                await run.proceed()
        except BaseException as error:
            explain_wrong_context(error, self.agent.context_schema, run.runtime.context)
            with suppress(Exception):
                error.agent_state = run.result()  # type: ignore[attr-defined]
            raise


def _enclosing_tool() -> Scope | None:
    """Return the tool that is running now. A task that a tool left running still sees its scope, but is not in it."""
    scope = current_scope.get()
    if scope is None or not scope.path.is_in_tool or scope.has_returned:
        return None
    return scope


def _pass_on_answers(outer: Scope, log: ThreadLog) -> None:
    """A sub-agent's questions are asked as the outer run's, so their answers are in the outer log."""
    outer_answers = outer.run.log.state.progress.answers
    answers = {}
    for interrupt_id in log.state.progress.pending:
        if interrupt_id in outer_answers:
            answers[interrupt_id] = outer_answers[interrupt_id]
    log.record(Resumed(answers))


def _config_for_hooks(config: Config) -> JSON:
    """Leave out what names just this run, since hooks and tools pass the config on to others."""
    shared = omit(dict(config or ()), "run_key", "request_id")
    shared["configurable"] = omit(dict(shared.get("configurable") or ()), "checkpoint_id")
    return shared
