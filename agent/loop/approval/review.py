"""Whether every gate allows one call, as it is now.

Theory of operation
-------------------

A question stores the digest of the resolved call that it shows, and an approval holds for that digest alone. `check`
resolves the call, and goes through the gates. For each one it looks, in this order, for

1. an answer to a question about this call. A refusal stands. An approval or an edit stands if the digest is the
   same; if it is not, the question is asked again, under its next id;
2. an approval that the call was given further out, before wrappers added to it;
3. `when`'s word that no review is needed.

An edit makes a new call, which the other gates must allow in their turn. `check` never pauses. It hands back the
first question that has no answer, and its caller decides whether the time has come to ask.
"""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from toolcall import ToolMessage
from toolcall._internal.json import JSON

from ...hooks.hook import Middleware
from ...hooks.pauses import Answered, find_answer, question_ids
from ...hooks.placeholders import reveal
from ...hooks.requests import ToolCallRequest
from ...hooks.rules import ApprovalRule
from ...hooks.scope import Scope
from ...hooks.stack import Gate
from ...threads.events import CallApproved, NoteWritten
from ...threads.interrupts import Interrupt, Review
from ..outputs import error_result
from ..resolution import InvalidCall, ResolvedCall, Resolver
from .batch import Batches
from .coverage import as_before_reveal, covers_with_additions, defers_to_own_gates
from .edits import check_edit, limits_for_rename, notice_of
from .questions import Questions, Subject, question_key


@dataclass(frozen=True)
class Passed:
    """The gate has nothing against the call."""


@dataclass(frozen=True)
class Edited:
    """The gate allows another call in its place."""

    request: ToolCallRequest
    call: ResolvedCall
    notice: str
    # It has a generated default that the reviewer has not seen, so the same gate asks again.
    needs_review: bool = False


@dataclass(frozen=True)
class Declined:
    """The call is not to run, and has this result."""

    result: ToolMessage


@dataclass(frozen=True)
class Unanswered:
    """The call may not run before this question is answered."""

    write_question: Callable[[], Awaitable[Interrupt]]


Verdict = Passed | Edited | Declined | Unanswered


@dataclass
class Reviewed:
    """A call on its way through the gates, and after them.

    Attributes:
        request: The call, with any edits.
        asked_as: The call that keys its questions. That is `request`'s, or what it was before the reveal stage.
        call: Its resolved form, once a gate has needed that.
        notices: What the model is to be told of the edits.
        verdict: That of the last gate that it came to.
    """

    request: ToolCallRequest
    asked_as: ToolCallRequest
    call: ResolvedCall | InvalidCall | None = None
    notices: list[str] = field(default_factory=list)
    verdict: Passed | Declined | Unanswered = Passed()


