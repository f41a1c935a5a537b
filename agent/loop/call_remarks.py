"""What the model is told besides a call's result, when the result alone would hide an effect."""

from toolcall import BaseTool, ToolMessage
from toolcall.tools.base import UNKNOWN

from ..hooks.scope import Scope
from ..threads.attempts import Attempt
from .attempt import AttemptRunner
from .call_history import CallHistory
from .outputs import Output, results_for
from .subagent_effects import count_names, describe_effects


class CallRemarks:
    """Writes the remarks on one call's result."""

    def __init__(self, scope: Scope, history: CallHistory, runner: AttemptRunner) -> None:
        self._scope = scope
        self._history = history
        self._runner = runner
        self._idempotent_tools: set[str] = set()
        # The wrappers have been given a result that speaks for the attempts from before they started.
        self._is_accounted_for = False

    def note_answer(self, tool: BaseTool) -> None:
        """Note that a request for `tool` is being answered: by the log, by a person, or by a new attempt."""
        self._is_accounted_for = True
        if tool.idempotent:
            self._idempotent_tools.add(tool.name)

    def on(self, output: Output) -> str:
        """Return what the model must also be told, so that `output` does not read as if nothing had happened."""
        is_error = isinstance(output, ToolMessage) and output.status == "error"
        remarks = [self._on_unfinished_work(is_error)]
        if is_error and self._scope.run.is_strict:
            remarks.append(self._on_successes())
        return "\n".join(filter(None, remarks))

    def _on_successes(self) -> str:
        """An error from a wrapper, or from a later attempt, may be all that is left of an attempt that succeeded."""
        successes = [attempt for attempt in self._history.attempts.returned if self._has_succeeded(attempt)]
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
        inherited = self._history.inherited
        if self._is_accounted_for and self._history.attempts.started == inherited.started:
            return ""  # It is a stored result, or a person's word.
        if remark := describe_effects(self._history.subagent_effects(inherited.last)):
            return remark

        has_started = inherited.may_have_taken_effect or bool(inherited.raised)
        if has_started and is_error and not self._is_accounted_for:
            return f"This call was started once before. {UNKNOWN}"
        return ""
