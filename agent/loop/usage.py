"""Telling the `on_usage` hooks of a run, and of the runs that it is inside, what a reply cost."""

from collections.abc import Collection, Sequence
from typing import Any

from toolcall._internal.mode import Mode
from toolcall.chat_models.receipts import ReportedUsage
from toolcall.chat_models.usage import ModelCall

from ..hooks.hook import Hook
from ..hooks.pauses import entered
from ..hooks.runtime import Runtime
from ..hooks.scope import Scope


async def report_usage(
    hooks: Sequence[Hook],
    runtime: Runtime[Any],
    parent: Scope | None,
    reply: Any,
    calls: Sequence[ModelCall],
    mode: Mode,
    already_told: Collection[int] = (),
) -> None:
    """Call each hook in the run that it belongs to.

    Args:
        calls: Those that were made for the reply. One from a cache has none.
        already_told: The ids of middleware further in. One that two agents share hears of a reply once.
    """
    counts = getattr(reply, "usage_metadata", None) or {}
    if not counts and not calls:
        return
    for hook in hooks:
        wants_it = counts or hook.owner.sees_empty_usage
        if wants_it and id(hook.owner) not in already_told:
            await hook.call(ReportedUsage.of(counts, calls), runtime, mode=mode)

    if parent is not None:
        told = {*already_told, *(id(hook.owner) for hook in hooks)}
        # The parent's hooks wait as their own run does, though a `def` tool under `ainvoke` may have started this one.
        parents_mode = parent.run.mode_here()
        with entered(Scope(parent.run, parent.path._replace(returns=None))):
            await mode.drive(parent.run.report_usage(reply, calls, parents_mode, told), parents_mode)
