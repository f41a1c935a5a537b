"""A call's earlier attempts, and which of them its wrappers have been told of since they started."""

from toolcall import BaseTool, ToolMessage
from toolcall.tools.base import UNKNOWN

from ..hooks.scope import Scope
from ..threads.attempts import Attempt, Attempts
from ..threads.events import Outcome
from . import recovery
from .attempt import AttemptRunner, keeps_own_log
from .doubt import Doubt
from .exceptions import stand_in_for
from .outputs import Output, from_logged, results_for
from .subagent_effects import (
    count_names,
    describe_effects,
    has_effects_before_edit,
    has_effects_elsewhere,
    tools_started_in,
)


class CallHistory:
    """Gathers what `recovery.decide` needs to know of one call.

    Attributes:
        inherited: The attempts that were in the log when the wrappers started.
        is_accounted_for: The wrappers have been given a result that speaks for those.
    """

    def __init__(self, scope: Scope, runner: AttemptRunner, doubt: Doubt, confirms_retries: bool) -> None:
        self._scope = scope
        self._run = scope.run
        self._runner = runner
        self._doubt = doubt
        self._confirms_retries = confirms_retries
        self._requests: list[recovery.Request] = []
        self._idempotent_tools: set[str] = set()
        self._replayed: tuple[Attempt, ...] = ()
        self.inherited = self.attempts
        self.is_accounted_for = False

    @property
    def attempts(self) -> Attempts:
        """All the attempts so far."""
        return self._run.log.state.progress.attempts_at(self._scope.path.task)

    def decide(self, tool: BaseTool, request: recovery.Request, is_stable: bool) -> recovery.Action:
        """Note the wrappers' request for an attempt, and return what to do about it."""
        self._requests.append(request)
        if tool.idempotent:
            self._idempotent_tools.add(tool.name)
        history = recovery.History(
            inherited=self.inherited,
            current=self.attempts,
            replayed=self._replayed,
            abandons_subagents=self._abandons_subagents(tool),
            request_count=sum(map(request.is_like, self._requests)),
            approved=self._doubt.approved(self.attempts),
        )
        policy = recovery.Policy(
            idempotent=self.is_harmless_to_repeat(tool, request, is_stable),
            keeps_own_log=keeps_own_log(tool),
            confirm_retries=self._confirms_retries or not self._run.retry_is_chosen,
            is_strict=self._run.is_strict,
        )
        action = recovery.decide(request, history, policy)
        if not isinstance(action, recovery.Run) or not tool.idempotent:
            return action

        # A wrapper retries an idempotent tool freely, and cannot know that this attempt would be another call.
        previous = self._previous_of(request)
        if previous is None or previous.outcome is not Outcome.RAISED:
            return action
        return action if self._has_same_values(request, is_stable) else recovery.Ask(previous)

    def replay(self, attempt: Attempt) -> Output | None:
        """Return or raise as `attempt` did. Returns `None` if the class that it raised no longer exists."""
        self.is_accounted_for = True
        self._replayed += (attempt,)
        if attempt.output is not None:
            return from_logged(attempt.output)
        error = stand_in_for(attempt.error_class or "", attempt.tool_name)
        if error is not None:
            raise error
        return None

    def has_seen_fail(self, tool: BaseTool) -> bool:
        """Return whether the tool's latest attempt raised, and the wrappers have had that exception."""
        latest = self.attempts.last_of(tool.name)
        is_unseen = latest in self.inherited.in_order and latest not in self._replayed
        return latest in self.attempts.raised and not is_unseen

    def remark_on(self, output: Output) -> str:
        """Return what the model must also be told, so that `output` does not read as if nothing had happened."""
        is_error = isinstance(output, ToolMessage) and output.status == "error"
        remarks = [self._on_unfinished_work(is_error)]
        if is_error and self._run.is_strict:
            remarks.append(self._on_successes())
        return "\n".join(filter(None, remarks))

    def _on_successes(self) -> str:
        """An error from a wrapper, or from a later attempt, may be all that is left of an attempt that succeeded."""
        successes = [attempt for attempt in self.attempts.returned if self._has_succeeded(attempt)]
        names = [attempt.tool_name for attempt in successes if attempt.tool_name not in self._idempotent_tools]
        if not names:
            return ""
        return f"Before this error, these ran: {count_names(names)}. That may have taken effect. Check before a repeat."

    def _has_succeeded(self, attempt: Attempt) -> bool:
        results = results_for(self._scope.path.task, attempt.output.update) if attempt.output else []
        return all(result.status != "error" for result in results)

    def _on_unfinished_work(self, is_error: bool) -> str:
        if remark := self._runner.unreported_effects():
            return remark
        if self.is_accounted_for and self.attempts.started == self.inherited.started:
            return ""  # It is a stored result, or a person's word.
        if remark := describe_effects(self._subagent_effects(self.inherited.last)):
            return remark

        has_started = self.inherited.may_have_taken_effect or bool(self.inherited.raised)
        if has_started and is_error and not self.is_accounted_for:
            return f"This call was started once before. {UNKNOWN}"
        return ""

    def is_harmless_to_repeat(self, tool: BaseTool, request: recovery.Request, is_stable: bool) -> bool:
        """Return whether the tool is idempotent. One that runs agents is so only while they can find their logs.

        Args:
            is_stable: Another attempt would get the same values. A new reference could make it a new payment.
        """
        if not tool.idempotent or not self._run.is_strict:
            return tool.idempotent
        path = self._runner.path_in(request)
        loses_logs = has_effects_elsewhere(self._run.log, path, len(self.attempts.returned))
        return self._has_same_values(request, is_stable) and not loses_logs

    def _has_same_values(self, request: recovery.Request, is_stable: bool) -> bool:
        if not self._run.is_strict:
            return True
        unreplayed = [each for each in self.inherited.in_order if each not in self._replayed]
        unknown = [each for each in self.attempts.in_order if each.outcome is Outcome.UNKNOWN]
        of_same_tool = [each for each in [*unreplayed, *unknown] if each.tool_name == request.tool_name]
        # With other arguments, it may still be the same payment under a reference that a wrapper has stamped on it.
        previous = self._previous_of(request) or next(reversed(of_same_tool), None)
        if previous is None or request.values is None:
            return is_stable
        return previous.values == request.values

    def _previous_of(self, request: recovery.Request) -> Attempt | None:
        """Return the latest attempt with these very arguments."""
        return next((each for each in reversed(self.attempts.in_order) if recovery.is_exactly(each, request)), None)

    def _abandons_subagents(self, tool: BaseTool) -> bool:
        last = self.attempts.last
        if last is None:
            return False
        is_inherited = last is self.inherited.last
        if is_inherited and has_effects_before_edit(self._run.log, self._scope.path):
            return True

        in_order = self.attempts.in_order
        previous = self.attempts.last_of(tool.name)
        left_behind = in_order if previous is None else in_order[in_order.index(previous) + 1 :]
        # A wrapper that has just seen a failure may choose a fallback, but a retry must not go back past one.
        goes_back = self._run.is_strict and previous is not None
        if not is_inherited and not goes_back:
            return False
        return any(self._subagent_effects(attempt) for attempt in left_behind if attempt not in self._replayed)

    def _subagent_effects(self, attempt: Attempt | None) -> list[str]:
        """Return the tools that sub-agents have started in an attempt, if it was cut short and not taken up again."""
        if attempt is None or attempt in self.attempts.returned:
            return []
        if attempt is not self.attempts.last_of(attempt.tool_name):
            return []
        return tools_started_in(self._run.log, self._runner.path_in(attempt))
