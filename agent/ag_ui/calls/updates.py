"""Telling a streaming client how the statuses of calls change."""

import logging
from collections.abc import Container
from dataclasses import replace

from ag_ui import core

from ...errors import ThreadStoreError
from .ledger import Ledgers
from .record import CallRecord, CallStatus, shown_calls

EVENT_NAME = "toolcall:calls"

logger = logging.getLogger("toolcall.agent.ag_ui")


class CallUpdates:
    """The records that one run's client has been sent. The first event has all of them, and the others what changed."""

    def __init__(self, ledgers: Ledgers, thread_id: str) -> None:
        self._ledgers = ledgers
        self._thread_id = thread_id
        self._sent: dict[str, CallRecord] = {}

    async def changes(self, starting: Container[str] = ()) -> list[core.BaseEvent]:
        """Return the event that brings the client up to date, if it needs one.

        Args:
            starting: The calls whose tools the run has reported. It does that just before it logs their start.
        """
        try:
            records = (await self._ledgers.areport(self._thread_id)).calls
        except ThreadStoreError:  # To raise would stop the run, and leave its running tools in doubt.
            logger.exception("The calls of the thread %r could not be read.", self._thread_id)
            return []

        changed = {}
        for call_id, record in records.items():
            is_starting = call_id in starting and record.status is CallStatus.PENDING
            current = replace(record, status=CallStatus.RUNNING) if is_starting else record
            if self._sent.get(call_id) != current:
                changed[call_id] = current
        self._sent |= changed
        return [core.CustomEvent(name=EVENT_NAME, value=shown_calls(changed))] if changed else []
