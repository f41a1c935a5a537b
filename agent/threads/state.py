"""What a thread's events add up to.

`ThreadState.apply` is a fold: it does no I/O, takes no lock and reads no clock, so the same events always make the
same state. It works in place only so that a long thread is not copied at each event.
"""

import copy
import hashlib
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolcall import AIMessage, RemoveMessage
from toolcall._internal.json import JSON, omit
from toolcall.messages.types import all_calls

from .attempts import NO_ATTEMPTS, Attempts
from .child_order import ChildOrder
from .events import (
    CallApproved,
    CallFinished,
    ChildFailed,
    ChildLogged,
    ChildOpened,
    Event,
    NoteScope,
    NoteWritten,
    Outcome,
    Paused,
    RequestTaken,
    Resumed,
    Routed,
    RunCancelled,
    StateEdited,
    StepEnded,
    StoppedAtBreakpoint,
    ThreadCreated,
    ThreadForked,
    ToolEnded,
    ToolStarted,
)
from .interrupts import Interrupt
from .orphans import settle_orphans
from .schema import StateSchema
from .steps import INPUT, MODEL, TOOLS, Step
from .used_ids import IdMap, IdSet


@dataclass(slots=True)
class StepProgress:
    """What has happened since the last step ended. All of it lapses when the next one ends.

    Attributes:
        attempts: The attempts at each call, by the call's id.
        results: The calls that have finished. They join the thread's values when the step ends.
        revisions: How often each open call has been edited while it waited.
        pending: The unanswered questions, by interrupt id.
        waiting: For each paused task, the ids of the questions that it asked.
        answers: The answers so far, by interrupt id.
        answered: The questions that they answer, by interrupt id.
        approvals: The resolved calls that reviewers have allowed, by the call's id.
        vetoes: For each call, the questions at which it was not approved as it stood: their gates, by their ids.
        pausing: The calls whose tool has just paused, so that their next questions come from inside it.
        asked_in_tools: The ids of those questions. A sub-agent's calls may have the same ids as this thread's.
        children: The stored events of sub-agents, by the tool's path and then by the sub-agent's key.
        child_starts: The first event of each of those logs, which says whose it is, by path and key.
        child_order: In what order they have started and failed.
        edit_count: How many updates there have been outside a step.
    """

    attempts: dict[str, Attempts] = field(default_factory=dict)
    results: dict[str, CallFinished] = field(default_factory=dict)
    revisions: dict[str, int] = field(default_factory=dict)
    pending: dict[str, Interrupt] = field(default_factory=dict)
    waiting: dict[str, list[str]] = field(default_factory=dict)
    answers: JSON = field(default_factory=dict)
    answered: dict[str, Interrupt] = field(default_factory=dict)
    approvals: dict[str, list[CallApproved]] = field(default_factory=dict)
    vetoes: dict[str, dict[str, str | None]] = field(default_factory=dict)
    pausing: set[str] = field(default_factory=set)
    asked_in_tools: set[str] = field(default_factory=set)
    children: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    child_starts: dict[tuple[str, str], ChildLogged] = field(default_factory=dict)
    child_order: ChildOrder = field(default_factory=ChildOrder)
    edit_count: int = 0
    stopped_at_breakpoint: bool = False
    is_requested: bool = False  # A request has asked for this step, since any stop at a breakpoint.

    def attempts_at(self, call_id: str) -> Attempts:
        """Return the attempts at a call, of which there may be none."""
        return self.attempts.get(call_id, NO_ATTEMPTS)

    def is_waiting(self, task: str) -> bool:
        """Whether `task` paused, and none of its questions has been answered."""
        interrupt_ids = self.waiting.get(task)
        if not interrupt_ids:
            return False
        return all(interrupt_id in self.pending for interrupt_id in interrupt_ids)


