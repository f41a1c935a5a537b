"""Agents on a thread that a tool or hook has started without its context, and which therefore cannot find their parent.

Such a run would be neither logged nor gated. Python does not say who started a thread, so it is refused on evidence:
it has a `run_key`, or it could call a tool that is gated by a strict run whose code may be waiting for it.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from toolcall._internal.forks import in_forked_child

from ..hooks.hook import Middleware, is_gate
from ..hooks.middleware import AgentMiddleware
from ..hooks.requests import ToolCallRequest
from ..hooks.rules import ApprovalRule
from ..hooks.scope import RunHandle, Scope, current_scope, require_scope
from .definition import Definition, with_nested_tools

_ADVICE = (
    "but its thread does not know which tool or hook it is inside. Submit it with that code's context: "
    "pool.submit(contextvars.copy_context().run, agent.invoke, input, config)."
)

# The tools and hooks that are running in this process, by id.
_running: dict[int, Scope] = {}


def _forget_other_runs() -> None:
    """Keep only the runs whose code has forked, if any. The others go on in the parent, and would never end here."""
    forker = current_scope.get()
    own_runs = {id(run) for run in forker.run.lineage()} if forker else set()
    for key, scope in list(_running.items()):
        if id(scope.run) not in own_runs:
            del _running[key]


in_forked_child(_forget_other_runs)


@contextmanager
def code_is_running(scope: Scope) -> Iterator[None]:
    """Count a tool, or the hooks of a step, as running in this process."""
    _running[id(scope)] = scope
    try:
        yield
    finally:
        _running.pop(id(scope), None)


def check_not_stray(agent: Definition, has_run_key: bool) -> None:
    """Raise if a run that has no checkpointer looks like a part of another."""
    suspects = _possible_callers()
    if has_run_key and any(scope.path.is_in_tool for scope in suspects):
        raise RuntimeError(f"This run has a run_key, {_ADVICE} If it is not inside a tool, leave the run_key out.")

    if gates := _strict_gates(suspects):
        for tool in with_nested_tools(agent.tools_by_name.values()):
            if _reviews(gates, tool.name):
                raise _could_call(tool.name)


def stray_guards(agent: Definition) -> list[Middleware]:
    """Return what a run needs beside its own middleware, if it may be a part of a strict one."""
    own = agent.stack.middleware
    own_ids = {id(item) for item in own}
    missing = [gate for gate in _strict_gates(_possible_callers()) if id(gate) not in own_ids]
    return [StrayGuard(missing, own)] if missing else []


class StrayGuard(AgentMiddleware):
    """Stands in for the gates of a possible parent, and raises at a call that would otherwise go unreviewed.

    It works at the call, since middleware and the agents inside a tool bring tools that are not known beforehand. An
    agent that gates the tool itself is left alone: that is what another request to the same server looks like.
    """

    covers_subagents = True

    def __init__(self, gates: Sequence[Middleware], own: Sequence[Middleware]) -> None:
        self._gates = gates
        self._own = own

    def approval_rule(self, tool_name: str) -> ApprovalRule | None:
        """Return a rule for a tool that only the possible parent gates."""
        own_covering = [item for item in self._own if item.covers_subagents]
        if _reviews(self._gates, tool_name) and not _reviews(own_covering, tool_name):
            return ApprovalRule(when=_refuse_if_ungated)
        return None


def _refuse_if_ungated(request: ToolCallRequest) -> bool:
    name = request.tool_call["name"]
    run = require_scope("when").run
    if not _reviews([*run.middleware, *_covering_gates(run)], name):
        raise _could_call(name)
    return False


def _possible_callers() -> list[Scope]:
    """Return the code that may have started the run that is beginning, if that run cannot tell."""
    if current_scope.get() is not None or threading.current_thread() is threading.main_thread():
        return []
    return list(_running.copy().values())


def _strict_gates(scopes: Iterable[Scope]) -> list[Middleware]:
    by_id = {id(gate): gate for scope in scopes if scope.run.is_strict for gate in _covering_gates(scope.run)}
    return list(by_id.values())


def _covering_gates(run: RunHandle) -> list[Middleware]:
    covering = [item for each in run.lineage() for item in each.middleware if item.covers_subagents]
    return [item for item in covering if is_gate(item) and not isinstance(item, StrayGuard)]


def _reviews(middleware: Iterable[Middleware], tool_name: str) -> bool:
    return any(item.approval_rule(tool_name) is not None for item in middleware if not isinstance(item, StrayGuard))


def _could_call(tool_name: str) -> RuntimeError:
    return RuntimeError(
        f"This run could call {tool_name}, which a running agent has reviewed, {_ADVICE} "
        f"If it is not inside one, give its agent a checkpointer and a gate of its own for {tool_name}."
    )
