"""Asking a person about a call that may have taken effect already."""

from toolcall import ToolMessage
from toolcall._internal.json import JSON
from toolcall.messages import ToolCall
from toolcall.tools.base import UNKNOWN

from ..hooks.pauses import find_answer, pause_on, question_ids
from ..hooks.scope import Scope
from ..threads.attempts import Attempt
from ..threads.interrupts import Binding, Interrupt, Review
from . import recovery
from .outputs import error_result

_DECISIONS = ("approve", "respond", "reject")


class Doubt:
    """Carries out what `recovery.decide` has said about a request that is not a replay."""

    def __init__(self, call: ToolCall, scope: Scope) -> None:
        self._call = call
        self._scope = scope
        self._log = scope.run.log

    def settle(
        self, action: recovery.Run | recovery.Ask | recovery.Refuse, tool_name: str, changed_args: JSON | None
    ) -> ToolMessage | None:
        """Return the result that the call gets in place of a new attempt, or `None` if it may have one. May pause."""
        run = self._scope.run
        attempts = self._log.state.progress.attempts_at(self._call["id"])
        if attempts.last is None:
            return None

        # Each attempt has its own question, so one "approve" allows one more attempt, at one tool.
        binding = Binding(digest=self._log.state.derive("rerun", tool_name))
        for interrupt_id in question_ids(run, f"{self._call['id']}/doubt/{attempts.started}"):
            answered = find_answer(run, interrupt_id)
            if answered is None:
                break
            # An answer stands even if, after a deploy or a retry, the question would no longer be asked.
            (answer,) = answered.answer
            if answered.question.binding.get("digest") in (None, binding["digest"]) or answer["type"] != "approve":
                self._scope.answers_used.add(interrupt_id)
                return self._result_of(answer["type"], answer["message"])

        if isinstance(action, recovery.Run):
            return None
        if isinstance(action, recovery.Refuse) or not self._log.is_stored:
            return error_result(self._call, f"Error: {action.attempt.tool_name} gave no result. {UNKNOWN}")
        value = self._question(action.attempt, tool_name, changed_args)
        review = Review(tool_call_id=self._call["id"], name=value["name"], allowed_decisions=list(_DECISIONS))
        raise pause_on(self._scope, Interrupt(value, interrupt_id, (review,), binding))

    def _question(self, attempt: Attempt, tool_name: str, changed_args: JSON | None) -> JSON:
        doubted = self._described(attempt.tool_name, attempt.args)
        value = {"type": "tool_in_doubt", "tool_call_id": self._call["id"], **doubted}
        requested = self._described(tool_name, changed_args)
        if requested != doubted:
            value["would_run"] = requested
        return value

    def _described(self, tool_name: str, changed_args: JSON | None) -> JSON:
        return {"name": tool_name, "args": self._call["args"] if changed_args is None else changed_args}

    def _result_of(self, kind: str, message: str | None) -> ToolMessage | None:
        if kind == "approve":
            return None
        if kind == "respond":
            return ToolMessage(message or "", tool_call_id=self._call["id"], name=self._call["name"])
        text = f"It was interrupted, and a reviewer chose not to run it again. {UNKNOWN} {message or ''}"
        return error_result(self._call, text.strip())
