"""An agent's middleware, checked and put in running order."""

from collections.abc import Sequence
from typing import NamedTuple

from toolcall._internal.mode import Mode

from ..threads.steps import MODEL, TOOLS, Phase, Step
from .bridge import Handler
from .hook import Hook, Middleware, ResultCheck, check_middleware, find_filter, find_hooks, find_pause_filters, is_gate
from .proxies import check_proxy
from .rules import ApprovalRule

# The phase that each value of "jump_to" leads to.
JUMPS = {"end": Phase.AFTER_AGENT, "model": Phase.BEFORE_MODEL, "tools": Phase.TOOLS}

_PHASES: list[Phase] = [phase for phase in Phase if phase is not Phase.INPUT]
_REVEAL_LAYER = 2


class Gate(NamedTuple):
    """A middleware that has an `approval_rule`, under the name that its questions and approvals are stored with."""

    name: str
    middleware: Middleware
    is_inherited: bool

    def rule_for(self, tool_name: str) -> ApprovalRule | None:
        """Return how this gate reviews a tool, if it does."""
        return self.middleware.approval_rule(tool_name)


class Stack:
    """The hooks of a list of middleware, and the steps that they make. Wrappers are listed outermost first.

    Args:
        inherited: For a sub-agent's run, the middleware that covers it from above, the outermost agent's first.
    """

    def __init__(self, middleware: Sequence[Middleware], inherited: Sequence[Middleware] = ()) -> None:
        self.middleware = middleware
        own_ids = {id(item) for item in middleware}
        self._inherited = [item for item in inherited if id(item) not in own_ids]
        self._names = _unique_names(middleware, self._inherited)

        self.model_wrappers = self._find("wrap_model_call")
        self.shorteners = self._find("shorten_for_model")
        screens = sorted(self._find("screen_tool_call"), key=_layer)
        wrappers = sorted(self._find("wrap_tool_call"), key=_layer)
        self.tool_screens = [hook for hook in screens if _layer(hook) < _REVEAL_LAYER]
        self.tool_wrappers = [hook for hook in screens if _layer(hook) >= _REVEAL_LAYER]
        self.tool_wrappers += [hook for hook in wrappers if not _reveals(hook)]
        self.tool_revealers = [hook for hook in wrappers if _reveals(hook)]
        self.has_tool_wrappers = bool(screens or wrappers)
        self.gates = self._gates(middleware, False) + self._gates(self._inherited[::-1], True)
        self.tool_restorers = self._find("restore_tool")

        # Those of inherited middleware are called by the run that they belong to.
        self.usage_hooks = [hook for hook in self._find("on_usage") if id(hook.owner) in own_ids]

        self.filters: list[Hook] = []
        self.pause_filters: list[Hook] = []
        for item in (*self._inherited, *middleware):
            if hook := find_filter(item):
                self.filters.append(hook)
                self.pause_filters += find_pause_filters(item)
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
        filters_chunks = {id(hook.owner) for hook in self.stream_filters}
        self.streams_chunks = all(id(hook.owner) in filters_chunks for hook in self.filters)

    def is_gated(self, tool_name: str) -> bool:
        """Return whether any gate has a rule for this tool."""
        return any(gate.rule_for(tool_name) is not None for gate in self.gates)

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
        for item in (*self._inherited, *self.middleware):
            hooks += find_hooks(item, name)
        return hooks

    def _gates(self, middleware: Sequence[Middleware], is_inherited: bool) -> list[Gate]:
        gates = [item for item in middleware if is_gate(item)]
        return [Gate(self._names[id(item)], item, is_inherited) for item in gates]

    def _add_state_hooks(self, phase: Phase) -> list[Step]:
        steps = []
        for hook in self._find(phase.value):
            if unknown := set(hook.jumps) - JUMPS.keys():
                raise ValueError(f'{hook.label} cannot jump to {min(unknown)!r}. Use "end", "model" or "tools".')
            step = Step(phase, self._names[id(hook.owner)])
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


def _reveals(hook: Hook) -> bool:
    return hook.owner.tool_stage == "reveal" or _layer(hook) >= _REVEAL_LAYER


def _unique_names(own: Sequence[Middleware], inherited: Sequence[Middleware]) -> dict[int, str]:
    """Return each middleware's name in this stack, by its `id`. A parent's may share its own with another."""
    wanted = [(item, str(item.name)) for item in own]
    wanted += [(item, f"parent/{item.name}") for item in inherited]
    names: dict[int, str] = {}
    for item, name in wanted:
        while name in names.values():
            name = f"parent/{name}"
        names[id(item)] = name
    return names


def checked_stack(middleware: Sequence[Middleware]) -> Stack:
    """Return the stack of an agent's own middleware, or raise if the list has a mistake."""
    for item in middleware:
        check_middleware(item)
        check_proxy(item, middleware)
        if item.tool_stage not in ("wrap", "reveal"):
            raise ValueError(f'The tool_stage of {item.name} is "wrap" or "reveal", not {item.tool_stage!r}.')
    names = [item.name for item in middleware]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"Two middleware are named {name!r}. Remove one, or give it another .name.")
    return Stack(middleware)
