"""An agent's middleware, checked and put in running order."""

from collections.abc import Sequence

from toolcall._internal.mode import Mode

from ..threads.steps import MODEL, TOOLS, Phase, Step
from .bridge import Handler
from .hook import Hook, Middleware, ResultCheck, check_middleware, find_filter, find_hooks

# The phase that each value of "jump_to" leads to.
JUMPS = {"end": Phase.AFTER_AGENT, "model": Phase.BEFORE_MODEL, "tools": Phase.TOOLS}

_PHASES: list[Phase] = [phase for phase in Phase if phase is not Phase.INPUT]


class Stack:
    """The hooks of a list of middleware, and the steps that they make. Wrappers are listed outermost first."""

    def __init__(self, middleware: Sequence[Middleware]) -> None:
        for item in middleware:
            check_middleware(item)
        _check_unique_names(middleware)
        self.middleware = middleware

        self.model_wrappers = self._find("wrap_model_call")
        screens = sorted(self._find("screen_tool_call"), key=_layer)
        wrappers = sorted(self._find("wrap_tool_call"), key=_layer)
        self.tool_wrappers = screens + wrappers
        self.tool_restorers = self._find("restore_tool")
        self.usage_hooks = self._find("on_usage")
        self.filters = [hook for hook in map(find_filter, middleware) if hook is not None]
        self.stream_filters = self._find("filter_stream")

        self.state_hooks: dict[Step, Hook] = {}
        self.steps = [
            *self._add_state_hooks(Phase.BEFORE_AGENT),
            *self._add_state_hooks(Phase.BEFORE_MODEL),
            MODEL,
            *reversed(self._add_state_hooks(Phase.AFTER_MODEL)),
            TOOLS,
            *reversed(self._add_state_hooks(Phase.AFTER_AGENT)),
        ]
        self._first = {phase: self._find_first(phase) for phase in _PHASES}
        self._following = dict(zip(self.steps, [*self.steps[1:], None], strict=True))

        # A filter that cannot filter chunks has to see each reply whole before any of it is streamed.
        filters_chunks = {hook.owner.name for hook in self.stream_filters}
        self.streams_chunks = all(hook.owner.name in filters_chunks for hook in self.filters)

    def first(self, phase: Phase) -> Step | None:
        """Return the step at which `phase` is entered, or `None` for the end of the run."""
        return self._first[phase]

    def following(self, step: Step) -> Step | None:
        """Return the step after `step` when nothing jumps. `TOOLS` stands for the choice that is made after a reply."""
        return self._following[step]

    def jump_target(self, origin: Step, jump: str) -> Step | None:
        """Return where a state hook's `"jump_to"` leads."""
        if jump == "end" and origin.phase is Phase.AFTER_AGENT:
            return None
        return self.first(JUMPS[jump])

    def _find(self, name: str) -> list[Hook]:
        hooks = []
        for item in self.middleware:
            hooks += find_hooks(item, name)
        return hooks

    def _add_state_hooks(self, phase: Phase) -> list[Step]:
        steps = []
        for hook in self._find(phase.value):
            if unknown := set(hook.jumps) - JUMPS.keys():
                raise ValueError(f'{hook.label} cannot jump to {min(unknown)!r}. Use "end", "model" or "tools".')
            step = Step(phase, str(hook.owner.name))
            self.state_hooks[step] = hook
            steps.append(step)
        return steps

    def _find_first(self, phase: Phase) -> Step | None:
        from_here_on = _PHASES[_PHASES.index(phase) :]
        for step in self.steps:
            if step.phase in from_here_on:
                return step
        return None


def wrap(wrappers: Sequence[Hook], handler: Handler, check: ResultCheck, mode: Mode) -> Handler:
    """Return `handler` inside `wrappers`, the first outermost."""
    for hook in reversed(wrappers):
        handler = hook.around(handler, check, mode)
    return handler


def _layer(hook: Hook) -> int:
    return hook.owner.tool_layer


def _check_unique_names(middleware: Sequence[Middleware]) -> None:
    names = [item.name for item in middleware]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"Two middleware are named {name!r}. Remove one, or give it another .name.")
