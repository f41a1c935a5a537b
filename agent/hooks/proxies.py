"""Notices a middleware that relies on `__getattr__` to pass on the hooks of another, which the loop never asks for."""

import warnings
from collections.abc import Sequence
from contextlib import suppress

from .hook import Middleware, find_filter, find_hooks, is_gate
from .middleware import AgentMiddleware

_STATE_HOOKS = ("before_agent", "before_model", "after_model", "after_agent")
_TOOL_HOOKS = ("wrap_tool_call", "screen_tool_call")
_HOOKS = (*_STATE_HOOKS, *_TOOL_HOOKS, "wrap_model_call", "on_usage")


def check_proxy(item: Middleware, installed: Sequence[Middleware]) -> None:
    """If `item` stands for another middleware, raise if that one's guard is off, and warn if a hook may be lost."""
    target = _target_of(item)
    if target is None or any(target is other for other in installed):
        return

    advice = (
        f"{type(item).__name__} passes attributes on to {target.name}, but hooks are not found through __getattr__. "
        "Put that middleware itself in create_agent(middleware=[...]), or subclass it."
    )
    loses_gate = is_gate(target) and not is_gate(item)
    loses_filter = find_filter(target) is not None and find_filter(item) is None
    # A tool hook of its own may call the gate's, so that only gets the warning.
    may_call_gate = any(find_hooks(item, name) for name in _TOOL_HOOKS)
    if loses_filter or (loses_gate and not may_call_gate):
        raise TypeError(f"{target.name} would guard nothing. {advice}")
    if loses_gate or any(find_hooks(target, name) and not find_hooks(item, name) for name in _HOOKS):
        warnings.warn(f"{target.name} works only in the hooks that are called by hand. {advice}", stacklevel=2)


def _target_of(item: Middleware) -> Middleware | None:
    """Return the middleware whose methods `item` hands out as its own, if there is one."""
    method = item.check_tools
    if fallback := getattr(type(item), "__getattr__", None):
        # One that looks up settings may raise anything for a name that it does not know.
        with suppress(Exception):
            method = fallback(item, "check_tools")
    elif type(item).__getattribute__ is object.__getattribute__:
        return None

    target = getattr(method, "__self__", None)
    if target is item or not isinstance(target, AgentMiddleware):
        return None
    return target
