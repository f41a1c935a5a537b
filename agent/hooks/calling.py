"""Hooks that users' code calls itself, through `super()` or from a middleware of its own."""

import asyncio
import inspect
import re
import sys
from collections.abc import Callable, Coroutine
from functools import partial, update_wrapper
from types import CodeType, FrameType, MethodType
from typing import Any, ParamSpec, cast

from toolcall._internal.concurrency import is_async, run_blocking, running_loop
from toolcall._internal.mode import SYNC, Mode

from .finished_update import FinishedUpdate
from .scope import current_scope, mode_here

P = ParamSpec("P")

_ASYNC_CODE = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

# Code that is written as an expression, but runs in a frame of its own.
_EXPRESSIONS = {"<lambda>", "<genexpr>", "<listcomp>", "<setcomp>", "<dictcomp>"}

# The names of functions that run a coroutine, such as `asyncio.run`, `run_until_complete` and `async_to_sync`.
_RUNNER = re.compile(r"(^|_)(run|sync|wait|block)(_|$)")

# What Python and asyncio say when they are given something other than a coroutine.
_NOT_A_COROUTINE = re.compile(
    r"coroutine was expected|(coroutine object|awaitable) is required"
    r"|'await' expression|can't be awaited|no attribute '(send|__await__)'"
)
_ADVICE = (
    "Called from a def, a built-in middleware's hook returns its result, not a coroutine. If this code runs or awaits "
    "that result, use it as it is, or make the caller an async def."
)


def sync_or_async(hook: Callable[P, Coroutine[Any, Any, Any]]) -> Callable[P, Any]:
    """Mark an `async def` hook as inline, and let a `def` call it too.

    An `async def` that calls it gets a coroutine, and a `def` gets the result. It is only for hooks that LangChain has
    as a `def`. Released programs may run a state hook's result as a coroutine, so it is a `FinishedUpdate`.
    """
    vars(hook)["inline"] = True
    return cast(Callable[P, Any], _SyncOrAsync(hook))


def definition_of(hook: Callable[..., Any]) -> Callable[..., Any]:
    """Return a hook as it was written, which is how the loop calls it."""
    if isinstance(hook, _SyncOrAsync):
        return hook.definition
    if isinstance(hook, MethodType) and isinstance(hook.__func__, _SyncOrAsync):
        return MethodType(hook.__func__.definition, hook.__self__)
    return hook


class _SyncOrAsync:
    """Stands in for an `async def` function or method."""

    def __init__(self, definition: Callable[..., Coroutine[Any, Any, Any]]) -> None:
        update_wrapper(self, definition)
        self.definition = definition
        self._signature = inspect.signature(definition)
        # With these, `inspect` takes it for the function.
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            setattr(self, name, getattr(definition, name))

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        if instance is None:
            return self
        return MethodType(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Only the caller's own code tells whether it can await: an inline hook does so with no event loop.
        caller = _calling_function(sys._getframe(1))

        call = self._signature.bind(*args, **kwargs)
        handler = call.arguments.get("handler")
        if caller.co_flags & _ASYNC_CODE or is_async(handler):
            return self.definition(*args, **kwargs)

        mode = mode_here()
        if handler is not None:
            if not mode.blocking and running_loop() is not None:
                # The handler belongs to an `async def` further out, and needs the loop that waiting would block.
                return self.definition(*args, **kwargs)
            call.arguments["handler"] = partial(mode.call, handler)
        result = _wait_for(self.definition(*call.args, **call.kwargs), mode)
        if handler is not None:
            return result
        # `None` cannot be a coroutine too, so an empty update stands for it where the caller names a runner.
        if isinstance(result, dict) or (result is None and any(map(_RUNNER.search, caller.co_names))):
            return FinishedUpdate(result or {})
        return result


def _calling_function(frame: FrameType) -> CodeType:
    """Return a frame's code. A lambda or a comprehension counts as part of the function that wrote it and runs it."""
    while frame.f_code.co_name in _EXPRESSIONS and frame.f_back and frame.f_code in frame.f_back.f_code.co_consts:
        frame = frame.f_back
    return frame.f_code


def advise_on_coroutines(error: Exception) -> None:
    """Add advice to a hook's error if it may come from taking a built-in's result for a coroutine."""
    has_advice = _ADVICE in getattr(error, "__notes__", ())
    if not has_advice and _NOT_A_COROUTINE.search(str(error)):
        error.add_note(_ADVICE)


def _wait_for(work: Coroutine[Any, Any, Any], mode: Mode) -> Any:
    """Block this thread until a coroutine that waits through `mode` has ended."""
    if mode.blocking:
        return run_blocking(work)
    scope = current_scope.get()
    if scope is not None and scope.run.callers_loop is not None and running_loop() is None:
        # This is a `def` hook's thread under `ainvoke`, so the run's own loop is free.
        return asyncio.run_coroutine_threadsafe(work, scope.run.callers_loop).result()
    return run_blocking(SYNC.wait(work))
