"""Pauses as AG-UI's interrupts, one for each call, and the answers to them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jsonschema
from ag_ui import core

from toolcall._internal.json import JSON, sendable, well_formed

from .. import Command, Interrupt, ResumeError
from .client_tools.middleware import awaited_call

# The field that each decision adds to an answer's schema.
_DECISION_FIELDS: dict[str, JSON] = {
    "edit": {"editedArgs": {"type": "object", "description": "With approval: all the arguments to use instead."}},
    "reject": {"message": {"type": "string", "description": "Without approval: the reason, for the model."}},
    "respond": {"result": {"type": "string", "description": "Without approval: the result to give the model."}},
}


class StaleResumeError(ResumeError):
    """The answers are not those that the thread is waiting for."""


def shown_interrupts(pending: Iterable[Interrupt]) -> list[core.Interrupt]:
    """Return the questions that a client is asked."""
    questions: list[core.Interrupt] = []
    for interrupt in _for_people(pending):
        questions.extend(_questions(interrupt))
    return questions


def _for_people(pending: Iterable[Interrupt]) -> list[Interrupt]:
    """A pause for a client's tool is no interrupt in AG-UI. A tool message ends it."""
    return [interrupt for interrupt in pending if awaited_call(interrupt) is None]


def _questions(interrupt: Interrupt) -> Iterator[core.Interrupt]:
    """Yield a question for each call under review, or a single one for any other interrupt."""
    value = sendable({"value": interrupt.value})["value"]
    if not interrupt.reviews:
        text = value if isinstance(value, str) else None
        yield core.Interrupt(id=interrupt.id, reason="input_required", message=text, metadata={"value": value})
        return

    for index, review in enumerate(interrupt.reviews):
        name = review["name"]
        decisions = review["allowed_decisions"]
        action = reviewed_action(value, index)

        if is_doubt(interrupt):
            reason = "toolcall:tool_in_doubt"
            message = f"{name} was interrupted, and may have taken effect. Run it again?"
        else:
            reason = "tool_call"
            message = well_formed(action.get("description") or f"Run {name}?")

        metadata = {"name": name, "args": action.get("args"), "decisions": decisions}
        if "resolved_args" in action:
            metadata["resolved_args"] = action["resolved_args"]

        yield core.Interrupt(
            id=f"{interrupt.id}:{index}",
            reason=reason,
            message=message,
            tool_call_id=review["tool_call_id"],
            response_schema=_answer_schema(decisions),
            metadata=metadata,
        )


def is_doubt(interrupt: Interrupt) -> bool:
    """Return whether a question is about running a call again whose outcome is unknown."""
    value = interrupt.value
    return bool(interrupt.reviews) and isinstance(value, dict) and value.get("type") == "tool_in_doubt"


def reviewed_action(value: Any, index: int) -> JSON:
    """Return what the value of a question says about one of its calls."""
    fields = value if isinstance(value, dict) else {}
    # A batch lists its calls. A question about one call has that call's fields at the top.
    action: JSON = fields["action_requests"][index] if "action_requests" in fields else fields
    return action


def _answer_schema(decisions: Iterable[str]) -> JSON:
    properties = {"approved": {"type": "boolean"}}
    for decision in decisions:
        properties.update(_DECISION_FIELDS.get(decision, {}))
    return {
        "type": "object",
        "properties": properties,
        "required": ["approved"],
        "additionalProperties": False,  # A misspelt "editedArgs" must not approve the original arguments.
    }


def check_coverage(resume: Sequence[core.ResumeEntry], pending: Iterable[Interrupt]) -> None:
    """Raise `StaleResumeError` unless `resume` names each pending interrupt once, and nothing else."""
    waiting = [question.id for question in shown_interrupts(pending)]
    answered = [entry.interrupt_id for entry in resume]
    if answered and not waiting:
        raise StaleResumeError("Nothing is waiting for an answer. This one may have been used already.")
    if sorted(answered) != sorted(waiting):
        ids = ", ".join(waiting)
        raise StaleResumeError(f'"resume" must answer or cancel each of these interrupts, once: {ids}.')


def resume_command(resume: Sequence[core.ResumeEntry], pending: Sequence[Interrupt]) -> Command:
    """Return the agent's input for a client's `resume`. `pending` is the thread's `interrupts`.

    Raises `ResumeError` if an answer is missing, stale or invalid.
    """
    return Command(resume=answers_in(resume, pending))


def answers_in(resume: Sequence[core.ResumeEntry], pending: Sequence[Interrupt]) -> JSON:
    """Return the checked answers, by the id of the agent's interrupt."""
    check_coverage(resume, pending)
    entries = {entry.interrupt_id: entry for entry in resume}
    answers_by_id = {}
    for interrupt in _for_people(pending):
        answers = [_answer(entries[question.id], question) for question in _questions(interrupt)]
        if interrupt.reviews:
            answers_by_id[interrupt.id] = {"decisions": answers}
        else:
            answers_by_id[interrupt.id] = answers[0]
    return answers_by_id


def _answer(entry: core.ResumeEntry, question: core.Interrupt) -> Any:
    """Validate a client's answer, and return it in the agent's form."""
    metadata = question.metadata or {}
    if entry.status == "cancelled":
        if "reject" not in metadata.get("decisions", ()):
            raise ResumeError(f"To cancel {question.id}, cancel every interrupt and send a new message.")
        return {"type": "reject"}

    try:
        json.dumps(entry.payload, allow_nan=False)
    except ValueError:  # Pydantic reads NaN and 1e999, and a NaN passes every limit that is written with >.
        raise ResumeError(f"The answer to {question.id} has a number that is not finite.") from None

    if question.response_schema is None:
        return entry.payload
    try:
        jsonschema.validate(entry.payload, question.response_schema)
    except jsonschema.ValidationError as error:
        raise ResumeError(f"The answer to {question.id} does not fit its schema: {error.message:.200}") from None
    return _decision(entry.payload, metadata["name"])


def _decision(payload: Any, tool_name: str) -> JSON:
    match payload:
        case {"approved": True, **rest} if not rest:
            return {"type": "approve"}
        case {"approved": True, "editedArgs": args, **rest} if not rest:
            return {"type": "edit", "edited_action": {"name": tool_name, "args": args}}
        case {"approved": False, **rest} if not rest:
            return {"type": "reject"}
        case {"approved": False, "message": reason, **rest} if not rest:
            return {"type": "reject", "message": reason}
        case {"approved": False, "result": result, **rest} if not rest:
            return {"type": "respond", "message": result}
    raise ResumeError('"editedArgs" goes with "approved": true, and either "message" or "result" with false.')
