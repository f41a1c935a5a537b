"""One attempt at a tool: log its start, run the function, and log its outcome."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

from toolcall import BaseTool, ToolMessage
from toolcall._internal.mode import ASYNC
from toolcall.messages import ToolCall
from toolcall.tools.base import BadReturnError, OutcomeUnknownError
from toolcall.tools.execution import PreparedCall

from ..errors import ToolTimeoutError
from ..hooks.pauses import Pause, Stop, entered
from ..hooks.scope import RunHandle, Scope
from ..hooks.subruns import Claim, Ending, SubRuns
from ..threads.attempts import Attempt, Attempts
from ..threads.events import CallOutput, Outcome, ToolEnded, ToolStarted
from ..threads.tasks import TaskPath
from .admission import Admission
from .departures import Departure
from .exceptions import class_name
from .fallback_runs import log_cause
from .outputs import FilteredOutput, Output, error_result, require_output, to_logged
from .recovery import Request
from .reporter import Reporter
from .spans import traced_attempt
from .strays import code_is_running
from .subagent_effects import describe_effects, tools_started_by_run


def keeps_own_log(tool: BaseTool) -> bool:
    """Return whether `tool` is an agent, which carries on from its own log when it is run again."""
    return getattr(tool, "keeps_own_log", False)


class Allowed(NamedTuple):
    """An attempt that may be made.

    Attributes:
        request: The attempt as it is to be logged.
        attempts_seen: How many attempts there were when it was allowed.
        follows_failure: The wrappers have seen the attempt before it raise.
        is_gated: A gate has a rule for the tool.
        skippable_logs: As in `SubRuns`.
    """

    request: Request
    attempts_seen: int
    follows_failure: bool
    is_gated: bool
    skippable_logs: dict[tuple[str, str], int]


class AttemptRunner:
    """Makes the attempts at one call. It does not decide whether they may be made: `recovery.decide` does.

    Attributes:
        last_output: What the latest attempt returned, and its logged form.
        bad_return: The tool ran, but its return value was unusable. `CallRunner` raises this outside the wrappers,
            so that a retry cannot repeat the tool.
    """

    def __init__(self, call: ToolCall, path: TaskPath, run: RunHandle, admit: Admission, reporter: Reporter) -> None:
        self._call = call
        self._call_id = path.task
        self._path = path
        self._run = run
        self._log = run.log
        self._admit = admit
        self._reporter = reporter
        self.last_output: FilteredOutput | None = None
        self.bad_return: BadReturnError | None = None
        self._unreported_tools: dict[tuple[TaskPath, str], list[str]] = {}
        self._attempted_tools: set[str] = set()

    async def attempt(self, prepared: PreparedCall, allowed: Allowed) -> Output:
        """Run the tool once."""
        tool = prepared.tool
        request = allowed.request
        shown_args = self._call["args"] if request.args is None else request.args
        self._reporter.tool_started(self._call_id, tool.name, shown_args)
        await self._reporter.drain()

        await self._stop_if_told_to()
        scope = self._scope_for(tool, allowed)
        self._attempted_tools.add(tool.name)
        with self._log.lock:
            if self._is_overtaken(tool, allowed.attempts_seen):
                return error_result(self._call, f"Error: {tool.name} was not run, since another attempt had started.")
            position = self._attempts.started
            self._log.record(ToolStarted(self._call_id, tool.name, request.args, request.digests, request.values))
        await self._log.flush()
        # From here until `ToolEnded` is stored, a crash or a cancellation leaves the call in doubt.
        try:
            # Again, so that no tool runs unless its start was stored before a request to cancel was.
            await self._stop_if_told_to()
            with _unknown_outcome_first(), entered(scope), code_is_running(scope):
                work = self._with_subagents(prepared, scope)
                output = await traced_attempt(work, tool.name, self._call_id, shown_args, self._run.mode)
        except BadReturnError as error:
            self.bad_return = error
            output = self._withheld_result(tool)
        except OutcomeUnknownError as error:
            await self._log_end(position, Outcome.UNKNOWN)
            if tool.idempotent:
                raise
            return error_result(self._call, f"Error: {error}")
        except Pause as pause:
            # Otherwise it has no outcome, as after a crash: nobody knows how far it got.
            if _may_start_again(scope, pause, allowed.is_gated):
                await self._log_end(position, Outcome.PAUSED)
            raise
        except Exception as error:
            await self._log_end(position, Outcome.RAISED, error_class=class_name(type(error)))
            if self._reporter.wants("tools"):
                self._reporter.tool_raised(self._call_id, await self._admit.describe_error(error))
            if isinstance(scope.subruns.mismatch, Departure):
                raise scope.subruns.mismatch from None  # Whatever the function has made of it.
            raise

        await self._log_return(position, tool, output)
        return require_output(output, f"The tool {tool.name}")

    def path_in(self, attempt: Attempt | Request) -> TaskPath:
        """Return the path of a tool's unfinished work for this call, under which its sub-agents are logged."""
        rerouted_to = None if attempt.tool_name == self._call["name"] else attempt.tool_name
        returns = self._attempts.returns_before(attempt.tool_name, attempt.args, attempt.digests)
        return self._path.in_tool(returns, rerouted_to)

    def unreported_effects(self) -> str:
        """Return a sentence on the tools that sub-agents have started and that no result speaks for, if any."""
        return describe_effects(chain.from_iterable(self._unreported_tools.values()))

    @property
    def _attempts(self) -> Attempts:
        return self._log.state.progress.attempts_at(self._call_id)

    def _is_overtaken(self, tool: BaseTool, attempts_seen: int) -> bool:
        """Whether a concurrent request of the wrappers has started since, so that the decision is out of date."""
        since = self._attempts.in_order[attempts_seen:]
        return any(attempt.tool_name != tool.name or not tool.idempotent for attempt in since)

    async def _stop_if_told_to(self) -> None:
        if await self._run.look_for_cancellation() or self._run.must_stop:
            raise Pause

    def _scope_for(self, tool: BaseTool, allowed: Allowed) -> Scope:
        return Scope(
            self._run,
            self.path_in(allowed.request),
            tool_name=tool.name,
            is_agent=keeps_own_log(tool),
            retry_is_chosen=self._run.retry_is_chosen and tool.name not in self._attempted_tools,
            follows_failure=allowed.follows_failure,
            subruns=SubRuns(allowed.skippable_logs),
        )

    async def _with_subagents(self, prepared: PreparedCall, scope: Scope) -> Any:
        """Run the function. If it does not return, the sub-agents that it leaves behind start nothing more."""
        subruns = scope.subruns
        try:
            output = await self._within_timeout(prepared)
            if subruns.mismatch is not None:
                raise subruns.mismatch
        except (Exception, Pause) as error:
            if isinstance(error, ToolTimeoutError):
                subruns.is_closed = True
            else:
                await subruns.close(self._run.mode)
            # The function may have failed before it came to an agent that has acted in an earlier attempt.
            for key, names in (tools_started_by_run(self._log, scope.path) | subruns.started_tools()).items():
                self._unreported_tools[scope.path, key] = names
            if isinstance(error, Pause) and subruns.mismatch is not None:
                raise subruns.mismatch from None
            if isinstance(error, Exception):
                log_cause(scope, error)
            if isinstance(error, Exception) and (effects := self.unreported_effects()):
                error.add_note(effects)
            raise
        except BaseException:
            subruns.is_closed = True
            raise

        if subruns.questions:  # The function has caught a pause, as `gather(return_exceptions=True)` does.
            raise Stop(*subruns.questions.values())
        self._note_unreported_subagents(scope, is_error=isinstance(output, ToolMessage) and output.status == "error")
        return output

    def _note_unreported_subagents(self, scope: Scope, is_error: bool) -> None:
        """A result speaks only for the runs that the function has seen finish, and an error for none."""
        only_unfinished = not is_error and not self._run.is_strict
        started = tools_started_by_run(self._log, scope.path, only_unfinished) | scope.subruns.started_tools()
        for key, names in started.items():
            claim = scope.subruns.claims.get(key)
            is_reported = not is_error and claim is not None and self._speaks_for_itself(claim)
            self._unreported_tools[scope.path, key] = [] if is_reported else names

    def _speaks_for_itself(self, claim: Claim) -> bool:
        return claim.has_answered if self._run.is_strict else claim.ending is Ending.FINISHED

    async def _within_timeout(self, prepared: PreparedCall) -> Any:
        mode = self._run.mode
        if prepared.tool.timeout is None:
            return await prepared.run(self._call_id, mode)
        return await mode.wait(_run_with_timeout(prepared, self._call_id))

    async def _log_return(self, position: int, tool: BaseTool, output: Any) -> None:
        """Log that the tool returned, whatever is wrong with what it returned."""
        try:
            logged = await to_logged(output, self._call, self._admit, self._log.state)
            self._record_end(position, Outcome.RETURNED, tool_name=tool.name, output=logged)
            self.last_output = FilteredOutput(output, logged)
        except Exception:
            # A retrying wrapper would take an exception from here, or an error result, for a failure of the tool.
            # The same error is raised again outside the wrappers, when the call's final result is logged.
            withheld = CallOutput({"messages": [self._withheld_result(tool)]})
            self._record_end(position, Outcome.RETURNED, tool_name=tool.name, output=withheld)
        await self._log.flush()

    async def _log_end(self, position: int, outcome: Outcome, **details: Any) -> None:
        self._record_end(position, outcome, **details)
        await self._log.flush()

    def _record_end(self, position: int, outcome: Outcome, **details: Any) -> None:
        with self._log.lock:
            is_latest = position == self._attempts.started - 1
            self._log.record(ToolEnded(self._call_id, outcome, position=None if is_latest else position, **details))

    def _withheld_result(self, tool: BaseTool) -> ToolMessage:
        text = f"{tool.name} ran, but its result could not be kept. Do not repeat it."
        message_id = self._log.state.derive("withheld", self._call_id)
        return ToolMessage(text, tool_call_id=self._call_id, id=message_id)


