"""A call's earlier attempts, and which of them its wrappers have been told of since they started."""

from toolcall import BaseTool

from ..hooks.scope import Scope
from ..threads.attempts import Attempt, Attempts
from . import recovery
from .attempt import AttemptRunner, keeps_own_log
from .direct_calls import has_value
from .doubt import Doubt
from .exceptions import stand_in_for
from .outputs import Output, from_logged
from .subagent_effects import has_effects_before_edit, has_effects_elsewhere, tools_started_in


class CallHistory:
    """Gathers what `recovery.decide` needs to know of one call.

    Attributes:
        inherited: The attempts that were in the log when the wrappers started.
    """

    def __init__(self, scope: Scope, runner: AttemptRunner, doubt: Doubt, confirms_retries: bool) -> None:
        self._scope = scope
        self._run = scope.run
        self._runner = runner
        self._doubt = doubt
        self._confirms_retries = confirms_retries
        self._requests: list[recovery.Request] = []
        self._replayed: tuple[Attempt, ...] = ()
        self.inherited = self.attempts

    @property
    def attempts(self) -> Attempts:
        """All the attempts so far."""
        return self._run.log.state.progress.attempts_at(self._scope.path.task)

    def decide(self, tool: BaseTool, request: recovery.Request, wants_value: bool) -> recovery.Action:
        """Note the wrappers' request for an attempt, and return what `recovery.decide` says about it."""
        self._requests.append(request)
        unreplayed = [each for each in self.inherited.in_order if each not in self._replayed]
        history = recovery.History(
            inherited=self.inherited,
            current=self.attempts,
            replayed=self._replayed,
            abandons_subagents=self._abandons_subagents(tool),
            request_count=sum(map(request.is_like, self._requests)),
            approved=self._doubt.approved(self.attempts),
            overruled=self._doubt.overruled(self.attempts),
            loses_logs=self._loses_logs(tool, request),
            unusable=tuple(each for each in unreplayed if not self._can_replay(each, wants_value)),
        )
        policy = recovery.Policy(
            idempotent=tool.idempotent,
            keeps_own_log=keeps_own_log(tool),
            confirm_retries=self._confirms_retries or not self._run.retry_is_chosen,
            is_strict=self._run.is_strict,
        )
        return recovery.decide(request, history, policy)

    def replay(self, attempt: Attempt) -> Output:
        """Return or raise as `attempt` did."""
        self._replayed += (attempt,)
        if attempt.output is not None:
            return from_logged(attempt.output)
        error = stand_in_for(attempt.error_class or "", attempt.tool_name)
        assert error is not None  # Otherwise the attempt is unusable, and is not replayed.
        raise error

    def has_seen_fail(self, tool: BaseTool) -> bool:
        """Return whether the tool's latest attempt raised, and the wrappers have had that exception."""
        latest = self.attempts.last_of(tool.name)
        is_unseen = latest in self.inherited.in_order and latest not in self._replayed
        return latest in self.attempts.raised and not is_unseen

    def _loses_logs(self, tool: BaseTool, request: recovery.Request) -> bool:
        if not tool.idempotent or not self._run.is_strict:
            return False  # Nothing depends on it, and it takes a search.
        return has_effects_elsewhere(self._run.log, self._runner.path_in(request), len(self.attempts.returned))

    def _can_replay(self, attempt: Attempt, wants_value: bool) -> bool:
        if attempt.output is not None:
            return not wants_value or has_value(from_logged(attempt.output))
        return attempt.error_class is not None and stand_in_for(attempt.error_class, attempt.tool_name) is not None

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
        return any(self.subagent_effects(attempt) for attempt in left_behind if attempt not in self._replayed)

    def subagent_effects(self, attempt: Attempt | None) -> list[str]:
        """Return the tools that sub-agents have started in an attempt, if it was cut short and not taken up again."""
        if attempt is None or attempt in self.attempts.returned:
            return []
        if attempt is not self.attempts.last_of(attempt.tool_name):
            return []
        return tools_started_in(self._run.log, self._runner.path_in(attempt))
