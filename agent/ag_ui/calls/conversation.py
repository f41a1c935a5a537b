"""The records of all the calls in a conversation. There is no I/O here.

The state knows a call's attempts and questions only until their step ends. `settle` makes a `CallRecord` of them at
that moment, and `call_records` adds those of the step that has not ended.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from toolcall import AIMessage, ToolMessage
from toolcall.messages.types import all_calls

from ...threads.state import StepProgress, ThreadState
from .facts import CallFacts
from .record import CallRecord, CallStatus


def settle(call: Mapping[str, Any], progress: StepProgress) -> CallRecord | None:
    """Return the record of a call whose step has ended, or `None` if nothing happened to it in that step."""
    facts = CallFacts(call, progress)
    if not facts.has_any:
        return None
    return facts.record(facts.final_status())


def call_records(state: ThreadState, settled: Mapping[str, CallRecord], is_running: bool) -> dict[str, CallRecord]:
    """Return the record of each call in the conversation, by its id."""
    messages = state.current_values()["messages"]
    results = {message.tool_call_id: message for message in messages if isinstance(message, ToolMessage)}
    open_ids = {call["id"] for call in state.open_calls()} if state.next_step is not None else set()

    records = {}
    for reply in messages:
        if not isinstance(reply, AIMessage):
            continue
        for call in all_calls(reply):
            call_id = call["id"]
            facts = CallFacts(call, state.progress)
            if call_id in open_ids and call_id not in state.progress.results:
                records[call_id] = facts.record(facts.open_status(is_running))
            elif facts.has_any:
                record = facts.record(facts.final_status())
                records[call_id] = _with_given_result(record, results.get(call_id))
            elif call_id in settled:
                record = _after_rewriting(settled[call_id], call)
                records[call_id] = _with_given_result(record, results.get(call_id))
            else:
                status = _status_without_events(call, results.get(call_id), call_id in state.started_calls)
                records[call_id] = CallRecord.unchanged(call, status)
    return records


def _after_rewriting(record: CallRecord, call: Mapping[str, Any]) -> CallRecord:
    """A reply may have been replaced in order to redact it, and its record must not bring the old text back."""
    if record.model_args == call["args"]:
        return record
    return replace(record, args=call["args"], model_args=call["args"], is_edited=False)


def _with_given_result(record: CallRecord, result: ToolMessage | None) -> CallRecord:
    """Whoever gives the thread a result for an unfinished call says that it was done."""
    if record.has_own_result or result is None or result.status == "error" or record.status is CallStatus.REJECTED:
        return record
    return replace(record, status=CallStatus.DONE)


def _status_without_events(call: Mapping[str, Any], result: ToolMessage | None, was_started: bool) -> CallStatus:
    """Return the status of a call that came with a history or a fork, or that a hook answered."""
    if result is not None and result.status != "error":
        return CallStatus.DONE
    if was_started:
        return CallStatus.IN_DOUBT
    return CallStatus.FAILED if "error" in call else CallStatus.NOT_RUN