@contextmanager
def _unknown_outcome_first() -> Iterator[None]:
    """If one task of a group has lost its answer, the whole tool has, whatever the others raised."""
    try:
        yield
    except BaseExceptionGroup as group:
        _, stopping = group.split((Exception, Pause))
        unknown: BaseException | None = group.subgroup(OutcomeUnknownError)
        while isinstance(unknown, BaseExceptionGroup):
            unknown = unknown.exceptions[0]
        if unknown is None or stopping is not None:
            raise
        raise unknown from None


def _may_start_again(tool: Scope, pause: Pause, is_gated: bool) -> bool:
    """Return whether a tool that `pause` has unwound may start again without a person's word."""
    if tool.is_agent:
        return True  # It carries on from its own log.
    if isinstance(pause, Stop):
        return False
    # A tool's author puts `interrupt` before its effects, but may not know where a sub-agent will be made to ask.
    is_paused_by_subagent = bool(tool.subruns.questions)
    return not (is_paused_by_subagent and is_gated and tool.run.is_strict)


async def _run_with_timeout(prepared: PreparedCall, call_id: str) -> Any:
    """`asyncio.wait_for` is not used, because it would wait for a tool that ignores its cancellation."""
    tool = prepared.tool
    task = asyncio.ensure_future(prepared.run(call_id, ASYNC))
    try:
        finished, _ = await asyncio.wait([task], timeout=tool.timeout)
    except asyncio.CancelledError:
        task.cancel()
        await asyncio.wait([task])
        raise
    if not finished:
        task.cancel()
        raise ToolTimeoutError(f"{tool.name} timed out after {tool.timeout:g} seconds.")
    return task.result()
