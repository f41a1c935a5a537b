"""One hook of one middleware: finding its definition, and calling it."""

import difflib
import inspect
import re
import warnings
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from toolcall._internal.concurrency import is_async
from toolcall._internal.mode import Mode

from .bridge import Handler, LoopServer, call_wrapper, offer_to_threads
from .calling import advise_on_coroutines, definition_of
from .derived import DERIVED
from .filters import FilterContext, call_message_filter
from .middleware import AgentMiddleware, F
from .quick_calls import QuickCalls
from .runtime import call_hook
from .scope import current_wrapper

Middleware = AgentMiddleware[Any, Any]
ResultCheck = Callable[[Any, str], Any]
"""Takes what a wrapper returned and the wrapper's label. Returns the result in its standard form, or raises."""

# The middleware whose state hook or wrapper the loop is running.
current_middleware: ContextVar[Middleware | None] = ContextVar("toolcall_middleware", default=None)

# A method whose name is close to one of these is refused as a misspelling.
_HOOK_NAMES = [
    "before_agent",
    "before_model",
    "after_model",
    "after_agent",
    "wrap_model_call",
    "wrap_tool_call",
    "screen_tool_call",
    "filter_message",
    "filter_stream",
    "on_usage",
    "dynamic_prompt",
    "modify_model_request",
    "retry_model_request",
    "on_tool_call",
]
# One that is close to these gets only a warning, since it may be a helper that is older than the hook.
_NEWER_HOOK_NAMES = ["filter_logged", "restore_tool", "approval_rule", "shorten_for_model"]
_HOOK_LIKE = re.compile(r"a?((before|after|wrap)_?(model|tool|agent)|on_model_call)", re.IGNORECASE)


@dataclass(frozen=True)
class Hook:
    """One middleware's hook.

    Attributes:
        name: The name that the middleware defined it under.
        label: The middleware's name and the hook's, for errors and as the name of a step.
        for_sync: The definition to use under `invoke`.
        for_async: The definition to use under `ainvoke`.
    """

    owner: Middleware
    name: str
    label: str
    for_sync: Callable[..., Any]
    for_async: Callable[..., Any]
    _quick_calls: QuickCalls = field(default_factory=QuickCalls, init=False, repr=False, compare=False)

    @property
    def jumps(self) -> tuple[str, ...]:
        """Where it has declared that it may jump, or a definition that it overrides has."""
        overridden = [vars(cls).get(self.name) for cls in type(self.owner).__mro__]
        declared: list[str] = []
        for holder in (self.for_sync, self.for_async, self.owner, *overridden):
            declared += getattr(holder, "can_jump_to", None) or ()
        return tuple(dict.fromkeys(declared))

    async def call(self, *args: Any, mode: Mode) -> Any:
        """Call a hook that is neither a wrapper nor a filter of logged values."""
        function = mode.choose(self.for_sync, self.for_async)
        token = current_middleware.set(self.owner)
        try:
            if mode.blocking or getattr(function, "inline", None) is True or is_async(function):
                return await call_hook(function, args, mode)
            return await self._quick_calls.call(function, args)
        except (TypeError, ValueError, AttributeError) as error:
            advise_on_coroutines(error)
            raise
        finally:
            current_middleware.reset(token)

    def filter(self, value: Any, context: FilterContext, mode: Mode) -> Awaitable[Any]:
        """Call a `filter_logged` or a `filter_message` hook."""
        function = mode.choose(self.for_sync, self.for_async)
        if self.name == "filter_message":
            return call_message_filter(function, self.label, value, context, mode)
        return call_hook(function, (value, context), mode)

    def around(self, inner: Handler, check: ResultCheck, mode: Mode) -> Handler:
        """Return a handler that runs this wrapper around `inner`."""
        function = mode.choose(self.for_sync, self.for_async)
        is_plain = not is_async(function)
        is_inline = getattr(function, "inline", False) and not is_plain

        async def handler(request: Any, outer: LoopServer | None = None) -> Any:
            token = current_wrapper.set(self.label)
            owner_token = current_middleware.set(self.owner)
            try:
                if is_inline:
                    result = await function(request, inner)
                elif outer is not None:
                    result = outer.call_in_place(function, request, inner)
                else:
                    result = await call_wrapper(function, request, inner, mode)
            except (TypeError, ValueError, AttributeError) as error:
                advise_on_coroutines(error)
                raise
            finally:
                current_middleware.reset(owner_token)
                current_wrapper.reset(token)
            return check(result, self.label)

        if is_plain:
            offer_to_threads(handler)
        return handler


