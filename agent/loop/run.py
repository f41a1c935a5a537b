"""The loop: take an input, then run steps until the end or a pause."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from toolcall._internal.concurrency import running_loop
from toolcall._internal.json import JSON
from toolcall._internal.mode import Mode
from toolcall._internal.thread_pool import reusing_threads
from toolcall.errors import StructuredOutputValidationError
from toolcall.messages.types import all_calls
from toolcall.tools.supervision import supervising

from ..errors import GraphRecursionError, InvalidToolCallsError, RunCancelledError
from ..hooks.channel import Channel
from ..hooks.pauses import Pause, entered
from ..hooks.requests import Command
from ..hooks.runtime import Runtime
from ..hooks.scope import RunHandle, Scope, current_scope
from ..threads.events import CallFinished, RequestTaken, Routed, StateEdited, StoppedAtBreakpoint
from ..threads.log import ThreadLog
from ..threads.steps import MODEL, TOOLS, Phase, Step
from ..threads.tasks import TaskPath
from .admission import Admission
from .answers import Answers
from .arrival import Arrival
from .cancelling import record_cancellation
from .context import explain_wrong_context
from .definition import Definition
from .direct_calls import NoGatedCalls
from .empty_reply import withdraw_empty_reply
from .hook_step import HookSteps
from .inputs import record_command, record_input
from .model_step import ModelStep
from .offered import OfferedTools
from .pausing import PauseLog, is_at_breakpoint
from .reporter import Reporter
from .results import public_result
from .step_result import StepResult
from .strays import code_is_running
from .tools_step import ToolsStep
from .usage import report_usage

DEFAULT_RECURSION_LIMIT = 200
# These hooks may be guards, so a cancelled run does not return a reply without their word.
_GUARDING_PHASES = (Phase.AFTER_MODEL, Phase.AFTER_AGENT)


class Run:
    """One call of an agent. All that it learns is in `log`, so another process can carry on from any point.

    Args:
        parent: For a sub-agent, the tool that runs it.
    """

    def __init__(
        self,
        agent: Definition,
        log: ThreadLog,
        runtime: Runtime[Any],
        channel: Channel,
        mode: Mode,
        parent: Scope | None = None,
    ) -> None:
        self.agent = agent
        self._stack = agent.stack
        self._state = log.state
        self._reporter = Reporter(channel, agent, log, runtime.config)
        self.log = log
        self.runtime = runtime
        self.admit = Admission(log.state, agent.stack, runtime, mode)
        self.handle = RunHandle(
            log=log,
            mode=mode,
            callers_loop=running_loop(),
            called_from=_enclosing_tools(),
            parent=parent,
            agent_name=agent.name or (parent.tool_name if parent else ""),
            middleware=agent.stack.middleware,
            is_strict=agent.strict_approval or (parent is not None and parent.run.is_strict),
            context=runtime.context,
            context_schema=agent.context_schema,
            store=runtime.store,
            channel=channel,
            stream_writer=runtime.stream_writer,
            filter_message=self.admit.message,
            has_filters_of_its_own=any(not hook.owner.covers_subagents for hook in agent.stack.filters),
            report_usage=partial(report_usage, agent.stack.usage_hooks, runtime, parent),
            shorteners=[hook.call for hook in agent.stack.shorteners],
        )
        self._pauses = PauseLog(log, self.admit, mode)
        self._answers = Answers(self.handle, agent.tools_by_name, agent.stack.gates)
        self._offered = OfferedTools(agent, log, runtime, mode)
        self._hook_steps = HookSteps(agent.stack, log, runtime, self.admit, self._reporter, mode)

    def scope(self, task: str) -> Scope:
        """Return a new scope for users' code that this run calls."""
        return Scope(self.handle, TaskPath(task))

    async def drive(self, arrival: Arrival) -> None:
        """Take an input, and run steps until the end, a pause or a cancellation."""
        try:
            with reusing_threads():
                await self._begin(arrival.input, arrival.request)
                if arrival.delivery is not None:
                    await arrival.delivery.confirm()
                if arrival.passes_breakpoint or not is_at_breakpoint(self._state, self.agent.interrupt_after):
                    await self._proceed()
                for finished in await self.end_if_cancelled():
                    self._reporter.call_finished(finished)
                if self.was_stopped_by_cancellation and self.handle.is_called_by_users_code:
                    # An ordinary exception, so that the code neither takes half an answer nor skips its clean-up.
                    raise RunCancelledError("The run was cancelled before this work could finish.")
        except BaseException as error:
            explain_wrong_context(error, self.agent.context_schema, self.runtime.context)
            with suppress(Exception):
                error.agent_state = self.result()  # type: ignore[attr-defined]
            raise

    async def is_to_be_cancelled(self) -> bool:
        """Return whether this run's turn is unfinished, and someone has asked to cancel it."""
        owns_turn = self.log.is_stored and self.handle.parent is None
        return owns_turn and self._state.next_step is not None and await self.handle.look_for_cancellation()

    @property
    def was_stopped_by_cancellation(self) -> bool:
        """Whether a run that is part of another's turn has stopped short, with nothing to ask."""
        is_unfinished = self._state.next_step is not None and not self._state.progress.pending
        return is_unfinished and self.handle.is_being_cancelled

    async def end_if_cancelled(self) -> list[CallFinished]:
        """End the turn if someone has asked for that, and return the results that its open calls were given."""
        if not await self.is_to_be_cancelled():
            return []
        with entered(self.scope("cancel")):
            return await record_cancellation(self.log, self.admit)

    async def _begin(self, input: Any, request: RequestTaken | None) -> None:
        """Take new input, an answer to a pause, or `None` to carry on. `request` is stored in the same write."""
        with entered(self.scope("input")):
            if isinstance(input, Command):
                await record_command(self.handle, self.admit, input, self._answers)
            elif input is not None:
                await record_input(self.log, self.admit, input, self._stack.first(Phase.BEFORE_AGENT))
            elif not self._state.step_count:
                raise ValueError('There is no run to continue on this thread. Start one with {"messages": ...}.')
        if request is not None:
            self.log.record(request)
        await self.log.flush()
        self._reporter.values(self.log)

    async def _proceed(self) -> None:
        """Run steps until there are none, or something pauses."""
        budget = _StepBudget(self.runtime.config.get("recursion_limit"), len(self._stack.state_hooks))
        while step := self._next_step():
            name = str(step)
            if self._state.progress.is_waiting(name) or self.handle.must_stop:
                return
            await self._reporter.drain()
            if await self._stops_for_cancellation(step):
                return
            if name in self.agent.interrupt_before and not self._state.progress.stopped_at_breakpoint:
                await self.log.save(StoppedAtBreakpoint())
                return

            budget.spend(step)
            try:
                with entered(self.scope(name)), self._guarding_gated_tools(step):
                    await self._run_step(step)
            except Pause as pause:
                with entered(self.scope(name)):
                    await self._pauses.save(name, pause)
                return
            except RunCancelledError:
                if step.phase in _GUARDING_PHASES or not self.handle.is_being_cancelled:
                    raise
                return
            if name in self.agent.interrupt_after:
                return

    async def _stops_for_cancellation(self, step: Step) -> bool:
        if step.phase in _GUARDING_PHASES:
            return False
        # That code may be half-way through an effect, so it gets its answer if no tool is needed for it.
        if self.handle.is_called_by_users_code:
            return False
        return await self.handle.look_for_cancellation()

    def result(self) -> JSON:
        """Return the public state, with any pending questions or the mark of a cancellation."""
        with self.log.lock:
            return public_result(self._state)

    @contextmanager
    def _guarding_gated_tools(self, step: Step) -> Iterator[None]:
        """Keep a strict run's hooks from reaching a gated tool by themselves, or through an agent."""
        with ExitStack() as guards:
            if self.handle.is_strict and self._stack.gates:
                if self._has_hooks(step):
                    guards.enter_context(code_is_running(self.scope(str(step))))
                if step != TOOLS:
                    guards.enter_context(supervising(NoGatedCalls(self._stack.is_gated, self._has_hooks(step))))
            yield

    def _has_hooks(self, step: Step) -> bool:
        """Return whether a step runs middleware that could start work on another thread."""
        if step == MODEL:
            return bool(self._stack.model_wrappers)
        if step == TOOLS:
            return self._stack.has_tool_wrappers
        return True

    def _next_step(self) -> Step | None:
        step = self._state.next_step
        if step is not None and step.owner is not None and step not in self._stack.state_hooks:
            return self._stack.first(step.phase)  # The thread stopped in middleware that has since been removed.
        return step

    async def _run_step(self, step: Step) -> None:
        match step.phase:
            case Phase.MODEL:
                await self._call_model()
            case Phase.TOOLS:
                await self._run_tools()
            case _:
                await self._commit(await self._hook_steps.run(step))

    async def _call_model(self) -> None:
        step = ModelStep(self.agent, self.handle, self.runtime, self.admit, self._reporter, self._offered)
        try:
            await self._commit(await step.run())
        except BaseException:
            step.stream.void_all()
            raise

    async def _run_tools(self) -> None:
        tools = await self._offered.for_calls(self._state.open_calls())
        step = ToolsStep(self._stack, tools, self.handle, self.runtime, self.admit, self._reporter, self._pauses)
        await self._commit(await step.run())

    async def _commit(self, result: StepResult) -> None:
        """End a step: store its updates and what comes next, and only then stream them."""
        event = result.event
        empty_reply = None
        with self.log.lock:
            self.log.record(event)
            for update in result.later_updates:
                self.log.record(StateEdited(update))
            if event.next == TOOLS and not result.jumped:
                empty_reply = withdraw_empty_reply(self.log)
                chosen = self._stack.first(Phase.BEFORE_MODEL) if empty_reply else self._route_after_reply()
                if chosen != TOOLS:
                    self.log.record(Routed(chosen))
            elif event.next == TOOLS and not self._state.open_calls():
                self.log.record(Routed(self._route_after_idle_jump(event.step)))
        await self.log.flush()

        self._report(result)
        if empty_reply is not None:
            raise empty_reply
        if result.invalid_reply is not None:
            self._check_invalid_replies(result.invalid_reply)

    def _route_after_reply(self) -> Step | None:
        """Return where the run goes once the `after_model` hooks have seen a reply."""
        if self._state.open_calls():
            return TOOLS
        if self._model_has_more_to_do():
            return self._stack.first(Phase.BEFORE_MODEL)
        return self._stack.first(Phase.AFTER_AGENT)

    def _route_after_idle_jump(self, origin: Step) -> Step | None:
        """Return where a jump to the tools leads if there is no call to run. It must not come round again unchanged."""
        if origin.phase is Phase.BEFORE_MODEL:
            return self._stack.following(origin)
        messages = self._state.values["messages"]
        ends_with_reply = bool(messages) and messages[-1] is self._state.last_reply()
        if origin.phase is Phase.BEFORE_AGENT or not ends_with_reply:
            return self._stack.first(Phase.BEFORE_MODEL)
        if origin.phase is Phase.AFTER_AGENT:
            return self._stack.following(origin)
        return self._route_after_reply()

    def _model_has_more_to_do(self) -> bool:
        reply = self._state.last_reply()
        if reply is None or "structured_response" in self._state.values:
            return False
        has_results_to_read = bool(all_calls(reply))
        provider_paused_the_turn = bool(reply.response_metadata.get("paused"))
        was_corrected = self._state.invalid_reply_count > 0 and reply is not self._state.values["messages"][-1]
        return has_results_to_read or provider_paused_the_turn or was_corrected

    def _report(self, result: StepResult) -> None:
        step = result.event.step
        if result.stream_messages is not None and self._reporter.wants("messages"):
            result.stream_messages()
        if step != TOOLS:  # That step has sent each call's update as it finished.
            self._reporter.update(step, result.event.update)
        for update in result.later_updates:
            self._reporter.update(step, update)
        if step in (MODEL, TOOLS) or result.event.update:
            self._reporter.values(self.log)

    def _check_invalid_replies(self, error: Exception) -> None:
        count = self._state.invalid_reply_count
        if count < self.agent.max_invalid_replies:
            return
        if isinstance(error, StructuredOutputValidationError):
            raise error
        cause = None if isinstance(error, InvalidToolCallsError) else error
        raise InvalidToolCallsError(f"{count} replies in a row had no tool call that could run. {error}") from cause


class _StepBudget:
    """Counts model and tools steps against `recursion_limit`, and also stops hooks that only jump to each other."""

    def __init__(self, limit: int | None, hook_count: int) -> None:
        self._limit = DEFAULT_RECURSION_LIMIT if limit is None else limit
        self._hook_limit = self._limit * hook_count
        self._steps = 0
        self._hooks_in_a_row = 0

    def spend(self, step: Step) -> None:
        if step.owner is None:
            self._steps += 1
            self._hooks_in_a_row = 0
        else:
            self._hooks_in_a_row += 1
        if self._steps > self._limit or self._hooks_in_a_row > self._hook_limit:
            raise GraphRecursionError(
                f"The run has not finished after {self._limit} steps. If it needs more, "
                'raise the limit: config={"recursion_limit": ...}.'
            )


def _enclosing_tools() -> str:
    outer = current_scope.get()
    if outer is None or not outer.path.is_in_tool:
        return ""
    return f"{outer.run.called_from}/{outer.path}"
