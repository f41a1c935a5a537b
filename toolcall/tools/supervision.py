"""Lets an agent take over a tool that its middleware calls directly, so that no call gets round its checks."""

from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from .._internal.mode import Mode


class Supervisor(Protocol):
    """The agent's side of one tool call, while the call's wrappers are running."""

    def wants(self, tool: Any, call_id: str | None) -> bool:
        """Return whether a direct call of `tool` has to go through `run`."""

    def run(self, tool: Any, args: Any, call_id: str | None, runtime: Any, mode: Mode) -> Awaitable[Any]:
        """Do what `tool.invoke` would: return a `ToolMessage` for `call_id`, or the bare value if there is none."""


class _Unsupervised:
    """Marks code that is past the wrappers, such as a tool's function. What it calls is its own business."""


_UNSUPERVISED = _Unsupervised()

_current: ContextVar[Supervisor | _Unsupervised | None] = ContextVar("toolcall_supervisor", default=None)

# A thread of a wrapper's own pool has no context, so its supervisor is found by the id of the call that it is passed.
_by_call_id: dict[tuple[str, int], Supervisor] = {}


@contextmanager
def supervising(supervisor: Supervisor, call_id: str) -> Iterator[None]:
    """Offer `supervisor` the direct calls of tools that are made in this block."""
    key = (call_id, id(supervisor))
    token = _current.set(supervisor)
    _by_call_id[key] = supervisor
    try:
        yield
    finally:
        del _by_call_id[key]
        _current.reset(token)


@contextmanager
def unsupervised() -> Iterator[None]:
    """Let the tools that are called in this block run by themselves."""
    token = _current.set(_UNSUPERVISED)
    try:
        yield
    finally:
        _current.reset(token)


def supervisor_for(tool: Any, call_id: str | None) -> Supervisor | None:
    """Return whoever must run this direct call of `tool`, if anyone."""
    current = _current.get()
    if isinstance(current, _Unsupervised):
        return None
    if current is not None:
        return current if current.wants(tool, call_id) else None
    if not call_id:
        return None

    with_this_id = [each for (each_id, _), each in _by_call_id.copy().items() if each_id == call_id]
    candidates = [each for each in with_this_id if each.wants(tool, call_id)]
    if len(candidates) > 1:
        raise RuntimeError(
            f"Several runs have a call {call_id!r}, and this thread does not know which one it works for. "
            "Submit the work with its context: pool.submit(contextvars.copy_context().run, tool.invoke, call)."
        )
    return candidates[0] if candidates else None
