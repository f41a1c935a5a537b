"""Lets an agent take over a tool that its middleware calls directly, so that no call gets round its checks."""

from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from .._internal.forks import in_forked_child
from .._internal.mode import Mode
from .compat_guard import watch_langchain_tools


class ForeignTool(NamedTuple):
    """A tool that LangChain is about to run. Only its name is known, and a supervisor that wants it cannot run it."""

    name: str


class Claim(Enum):
    """What a supervisor makes of a direct call on a thread that has no context."""

    MINE = auto()
    ALLOWED = auto()  # Whoever's it is, it may run by itself.
    MAYBE_MINE = auto()
    NOT_MINE = auto()


class Supervisor(Protocol):
    """The agent's side of one tool call, while the call's wrappers are running."""

    def wants(self, tool: Any, call_id: str | None) -> bool:
        """Return whether a direct call of `tool` by these wrappers has to go through `run`."""

    def claim(self, tool: Any, args: Any, call_id: str | None) -> Claim:
        """Say whether a call on a thread that has no context is these wrappers'."""

    def run(self, tool: Any, args: Any, call_id: str | None, runtime: Any, mode: Mode) -> Awaitable[Any]:
        """Do what `tool.invoke` would: return a `ToolMessage` for `call_id`, or the bare value if there is none."""


class _Unsupervised:
    """Marks code that is past the wrappers, such as a tool's function. What it calls is its own business."""


_UNSUPERVISED = _Unsupervised()

_current: ContextVar[Supervisor | _Unsupervised | None] = ContextVar("toolcall_supervisor", default=None)

# A thread of a wrapper's own pool, or a task that serves its queue, has no context,
# so every supervisor is asked whether it knows the call.
_active: dict[int, Supervisor] = {}


def _forget_other_calls() -> None:
    """Keep only the call that has forked, if any. The others go on in the parent, and would never end here."""
    for key, supervisor in list(_active.items()):
        if supervisor is not _current.get():
            del _active[key]


in_forked_child(_forget_other_calls)


@contextmanager
def supervising(supervisor: Supervisor) -> Iterator[None]:
    """Offer `supervisor` the direct calls of tools that are made in this block."""
    watch_langchain_tools(_refuse_if_supervised)
    token = _current.set(supervisor)
    _active[id(supervisor)] = supervisor
    try:
        yield
    finally:
        _active.pop(id(supervisor), None)
        _current.reset(token)


@contextmanager
def unsupervised() -> Iterator[None]:
    """Let the tools that are called in this block run by themselves."""
    token = _current.set(_UNSUPERVISED)
    try:
        yield
    finally:
        _current.reset(token)


def supervisor_for(tool: Any, args: Any, call_id: str | None) -> Supervisor | None:
    """Return whoever must run this direct call of `tool`, if anyone."""
    current = _current.get()
    if isinstance(current, _Unsupervised):
        return None
    if current is None and not _active:
        return None
    if current is not None and id(current) in _active:
        return current if current.wants(tool, call_id) else None

    claims = [(each, each.claim(tool, args, call_id)) for each in _active.copy().values()]
    owners = [each for each, claim in claims if claim is Claim.MINE]
    if len(owners) == 1:
        return owners[0]
    # A task that an earlier call's wrapper has left running still has that call's context.
    if current is not None and not owners:
        return current if current.wants(tool, call_id) else None
    kinds = {claim for _, claim in claims}
    if owners or (Claim.MAYBE_MINE in kinds and Claim.ALLOWED not in kinds):
        raise RuntimeError(
            f"An agent's middleware may be calling {tool.name}, and this thread does not know whether it works "
            "for that. Submit the work with its context: "
            "pool.submit(contextvars.copy_context().run, tool.invoke, call). If it is unrelated, call tool.func."
        )
    return None


def _refuse_if_supervised(name: str, args: Any, call_id: str | None) -> None:
    if supervisor_for(ForeignTool(name), args, call_id) is not None:
        raise RuntimeError(
            f"Middleware cannot invoke LangChain's own {name}, since that call could be neither reviewed nor logged. "
            "In a wrapper, call the handler, or invoke request.tool or one of request.runtime.tools. "
            'In another hook, add an AIMessage with the call, and return {"jump_to": "tools"}.'
        )
