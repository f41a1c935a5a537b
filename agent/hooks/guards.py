"""Notices a guard that is off because another middleware calls only some of its hooks.

LangChain's guards work in `before_model` and `after_model`. Ours work in other hooks, which ported code does not know.
"""

from dataclasses import dataclass
from typing import Any

from .hook import current_middleware, find_hooks
from .notes import open_notes
from .scope import RunHandle, current_scope, require_scope


@dataclass(frozen=True)
class _ExpectedGuards:
    """Owns the notes that name the guards which a run's calls must pass. Notes outlast a pause before the tools."""

    name: str = "toolcall/expected guards"


def is_called_by_another(guard: Any) -> bool:
    """Return whether `guard` is running without being in the agent, so that some of its hooks may never be called."""
    scope = current_scope.get()
    return scope is not None and not _is_installed(guard, scope.run)


def require_hook_in_agent(guard: Any, hook_name: str, needed_hook: str) -> None:
    """Raise if no middleware has a `needed_hook` from which the guard's own could be called."""
    runs = require_scope(hook_name).run.lineage()
    if not any(find_hooks(item, needed_hook) for run in runs for item in run.middleware):
        raise guards_nothing(guard.name, hook_name)


def mark_at_work(guard: Any) -> None:
    """Record that a hook in which `guard` does its work has been called."""
    scope = current_scope.get()
    if scope is not None and not _is_installed(guard, scope.run):
        scope.run.guards_at_work.add(guard.name)


def require_at_work(guard: Any, hook_name: str, *working_hooks: str) -> None:
    """Raise unless `guard` is in the agent, is known to be at work, or is held by one that has a working hook."""
    if not _is_provided_for(guard, working_hooks):
        raise guards_nothing(guard.name, hook_name)


def expect_around_tools(guard: Any) -> None:
    """For the `after_model` of a guard of tools: raise, now or before a tool runs, unless calls pass through it."""
    if _is_provided_for(guard, ("screen_tool_call",)):
        return
    scope = current_scope.get()
    if scope is None or not any(find_hooks(item, "wrap_tool_call") for item in scope.run.middleware):
        raise guards_nothing(guard.name, "after_model")
    # LangChain has `wrap_tool_call` too, so having one is no sign that it calls the guard.
    open_notes(scope.run, _ExpectedGuards(), "run")[guard.name] = True


def require_expected_guards(run: RunHandle) -> None:
    """Before a tool runs: raise if a guard that `expect_around_tools` was called for has seen no call."""
    for name in open_notes(run, _ExpectedGuards(), "run"):
        if name not in run.guards_at_work:
            raise guards_nothing(name, "after_model")


def _is_provided_for(guard: Any, working_hooks: tuple[str, ...]) -> bool:
    scope = current_scope.get()
    if scope is None:
        return False
    if _is_installed(guard, scope.run) or guard.name in scope.run.guards_at_work:
        return True
    # LangChain has none of these hooks, so a caller that defines one was written for toolcall.
    caller = current_middleware.get()
    return caller is not None and any(find_hooks(caller, name) for name in working_hooks)


def _is_installed(guard: Any, run: RunHandle) -> bool:
    runs = run.lineage() if guard.covers_subagents else [run]
    return any(item is guard for each in runs for item in each.middleware)


def guards_nothing(name: str, hook_name: str) -> TypeError:
    """Return the error for a call of a hook that leaves the guard off."""
    return TypeError(
        f"Calling {name}.{hook_name} would guard nothing, since its work is not done in that hook. "
        "Put the middleware itself in create_agent(middleware=[...])."
    )
