"""Sub-agents on a thread that a tool has started without its context, and which therefore cannot find their parent.

Such a run would be neither logged nor gated. Python does not say who started a thread, so it is refused on evidence.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ..hooks.scope import RunHandle, Scope

_ADVICE = (
    "but its thread does not know which tool it is inside. Submit it with the tool's context: "
    "pool.submit(contextvars.copy_context().run, agent.invoke, input, config)."
)

# The runs that have a tool running in this process, by the id of the attempt's scope.
_running: dict[int, RunHandle] = {}


@contextmanager
def tool_is_running(scope: Scope) -> Iterator[None]:
    """Count an attempt as running in this process."""
    _running[id(scope)] = scope.run
    try:
        yield
    finally:
        del _running[id(scope)]


def check_not_stray(tool_names: Iterable[str], has_run_key: bool) -> None:
    """Raise if a run that has no parent and no thread looks like the sub-agent of a tool that is running."""
    if not _running or threading.current_thread() is threading.main_thread():
        return
    if has_run_key:
        raise RuntimeError(f"This run has a run_key, {_ADVICE} If it is not inside a tool, leave the run_key out.")

    strict_runs = [run for run in _running.copy().values() if run.is_strict]
    for name in tool_names:
        if any(run.gates_for_subagents(name) for run in strict_runs):
            raise RuntimeError(
                f"This run could call {name}, which a running agent has reviewed, {_ADVICE} "
                "If it is not inside a tool, give its agent a checkpointer."
            )
