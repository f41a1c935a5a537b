"""Reading one call's status and arguments from what its step has logged. There is no I/O here."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from toolcall._internal.json import JSON

from ...loop.outputs import results_for
from ...threads.attempts import Attempts
from ...threads.events import CallOutput, Outcome, ToolStarted
from ...threads.interrupts import Interrupt
from ...threads.log import stored_kind
from ...threads.state import StepProgress
from ...threads.tasks import is_within
from ..interrupts import is_doubt, reviewed_action
from .record import CallRecord, CallStatus


class CallFacts:
    """What one step has logged about one call."""

    def __init__(self, call: Mapping[str, Any], progress: StepProgress) -> None:
        self._call = call
        self._id = call["id"]
        self._progress = progress
        self._attempts: Attempts = progress.attempts_at(self._id)
        self._finished = progress.results.get(self._id)

    @property
    def has_any(self) -> bool:
        """Whether the step has started, finished or turned down the call."""
        return bool(self._attempts.started or self._finished or self._id in self._progress.vetoes)

    def open_status(self, is_running: bool) -> CallStatus:
        """Return the status of a call that has no result yet."""
        if question := self._open_question():
            if is_doubt(question):
                return CallStatus.IN_DOUBT
            return CallStatus.NEEDS_APPROVAL if question.reviews else CallStatus.NEEDS_INPUT
        if self._attempts.outcome is Outcome.PAUSED or not self._attempts.started:
            return CallStatus.REJECTED if self._is_declined() else CallStatus.PENDING
        return CallStatus.RUNNING if is_running else self.final_status()

    def final_status(self) -> CallStatus:
        """Return the status of a call if nothing more happens to it. `FAILED` invites a repeat, so it needs proof."""
        attempts = self._attempts
        if any(self._is_success(attempt.output) for attempt in attempts.returned):
            return CallStatus.DONE
        has_succeeded = self._finished is not None and self._is_success(self._finished.output)
        doubt_decisions = [decision["type"] for question, decision in self._decisions() if is_doubt(question)]
        if has_succeeded and doubt_decisions[-1:] == ["respond"]:
            return CallStatus.DONE  # A person has found out what happened.

        # An exception may follow an effect, whatever result a wrapper makes of it.
        if any(attempt.outcome not in (Outcome.RETURNED, Outcome.PAUSED) for attempt in attempts.in_order):
            return CallStatus.IN_DOUBT
        if self._subagent_has_acted():
            return CallStatus.IN_DOUBT
        if attempts.returned:
            return CallStatus.FAILED
        if self._has_asked_question() and not has_succeeded:
            return CallStatus.IN_DOUBT

        if self._is_declined():
            return CallStatus.REJECTED
        if has_succeeded:
            return CallStatus.DONE  # A wrapper has answered it, as a cache does.
        is_invalid = self._finished is not None and self._finished.refused
        return CallStatus.FAILED if is_invalid else CallStatus.NOT_RUN

    def record(self, status: CallStatus) -> CallRecord:
        """Return the call's record, with this status."""
        original = self._call["args"]
        args = self._shown_args()
        has_edit = any(decision["type"] == "edit" for _, decision in self._vetoes())
        is_edited = has_edit and args != original
        name = self._call["name"]
        other_tools = sorted({attempt.tool_name for attempt in self._attempts.in_order} - {name})
        return CallRecord(name, status, args, original, is_edited, other_tools, self._finished is not None)

    def _shown_args(self) -> Any:
        """Return the latest arguments that the model wrote, that a reviewer was shown, or that a reviewer wrote.

        Those of an attempt are never used: a wrapper may have put a secret anywhere in them.
        """
        progress = self._progress
        args = self._call["args"]
        for question, index in self._reviews_in(progress.answered | progress.pending):
            if is_doubt(question) or self._may_be_outdated(question):
                continue
            args = reviewed_action(question.value, index).get("args", args)
            if question.id in progress.answered:
                decision = progress.answers[question.id][index]
                if decision["type"] == "edit":
                    args = decision["edited_action"]["args"]
        return args

    def _may_be_outdated(self, question: Interrupt) -> bool:
        """Return whether the call has been rewritten, and the question is not known to have come after that."""
        progress = self._progress
        later_ids = [*progress.waiting.get(self._id, ()), *progress.vetoes.get(self._id, ())]
        return self._id in progress.revisions and question.id not in later_ids

    def _open_question(self) -> Interrupt | None:
        progress = self._progress
        for question, _ in self._reviews_in(progress.pending):
            return question
        for interrupt_id in progress.waiting.get(self._id, ()):
            asked = progress.pending.get(interrupt_id)
            # Any other review is of the calls beside this one, which only waits with them.
            if asked and (interrupt_id in progress.asked_in_tools or not asked.reviews):
                return asked
        return None

    def _reviews_in(self, questions: Mapping[str, Interrupt]) -> Iterator[tuple[Interrupt, int]]:
        """Yield the questions about this call, and its place in each. A sub-agent's call may have the same id."""
        for question in questions.values():
            if question.id not in self._progress.asked_in_tools and self._id in question.tool_call_ids:
                yield question, question.tool_call_ids.index(self._id)

    def _decisions(self) -> Iterator[tuple[Interrupt, JSON]]:
        for question, index in self._reviews_in(self._progress.answered):
            yield question, self._progress.answers[question.id][index]

    def _vetoes(self) -> list[tuple[Interrupt, JSON]]:
        """Return the decisions other than approval, unless the call has been rewritten since."""
        standing = self._progress.vetoes.get(self._id, ())
        return [(question, decision) for question, decision in self._decisions() if question.id in standing]

    def _is_declined(self) -> bool:
        return any(decision["type"] in ("reject", "respond") for _, decision in self._vetoes())

    def _is_success(self, output: CallOutput | None) -> bool:
        return output is not None and all(result.status != "error" for result in results_for(self._id, output.update))

    def _has_asked_question(self) -> bool:
        """Whether the tool's own code has started and paused, as a client's tool does. It may have acted first."""
        has_subagent = any(is_within(path, self._id) for path in self._progress.children)
        has_paused = self._attempts.outcome is Outcome.PAUSED and self._id not in self._progress.pausing
        return has_paused and not has_subagent

    def _subagent_has_acted(self) -> bool:
        texts: list[str] = []
        for path, logs in self._progress.children.items():
            if is_within(path, self._id):
                texts += chain.from_iterable(logs.values())
        return any(stored_kind(text) is ToolStarted for text in texts)
