"""What a reviewer is shown, and the keys under which their answers are found."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from toolcall._internal.json import JSON, dumps, without_none
from toolcall.messages import ToolCall
from toolcall.tools.resolved import Untraced, for_display, holds_opaque, to_plain
from toolcall.wire.names import digest

from ...hooks.requests import ToolCallRequest
from ...hooks.rules import ApprovalRule
from ...hooks.scope import RunHandle
from ...hooks.stack import Gate
from ...threads.events import NoteWritten
from ...threads.interrupts import Interrupt, Review
from ..admission import Admission
from ..resolution import ResolvedCall
from .masks import masks_shown

_DESCRIPTION_PARAMETERS = ("tool_call", "state", "runtime")


class Subject(NamedTuple):
    """A call that a gate has a rule for."""

    gate: Gate
    rule: ApprovalRule
    call: ResolvedCall


def question_key(gate: Gate, calls: Sequence[ToolCall], may_edit: bool) -> str:
    """Return the key of a gate's question about these calls. It is part of the stored format."""
    return f"{gate.name}/{may_edit}/{fingerprint(calls)}"


def fingerprint(calls: Sequence[ToolCall]) -> str:
    """Return a digest of calls as they were given."""
    parts = [[call["id"], call["name"], call["args"]] for call in calls]
    try:
        text = dumps(parts)
    except (TypeError, ValueError):  # A wrapper has put in a Python object.
        text = dumps(to_plain(parts, for_display))
    return digest(text, 24)


class Questions:
    """Calls the functions in a gate's rules, and writes its questions."""

    def __init__(self, run: RunHandle, admit: Admission) -> None:
        self._run = run
        self._admit = admit

    async def is_needed(self, subject: Subject) -> bool:
        """Return what `when` says of a call. A call that it has let through once is not judged again."""
        if subject.rule.when is None:
            return True
        call = subject.call
        log = self._run.log
        key = f"passed/{call.request.tool_call['id']}/{call.digest}"
        notes = log.state.notes["run"].get(subject.gate.name, {})
        key_of_first_release = fingerprint([{**call.request.tool_call, "args": call.args}])
        if key in notes or notes.get(key_of_first_release) is False:
            return False
        if holds_opaque(call.compared, Untraced):
            return True  # `when` would look for a value, such as a payee, where there is only a description.

        request = self._request_for_callback(subject, call.judged_args)
        if await request.runtime.call(subject.rule.when, request):
            return True
        # The digest leaves out a value that is new each time, so the verdict would not be about the next one.
        if call.is_stable:
            log.record(NoteWritten(subject.gate.name, "run", key, True))
        return False

    async def write(self, interrupt_id: str, subjects: Sequence[Subject], may_edit: bool = True) -> Interrupt:
        """Return one gate's question about these calls."""
        actions = []
        configs = []
        reviews = []
        for subject in subjects:
            review = _review(subject, may_edit)
            action = await self._action(subject)
            if "edit" in review["allowed_decisions"] and (masks := masks_shown(subject.call, action)):
                review["masks"] = masks
            reviews.append(review)
            actions.append(action)
            config = {"action_name": review["name"], "allowed_decisions": review["allowed_decisions"]}
            configs.append(config | without_none(args_schema=subject.rule.args_schema))

        value: JSON = {"action_requests": actions, "review_configs": configs}
        if not subjects[0].rule.batched:
            value = {"type": "tool_approval", "tool_call_id": reviews[0]["tool_call_id"], **actions[0]}
        return Interrupt(value, interrupt_id, tuple(reviews))

    async def _action(self, subject: Subject) -> JSON:
        call = subject.call
        name = call.request.tool_call["name"]
        args = await self._admit.arguments(name, call.args)
        resolved_args = await self._admit.arguments(name, call.resolved_args)
        description = await self._describe(subject, args)
        return {"name": name, "args": args, "resolved_args": resolved_args, "description": description}

    async def _describe(self, subject: Subject, args: JSON) -> str:
        rule = subject.rule
        request = self._request_for_callback(subject, args)
        if not callable(rule.description):
            return rule.description or f"{rule.description_prefix}\n\nTool: {request.tool_call['name']}\nArgs: {args}"

        # LangChain once passed these in another order, which their names give away.
        names: Sequence[str] = list(inspect.signature(rule.description).parameters)
        if set(names) != set(_DESCRIPTION_PARAMETERS):
            names = _DESCRIPTION_PARAMETERS
        arguments = [getattr(request, name) for name in names]
        return str(await request.runtime.call(rule.description, *arguments))

    def _request_for_callback(self, subject: Subject, args: JSON) -> ToolCallRequest:
        request = subject.call.request
        tool_call: Any = {**request.tool_call, "args": to_plain(args, for_display)}
        request = replace(request, tool_call=tool_call)
        if not subject.gate.is_inherited and self._run.lender_of(subject.gate.middleware) is None:
            return request
        # The callback was written for the agent that has the gate, and expects its context and its state's keys.
        home = self._run.owner_of(subject.gate.middleware)
        state = home.log.state.values | request.state
        runtime = replace(request.runtime, context=home.context, state=state)
        return replace(request, state=state, runtime=runtime)


def _review(subject: Subject, may_edit: bool) -> Review:
    request = subject.call.request
    allowed: list[str] = [kind for kind in subject.rule.allowed_decisions if may_edit or kind != "edit"]
    review = Review(
        tool_call_id=request.tool_call["id"],
        name=request.tool_call["name"],
        allowed_decisions=allowed or ["reject"],
        gate=subject.gate.name,
        digest=subject.call.digest,
    )
    if subject.rule.args_schema is not None:
        review["args_schema"] = subject.rule.args_schema
    if request.tool is not None and "edit" in allowed:
        review["parameters"] = request.tool.parameters
    return review
