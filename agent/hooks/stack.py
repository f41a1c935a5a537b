"""An agent's middleware, checked and put in running order."""

import difflib
import inspect
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from toolcall._internal.concurrency import is_async

from .bridge import Handler, call_wrapper
from .derived import DERIVED
from .middleware import AgentMiddleware
from .runtime import call_hook

PHASES = ("before_agent", "before_model", "model", "after_model", "tools", "after_agent")
JUMPS = {"end": "after_agent", "model": "before_model", "tools": "tools"}
_HOOKS = [*(phase for phase in PHASES if "_" in phase), *DERIVED, "filter_message", "filter_stream", "on_usage"]
_HOOKS += ["screen_tool_call"]
_NAMES = [*_HOOKS, *(name for derived in DERIVED.values() for name in derived)]
_HOOK_LIKE = re.compile(r"a?((before|after|wrap)_?(model|tool|agent)|on_model_call)", re.IGNORECASE)


@dataclass(frozen=True)
class Hook:
    """One middleware's hook, with the definition to use under `invoke` and the one under `ainvoke`."""

    owner: AgentMiddleware[Any, Any]
    label: str
    sync: Callable[..., Any]
    twin: Callable[..., Any]

    @property
    def jumps(self) -> tuple[str, ...]:
        """Where it has declared that it may jump."""
        declared = (getattr(holder, "can_jump_to", None) or () for holder in (self.sync, self.twin, self.owner))
        return tuple(dict.fromkeys(jump for jumps in declared for jump in jumps))

    def call(self, *args: Any, blocking: bool) -> Awaitable[Any]:
        """Run any hook but a wrapper."""
        return call_hook(self.sync if blocking else self.twin, args, blocking)

    def around(self, inner: Handler, check: Callable[[Any, str], Any], blocking: bool) -> Handler:
        """`inner` inside this wrapper. `check` reads what the wrapper returns."""
        function = self.sync if blocking else self.twin
        direct = getattr(function, "inline", False) and is_async(function)

        async def handler(request: Any) -> Any:
            result = await (function(request, inner) if direct else call_wrapper(function, request, inner, blocking))
            return check(result, self.label)

        return handler


class Stack:
    """The hooks of a list of middleware, and the steps that they make."""

    def __init__(self, middleware: Sequence[AgentMiddleware[Any, Any]]) -> None:
        for item in middleware:
            _check(item)
        names = [item.name for item in middleware]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"Two middleware are named {twice[0]!r}. Remove one, or give it another .name.")
        self.hooks = {name: [hook for item in middleware for hook in _hooks(item, name)] for name in _HOOKS}
        by_layer = partial(sorted, key=lambda hook: hook.owner.tool_layer)
        screens, wrappers = self.hooks.pop("screen_tool_call"), self.hooks["wrap_tool_call"]
        self.hooks["wrap_tool_call"] = [*by_layer(screens), *by_layer(wrappers)]
        self.hooks["after_model"].reverse()
        self.hooks["after_agent"].reverse()
        self.state_hooks = {hook.label: hook for phase in PHASES for hook in self.hooks.get(phase, ())}
        self._steps = {p: [hook.label for hook in self.hooks[p]] if p in self.hooks else [p] for p in PHASES}
        for hook in self.state_hooks.values():
            if unknown := set(hook.jumps) - JUMPS.keys():
                raise ValueError(f'{hook.label} cannot jump to {min(unknown)!r}. Use "end", "model" or "tools".')
        chunk_filters = [hook.owner.name for hook in self.hooks["filter_stream"]]
        self.streams_chunks = all(hook.owner.name in chunk_filters for hook in self.hooks["filter_message"])

    @property
    def steps(self) -> list[str]:
        """Every step, in order."""
        return [step for steps in self._steps.values() for step in steps]

    def first(self, phase: str) -> str | None:
        """The step at which `phase` is entered, or `None` for the end of the run."""
        if self._steps[phase]:
            return self._steps[phase][0]
        return None if phase == "after_agent" else self.first(PHASES[PHASES.index(phase) + 1])

    def following(self, step: str) -> str | None:
        """The step after `step` when nothing jumps. `"tools"` stands for the choice that is made after a reply."""
        phase = step.rpartition(".")[2]
        if later := self._steps[phase][self._steps[phase].index(step) + 1 :]:
            return later[0]
        return None if phase == "after_agent" else self.first(PHASES[PHASES.index(phase) + 1])

    def wrap(self, name: str, handler: Handler, check: Callable[[Any, str], Any], blocking: bool) -> Handler:
        """`handler` inside every wrapper called `name`, the first outermost."""
        for hook in reversed(self.hooks[name]):
            handler = hook.around(handler, check, blocking)
        return handler


def _hooks(owner: AgentMiddleware[Any, Any], name: str) -> list[Hook]:
    hooks = []
    spellings: dict[str, Callable[..., Any]] = {name: lambda function, label: function, **DERIVED.get(name, {})}
    for spelling, adapt in spellings.items():
        label = f"{owner.name}.{spelling}"
        if defined := _defined(owner, spelling):
            hooks.append(Hook(owner, label, *map(partial(adapt, label=label), (defined[0], defined[-1]))))
    return hooks


def _defined(owner: Any, name: str) -> list[Callable[..., Any]]:
    """The hook and its async twin. A subclass that overrides only one of them replaces both."""
    for holder in (owner, *type(owner).__mro__):
        found = [getattr(owner, twin) for twin in (name, f"a{name}") if twin in vars(holder)]
        if found and holder is not AgentMiddleware:
            return list(filter(callable, found))
    return []


def _check(item: Any) -> None:
    if not isinstance(item, AgentMiddleware):
        fix = "Pass an instance." if isinstance(item, type) else "Decorate it, as with @before_model."
        raise TypeError(f"{item!r:.80} is not an AgentMiddleware. {fix}")
    known = [*_NAMES, *(f"a{name}" for name in _NAMES)]
    for name in dir(type(item)):
        if name.startswith("_") or name in known or not inspect.isroutine(getattr(type(item), name, None)):
            continue
        if close := difflib.get_close_matches(name, known, 1, 0.4 if _HOOK_LIKE.match(name) else 0.86):
            raise TypeError(
                f"{item.name}.{name} is not a hook and would never be called. Did you mean {close[0]}? "
                "If it is a helper, start its name with an underscore."
            )
