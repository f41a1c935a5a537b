"""The middleware that an agent takes over from the run that it is started in."""

import copy
from collections.abc import Sequence

from ..errors import ThreadMismatchError
from ..hooks.hook import Middleware, is_gate
from ..hooks.scope import BorrowedGate, RunHandle, current_scope
from ..hooks.stack import Stack
from ..threads.events import NoteWritten
from .definition import Definition

# The owner and the key of the note that names the gates which a thread's latest run has borrowed.
_BORROWED = "gates:borrowed"
_NAMES = "names"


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
    """Return the gates that an agent takes over from the hook or tool that runs it, although it is no sub-agent."""
    scope = current_scope.get()
    if scope is None:
        return []
    # A task may be left behind by accident: `gather` leaves the others running when one fails.
    is_independent = scope.has_returned or agent.checkpointer is not None
    if is_independent and not scope.run.is_strict:
        return []
    own_ids = {id(item) for item in agent.stack.middleware}
    gates = [item for item in _covering_middleware(scope.run) if is_gate(item) and id(item) not in own_ids]
    return [BorrowedGate(gate, scope.run) for gate in gates]


def under_caller(agent: Definition, gates: Sequence[Middleware]) -> Definition:
    """Return an agent that is no sub-agent with these gates too, and as strict as the run that it is started in."""
    scope = current_scope.get()
    is_caller_strict = scope is not None and scope.run.is_strict
    if not gates and not is_caller_strict:
        return agent
    gated = copy.copy(agent)
    gated.stack = Stack([*agent.stack.middleware, *gates])
    gated.strict_approval = agent.strict_approval or is_caller_strict
    return gated


def keep_borrowed_gates(run: RunHandle, is_new_input: bool) -> None:
    """Note the gates that a stored run has borrowed. Raises if the run is carried on where they cannot be reached."""
    log = run.log
    noted = log.state.notes["thread"].get(_BORROWED, {}).get(_NAMES, [])
    names = sorted(gate.middleware.name for gate in run.borrowed_gates)
    carries_on = not is_new_input and log.state.next_step is not None
    if carries_on and not set(noted) <= set(names):
        raise ThreadMismatchError(
            f"This run began inside another agent, under its {', '.join(noted)}, and cannot carry on without that. "
            "Resume it from that agent's tool, which can pass the question on with interrupt(). To give it up, send "
            "this thread a new message. For later runs, give this agent that same middleware object."
        )
    if names != noted:
        log.record(NoteWritten(_BORROWED, "thread", _NAMES, names))
