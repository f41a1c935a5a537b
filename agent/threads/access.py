"""Opening the journal that a run writes to: a stored thread's, an outer run's, or one of its own."""

import asyncio
import uuid
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager
from typing import Any, TypeVar

from toolcall._concurrency import start_thread

from ..errors import ThreadBusyError
from ..pauses import Scope
from ..state import StateSchema
from .codec import Classes, Codec
from .journal import Journal
from .saver import Append, Saver

T = TypeVar("T")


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
            if config["configurable"].get("checkpoint_id") not in (None, str(journal.steps)):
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

    def within(self, outer: Scope, input: Any) -> Journal:
        """The journal of a run inside a tool. It is kept in the outer thread, so the tool can start again safely."""
        parent = outer.run.journal
        if not parent.stored:
            return self.journal()
        with parent.lock:
            logs, asked = parent.children.get(outer.name, {}), parent.derive("input", input)[:12]
            unclaimed = [key for key in logs if key not in outer.children]
            # A prompt may differ after a restart, as when it holds the time. Runs then take their logs in order.
            same = [key for key in unclaimed if key.startswith(asked)]
            if not same and any(key.startswith(asked) and by != asked for key, by in outer.children.items()):
                raise RuntimeError("This tool has started again and run its agents in another order. Keep one order.")
            key = next(iter(same or unclaimed), f"{asked}/{uuid.uuid4().hex[:8]}")
            outer.children[key] = asked
            events, reviewed = logs.get(key, []).copy(), parent.reviewed.copy()

        def append(position: int, events: list[str]) -> None:
            with parent.lock:
                if len(parent.children.get(outer.name, {}).get(key, ())) != position:
                    raise ThreadBusyError("This run inside a tool has been overtaken, as after the tool's timeout.")
                parent.record("child", scope=outer.name, key=key, events=events)
            parent.flush()

        journal = self.journal(events, append)
        journal.reserve(reviewed)
        return journal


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
