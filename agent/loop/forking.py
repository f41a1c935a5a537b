"""Copying a conversation to a new thread.

The new log is written afresh from the state at the cut. It has a seed of its own for idempotency keys and interrupt
ids, and none of the source's attempts, approvals, questions or sub-agents' logs.
"""

import uuid
from collections import deque
from collections.abc import Iterable, Iterator

from toolcall import AIMessage, BaseMessage, ToolMessage
from toolcall._internal.json import JSON, omit
from toolcall._internal.runnable import Config
from toolcall.messages.types import InvalidToolCall, ToolCall, all_calls
from toolcall.tools.base import UNKNOWN

from ..threads.access import Threads, configured
from ..threads.cuts import Cut, cut_before
from ..threads.events import Event, RequestTaken, Routed, RunCancelled, StateEdited, StepEnded, ThreadForked
from ..threads.log import ThreadLog
from ..threads.requests import LEFT_BEHIND
from ..threads.schema import Reduced
from ..threads.steps import INPUT, Step
from .amendments import Amendments, erased_texts
from .fork_notes import copied_notes, copied_placeholders
from .outputs import error_result

_LEFT_BEHIND = (
    f"This conversation is a copy, made without this call's result. It may have run in the original. {UNKNOWN}"
)


def fork_thread(
    threads: Threads, config: Config, thread_id: object, before: str | None, first_step: Step | None
) -> JSON:
    """Store a copy of the thread that `config` names, and return its config. A run there begins at `first_step`."""
    if not isinstance(thread_id, str | int | uuid.UUID):
        raise TypeError(f"fork takes the id of the new thread, such as a string; not {thread_id!r:.80}.")
    cut = _read_cut(threads, config, before)

    # The whole log is made first, so that a value which cannot be stored leaves no part of a thread.
    texts: list[str] = []
    log = threads.stored_log((), lambda _, written: texts.extend(written), in_place=True)
    for event in _events(cut, first_step, log):
        log.record(event)
    log.write()
    for note in copied_placeholders(cut, "".join(texts)):
        log.record(note)
    log.write()

    threads.create(str(thread_id), texts, source=config)
    return {"configurable": {"thread_id": str(thread_id)}}


def _read_cut(threads: Threads, config: Config, before: str | None) -> Cut:
    _, source_id = threads.locate(config)
    if not isinstance(before, str | None):
        raise TypeError(f"before must be the id of a message, as in message.id; not a {type(before).__name__}.")
    cut = cut_before(threads.read_each(source_id), before)
    if cut is None and before is None:
        raise ValueError(f"There is no conversation to fork on the thread {source_id!r:.100}.")
    if cut is None:
        raise ValueError(f"The thread {source_id!r:.100} has no message with the id {before!r:.100}.")
    if configured(config, "checkpoint_id") not in (None, cut.whole.checkpoint_id):
        raise ValueError("fork does not go back to a checkpoint_id. Leave it out, and name a message with before=.")
    return cut


def _events(cut: Cut, first_step: Step | None, log: ThreadLog) -> Iterator[Event]:
    """Yield the fork's events, each of which is in `log` by the time that the next is made."""
    amendments = Amendments(cut)
    messages = amendments.messages
    erased = erased_texts(cut, messages)
    copied_requests = _copied_requests(cut, erased.values())
    copied_keys = {request.key for _, request in copied_requests}

    yield ThreadForked(list(cut.whole.call_owners), dict(cut.whole.started_calls))
    yield from _turns(cut, messages, copied_requests)
    yield from (RequestTaken(key, LEFT_BEHIND) for key in cut.whole.requests if key not in copied_keys)
    if closings := _results_for_open_calls(messages):
        yield StateEdited({"messages": closings})
    yield from map(StateEdited, _other_keys(cut, log))
    yield from copied_notes(cut, amendments.left_out, erased.keys())

    history = messages + closings
    if not cut.is_finished:
        if history and not isinstance(history[-1], AIMessage):
            yield Routed(first_step)
    elif cut.last_turn in cut.cancelled_turns and not log.state.is_cancelled:
        yield RunCancelled()


def _copied_requests(cut: Cut, erased_ids: Iterable[str | None]) -> list[tuple[int, RequestTaken]]:
    """Return the requests whose runs are copied whole.

    One that is unfinished would start again here, and could pay again. One that has lost a message has a digest
    against which a guess at that message could be checked.
    """
    partial_turns = {cut.turns[message_id] for message_id in erased_ids}
    if not cut.is_finished:
        partial_turns.add(cut.last_turn)
    return [(turn, request) for turn, request in cut.requests if turn not in partial_turns]


def _turns(cut: Cut, messages: list[BaseMessage], copied_requests: list[tuple[int, RequestTaken]]) -> Iterator[Event]:
    """Yield the messages, with each request after those of its turn, so that a redelivery finds its own result."""
    requests: dict[int, list[RequestTaken]] = {}
    for turn, request in copied_requests:
        requests.setdefault(turn, []).append(request)

    remaining = deque(messages)
    for turn, taken in requests.items():
        of_turn = []
        while remaining and cut.turns[remaining[0].id] <= turn:
            of_turn.append(remaining.popleft())
        yield StepEnded(INPUT, {"messages": of_turn}, None)
        yield from taken
        if turn in cut.cancelled_turns:
            yield RunCancelled()
    if cut.last_turn not in requests or remaining:
        yield StepEnded(INPUT, {"messages": list(remaining)}, None)


def _results_for_open_calls(messages: list[BaseMessage]) -> list[BaseMessage]:
    """Return a result for each call of the last reply that has none."""
    answered = set()
    for message in reversed(messages):
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
        elif isinstance(message, AIMessage):
            return [_left_behind(call) for call in all_calls(message) if call["id"] not in answered]
    return []


def _left_behind(call: ToolCall | InvalidToolCall) -> BaseMessage:
    result = error_result(call, _LEFT_BEHIND)
    result.id = uuid.uuid4().hex
    return result


def _other_keys(cut: Cut, log: ThreadLog) -> Iterator[JSON]:
    """Yield updates that make the other state keys. A reducer's earlier updates may hold text that its key has lost."""
    values = dict(cut.values) if cut.is_finished else omit(cut.values, "structured_response")
    for key in cut.whole.schema.reducers.keys() & values.keys():
        values[key] = Reduced(values[key])
        try:
            log.check({key: values[key]})
        except TypeError:  # Only a reducer's updates have to be storable. What it makes of them may be a `deque`.
            del values[key]
            yield from ({key: update.values[key]} for update in cut.updates if key in update.values)
    if values:
        yield values
