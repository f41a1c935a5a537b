"""Asking a person about a call that may have taken effect already."""

from toolcall import ToolMessage
from toolcall.messages import ToolCall
from toolcall.tools.base import UNKNOWN

from ..hooks.pauses import find_answer, pause_on, question_ids
from ..hooks.scope import Scope
from ..threads.attempts import Attempt
from ..threads.interrupts import Interrupt, Review
from . import recovery
from .outputs import error_result


class Doubt:
    """Carries out what `recovery.decide` has said about a request that is not a replay."""

    def __init__(self, call: ToolCall, scope: Scope) -> None:
        self._call = call
        self._scope = scope
        self._log = scope.run.log

    def settle(self, decision: recovery.Run | recovery.Ask | recovery.Refuse) -> ToolMessage | None:
        """Return the result that the call gets in place of a new attempt, or `None` if it may have one. May pause."""
        attempts = self._log.state.progress.attempts_at(self._call["id"])
        if attempts.last is None:
            return None
        # Each attempt has its own question, so one "approve" allows one more attempt.
        interrupt_id = next(question_ids(self._scope.run, f"{self._call['id']}/doubt/{attempts.started}"))

        # An answer stands even if, after a deploy or a retry, the question would no longer be asked.
        if answered := find_answer(self._scope.run, interrupt_id):
            self._scope.answers_used.add(interrupt_id)
            (answer,) = answered.answer
            return self._result_of(answer["type"], answer["message"])

        if isinstance(decision, recovery.Run):
            return None
        if isinstance(decision, recovery.Refuse) or not self._log.is_stored:
            return error_result(self._call, f"Error: {decision.attempt.tool_name} gave no result. {UNKNOWN}")
        raise pause_on(self._scope, self._question(decision.attempt, interrupt_id))

    def _question(self, attempt: Attempt, interrupt_id: str) -> Interrupt:
        call_id = self._call["id"]
        value = {
            "type": "tool_in_doubt",
            "tool_call_id": call_id,
            "name": attempt.tool_name,
            "args": self._call["args"] if attempt.args is None else attempt.args,
        }
        allowed = ["approve", "respond", "reject"]
        review = Review(tool_call_id=call_id, name=attempt.tool_name, allowed_decisions=allowed)
        return Interrupt(value, interrupt_id, (review,))

    def _result_of(self, kind: str, message: str | None) -> ToolMessage | None:
        if kind == "approve":
            return None
        if kind == "respond":
            return ToolMessage(message or "", tool_call_id=self._call["id"], name=self._call["name"])
        text = f"It was interrupted, and a reviewer chose not to run it again. {UNKNOWN} {message or ''}"
        return error_result(self._call, text.strip())
