"""Matching what a caller resumes with to the pending questions, and checking it before anything is stored."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from toolcall import BaseTool
from toolcall._internal.json import JSON
from toolcall.tools.execution import check_arguments
from toolcall.tools.schema import Schema

from ..errors import ResumeError
from ..hooks.pauses import Interrupt, Review

_INTERRUPT_ID = re.compile("[0-9a-f]{32}")
_MEANT_TO_NAME = re.compile("(tool_?call_?|call_?|interrupt_?)?id", re.IGNORECASE)


def match_answers(resume: Any, pending: Mapping[str, Interrupt], tools: Mapping[str, BaseTool]) -> JSON:
    """The checked answer for each interrupt that `resume` answers. Raises `ResumeError`."""
    if not pending:
        raise ResumeError(
            "Nothing is pending on this thread: it is not paused, or this answer has been used already. "
            "To carry on with an unfinished run, pass None as the input."
        )
    keys = list(resume) if isinstance(resume, dict) else []
    if any(isinstance(key, str) and _INTERRUPT_ID.fullmatch(key) for key in keys):
        if stale := [key for key in keys if key not in pending]:
            raise ResumeError(f"The interrupt {stale[0]!r} is not pending. Pending now: {', '.join(pending)}.")
        given = resume
    elif len(pending) == 1:
        given = dict.fromkeys(pending, resume)
    else:
        given = _by_call(_listed(resume), pending)
    # A batched approval that is delivered again after a crash must not pass for "run it once more".
    if given is not resume and "decisions" in keys and any(_is_doubt(pending[key]) for key in given):
        raise ResumeError('A call is in doubt, and may have run. Answer with one bare decision, not with "decisions".')
    return {key: _checked(answer, pending[key], tools) for key, answer in given.items()}


def _is_doubt(asked: Interrupt) -> bool:
    return isinstance(asked.value, dict) and asked.value.get("type") == "tool_in_doubt"


def _listed(answer: Any) -> list[Any]:
    answer = answer["decisions"] if isinstance(answer, dict) and "decisions" in answer else answer
    return list(answer) if isinstance(answer, list | tuple) else [answer]


def _named(decision: Any) -> Any:
    return decision.get("tool_call_id") if isinstance(decision, dict) else None


def _not_pending(call_id: Any, pending: Sequence[str]) -> ResumeError:
    return ResumeError(f"The call {call_id!r} is not waiting for a decision. Waiting: {', '.join(pending) or 'none'}.")


def _by_call(decisions: list[Any], pending: Mapping[str, Interrupt]) -> dict[str, list[Any]]:
    if not decisions or any(_named(decision) is None for decision in decisions):
        raise ResumeError(
            f"{len(pending)} interrupts are pending, so say which you answer: resume={{interrupt_id: answer}}, "
            f'or a decision with "tool_call_id". Pending: {", ".join(pending)}.'
        )
    given: dict[str, list[Any]] = {}
    for decision in decisions:
        askers = [key for key, asked in pending.items() if _named(decision) in asked.tool_call_ids]
        if len(askers) > 1:
            raise ResumeError(f"Several agents wait on a call {_named(decision)!r}. Use resume={{interrupt_id: ...}}.")
        if not askers:
            raise _not_pending(_named(decision), [call for asked in pending.values() for call in asked.tool_call_ids])
        given.setdefault(askers[0], []).append(decision)
    return given


def _checked(answer: Any, asked: Interrupt, tools: Mapping[str, BaseTool]) -> Any:
    decisions, ids = _listed(answer), asked.tool_call_ids
    for decision in decisions:
        # A stray approval must not be taken, as a truthy value, for the answer to some other question.
        own = isinstance(asked.value, dict) and asked.value.get("tool_call_id") == _named(decision)
        if _named(decision) is not None and _named(decision) not in ids and not own:
            raise _not_pending(_named(decision), ids)
    if not ids:
        return answer
    for part in (part for part in (answer, *decisions) if isinstance(part, dict)):
        # Ignored, a misplaced id would leave the decision to apply to whatever is pending.
        for key in filter(_MEANT_TO_NAME.fullmatch, map(str, part)):
            if key != "tool_call_id" or part[key] is None or "decisions" in part:
                raise ResumeError(f'{key!r} names no call here. Put the call\'s id in its decision, as "tool_call_id".')
    if len(decisions) != len(ids):
        raise ResumeError(f"Send one decision for each pending call: {len(ids)}, not {len(decisions)}.")
    named = {_named(decision): decision for decision in decisions if _named(decision) is not None}
    in_place = all(_named(decision) in (None, call_id) for decision, call_id in zip(decisions, ids, strict=True))
    if not in_place and len(named) < len(ids):
        raise ResumeError(f"Name a different call in every decision, or send them in this order: {', '.join(ids)}.")
    ordered = decisions if in_place else [named[call_id] for call_id in ids]
    return [_decision(decision, review, tools) for decision, review in zip(ordered, asked.reviews, strict=True)]


def _decision(decision: Any, review: Review, tools: Mapping[str, BaseTool]) -> JSON:
    kind = decision.get("type") if isinstance(decision, dict) else None
    kind = "approve" if kind == "accept" else kind
    if kind not in review["allowed_decisions"]:
        allowed = ", ".join(review["allowed_decisions"])
        raise ResumeError(
            f'A decision on {review["name"]} is {{"type": ...}} with one of {allowed}; not {decision!r:.200}.'
        )
    message = decision.get("message")
    if not isinstance(message, str) and (kind == "respond" or message is not None):
        raise ResumeError(f'The "message" of a {kind} decision must be a string.')
    if kind == "edit":
        return {"type": kind, "edited_action": _edit(decision.get("edited_action"), review, tools)}
    if decision.keys() & {"args", "edited_action"}:
        raise ResumeError(f'A {kind} decision cannot change the arguments. Use "edit" for that.')
    return {"type": kind, "message": message}


def _edit(action: Any, review: Review, tools: Mapping[str, BaseTool]) -> JSON:
    if not isinstance(action, dict) or not isinstance(action.get("args"), dict):
        raise ResumeError('An edit needs "edited_action": {"name": ..., "args": {...}}.')
    name, args = action.get("name", review["name"]), action["args"]
    own = tools.get(review["name"])
    if own is not None and own.parameters != review.get("parameters", own.parameters):
        tools = {}  # The call is a nested agent's or a wrapper's, and this agent's tool only shares its name.
    if name != review["name"] and name not in list(tools):
        raise ResumeError(f"The edit names no tool: {name!r}. Use one of: {', '.join(tools or [review['name']])}.")
    try:
        json.dumps(args, allow_nan=False, default=repr)
        if name == review["name"] and "args_schema" in review:
            Schema(review["args_schema"]).read(args)
        if name in tools:
            args = check_arguments(tools[name], args)
        elif "parameters" in review:
            args = Schema(review["parameters"]).read(args)[0]
    except ValueError as error:
        raise ResumeError(f"The edit is refused. {error}") from None
    return {"name": name, "args": args}
