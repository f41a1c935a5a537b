"""The log of an agent that runs inside a tool. It is kept in the outer run, so the tool can start again safely."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from toolcall._internal.mode import Mode

from ..errors import ThreadBusyError
from ..hooks.scope import Scope
from ..threads.access import Threads
from ..threads.events import ChildLogged, Paused, ToolStarted
from ..threads.log import ThreadLog, stored_kind

# A log's key is "IDENTITY/N", for the Nth run of a tool with that identity. The identity is a digest of the run's
# input, or this prefix and a digest of its `run_key`.
_KEYED = "key-"


@contextmanager
def nested_log(threads: Threads, outer: Scope, input: Any, run_key: Any, mode: Mode) -> Iterator[ThreadLog]:
    """Open the log of a run inside the tool `outer`: the one that it wrote before, if the tool has started again."""
    parent = outer.run.log
    path = str(outer.path)
    with parent.lock:
        stored_logs = parent.state.progress.children.get(path, {})
        key = _claim_key(outer, _identity(parent, input, run_key), stored_logs)
        texts = list(stored_logs.get(key, ()))
        reviewed_calls = parent.state.reviewed_calls.copy()

    if parent.is_stored:
        log = threads.stored_log(texts, partial(_append, parent, path, key), in_place=mode.blocking)
        log.state.reserve(reviewed_calls)
        yield log
        return

    # The log is taken out while in use, since an attempt that timed out may still be going when the next begins.
    kept = parent.unstored_children
    place = (threads, path, key)
    with parent.lock:
        log = kept.pop(place) if place in kept else threads.unstored_log()
    try:
        yield log
    finally:
        if log.state.call_owners:  # Otherwise there is nothing that could be repeated.
            kept[place] = log


def _identity(parent: ThreadLog, input: Any, run_key: Any) -> str:
    if run_key is None:
        return parent.state.derive("input", input)[:12]
    return _KEYED + parent.state.derive("key", run_key)


def _claim_key(outer: Scope, identity: str, stored_logs: Mapping[str, list[str]]) -> str:
    unclaimed = {key: texts for key, texts in stored_logs.items() if key not in outer.children}
    key = _earlier_key(unclaimed, identity, outer)
    if key is None:
        position = list(outer.children.values()).count(identity)
        key = f"{identity}/{position}"
    outer.children[key] = identity
    return key


def _earlier_key(unclaimed: Mapping[str, list[str]], identity: str, outer: Scope) -> str | None:
    """Return the key of the log that this run wrote before its tool started again, if there is one."""
    for key in unclaimed:
        if key.startswith(identity):
            return key

    if outer.is_agent:
        # A wrapper has changed the task: to try something else after a failure, or in passing after a resume.
        if outer.follows_failure:
            return None
        return next(reversed(list(unclaimed)), None)

    if identity.startswith(_KEYED):
        return None
    for key, texts in unclaimed.items():
        if not key.startswith(_KEYED) and _has_acted(texts):
            # This may be that run under a new prompt, or a new run. To guess is to repeat an effect or to skip one.
            raise RuntimeError(
                "This tool has started again, and has given an agent an input that it did not give before. "
                'Name each run, so that it can find its log: agent.invoke(input, {"run_key": "refund-7"}).'
            )
    return None


def _has_acted(texts: list[str]) -> bool:
    return any(stored_kind(text) in (ToolStarted, Paused) for text in texts)


def _append(parent: ThreadLog, path: str, key: str, position: int, texts: list[str]) -> None:
    with parent.lock:
        stored = parent.state.progress.children.get(path, {}).get(key, ())
        if len(stored) != position:
            raise ThreadBusyError("This run inside a tool has been overtaken, as after the tool's timeout.")
        parent.record(ChildLogged(path, key, texts))
    parent.write()
