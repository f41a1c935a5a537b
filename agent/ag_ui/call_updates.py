"""Telling a streaming client how the statuses of calls change."""

import logging
from collections.abc import Container
from dataclasses import replace

from ag_ui import core

from toolcall._internal.mode import ASYNC

from ..errors import ThreadStoreError
from .calls import CallRecord, CallStatus
from .ledger import Ledgers, shown_calls

EVENT_NAME = "toolcall:calls"

logger = logging.getLogger("toolcall.agent.ag_ui")


class CallUpdates:
    """The records that one run's client has been sent. The first event has all of them, and the others what changed."""

    def __init__(self, ledgers: Ledgers, thread_id: str) -> None:
        self._ledgers = ledgers
        self._thread_id = thread_id
        self._sent: dict[str, CallRecord] = {}

    async def during_run(self, starting: Container[str]) -> list[core.BaseEvent]:
        """Return the event that brings the client up to date. A run reports a tool's start just before it logs it."""
        records = await self._read()
        for call_id, record in records.items():
            if call_id in starting and record.status is CallStatus.PENDING:
                records[call_id] = replace(record, status=CallStatus.RUNNING)
        return self._changes(records)

    async def after_run(self) -> list[core.BaseEvent]:
        """Return the last such event. The stream must still get its end if the database is what failed the run."""
        try:
            return self._changes(await self._read())
        except ThreadStoreError:
            logger.exception("The calls of the thread %r could not be read.", self._thread_id)
            return []

    async def _read(self) -> dict[str, CallRecord]:
        report = await ASYNC.call(self._ledgers.report, self._thread_id)
        records: dict[str, CallRecord] = report.calls
        return records

    def _changes(self, records: dict[str, CallRecord]) -> list[core.BaseEvent]:
        changed = {call_id: record for call_id, record in records.items() if self._sent.get(call_id) != record}
        self._sent |= changed
        return [core.CustomEvent(name=EVENT_NAME, value=shown_calls(changed))] if changed else []
