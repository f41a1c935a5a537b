"""The log of an agent that runs inside a tool. It is kept in the outer run, so the tool can start again safely."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from toolcall._internal.mode import Mode
from toolcall.tools.resolved import for_comparison, to_plain

from ..errors import ThreadBusyError, ThreadMismatchError
from ..hooks.pauses import Pause
from ..hooks.scope import Scope
from ..hooks.subruns import Claim, Ending, SubRunId
from ..threads.access import Threads
from ..threads.events import AgentId, ChildLogged, Paused, ToolStarted
from ..threads.log import ThreadLog, stored_kind
from .definition import Definition
from .log_matching import KEYED, EarlierLog, choose_key


def identify(agent: Definition, outer: Scope, input: Any, run_key: Any, context: Any) -> SubRunId:
    """Return what tells this run from the others in its tool."""
    state = outer.run.log.state
    input_digest = state.derive("input", input)[:12]
    identity = input_digest if run_key is None else KEYED + state.derive("key", run_key)
    prompt = agent.system_message.text if agent.system_message else ""
    settings = (prompt, *(item.name for item in agent.stack.middleware))
    variant = state.derive("variant", settings, to_plain(context, for_comparison))[:12]
    return SubRunId(identity, input_digest, AgentId(agent.name, sorted(agent.tools_by_name)), settings, variant)


@contextmanager
def nested_log(threads: Threads, outer: Scope, run_id: SubRunId, mode: Mode) -> Iterator[Claim]:
    """Open the log of a run inside the tool `outer`: the one that it wrote before, if there is one."""
    parent = outer.run.log
    path = str(outer.path)
    with parent.lock:
        try:
            key = choose_key(run_id, _earlier_logs(parent, path), outer)
        except ThreadMismatchError as mismatch:
            outer.subruns.mismatch = mismatch
            raise
        if parent.is_stored:
            log = _open_stored(threads, parent, path, key, run_id, mode)
        else:
            log = _take_unstored(threads, parent, path, key)
        log.lock = parent.lock  # One lock serves the whole tree, so that no two can be taken in the wrong order.
        claim = Claim(run_id, log, is_reopened=key in outer.subruns.claims)
        outer.subruns.claims[key] = claim

    ending = Ending.FAILED
    try:
        yield claim
        ending = Ending.FINISHED
    except Pause:
        ending = Ending.PAUSED
        raise
    finally:
        with parent.lock:
            if not parent.is_stored and log.state.call_owners:  # Otherwise there is nothing that could be repeated.
                parent.unstored_children.setdefault(path, {})[key] = (run_id.agent, run_id.variant, log)
        claim.end(ending)


def _earlier_logs(parent: ThreadLog, path: str) -> Mapping[str, EarlierLog]:
    logs = {}
    for key, (agent, variant, log) in parent.unstored_children.get(path, {}).items():
        logs[key] = EarlierLog(agent, variant, partial(_has_started_a_tool, log))
    progress = parent.state.progress
    for key, texts in progress.children.get(path, {}).items():
        start = progress.child_starts[path, key]
        logs[key] = EarlierLog(start.agent, start.variant, partial(_has_acted, texts))
    return logs


def _has_started_a_tool(log: ThreadLog) -> bool:
    return bool(log.state.started_calls)


def _has_acted(texts: list[str]) -> bool:
    return any(stored_kind(text) in (ToolStarted, Paused) for text in texts)


def _open_stored(threads: Threads, parent: ThreadLog, path: str, key: str, run: SubRunId, mode: Mode) -> ThreadLog:
    texts = parent.state.progress.children.get(path, {}).get(key, ())
    log = threads.stored_log(texts, partial(_append, parent, path, key, run), in_place=mode.blocking)
    log.state.reserve(parent.state.reviewed_calls)
    return log


def _take_unstored(threads: Threads, parent: ThreadLog, path: str, key: str) -> ThreadLog:
    """A log is taken out while in use, since an attempt that timed out may still be going when the next begins."""
    kept = parent.unstored_children.get(path, {}).pop(key, None)
    if kept is None:
        return threads.unstored_log()
    *_, log = kept
    return log


def _append(parent: ThreadLog, path: str, key: str, run: SubRunId, position: int, texts: list[str]) -> None:
    with parent.lock:
        stored = parent.state.progress.children.get(path, {}).get(key, ())
        if len(stored) != position:
            raise ThreadBusyError("This run inside a tool has been overtaken, as after the tool's timeout.")
        if position == 0:
            parent.record(ChildLogged(path, key, texts, run.agent, run.variant))
        else:
            parent.record(ChildLogged(path, key, texts))
    parent.write()
