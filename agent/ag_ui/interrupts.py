"""Pauses as AG-UI's interrupts, one for each call, and the answers to them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jsonschema
from ag_ui import core

from toolcall._internal.json import JSON, sendable, well_formed

from ..errors import ResumeError
from ..hooks.pauses import Interrupt
from ..hooks.requests import Command

_FIELDS: dict[str, JSON] = {
    "edit": {"editedArgs": {"type": "object", "description": "With approval: all the arguments to use instead."}},
    "reject": {"message": {"type": "string", "description": "Without approval: the reason, for the model."}},
    "respond": {"result": {"type": "string", "description": "Without approval: the result to give the model."}},
}


class StaleResumeError(ResumeError):
    """The answers are not those that the thread is waiting for."""


def shown_interrupts(pending: Iterable[Interrupt]) -> list[core.Interrupt]:
    """What a client is asked."""
    return [question for asked in pending for question in _questions(asked)]


def _questions(asked: Interrupt) -> Iterator[core.Interrupt]:
    value = sendable({"value": asked.value})["value"]
    fields = value if isinstance(value, dict) else {}
    if not asked.reviews:
        text = value if isinstance(value, str) else None
        yield core.Interrupt(id=asked.id, reason="input_required", message=text, metadata={"value": value})
    for index, review in enumerate(asked.reviews):
        action = fields["action_requests"][index] if "action_requests" in fields else fields
        allowed = review["allowed_decisions"]
        properties = {"approved": {"type": "boolean"}} | {k: v for d in allowed for k, v in _FIELDS.get(d, {}).items()}
        in_doubt = fields.get("type") == "tool_in_doubt"
        doubt = f"{review['name']} was interrupted, and may have taken effect. Run it again?"
        yield core.Interrupt(
            id=f"{asked.id}:{index}",
            reason="toolcall:tool_in_doubt" if in_doubt else "tool_call",
            message=doubt if in_doubt else well_formed(action.get("description") or f"Run {review['name']}?"),
            tool_call_id=review["tool_call_id"],
            # A misspelt "editedArgs" must not approve the original arguments.
            response_schema={
                "type": "object",
                "properties": properties,
                "required": ["approved"],
                "additionalProperties": False,
            },
            metadata={"name": review["name"], "args": action.get("args"), "decisions": allowed},
        )


def check_coverage(resume: Sequence[core.ResumeEntry], pending: Iterable[Interrupt]) -> None:
    """Raise unless `resume` names each pending interrupt once, and nothing else."""
    waiting = [question.id for question in shown_interrupts(pending)]
    if not waiting and resume:
        raise StaleResumeError("Nothing is waiting for an answer. This one may have been used already.")
    if sorted(entry.interrupt_id for entry in resume) != sorted(waiting):
        raise StaleResumeError(f'"resume" must answer or cancel each of these interrupts, once: {", ".join(waiting)}.')


def resume_command(resume: Sequence[core.ResumeEntry], pending: Sequence[Interrupt]) -> Command:
    """The agent's input for a client's `resume`. `pending` is the thread's `interrupts`. Raises `ResumeError`."""
    check_coverage(resume, pending)
    entries = {entry.interrupt_id: entry for entry in resume}
    answers = {}
    for asked in pending:
        given = [_answer(entries[question.id], question) for question in _questions(asked)]
        answers[asked.id] = {"decisions": given} if asked.reviews else given[0]
    return Command(resume=answers)


def _answer(entry: core.ResumeEntry, question: core.Interrupt) -> Any:
    about = question.metadata or {}
    if entry.status == "cancelled":
        if "reject" not in about.get("decisions", ()):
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
    match entry.payload:
        case {"approved": True, **rest} if not rest:
            return {"type": "approve"}
        case {"approved": True, "editedArgs": args, **rest} if not rest:
            return {"type": "edit", "edited_action": {"name": about["name"], "args": args}}
        case {"approved": False, "result": result, **rest} if not rest:
            return {"type": "respond", "message": result}
        case {"approved": False, **rest} if rest.keys() <= {"message"}:
            return {"type": "reject", **rest}
    raise ResumeError('"editedArgs" goes with "approved": true, and either "message" or "result" with false.')
