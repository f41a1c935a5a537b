"""Matching what a caller resumes with to the pending questions, and checking it before anything is stored."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from toolcall import BaseTool
from toolcall._internal.json import JSON

from ..errors import ResumeError
from ..hooks.scope import RunHandle
from ..hooks.stack import Gate
from ..threads.interrupts import Interrupt, Review
from .approval.edits import EditCheck

Pending = Mapping[str, Interrupt]

_INTERRUPT_ID = re.compile("[0-9a-f]{32}")
_LOOKS_LIKE_ID_KEY = re.compile("(tool_?call_?|call_?|interrupt_?)?id", re.IGNORECASE)


class Answers:
    """Checks the answers that one run is resumed with."""

    def __init__(self, run: RunHandle, tools: Mapping[str, BaseTool], gates: Sequence[Gate]) -> None:
        self._run = run
        self._edits = EditCheck(run, tools, gates)

    def match(self, resume: Any) -> JSON:
        """Return the checked answer for each interrupt that `resume` answers. Raises `ResumeError`."""
        pending = self._run.log.state.progress.pending
        if not pending:
            raise ResumeError(
                "Nothing is pending on this thread: it is not paused, or this answer has been used already. "
                "To carry on with an unfinished run, pass None as the input."
            )
        if names_interrupts(resume):
            _check_pending(resume, pending)
            answers = resume
        elif self._run.is_strict or any(question.binding.get("strict") for question in pending.values()):
            raise ResumeError(
                "With strict_approval, an answer names its question: Command(resume={question.id: answer}). "
                f"Pending: {', '.join(pending)}."
            )
        else:
            answers = _find_questions(resume, pending)

        checked = {}
        for interrupt_id, answer in answers.items():
            checked[interrupt_id] = _check_answer(answer, pending[interrupt_id], self._edits)
        return checked


# Which question an answer is for


def names_interrupts(resume: Any) -> bool:
    """Return whether `resume` is a dict of answers by the ids of their questions."""
    if not isinstance(resume, dict):
        return False
    return any(isinstance(key, str) and _INTERRUPT_ID.fullmatch(key) for key in resume)


def _check_pending(answers: JSON, pending: Pending) -> None:
    for interrupt_id in answers:
        if interrupt_id not in pending:
            raise ResumeError(f"The interrupt {interrupt_id!r} is not pending. Pending now: {', '.join(pending)}.")


def _find_questions(resume: Any, pending: Pending) -> JSON:
    """Return the answers in a `resume` that names no interrupt, by the ids of the interrupts that they are for."""
    if len(pending) == 1:
        answers = dict.fromkeys(pending, resume)
    else:
        answers = _by_named_call(_as_list(resume), pending)

    # A batched approval that is delivered again after a crash must not pass for "run it once more".
    if _is_batch(resume) and any(_field(pending[key].value, "type") == "tool_in_doubt" for key in answers):
        raise ResumeError('A call is in doubt, and may have run. Answer with one bare decision, not with "decisions".')
    return answers


def _by_named_call(decisions: list[Any], pending: Pending) -> JSON:
    if not decisions or any(_named_call(decision) is None for decision in decisions):
        raise ResumeError(
            f"{len(pending)} interrupts are pending, so say which you answer: resume={{interrupt_id: answer}}, "
            f'or a decision with "tool_call_id". Pending: {", ".join(pending)}.'
        )
    askers: dict[str, list[str]] = {}
    for question in pending.values():
        for call_id in question.tool_call_ids:
            askers.setdefault(call_id, []).append(question.id)

    answers: dict[str, list[Any]] = {}
    for decision in decisions:
        call_id = _named_call(decision)
        if not isinstance(call_id, str) or call_id not in askers:
            raise _not_waiting(call_id, list(askers))
        if len(askers[call_id]) > 1:
            raise ResumeError(f"Several agents wait on a call {call_id!r}. Use resume={{interrupt_id: ...}}.")
        answers.setdefault(askers[call_id][0], []).append(decision)
    return answers


# Whether an answer fits its question


def _check_answer(answer: Any, question: Interrupt, edits: EditCheck) -> Any:
    decisions = _as_list(answer)
    _check_named_calls(decisions, question)
    if not question.reviews:
        return answer

    for part in (answer, *decisions):
        _check_no_misplaced_id(part)
    ordered = _in_order(decisions, question.tool_call_ids)
    pairs = zip(ordered, question.reviews, strict=True)
    return [_check_decision(decision, review, edits) for decision, review in pairs]


def _check_named_calls(decisions: list[Any], question: Interrupt) -> None:
    """A stray approval must not be taken, as a truthy value, for the answer to some other question."""
    call_ids = set(question.tool_call_ids)
    for decision in decisions:
        call_id = _named_call(decision)
        if call_id is None or call_id == _named_call(question.value):
            continue
        if not isinstance(call_id, str) or call_id not in call_ids:
            raise _not_waiting(call_id, question.tool_call_ids)


def _check_no_misplaced_id(part: Any) -> None:
    """If a misplaced id were ignored, the decision would apply to whatever is pending."""
    if not isinstance(part, dict):
        return
    for key in map(str, part):
        if not _LOOKS_LIKE_ID_KEY.fullmatch(key):
            continue
        if key != "tool_call_id" or part[key] is None or _is_batch(part):
            raise ResumeError(f'{key!r} names no call here. Put the call\'s id in its decision, as "tool_call_id".')


def _in_order(decisions: list[Any], call_ids: list[str]) -> list[Any]:
    if len(decisions) != len(call_ids):
        raise ResumeError(f"Send one decision for each pending call: {len(call_ids)}, not {len(decisions)}.")
    pairs = zip(decisions, call_ids, strict=True)
    if all(_named_call(decision) in (None, call_id) for decision, call_id in pairs):
        return decisions

    by_call = {_named_call(decision): decision for decision in decisions}
    if any(call_id not in by_call for call_id in call_ids):
        order = ", ".join(call_ids)
        raise ResumeError(f"Name a different call in every decision, or send them in this order: {order}.")
    return [by_call[call_id] for call_id in call_ids]


def _check_decision(decision: Any, review: Review, edits: EditCheck) -> JSON:
    kind = _field(decision, "type")
    if kind == "accept":
        kind = "approve"
    if kind not in review["allowed_decisions"]:
        allowed = ", ".join(review["allowed_decisions"])
        raise ResumeError(
            f'A decision on {review["name"]} is {{"type": ...}} with one of {allowed}; not {decision!r:.200}.'
        )

    message = decision.get("message")
    needs_message = kind == "respond" or message is not None
    if needs_message and not isinstance(message, str):
        raise ResumeError(f'The "message" of a {kind} decision must be a string.')
    if kind == "edit":
        return {"type": kind, "edited_action": edits.check(decision.get("edited_action"), review)}
    if "args" in decision or "edited_action" in decision:
        raise ResumeError(f'A {kind} decision cannot change the arguments. Use "edit" for that.')
    return {"type": kind, "message": message}


# Reading answers, which may be of any shape


def _field(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def _named_call(decision: Any) -> Any:
    return _field(decision, "tool_call_id")


def _is_batch(answer: Any) -> bool:
    return isinstance(answer, dict) and "decisions" in answer


def _as_list(answer: Any) -> list[Any]:
    if _is_batch(answer):
        answer = answer["decisions"]
    if isinstance(answer, list | tuple):
        return list(answer)
    return [answer]


def _not_waiting(call_id: Any, waiting: Sequence[str]) -> ResumeError:
    return ResumeError(f"The call {call_id!r} is not waiting for a decision. Waiting: {', '.join(waiting) or 'none'}.")
