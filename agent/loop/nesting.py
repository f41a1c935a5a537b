"""The log of an agent that runs inside a tool. It is kept in the outer run, so the tool can start again safely."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from toolcall._internal.mode import Mode
from toolcall.tools.resolved import for_comparison, to_plain

from ..errors import ThreadBusyError
from ..hooks.pauses import Pause
from ..hooks.scope import Scope
from ..hooks.subruns import Claim, Ending, SubRunId
from ..threads.access import Threads
from ..threads.events import AgentId, ChildLogged
from ..threads.log import ThreadLog, UnstoredChild
from .definition import Definition
from .departures import check_retraces
from .earlier_logs import earlier_logs
from .fallback_runs import fail_again, log_opening, logging_failure
from .log_matching import KEYED, choose_key


def identify(agent: Definition, outer: Scope, input: Any, run_key: Any, context: Any) -> SubRunId:
    """Return what tells this run from the others in its tool."""
    state = outer.run.log.state
    input_digest = state.derive("input", input)[:12]
    identity = input_digest if run_key is None else KEYED + state.derive("key", run_key)
    prompt = agent.system_message.text if agent.system_message else ""
    settings = (prompt, *(item.name for item in agent.stack.middleware))
    variant = state.derive("variant", settings, to_plain(context, for_comparison))[:12]
    agent_id = AgentId(agent.name, sorted(agent.tools_by_name))
    return SubRunId(identity, input_digest, agent_id, settings, variant)


@contextmanager
def nested_log(threads: Threads, outer: Scope, run_id: SubRunId, mode: Mode) -> Iterator[Claim]:
    """Open the log of a run inside the tool `outer`: the one that it wrote before, if there is one."""
    parent = outer.run.log
    path = str(outer.path)
    with parent.lock:
        with outer.subruns.refusing_after_mismatch():
            key = choose_key(run_id, earlier_logs(parent, path), outer)
            if outer.run.is_strict:
                fail_again(outer, key, run_id.agent.name)
                check_retraces(outer, key)
        opening = log_opening(outer, key) if outer.run.is_strict else None
        unstored = None
        if parent.is_stored:
            log = _open_stored(threads, parent, path, key, run_id, mode)
        else:
            unstored = _open_unstored(threads, outer, key, run_id)
            log = unstored.log
        log.lock = parent.lock  # One lock serves the whole tree, so that no two can be taken in the wrong order.
        claim = Claim(run_id, log, is_reopened=key in outer.subruns.claims)
        outer.subruns.claims[key] = claim

    ending = Ending.FAILED
    try:
        with logging_failure(parent, opening) if opening else nullcontext():
            yield claim
        ending = Ending.FINISHED
    except Pause:
        ending = Ending.PAUSED
        raise
    except Exception as error:
        claim.error = error
        raise
    finally:
        if unstored is not None:
            unstored.is_in_use = False
        claim.end(ending)


def _open_stored(threads: Threads, parent: ThreadLog, path: str, key: str, run: SubRunId, mode: Mode) -> ThreadLog:
    texts = parent.state.progress.children.get(path, {}).get(key, ())
    log = threads.stored_log(texts, partial(_append, parent, path, key, run), in_place=mode.blocking)
    log.state.reserve(parent.state.reviewed_calls)
    return log


def _open_unstored(threads: Threads, outer: Scope, key: str, run: SubRunId) -> UnstoredChild:
    """An attempt that timed out may still be using the log when the next begins."""
    children = outer.run.log.unstored_children.setdefault(str(outer.path), {})
    kept = children.get(key)
    if kept is not None and kept.is_in_use and outer.run.is_strict and kept.log.state.started_calls:
        raise ThreadBusyError("This run has acted and is still going, as after its tool's timeout. It cannot restart.")
    # With no calls in it, there is nothing that could be repeated.
    if kept is None or kept.is_in_use or not kept.log.state.call_owners:
        children[key] = UnstoredChild(threads.unstored_log(), run.agent, run.variant, run.input_digest)
    children[key].is_in_use = True
    return children[key]


def _append(parent: ThreadLog, path: str, key: str, run: SubRunId, position: int, texts: list[str]) -> None:
    with parent.lock:
        stored = parent.state.progress.children.get(path, {}).get(key, ())
        if len(stored) != position:
            raise ThreadBusyError("This run inside a tool has been overtaken, as after the tool's timeout.")
        if position == 0:
            parent.record(ChildLogged(path, key, texts, run.agent, run.variant, run.input_digest))
        else:
            parent.record(ChildLogged(path, key, texts))
    parent.write()