def find_hooks(owner: Middleware, name: str) -> list[Hook]:
    """Return the middleware's hook of this name, if it has one, and then those that are short forms of it."""
    hooks = []
    if hook := _find_hook(owner, name):
        hooks.append(hook)
    for short_form, expand in DERIVED.get(name, {}).items():
        if hook := _find_hook(owner, short_form):
            for_sync = definition_of(expand(hook.for_sync, hook.label))
            for_async = definition_of(expand(hook.for_async, hook.label))
            hooks.append(Hook(owner, short_form, hook.label, for_sync, for_async))
    return hooks


def only_when_called(method: F) -> F:
    """Mark a method that has a hook's name, but that the loop does not call. An override of it is an ordinary hook."""
    vars(method)["only_when_called"] = True
    return method


def _is_only_when_called(definition: object) -> bool:
    return getattr(definition, "only_when_called", None) is True


def is_gate(owner: Middleware) -> bool:
    """Return whether the middleware's `approval_rule` applies to every call.

    A subclass that overrides both tool hooks of a gate chooses for itself, by calling `super()` or not.
    """
    if not _find_hook(owner, "approval_rule"):
        return False
    for name in ("screen_tool_call", "wrap_tool_call"):
        has_form_to_call = any(_is_only_when_called(vars(holder).get(name)) for holder in _holders(owner))
        if not has_form_to_call or not _find_hook(owner, name):
            return True
    return False


def find_filter(owner: Middleware) -> Hook | None:
    """Return the middleware's `filter_logged` or `filter_message`: whichever the most derived class defines."""
    for holder in _holders(owner):
        for name in ("filter_logged", "filter_message"):
            if _twins_in(holder, name):
                return _find_hook(owner, name)
    return None


def find_pause_filters(owner: Middleware) -> list[Hook]:
    """Return the filters for questions and answers. `filter_message` cannot see all of one, so both forms are used."""
    hooks = find_hooks(owner, "filter_logged")
    chosen = find_filter(owner)
    if chosen is not None and chosen.name == "filter_message":
        hooks.insert(0, chosen)
    return hooks


def _find_hook(owner: Middleware, name: str) -> Hook | None:
    """A subclass that overrides only one of a hook and its async twin replaces both."""
    for holder in _holders(owner):
        twins = _twins_in(holder, name)
        if not twins:
            continue
        definitions = [getattr(owner, twin) for twin in twins]
        functions = [definition_of(definition) for definition in definitions if callable(definition)]
        if not functions:
            return None
        # Another middleware's method, as in `after_model(guard.after_model)`, was put here in order to be called.
        if _is_only_when_called(functions[0]) and getattr(functions[0], "__self__", None) is owner:
            return None
        return Hook(owner, name, f"{owner.name}.{name}", functions[0], functions[-1])
    return None


def _holders(owner: Middleware) -> list[object]:
    """Return where a hook may be defined, in lookup order. The base class's empty hooks do not count."""
    classes = [cls for cls in type(owner).__mro__ if cls is not AgentMiddleware]
    return [owner, *classes]


def _twins_in(holder: object, name: str) -> list[str]:
    return [twin for twin in (name, f"a{name}") if twin in vars(holder)]


def check_middleware(item: object) -> None:
    """Raise if `item` is not a middleware, or has a method that looks like a misspelt hook."""
    if not isinstance(item, AgentMiddleware):
        fix = "Pass an instance." if isinstance(item, type) else "Decorate it, as with @before_model."
        raise TypeError(f"{item!r:.80} is not an AgentMiddleware. {fix}")

    hook_names = _with_twins(_HOOK_NAMES)
    newer_names = _with_twins(_NEWER_HOOK_NAMES)
    for name in dir(type(item)):
        if name.startswith("_") or name in hook_names or name in newer_names:
            continue
        if not inspect.isroutine(getattr(type(item), name, None)):
            continue
        if advice := _misspelling(item, name, hook_names):
            raise TypeError(advice)
        if advice := _misspelling(item, name, newer_names):
            warnings.warn(advice, stacklevel=2)


def _with_twins(names: list[str]) -> list[str]:
    return names + [f"a{name}" for name in names]


def _misspelling(item: Middleware, method_name: str, hook_names: list[str]) -> str | None:
    similarity = 0.4 if _HOOK_LIKE.match(method_name) else 0.86
    close = difflib.get_close_matches(method_name, hook_names, 1, similarity)
    if not close:
        return None
    return (
        f"{item.name}.{method_name} is not a hook and would never be called. Did you mean {close[0]}? "
        "If it is a helper, start its name with an underscore."
    )
