"""Keeps a strict run's tool or hook to the order in which it first ran agents that have threads of their own."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..hooks.channel import Channel
from ..hooks.scope import Scope
from ..hooks.subruns import Ending, InnerRun
from .definition import Definition
from .deliveries import strict_caller
from .departures import check_retraces
from .earlier_logs import SEPARATE
from .fallback_runs import fail_again, log_opening, logging_failure


@contextmanager
def in_order_of_callers_runs(agent: Definition, thread_id: str, channel: Channel) -> Iterator[None]:
    """Hold a run on a separate thread to the rules for code that starts again, as a sub-agent's run is."""
    sender = strict_caller()
    if sender is None:
        yield
        return

    log = sender.run.log
    key = _key_of_thread(sender, agent, thread_id)
    with log.lock:
        with sender.subruns.refusing_after_mismatch():
            fail_again(sender, key, agent.name)
            if sender.path.is_in_tool:
                check_retraces(sender, key)
        opening = log_opening(sender, key)
        run = InnerRun(channel)
        sender.subruns.on_separate_threads[key] = run

    ending = Ending.FAILED
    try:
        with logging_failure(log, opening):
            yield
        ending = Ending.FINISHED
    finally:
        run.end(ending)


def note_thread_is_reached(agent: Definition, thread_id: str) -> None:
    """Note that the caller has come back to a separate thread. A run that could not open its log has not."""
    if sender := strict_caller():
        sender.subruns.reached_threads.add(_key_of_thread(sender, agent, thread_id))


def _key_of_thread(sender: Scope, agent: Definition, thread_id: str) -> str:
    digest = sender.run.log.state.derive("thread", sorted(agent.tools_by_name), thread_id)
    return f"{SEPARATE}{digest}/{agent.name or ''}"
