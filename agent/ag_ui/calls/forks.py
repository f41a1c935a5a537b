"""What a fork means for its source's calls: those that it leaves out, and the records of those that it keeps."""

from toolcall import AIMessage, ToolMessage
from toolcall._internal.mode import ASYNC
from toolcall.messages.types import all_calls

from ...agent import Agent, runner_of
from ...threads.cuts import Cut, cut_before
from .ledger import ThreadReport, inheritance_note
from .record import CallRecord, CallStatus

_ENDED = (CallStatus.DONE, CallStatus.FAILED, CallStatus.REJECTED, CallStatus.NOT_RUN)


def calls_left_out(agent: Agent, thread_id: str, before: str, source: ThreadReport) -> dict[str, CallRecord]:
    """Return the calls that have started, or still may, and whose results a fork before this message would lack.

    The model would not know of them there, and a new call has a new idempotency key. This reads the whole log.
    """
    cut = cut_before(runner_of(agent).threads.read_each(thread_id), before)
    if cut is None:
        return {}
    kept_ids = _answered_ids(cut)
    left_out = {}
    for call_id, record in source.all_calls.items():
        may_have_effect = call_id in cut.whole.started_calls or record.status not in _ENDED
        if may_have_effect and call_id not in kept_ids:
            left_out[call_id] = record
    return left_out


def _answered_ids(cut: Cut) -> set[str]:
    """Return the calls that had a result by the cut, even if a summary has taken its place."""
    messages = list(cut.messages)
    for update in cut.updates:
        messages += update.values.get("messages", ())
    return {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}


async def carry_over(agent: Agent, fork_id: str, source: ThreadReport) -> None:
    """Note in a new fork what became of the calls that it has, since it has none of their events."""
    async with runner_of(agent).threads.held({"configurable": {"thread_id": fork_id}}, ASYNC) as log:
        replies = [message for message in log.state.values["messages"] if isinstance(message, AIMessage)]
        call_ids = [call["id"] for reply in replies for call in all_calls(reply)]
        records = {call_id: source.calls[call_id] for call_id in call_ids if call_id in source.calls}
        if records:
            await log.save(inheritance_note(records))
