"""Telling the `on_usage` hooks of a run, and of the runs that it is inside, what a reply cost."""

import copy
from collections.abc import Collection, Sequence
from typing import Any

from toolcall._internal.mode import Mode

from ..hooks.hook import Hook
from ..hooks.pauses import entered
from ..hooks.runtime import Runtime
from ..hooks.scope import Scope


async def report_usage(
    hooks: Sequence[Hook],
    runtime: Runtime[Any],
    parent: Scope | None,
    reply: Any,
    mode: Mode,
    already_told: Collection[int] = (),
) -> None:
    """Call each hook in the run that it belongs to.

    Args:
        already_told: The ids of middleware further in. One that two agents share hears of a reply once.
    """
    usage = getattr(reply, "usage_metadata", None)
    if not usage:
        return
    for hook in hooks:
        if id(hook.owner) not in already_told:
            await hook.call(copy.deepcopy(usage), runtime, mode=mode)

    if parent is not None:
        told = {*already_told, *(id(hook.owner) for hook in hooks)}
        with entered(Scope(parent.run, parent.path._replace(returns=None))):
            await parent.run.report_usage(reply, mode, told)
