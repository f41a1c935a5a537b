"""Opening the journal that a run writes to: a stored thread's, an outer run's, or one of its own."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager
from typing import Any, TypeVar

from toolcall._internal.concurrency import start_thread

from ..errors import ThreadBusyError
from ..hooks.pauses import Scope
from .codec import Classes, Codec
from .journal import Journal
from .savers.base import Append, Saver
from .schema import StateSchema

T = TypeVar("T")
_KEYED = "key-"


class Threads:
    """One agent's way to its threads."""

    def __init__(self, saver: Saver | None, schema: StateSchema, classes: Mapping[str, Classes]) -> None:
        if saver is not None and not isinstance(saver, Saver):
            raise TypeError(f"checkpointer must be InMemorySaver(), SqliteSaver(path) or PostgresSaver(url): {saver!r}")
        self._saver, self._schema, self._classes = saver, schema, classes

    def locate(self, config: Mapping[str, Any] | None) -> tuple[Saver, str]:
        """The checkpointer, and the thread that `config` names."""
        if self._saver is None:
            raise RuntimeError("This agent keeps no threads. Build it with checkpointer=, such as SqliteSaver(path).")
        thread_id = ((config or {}).get("configurable") or {}).get("thread_id")
        if thread_id is None:
            raise ValueError('With a checkpointer, name the thread: config={"configurable": {"thread_id": "..."}}.')
        return self._saver, str(thread_id)

    def journal(self, events: list[str] | None = None, append: Append | None = None) -> Journal:
        """A journal that has read `events`."""
        journal = Journal(self._schema, None if events is None else Codec(self._classes), append)
        if events:
            deque(journal.replay(events), maxlen=0)
        return journal

    @asynccontextmanager
    async def held(self, config: Mapping[str, Any], blocking: bool) -> AsyncIterator[Journal]:
        """The journal of `config`'s thread, which no other run can write to meanwhile."""
        saver, thread_id = self.locate(config)
        in_place = blocking or not saver.waits_on_io
        holding = ExitStack()

        def take() -> Journal:
            append = holding.enter_context(saver._hold(thread_id))
            journal = self.journal(saver._read(thread_id), append)
            if config["configurable"].get("checkpoint_id") not in (None, journal.checkpoint_id):
                raise ValueError(
                    "The thread has moved on since this checkpoint_id. Going back would repeat side effects, "
                    "so read its state again, or leave the checkpoint_id out."
                )
            journal.waits_on_io = saver.waits_on_io
            holding.callback(journal.close)
            return journal

        try:
            yield await uninterrupted(take, in_place)
        finally:
            await uninterrupted(holding.close, in_place)

    @contextmanager
    def within(self, outer: Scope, input: Any, run_key: Any) -> Iterator[Journal]:
        """The journal of a run inside a tool. It is kept in the outer run, so the tool can start again safely."""
        parent = outer.run.journal
        with parent.lock:
            asked = parent.derive("input", input)[:12] if run_key is None else _KEYED + parent.derive("key", run_key)
            logs = parent.children.get(outer.name, {})
            new = f"{asked}/{list(outer.children.values()).count(asked)}"
            key = _earlier_log({k: log for k, log in logs.items() if k not in outer.children}, asked, outer) or new
            outer.children[key] = asked
            events, reviewed = logs.get(key, []).copy(), parent.reviewed.copy()

        def append(position: int, events: list[str]) -> None:
            with parent.lock:
                if len(parent.children.get(outer.name, {}).get(key, ())) != position:
                    raise ThreadBusyError("This run inside a tool has been overtaken, as after the tool's timeout.")
                parent.record("child", scope=outer.name, key=key, events=events)
            parent.flush()

        if parent.stored:
            journal = self.journal(events, append)
            journal.reserve(reviewed)
            yield journal
            return
        # Taken out while in use, since an attempt that timed out may still be going when the next begins.
        kept, place = parent.unstored_children, (self, outer.name, key)
        journal = kept.pop(place) if place in kept else self.journal()
        try:
            yield journal
        finally:
            if journal.call_owners:  # Otherwise there is nothing to repeat.
                kept[place] = journal


def _earlier_log(unclaimed: dict[str, list[str]], asked: str, outer: Scope) -> str | None:
    """The key of the log that this run wrote before its tool started again, if there is one."""
    if same := [key for key in unclaimed if key.startswith(asked)]:
        return same[0]
    if outer.is_agent:  # A wrapper has changed the task: to try something else, or in passing after a pause or a crash.
        return None if outer.follows_failure else next(reversed(unclaimed), None)
    acted = ('{"event":"tool_started"', '{"event":"pause"')
    unmatched = (event for key, log in unclaimed.items() if not key.startswith(_KEYED) for event in log)
    # It may be an earlier run under a new prompt, or a new run. To guess is to repeat a side effect or to skip one.
    if not asked.startswith(_KEYED) and any(event.startswith(acted) for event in unmatched):
        raise RuntimeError(
            "This tool has started again, and has given an agent an input that it did not give before. "
            'Name each run, so that it can find its log: agent.invoke(input, {"run_key": "refund-7"}).'
        )
    return None


async def uninterrupted(work: Callable[[], T], in_place: bool) -> T:
    """Do blocking `work` off the event loop. A cancellation waits for it, so no hold or write is left in the air."""
    if in_place:
        return work()
    future = asyncio.wrap_future(start_thread(work))
    cancelled = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled is not None:
        raise cancelled from future.exception()
    return future.result()
