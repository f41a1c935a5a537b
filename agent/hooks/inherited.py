"""What the hooks of `AgentMiddleware` itself do when code calls them: run the definition that has another name."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from toolcall._internal.concurrency import is_async

from .bridge import call_wrapper
from .calling import definition_of, sync_or_async
from .derived import DERIVED
from .runtime import call_hook
from .scope import current_scope, current_wrapper, mode_here

Function = Callable[..., Any]

# The state hook that an async twin is running, and the scope in which it does.
_run_by_twin: ContextVar[tuple[Function, int] | None] = ContextVar("toolcall_run_by_twin", default=None)


async def await_state_hook(middleware: Any, name: str, state: Any, runtime: Any) -> Any:
    """Run the state hook `name` for its async twin."""
    definition = _definition_for_twin(middleware, name)
    this_call = (definition, id(current_scope.get()))
    if _run_by_twin.get() == this_call:
        raise TypeError(f"{middleware.name}.{name} calls a{name}, which calls it back. Call super().{name} instead.")

    token = _run_by_twin.set(this_call)
    try:
        return await call_hook(definition, (state, runtime), mode_here())
    finally:
        _run_by_twin.reset(token)


async def await_wrapper(middleware: Any, name: str, request: Any, handler: Function) -> Any:
    """Run the wrapper `name` for its async twin."""
    if _overriders(middleware, name):
        wrappers = [_definition_for_twin(middleware, name)]
    elif _overriders(middleware, f"a{name}"):
        wrappers = []  # This is a call of `super()`, and nothing is left below it.
    elif name in vars(middleware):
        wrappers = [definition_of(vars(middleware)[name])]
    else:
        wrappers = _short_forms(middleware, name)
    return await _call_inside(wrappers, request, handler)


def wrap_in_short_forms(middleware: Any, name: str, request: Any, handler: Function) -> Any:
    """Call `handler`, inside any short forms of the wrapper `name`, such as a `dynamic_prompt`."""
    # A class that has the wrapper gets here through `super()`, and the loop runs its short forms itself.
    if _overriders(middleware, name):
        return handler(request)
    if _overriders(middleware, f"a{name}"):
        is_running = current_wrapper.get() == f"{middleware.name}.{name}"
        if is_running or is_async(handler):
            return handler(request)
        raise NotImplementedError(f"{middleware.name} has only a{name}. Await that from an async def.")
    if wrappers := _short_forms(middleware, name):
        return _call_inside(wrappers, request, handler)
    return handler(request)


def _overriders(middleware: Any, name: str) -> list[type]:
    """Return the classes above `AgentMiddleware` that define a hook, the most derived first."""
    *overriders, _base = [cls for cls in inspect.getmro(type(middleware)) if name in vars(cls)]
    return overriders


def _definition_for_twin(middleware: Any, name: str) -> Function:
    """A class with a twin of its own has called `super()`, so the search starts after that class."""
    holder = middleware
    if with_own_twin := _overriders(middleware, f"a{name}"):
        holder = super(with_own_twin[-1], middleware)
    return definition_of(getattr(holder, name))


def _short_forms(middleware: Any, name: str) -> list[Function]:
    wrappers = []
    for short_form, expand in DERIVED[name].items():
        hook = getattr(middleware, short_form, None) or getattr(middleware, f"a{short_form}", None)
        if callable(hook):
            wrappers.append(expand(hook, f"{middleware.name}.{short_form}"))
    return wrappers


@sync_or_async
async def _call_inside(wrappers: list[Function], request: Any, handler: Function) -> Any:
    """Call `handler` inside `wrappers`, the first outermost."""
    if not wrappers:
        return await handler(request)
    wrapper, *others = wrappers

    async def inner(request: Any) -> Any:
        return await _call_inside(others, request, handler)

    if is_async(wrapper):
        return await wrapper(request, inner)
    return await call_wrapper(wrapper, request, inner, mode_here())
