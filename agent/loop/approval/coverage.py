"""Which calls an approval covers besides the very one that was shown."""

from dataclasses import replace
from typing import Any

from toolcall._internal.json import omit

from ...hooks.scope import RunHandle
from ...hooks.stack import Gate
from ...threads.events import CallApproved
from ..resolution import InvalidCall, ResolvedCall, Resolver


def defers_to_own_gates(gate: Gate, run: RunHandle) -> bool:
    """Return whether `gate` is a parent's that does not ask again what a sub-agent's own gate has asked."""
    return gate.is_inherited and not run.is_strict


def covers_with_additions(approval: CallApproved, call: ResolvedCall, resolver: Resolver) -> bool:
    """Return whether `call` is the approved one, apart from what wrappers have added."""
    tool_call = call.request.tool_call
    added = [name for name in tool_call["args"] if name not in approval.given]
    request = replace(call.request, tool_call={**tool_call, "args": omit(tool_call["args"], *added)})
    if resolver.without_tool(request).digest == approval.digest:
        return True  # It was reviewed before a wrapper supplied its tool.

    without_additions = resolver.for_review(request)
    if isinstance(without_additions, InvalidCall) or without_additions.digest != approval.digest:
        return False
    # A validator may have let an addition change another argument.
    return omit(call.compared, *added) == omit(without_additions.compared, *added)


def as_before_reveal(call: ResolvedCall, before: ResolvedCall, is_strict: bool) -> ResolvedCall:
    """Return `call` so that it shows what `before` shows, if the reveal stage has only put in text and arguments."""
    if before.request.tool_call["name"] != call.request.tool_call["name"]:
        return call
    if before.digest == call.digest:
        return replace(call, args=before.args, resolved_args=before.resolved_args)

    added = [name for name in call.args if name not in before.request.tool_call["args"]]
    if is_strict or not _differ_only_in_text(omit(before.compared, *added), omit(call.compared, *added)):
        return call
    resolved_args = call.resolved_args | omit(before.resolved_args, *added)
    return replace(call, args=before.args, resolved_args=resolved_args, unrevealed=before)


def _differ_only_in_text(before: Any, after: Any) -> bool:
    if isinstance(before, str):
        return isinstance(after, str)
    if isinstance(before, dict) and isinstance(after, dict):
        return before.keys() == after.keys() and all(_differ_only_in_text(before[key], after[key]) for key in before)
    if isinstance(before, list) and isinstance(after, list):
        return len(before) == len(after) and all(map(_differ_only_in_text, before, after))
    return bool(before == after)
