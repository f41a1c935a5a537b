"""A run on a stored thread: holding the thread, taking its input once, and seeing that no cancellation is missed."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from toolcall._internal.json import JSON

from ..errors import ThreadBusyError
from ..hooks.pauses import entered
from ..threads.access import Threads
from ..threads.cancels import CancelWatch
from ..threads.events import StateEdited
from ..threads.history import snapshot
from ..threads.log import ThreadLog
from .arrival import arrival_of
from .cancelling import request_cancellation
from .deliveries import delivery_of
from .inheritance import keep_borrowed_gates
from .invocation import Invocation
from .requests import Request, request_id_in, result_of_turn
from .run import Run
from .separate_threads import in_order_of_callers_runs, note_thread_is_reached
from .spans import traced_run
from .state_edits import accounting_for_started_calls

logger = logging.getLogger("toolcall")


class ThreadRun:
    """One call of an agent on the thread that its config names."""

    def __init__(self, threads: Threads, invocation: Invocation) -> None:
        self._threads = threads
        self._invocation = invocation
        self._agent = invocation.agent
        self._mode = invocation.mode
        self._saver, self._thread_id = threads.locate(invocation.config)
        # The latest run that has held the thread for this call.
        self._run: Run | None = None

    async def run(self, input: Any) -> JSON:
        """Run until the end, a pause or a cancellation, and return the public state."""
        channel = self._invocation.channel
        try:
            # First, since code may also fall back because the thread is busy or its database is down.
            with in_order_of_callers_runs(self._agent, self._thread_id, channel):
                result = await self._hold_and_run(input)
        except (Exception, asyncio.CancelledError):
            await self._heed_late_cancellation()
            raise
        result = await self._heed_late_cancellation() or result

        # Sent once the thread is unlocked, since the reader may send its next input at once.
        if "__interrupt__" in result:
            channel.send("updates", {"__interrupt__": tuple(result["__interrupt__"])})
            channel.send("values", dict(result))
        elif "__cancelled__" in result:
            channel.send("updates", {"__cancelled__": True})
            channel.send("values", dict(result))
        return result

    async def cancel(self) -> bool:
        """Cancel the thread's turn, and return whether it was unfinished."""
        request_id = request_id_in(self._invocation.config)
        ask = partial(request_cancellation, self._threads, self._thread_id, request_id)
        was_unfinished = ask() if self._mode.blocking else await self._threads.off_the_loop(ask)
        if was_unfinished:
            with suppress(ThreadBusyError):  # The run that holds it will see the request.
                await self._hold_and_cancel()
        return was_unfinished

    async def update_state(self, values: Mapping[str, Any]) -> JSON:
        """Apply an update, and return the config of the result."""
        try:
            async with self._threads.held(self._invocation.config, self._mode) as log:
                run = self._new_run(log)
                with entered(run.scope("edit")):
                    update = await run.admit.update(values)
                    await log.save(StateEdited(accounting_for_started_calls(run.handle, update)))
        finally:
            await self._heed_late_cancellation()
        return snapshot(log.state, self._thread_id).config

    async def _hold_and_run(self, input: Any) -> JSON:
        config = self._invocation.config
        request_id = request_id_in(config)
        async with self._threads.held(config, self._mode, request_id) as log:
            note_thread_is_reached(self._agent, self._thread_id)
            run = self._new_run(log)
            request = None
            if request_id is not None:
                request = Request(request_id, input, log.state)
                input = request.input
                if request.past_turn is not None:
                    return await self._report_past_turn(request.past_turn)

            # The last worker may have died before it could.
            await run.end_if_cancelled()
            delivery = delivery_of(input, self._agent, self._thread_id, log)
            arrival = await arrival_of(input, config, request, delivery)
            run.handle.retry_is_chosen = arrival.retry_is_chosen
            keep_borrowed_gates(run.handle, is_new_input=isinstance(arrival.input, Mapping))
            async with traced_run(self._agent, run.handle, run.runtime, arrival.input):
                await run.drive(arrival)
        return run.result()

    async def _report_past_turn(self, turn: int) -> JSON:
        result = await result_of_turn(self._threads, self._thread_id, turn, self._mode)
        if "__cancelled__" not in result:
            self._invocation.channel.send("values", result)
        return result

    async def _heed_late_cancellation(self) -> JSON | None:
        """Act on a request that found the thread held, after the run had last looked. Returns the new result."""
        if self._run is None:
            return None
        try:
            if await self._run.is_to_be_cancelled():
                return await self._hold_and_cancel()
        except ThreadBusyError:
            pass  # The run that holds it now will see the request.
        except Exception:
            # This must not hide how the run ended. The request stays, and the thread's next run sees it first.
            logger.info("Could not look for a cancellation after a run had stopped.", exc_info=True)
        return None

    async def _hold_and_cancel(self) -> JSON | None:
        """Return the public state, unless the turn has ended in some other way meanwhile."""
        latest = {"configurable": {"thread_id": self._thread_id}}
        async with self._threads.held(latest, self._mode) as log:
            run = self._new_run(log)
            await run.end_if_cancelled()
        return run.result() if log.state.is_cancelled else None

    def _new_run(self, log: ThreadLog) -> Run:
        self._run = self._invocation.new_run(log)
        self._run.handle.cancel_watch = CancelWatch(self._saver, self._thread_id, log.state)
        return self._run
