"""The middleware that an agent takes over from the run that it is started in."""

import copy

from ..hooks.hook import Middleware, is_gate
from ..hooks.scope import BorrowedGate, RunHandle, current_scope
from ..hooks.stack import Stack
from .definition import Definition


def with_inherited_middleware(agent: Definition, parent: RunHandle) -> Definition:
    """Return a sub-agent as it runs under `parent`."""
    inherited = _covering_middleware(parent)
    if not inherited:
        return agent
    covered = copy.copy(agent)
    covered.stack = Stack(agent.stack.middleware, inherited)
    return covered


def _covering_middleware(run: RunHandle) -> list[Middleware]:
    """Return the middleware that covers the sub-agents of `run`, the outermost agent's first."""
    by_id: dict[int, Middleware] = {}
    for each in reversed(list(run.lineage())):
        by_id |= {id(item): item for item in each.middleware if item.covers_subagents}
    return list(by_id.values())


def gates_of_caller(agent: Definition) -> list[BorrowedGate]:
    """Return the gates that an agent takes over if a hook is running it, or a task that one has left behind."""
    scope = current_scope.get()
    if scope is None or agent.checkpointer is not None:
        return []
    # A task may be left behind by accident: `gather` leaves the others running when one fails.
    if scope.has_returned and not scope.run.is_strict:
        return []
    own_ids = {id(item) for item in agent.stack.middleware}
    gates = [item for item in _covering_middleware(scope.run) if is_gate(item) and id(item) not in own_ids]
    return [BorrowedGate(gate, scope.run) for gate in gates]


def with_gates(agent: Definition, borrowed: list[BorrowedGate]) -> Definition:
    """Return an agent as a hook runs it. It has no log to pause in, so a call that needs approval raises."""
    if not borrowed:
        return agent
    gated = copy.copy(agent)
    gated.stack = Stack([*agent.stack.middleware, *(gate.middleware for gate in borrowed)])
    return gated