class ThreadState:
    """A thread, as of some event.

    Attributes:
        uid: The seed of derived ids. It is empty until the thread has an event.
        values: The agent's state as of the last step. An update replaces this dict, and never changes it.
        next_step: The step to run next, or `None` when the run has finished.
        step_count: How many steps have ended. A cancellation counts as one.
        model_step_count: How many of those called the model.
        turn_count: How many of those took new input. A turn lasts until the next one begins.
        is_cancelled: The latest turn was cancelled.
        requests: For the key of each request, the digest of its input and the number of its turn.
        progress: What has happened in the step that has not ended.
        offered: The tools that the last reply could call, unless they were just the agent's own.
        invalid_reply_count: How many replies in a row have had no usable call or answer.
        message_ids: The id of every message so far, including removed ones.
        call_owners: For every call id in use, the id of the reply that made it.
        reviewed_calls: The ids of the calls that a person has been asked about.
        spent_calls: The ids of the calls that have, or may have, taken effect in an earlier step.
        started_calls: For each call whose function has been entered and did not just pause, the tool's name.
        notes: Middleware's private data, by scope, owner and key.
        note_classes: For each owner of notes, the names of its class and that one's bases.
        on_update: Is told of each update that joins `values`, in order.
    """

    def __init__(self, schema: StateSchema) -> None:
        self.schema = schema
        self.uid = ""
        self.values = schema.initial()
        self.next_step: Step | None = None
        self.last_step: Step | None = None
        self.step_count = 0
        self.model_step_count = 0
        self.turn_count = 0
        self.is_cancelled = False
        self.requests: dict[str, list[Any]] | IdMap = {}
        self.progress = StepProgress()
        self.offered: list[str] | None = None
        self.invalid_reply_count = 0
        self.message_ids: set[Any] | IdSet = set()
        self.call_owners: dict[str, str | None] | IdMap = {}
        self.reviewed_calls: set[str] | IdSet = set()
        self.spent_calls: set[str] | IdSet = set()
        self.started_calls: dict[str, str] | IdMap = {}
        self.notes: dict[NoteScope, dict[str, JSON]] = {"thread": {}, "run": {}}
        self.note_classes: dict[str, Sequence[str]] = {}
        self.on_update: Callable[[JSON], None] | None = None

    def apply(self, event: Event) -> None:
        """Add one event. If its update does not fit, this raises and nothing changes."""
        progress = self.progress
        match event:
            case StepEnded():
                self._end_step(event)
            case ToolStarted(call_id=call_id):
                progress.attempts[call_id] = progress.attempts_at(call_id).after_start(event)
                self.started_calls[call_id] = event.tool_name
            case ToolEnded():
                self._end_attempt(event)
            case CallFinished():
                self.check(event.output.update)  # Fail now, and not when the step ends.
                progress.results[event.call_id] = event
            case NoteWritten():
                notes = self.notes[event.scope].setdefault(event.owner, {})
                notes[event.key] = event.value
                if event.classes:
                    self.note_classes[event.owner] = event.classes
            case CallApproved():
                progress.approvals.setdefault(event.call_id, []).append(event)
            case Routed():
                self.next_step = event.next
            case RunCancelled():
                self._cancel()
            case Paused():
                self._pause(event)
            case Resumed():
                self._resume(event.answers)
            case StateEdited():
                self._edit(event.update)
            case ChildLogged():
                logs = progress.children.setdefault(event.scope, {})
                logs.setdefault(event.key, []).extend(event.events)
                progress.child_starts.setdefault((event.scope, event.key), event)
            case ChildOpened() | ChildFailed():
                progress.child_order.apply(event)
            case StoppedAtBreakpoint():
                progress.stopped_at_breakpoint = True
                progress.is_requested = False
            case RequestTaken():
                self.requests[event.key] = [event.digest, self.turn_count]
                progress.is_requested = True
            case ThreadForked():
                self._disown_calls(event)
            case ThreadCreated():
                self.uid = event.uid
            case _:
                raise TypeError(f"ThreadState.apply has no case for {type(event).__name__}.")

    # Reading

    @property
    def checkpoint_id(self) -> str:
        """A name for this moment of the thread."""
        if self.progress.edit_count:
            return f"{self.step_count}.{self.progress.edit_count}"
        return str(self.step_count)

    def derive(self, *parts: object) -> str:
        """Return an id for `parts` in this thread and no other. How it is made is part of the stored format."""
        seed = ascii((self.uid, *parts))
        return hashlib.sha256(seed.encode()).hexdigest()[:32]

    def check(self, update: JSON) -> None:
        """Raise if `update` could not be applied."""
        self._updated(self.values, update)

    def current_values(self) -> JSON:
        """Return `values` with the results of the calls that have finished in an unfinished tools step."""
        if not self.progress.results:
            return self.values
        return self._with_results([call["id"] for call in self.open_calls()])

    def last_reply(self) -> AIMessage | None:
        """Return the latest `AIMessage`."""
        for message in reversed(self.values["messages"]):
            if isinstance(message, AIMessage):
                return message
        return None

    def open_calls(self) -> list[Any]:
        """Return the latest reply's calls that no message answers. Removing its result does not reopen a spent one."""
        return [call for call in _unanswered_calls(self.values) if call["id"] not in self.spent_calls]

    def unfinished_reply(self) -> AIMessage | None:
        """Return the latest reply, if any of its calls is open."""
        return self.last_reply() if self.open_calls() else None

    def open_calls_after(self, update: JSON) -> list[Any]:
        """Return the calls that would be unanswered after `update`."""
        return _unanswered_calls(self._updated(self.values, update))

    def call_ids_after(self, update: JSON) -> set[str]:
        """Return the ids of all the calls that the history would have after `update`."""
        replies = [each for each in self._updated(self.values, update)["messages"] if isinstance(each, AIMessage)]
        return {call["id"] for reply in replies for call in all_calls(reply)}

    def without_orphans(self, update: JSON, reply: AIMessage | None, started: Container[str]) -> JSON:
        """Return `update`. If it takes calls out of `reply`, it is extended so that it leaves none of their results."""
        messages = update.get("messages", ())
        if reply is None or not any(message.id == reply.id for message in messages):
            return update
        after = self._updated(self.values, {"messages": messages})["messages"]
        return {**update, "messages": [*messages, *settle_orphans(reply, self.values["messages"], after, started)]}

    def with_copied_notes(self) -> "ThreadState":
        """Return a state whose notes can be written without a mark on this one. Apply no other event to it."""
        other = copy.copy(self)
        other.notes = copy.deepcopy(self.notes)
        other.note_classes = self.note_classes.copy()
        return other

    def reserve(self, call_ids: Iterable[str]) -> None:
        """Keep later calls from taking these ids, so that a stale decision never names one of them."""
        for call_id in call_ids:
            self.reviewed_calls.add(call_id)
            self.call_owners.setdefault(call_id, None)

    def _disown_calls(self, event: ThreadForked) -> None:
        self.reserve(event.call_ids)
        for call_id in event.call_ids:
            self.spent_calls.add(call_id)
        self.started_calls.update(event.started)

    # Attempts

    def _end_attempt(self, event: ToolEnded) -> None:
        attempts = self.progress.attempts_at(event.call_id).after_end(event)
        self.progress.attempts[event.call_id] = attempts
        if event.outcome is not Outcome.PAUSED:
            return
        self.progress.pausing.add(event.call_id)
        if not attempts.returned and not attempts.raised:
            self.started_calls.pop(event.call_id, None)

    # Updates

    def _updated(self, values: JSON, update: JSON) -> JSON:
        return self.schema.apply(values, update, self.message_ids)

    def _with_results(self, call_ids: Iterable[str]) -> JSON:
        values = self.values
        for call_id in call_ids:
            if result := self.progress.results.get(call_id):
                values = self._updated(values, result.output.update)
        return values

    def _update(self, values: JSON, update: JSON) -> None:
        self.values = self._updated(values, update)
        self._remember_ids(update)
        if self.on_update is not None:
            self.on_update(update)

    def _remember_ids(self, update: JSON) -> None:
        for message in update.get("messages", ()):
            if not isinstance(message, RemoveMessage):
                self.message_ids.add(message.id)
            if isinstance(message, AIMessage):
                for call in all_calls(message):
                    self.call_owners[call["id"]] = message.id

    def _end_step(self, event: StepEnded) -> None:
        values = self._with_results(event.call_ids)
        answer_lapses = event.step in (INPUT, MODEL) or event.drops_answer
        if answer_lapses and "structured_response" in values:
            values = omit(values, "structured_response")
        if self.on_update is not None:
            for call_id in event.call_ids:
                self.on_update(self.progress.results[call_id].output.update)
        self._update(values, event.update)
        for call_id in event.call_ids:
            self._remember_ids(self.progress.results[call_id].output.update)

        if event.step in (INPUT, MODEL, TOOLS):
            self.offered = event.offered
            self.invalid_reply_count = event.invalid_reply_count
        if event.step == INPUT:
            self.notes["run"] = {}
            self.turn_count += 1
            self.is_cancelled = False
        if event.step == MODEL:
            self.model_step_count += 1
        self.last_step = event.step
        self._move_on(event.next)

    def _cancel(self) -> None:
        self.values = omit(self.values, "structured_response")
        self.is_cancelled = True
        self._move_on(None)

    def _move_on(self, next_step: Step | None) -> None:
        for call_id, attempts in self.progress.attempts.items():
            if attempts.may_have_taken_effect:
                self.spent_calls.add(call_id)
        self.next_step = next_step
        self.step_count += 1
        self.progress = StepProgress()

    def _edit(self, update: JSON) -> None:
        progress = self.progress
        progress.edit_count += 1
        reply = self.unfinished_reply()
        if not progress.results and not progress.waiting and not progress.attempts:
            self._update(self.values, self.without_orphans(update, reply, progress.attempts))
            return

        before = {call["id"]: call for call in self.open_calls()}
        after = {call["id"]: call for call in self.open_calls_after(update)}
        for call_id in before:
            if call_id in progress.results and call_id not in after:
                # The tools step will never end for this call, so what it returned joins the state now.
                self._update(self.values, progress.results.pop(call_id).output.update)
        self._update(self.values, self.without_orphans(update, reply, progress.attempts))
        for call_id, call in before.items():
            if after.get(call_id) != call:
                self._revise(call_id, call["args"])

    def _revise(self, call_id: str, old_args: JSON) -> None:
        """Withdraw the questions about a call that has changed, since their answers would not be about it."""
        progress = self.progress
        for attempt in progress.attempts_at(call_id).in_order:
            if attempt.args is None:  # That stood for the call's own, which are now others.
                attempt.args = old_args
        progress.revisions[call_id] = progress.revisions.get(call_id, 0) + 1
        progress.vetoes.pop(call_id, None)
        for interrupt_id in progress.waiting.pop(call_id, ()):
            progress.pending.pop(interrupt_id, None)

    # Pauses

    def _pause(self, event: Paused) -> None:
        progress = self.progress
        questions = [self._question(asked) for asked in event.interrupts]
        progress.waiting[event.task] = [question.id for question in questions]
        if event.task in progress.pausing:
            progress.pausing.remove(event.task)
            progress.asked_in_tools.update(progress.waiting[event.task])
        for question in questions:
            if question.id not in progress.pending:
                self.reserve(question.tool_call_ids)
            progress.pending[question.id] = question

        attempts = progress.attempts_at(event.task)
        only_reviews = all(question.reviews for question in questions)
        if attempts.outcome is Outcome.RAISED and not only_reviews:
            progress.attempts[event.task] = attempts._replace(questioned=True)

    def _question(self, asked: Interrupt | str) -> Interrupt:
        return self.progress.pending[asked] if isinstance(asked, str) else asked

    def _resume(self, answers: JSON) -> None:
        progress = self.progress
        for interrupt_id, answer in answers.items():
            progress.answers[interrupt_id] = answer
            question = progress.pending.pop(interrupt_id, None)
            if question is None:
                continue
            progress.answered[interrupt_id] = question
            if not question.reviews or interrupt_id in progress.asked_in_tools:
                continue
            for review, decision in zip(question.reviews, answer, strict=True):
                if decision["type"] != "approve":
                    progress.vetoes.setdefault(review["tool_call_id"], {})[interrupt_id] = review.get("gate")


def _unanswered_calls(values: JSON) -> list[Any]:
    answered = set()
    for message in reversed(values["messages"]):
        if isinstance(message, AIMessage):
            return [call for call in all_calls(message) if call["id"] not in answered]
        answered.add(getattr(message, "tool_call_id", None))
    return []
