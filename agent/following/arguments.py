"""The arguments that a follower may see. Those of an attempt are not among them: a wrapper may have added a secret."""

from dataclasses import replace

from toolcall._internal.json import JSON
from toolcall.messages.arguments import parse_arguments

from ..threads.interrupts import Interrupt
from ..threads.state import ThreadState

_HIDDEN = "[hidden]"


def written_args(state: ThreadState, call_id: str) -> JSON:
    """Return what the model, or after it a reviewer, wrote for an open call that has started."""
    progress = state.progress
    for interrupt_id in reversed(progress.vetoes.get(call_id, {})):
        index = progress.answered[interrupt_id].tool_call_ids.index(call_id)
        decision = progress.answers[interrupt_id][index]
        if decision["type"] == "edit":
            edited: JSON = decision["edited_action"]["args"]
            return edited
    for call in state.open_calls():
        if call["id"] == call_id:
            # A call that failed a check is kept as text, and a wrapper may have mended it.
            args: JSON = parse_arguments(call["args"]) if "error" in call else call["args"]
            return args
    return {}


def shown_question(state: ThreadState, question: Interrupt) -> Interrupt:
    """Return a question as a follower sees it. One about a call in doubt quotes attempts."""
    value = question.value
    if not question.reviews or not isinstance(value, dict) or value.get("type") != "tool_in_doubt":
        return question
    # What was written for a sub-agent's call is in its own log.
    is_subagents = question.id in state.progress.asked_in_tools
    written = {} if is_subagents else written_args(state, value["tool_call_id"])
    shown = _masked(value, written)
    if "would_run" in value:
        shown["would_run"] = _masked(value["would_run"], written)
    return replace(question, value=shown)


def _masked(attempt: JSON, written: JSON) -> JSON:
    """The written value is not put in the place of another, since a person may approve what they are shown."""
    args = {}
    for name, value in attempt["args"].items():
        is_as_written = name in written and written[name] == value
        args[name] = value if is_as_written else _HIDDEN
    return attempt | {"args": args}