class CallReview:
    """The review of one call, for one trip through its wrappers."""

    def __init__(
        self, gates: Sequence[Gate], scope: Scope, resolver: Resolver, questions: Questions, batches: Batches
    ) -> None:
        self._gates = list(gates)
        self._scope = scope
        self._run = scope.run
        self._call_id = scope.path.task
        self._resolver = resolver
        self._questions = questions
        self._batches = batches
        self._approvals: list[CallApproved] = []
        # The gates that have asked about the call, and whose answer no longer holds.
        self._lapsed_at: set[str] = set()

    @property
    def has_gates(self) -> bool:
        """Whether there is any gate, for whichever tool."""
        return bool(self._gates)

    def add_gate(self, middleware: Middleware) -> None:
        """Make a middleware one of this call's gates, unless it is."""
        if all(gate.middleware is not middleware for gate in self._gates):
            self._gates.append(Gate(middleware.name, middleware, is_inherited=False))

    def is_gated(self, tool_name: str) -> bool:
        """Return whether any gate has a rule for this tool."""
        return any(gate.rule_for(tool_name) is not None for gate in self._gates)

    async def check(
        self, request: ToolCallRequest, *, with_batch: bool = False, before_reveal: ToolCallRequest | None = None
    ) -> Reviewed:
        """Take a call through the gates, as far as the answers so far allow.

        Args:
            with_batch: Also wait for each gate's question about the whole reply.
            before_reveal: The request that went into the reveal stage, if this one has come out of it.
        """
        reviewed = Reviewed(request, asked_as=request)
        if before_reveal is not None and before_reveal.tool_call["name"] == request.tool_call["name"]:
            reviewed.asked_as = before_reveal

        waiting = deque(self._gates)
        behind: list[Gate] = []
        while waiting:
            gate = waiting.popleft()
            # Each gate may edit once, or two of them could pass the call back and forth for ever.
            is_first_visit = gate not in behind
            verdict: Verdict = Passed()
            if with_batch and is_first_visit:
                verdict = await self._batch_verdict(gate, reviewed)
            if isinstance(verdict, Passed):
                verdict = await self._verdict(gate, reviewed, may_edit=is_first_visit)

            if isinstance(verdict, Edited):
                reviewed = Reviewed(verdict.request, verdict.request, verdict.call, [*reviewed.notices, verdict.notice])
                again = [gate] if verdict.needs_review else []
                waiting = deque([*behind, *again, *waiting])
            elif not isinstance(verdict, Passed):
                return replace(reviewed, verdict=verdict)
            if is_first_visit:
                behind.append(gate)
        return reviewed

    def is_vetoed(self) -> bool:
        """Return whether a reviewer turned the call down or edited it, and no gate has applied or replaced that."""
        approving_gates = {approval.gate for approval in self._approvals}
        for interrupt_id, gate in self._run.log.state.progress.vetoes.get(self._call_id, {}).items():
            is_replaced = bool(approving_gates) if gate is None else gate in approving_gates
            if interrupt_id not in self._scope.answers_used and not is_replaced:
                return True
        return False

    # What one gate says

    async def _batch_verdict(self, gate: Gate, reviewed: Reviewed) -> Verdict:
        batch = await self._batches.find(gate, reviewed.request)
        if batch is None:
            return Passed()
        position = batch.positions.get(self._call_id)
        answered = find_answer(self._run, batch.interrupt_id)

        if answered is None:
            if reviewed.notices and batch.positions.keys() == {self._call_id}:
                return Passed()  # It would only be about a call that an edit has replaced.
            return Unanswered(partial(self._batches.question, batch))
        if position is None:
            return Passed()
        asked = batch.requests[position]
        request = replace(reviewed.request, tool_call=asked.tool_call, tool=asked.tool)
        request = self._resolver.with_injected(request, reviewed.request)
        verdict = self._apply(gate, request, self._resolver.for_review(request), answered, position)
        if verdict is None:
            self._lapsed_at.add(gate.name)
        return verdict or Passed()

    async def _verdict(self, gate: Gate, reviewed: Reviewed, may_edit: bool) -> Verdict:
        rule = gate.rule_for(reviewed.request.tool_call["name"])
        if rule is None:
            return Passed()
        call = self._resolve(reviewed)

        was_asked = gate.name in self._lapsed_at
        for interrupt_id in question_ids(self._run, question_key(gate, [reviewed.asked_as.tool_call], may_edit)):
            answered = find_answer(self._run, interrupt_id)
            if answered is None:
                break
            if verdict := self._apply(gate, reviewed.request, call, answered, 0):
                return verdict
            was_asked = True

        if isinstance(call, InvalidCall):
            return Passed()  # It cannot run as it is, and is checked again if a wrapper mends it.
        if self._is_covered(gate, call, is_edited=bool(reviewed.notices)):
            return Passed()
        subject = Subject(gate, rule, call)
        # `when` says which calls a person sees. It does not let a wrapper change one that they have seen.
        is_changed = self._run.is_strict and any(approval.gate == gate.name for approval in self._approvals)
        if was_asked or is_changed or await self._questions.is_needed(subject):
            return Unanswered(partial(self._questions.write, interrupt_id, [subject], may_edit))
        return Passed()

    def _resolve(self, reviewed: Reviewed) -> ResolvedCall | InvalidCall:
        if reviewed.call is not None:
            return reviewed.call
        call = self._resolver.for_review(reviewed.request)
        if isinstance(call, ResolvedCall) and reviewed.asked_as is not reviewed.request:
            before = self._resolver.for_review(reviewed.asked_as)
            if isinstance(before, InvalidCall):
                before = self._resolver.without_tool(reviewed.asked_as)
            call = as_before_reveal(call, before, self._run.is_strict)
        reviewed.call = call
        return call

    # Approvals from further out

    def _is_covered(self, gate: Gate, call: ResolvedCall, is_edited: bool) -> bool:
        # What another reviewer adds is not a wrapper's addition.
        allows_additions = not self._run.is_strict and not is_edited
        if call.unrevealed is not None and self._is_covered(gate, call.unrevealed, is_edited):
            return True
        for approval in self._approvals:
            if not self._counts_for(gate, approval):
                continue
            if approval.digest == call.digest:
                return True
            if allows_additions and covers_with_additions(approval, call, self._resolver):
                return True
        return False

    def _counts_for(self, gate: Gate, approval: CallApproved) -> bool:
        if approval.gate == gate.name:
            return True
        own_gates = [each.name for each in self._gates if not each.is_inherited]
        return defers_to_own_gates(gate, self._run) and approval.gate in own_gates and not approval.is_edit

    # Answers

    def _apply(
        self, gate: Gate, request: ToolCallRequest, call: ResolvedCall | InvalidCall, answered: Answered, position: int
    ) -> Verdict | None:
        """Return what a decision means for the call, or `None` if it was about something that has since changed."""
        decision = answered.answer[position]
        interrupt_id = answered.question.id
        verdict: Verdict | None
        if decision["type"] in ("reject", "respond"):
            verdict = Declined(_result_of(decision, request))
        elif isinstance(call, InvalidCall) or not _was_shown(call, answered.question.reviews[position]):
            verdict = None
        elif decision["type"] == "edit":
            verdict = self._edit(gate, call, request, decision["edited_action"], interrupt_id)
        elif self._approve(gate, call, interrupt_id, is_edit=False):
            verdict = Passed()
        else:
            verdict = None

        if verdict is not None:
            self._scope.answers_used.add(interrupt_id)
        return verdict

    def _edit(
        self, gate: Gate, shown: ResolvedCall, request: ToolCallRequest, edit: JSON, interrupt_id: str
    ) -> Edited | None:
        rule = gate.rule_for(request.tool_call["name"])
        assert rule is not None
        tool_call: Any = {**request.tool_call, **edit}
        as_written = request.override(tool_call=tool_call)
        edited = self._resolver.with_injected(as_written, request)
        call = self._resolver.for_review(edited)
        if isinstance(call, InvalidCall) or not self._is_within_limits(gate, rule, request, as_written):
            return None
        if self._needs_second_review(gate, interrupt_id, has_unseen_default=not call.generated <= shown.generated):
            self._lapsed_at.add(gate.name)
            return Edited(edited, call, notice_of(edit, rule), needs_review=True)
        if not self._approve(gate, call, interrupt_id, is_edit=True):
            return None
        return Edited(edited, call, notice_of(edit, rule))

    def _needs_second_review(self, gate: Gate, interrupt_id: str, has_unseen_default: bool) -> bool:
        """Once an edit has been asked about, that answer counts, although a factory may since have changed its mind."""
        log = self._run.log
        key = f"asked_again/{interrupt_id}/{self._call_id}"
        if key in log.state.notes["run"].get(gate.name, {}):
            return True
        if not self._run.is_strict or not has_unseen_default:
            return False
        log.record(NoteWritten(gate.name, "run", key, True))
        return True

    def _is_within_limits(
        self, gate: Gate, rule: ApprovalRule, original: ToolCallRequest, edited: ToolCallRequest
    ) -> bool:
        """The edit was checked when it arrived, but perhaps against a sub-agent's JSON Schema, or before a deploy."""
        if edited.tool is None:
            return True
        name = edited.tool.name
        try:
            limits = rule.args_schema
            if name != original.tool_call["name"]:
                limits = limits_for_rename(gate.rule_for(name), name)
            check_edit(edited.tool, reveal(self._run, edited.tool_call["args"]), limits)
        except ValueError:
            return False
        return True

    def _approve(self, gate: Gate, call: ResolvedCall, interrupt_id: str, is_edit: bool) -> bool:
        """Log that a decision allows `call`, unless it has been logged as allowing a different one."""
        given = list(call.request.tool_call["args"])
        approval = CallApproved(self._call_id, gate.name, interrupt_id, call.digest, given, is_edit)
        log = self._run.log
        with log.lock:
            logged = log.state.progress.approvals.get(self._call_id, ())
            earlier = [each for each in logged if each.interrupt_id == interrupt_id]
            if not earlier:
                log.record(approval)
            elif earlier[0].digest != call.digest:
                return False
        self._approvals.append(approval)
        return True


def _was_shown(call: ResolvedCall, review: Review) -> bool:
    """A question that the first release stored has no digest, and is taken to be about the call as it is now."""
    return review.get("digest", call.digest) == call.digest


def _result_of(decision: JSON, request: ToolCallRequest) -> ToolMessage:
    call = request.tool_call
    if decision["type"] == "respond":
        return ToolMessage(decision["message"], tool_call_id=call["id"], name=call["name"])
    text = f"A reviewer rejected this call to {call['name']}, so it was not run."
    text += " That is their decision: do not try it again."
    if decision["message"]:
        text += f" Their reason: {decision['message']}"
    return error_result(call, text)
