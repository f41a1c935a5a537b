"""Asking a person about a call that may have taken effect already."""

import json
from collections.abc import Iterator
from typing import NoReturn

from toolcall import ToolMessage
from toolcall._internal.json import JSON, omit
from toolcall.messages import ToolCall
from toolcall.tools.base import UNKNOWN
from toolcall.tools.resolved import for_comparison, to_plain

from ..errors import ThreadMismatchError
from ..hooks.pauses import Answered, Pause, find_answer, pause_on, question_ids
from ..hooks.scope import Scope
from ..threads.attempts import Attempt, Attempts
from ..threads.child_order import ChildId
from ..threads.interrupts import Binding, Interrupt, Review
from . import recovery
from .departures import Departure
from .outputs import error_result

_DECISIONS = ("approve", "respond", "reject")


class Doubt:
    """Carries out what `recovery.decide` has said about a request that is not a replay."""

    def __init__(self, call: ToolCall, scope: Scope) -> None:
        self._call = call
        self._scope = scope
        self._log = scope.run.log
        # The request that each answer has gone to. It is not also the answer for another.
        self._answered_requests: dict[str, JSON] = {}

    def settle(
        self, action: recovery.Run | recovery.Ask | recovery.Refuse, request: recovery.Request
    ) -> ToolMessage | None:
        """Return the result that the call gets in place of a new attempt, or `None` if it may have one. May pause."""
        attempts = self._log.state.progress.attempts_at(self._call["id"])
        if attempts.last is None:
            return None

        requested = self._identified(request)
        binding = self._binding(action, requested, attempts)
        # An answer stands even if, after a deploy or a retry, the question would no longer be asked.
        for answered in [*self._earlier_refusals(attempts, requested), *self._answers_after(attempts.started)]:
            if self._holds(answered, binding, requested):
                self._answered_requests[answered.question.id] = requested
                self._scope.answers_used.add(answered.question.id)
                (answer,) = answered.answer
                return self._result_of(answer["type"], answer["message"])

        if isinstance(action, recovery.Run):
            return None
        if isinstance(action, recovery.Refuse) or not self._log.is_stored:
            return error_result(self._call, f"Error: {action.attempt.tool_name} gave no result. {UNKNOWN}")
        raise self._pause(self._question(action.attempt, request), binding, attempts)

    def ask_about(self, departure: Departure, request: recovery.Request) -> NoReturn:
        """Pause on the attempt that `departure` has just ended. With no thread to pause, raise it as a mismatch."""
        if not self._log.is_stored:
            raise ThreadMismatchError(*departure.args) from None
        attempts = self._log.state.progress.attempts_at(self._call["id"])
        attempt = next(each for each in reversed(attempts.in_order) if request.is_exactly(each))
        binding = self._binding(recovery.Ask(attempt), self._identified(request), attempts)
        binding["skipped_logs"] = [[*child, count] for child, count in departure.act_counts.items()]
        raise self._pause(
            self._question(attempt, request) | {"skipped_agents": departure.agent_names}, binding, attempts
        )

    def approved(self, attempts: Attempts) -> tuple[Attempt, ...]:
        """Return those of `attempts` that were made on a person's word."""
        return tuple(attempts.in_order[position] for position in self._approvals(attempts.started))

    def overruled(self, attempts: Attempts) -> tuple[Attempt, ...]:
        """Return those of `attempts` that a person was asked about, and in spite of which another was made."""
        bindings = self._approvals(attempts.started).values()
        return tuple(attempts.in_order[binding["attempt"]] for binding in bindings if "attempt" in binding)

    def skippable_logs(self, attempts: Attempts) -> dict[ChildId, int]:
        """Return the logs that a person has allowed the tool not to come back to, and how often each had acted."""
        answers = [each for count in range(1, attempts.started + 1) for each in self._answers_after(count)]
        bindings = [each.question.binding for each in answers if each.answer[0]["type"] == "approve"]
        skipped = [each for binding in bindings for each in binding.get("skipped_logs", ())]
        return {(path, key): count for path, key, count in skipped}

    def _approvals(self, attempt_count: int) -> dict[int, Binding]:
        """Return what each approval was about, by the position of the attempt that it allows."""
        approvals = {}
        for position in range(1, attempt_count):
            answers = list(self._answers_after(position))
            if answers and answers[-1].answer[0]["type"] == "approve":
                approvals[position] = answers[-1].question.binding
        return approvals

    def _pause(self, value: JSON, binding: Binding, attempts: Attempts) -> Pause:
        review = Review(tool_call_id=self._call["id"], name=value["name"], allowed_decisions=list(_DECISIONS))
        question_ids = self._question_ids(attempts.started)
        interrupt_id = next(each for each in question_ids if not find_answer(self._scope.run, each))
        return pause_on(self._scope, Interrupt(value, interrupt_id, (review,), binding))

    def _question_ids(self, attempt_count: int) -> Iterator[str]:
        """Each attempt has its own questions, so one "approve" allows one more attempt."""
        return question_ids(self._scope.run, f"{self._call['id']}/doubt/{attempt_count}")

    def _answers_after(self, attempt_count: int) -> Iterator[Answered]:
        for interrupt_id in self._question_ids(attempt_count):
            answered = find_answer(self._scope.run, interrupt_id)
            if answered is None:
                return
            yield answered

    def _earlier_refusals(self, attempts: Attempts, requested: JSON) -> Iterator[Answered]:
        """Yield the decisions not to rerun this request that were made before attempts at something else."""
        for attempt_count in range(attempts.started - 1, 0, -1):
            later = attempts.in_order[attempt_count]
            if self._identified(later) == requested:
                return
            for answered in self._answers_after(attempt_count):
                if answered.answer[0]["type"] != "approve" and "digest" in answered.question.binding:
                    yield answered

    def _binding(self, action: recovery.Action, requested: JSON, attempts: Attempts) -> Binding:
        """Return what an answer is about: the attempt in doubt, and the one that approving would run."""
        args = requested["args"] if self._scope.run.is_strict else {}
        added = {name: value for name, value in args.items() if name not in self._call["args"]}
        binding = Binding(
            digest=self._digest(requested["name"], omit(args, *added)),
            additions=self._digest(requested["name"], added),
        )
        if not isinstance(action, recovery.Run):
            binding["attempt"] = attempts.in_order.index(action.attempt)
        return binding

    def _digest(self, tool_name: str, args: JSON) -> str:
        text = json.dumps(to_plain(args, for_comparison), sort_keys=True)
        return self._log.state.derive("rerun", tool_name, text)

    def _holds(self, answered: Answered, now: Binding, requested: JSON) -> bool:
        question = answered.question
        if self._answered_requests.get(question.id, requested) != requested:
            return False
        if "digest" not in question.binding:
            return True  # The first release did not store what it asked about.
        compared = dict(now)
        if answered.answer[0]["type"] != "approve":
            del compared["additions"]  # They may be new each time, and it must be possible to end the call.
        return all(question.binding.get(key) == value for key, value in compared.items())

    def _question(self, attempt: Attempt, request: recovery.Request) -> JSON:
        doubted = self._described(attempt.tool_name, attempt.args)
        value = {"type": "tool_in_doubt", "tool_call_id": self._call["id"], **doubted}
        if self._identified(request) != self._identified(attempt):
            value["would_run"] = self._described(request.tool_name, request.args)
        return value

    def _identified(self, attempt: Attempt | recovery.Request) -> JSON:
        return self._described(attempt.tool_name, recovery.compared_args(attempt))

    def _described(self, tool_name: str, changed_args: JSON | None) -> JSON:
        return {"name": tool_name, "args": self._call["args"] if changed_args is None else changed_args}

    def _result_of(self, kind: str, message: str | None) -> ToolMessage | None:
        if kind == "approve":
            return None
        if kind == "respond":
            return ToolMessage(message or "", tool_call_id=self._call["id"], name=self._call["name"])
        text = f"It was interrupted, and a reviewer chose not to run it again. {UNKNOWN} {message or ''}"
        return error_result(self._call, text.strip())
