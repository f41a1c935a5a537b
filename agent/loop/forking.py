"""Copying a conversation to a new thread.

The new log is written afresh from the updates up to the cut, so that a cut of the copy finds what the same cut of the
source would. It has a seed of its own for idempotency keys and interrupt ids, and none of the source's attempts,
approvals, questions or sub-agents' logs. A message is written only as it is at the end.
"""

import uuid
from collections.abc import Collection, Iterator

from toolcall import AIMessage, BaseMessage, ToolMessage
from toolcall._internal.json import JSON
from toolcall._internal.runnable import Config
from toolcall.messages.types import InvalidToolCall, ToolCall, all_calls
from toolcall.tools.base import UNKNOWN

from ..threads.access import Threads, configured
from ..threads.cuts import Cut, cut_before
from ..threads.events import Event, RequestTaken, Routed, RunCancelled, StateEdited, StepEnded, ThreadForked
from ..threads.log import ThreadLog
from ..threads.requests import LEFT_BEHIND
from ..threads.steps import INPUT, Step
from ..threads.timeline import Update
from .amendments import Amendments
from .fork_keys import key_updates, with_edits
from .fork_notes import copied_notes, copied_placeholders, without_earlier_notes
from .outputs import error_result

_LEFT_BEHIND = (
    f"This conversation is a copy, made without this call's result. It may have run in the original. {UNKNOWN}"
)


def fork_thread(
    threads: Threads,
    config: Config,
    thread_id: object,
    before: str | None,
    drop_metadata: Collection[str],
    first_step: Step | None,
) -> JSON:
    """Store a copy of the thread that `config` names, and return its config. A run there begins at `first_step`."""
    if not isinstance(thread_id, str | int | uuid.UUID):
        raise TypeError(f"fork takes the id of the new thread, such as a string; not {thread_id!r:.80}.")
    if isinstance(drop_metadata, str):
        raise TypeError(f"drop_metadata is a list of keys, such as [{drop_metadata!r:.80}].")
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

    threads.create(str(thread_id), texts, source=config, drop_metadata=drop_metadata)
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
    updates = with_edits(cut.updates, amendments.key_edits, cut.whole.schema)
    # An earlier value of a key or a note may quote an erased message.
    keeps_history = not amendments.erased_ids
    if not keeps_history:
        updates = without_earlier_notes(updates)
    changes = key_updates(updates, keeps_history, log)
    for position, arriving in _by_arrival(messages, cut).items():
        changes[position]["messages"] = arriving
    partial_turns = _partial_turns(cut, amendments.erased_ids)

    yield ThreadForked(list(cut.whole.call_owners), dict(cut.whole.started_calls))
    yield StateEdited({})  # `Timeline` tells a flat copy by the lack of this.
    if updates[-1].turn == 0:  # A front end takes a thread with no step for one that does not exist.
        yield StepEnded(INPUT, {}, None)
    turn = 0
    for update, change in zip(updates, changes, strict=True):
        yield from copied_notes(update, cut.whole, log.state)
        yield from _update_events(update, change, update.turn != turn, first_step, log)
        if update.turn not in partial_turns:
            yield from update.requests
        turn = update.turn

    yield from (RequestTaken(key, LEFT_BEHIND) for key in cut.whole.requests if key not in log.state.requests)
    if closings := _results_for_open_calls(messages):
        yield StateEdited({"messages": closings})
    history = messages + closings
    has_nothing_to_answer = not history or isinstance(history[-1], AIMessage)
    if has_nothing_to_answer and log.state.next_step is not None:
        yield Routed(None)


def _update_events(
    update: Update, change: JSON, begins_turn: bool, first_step: Step | None, log: ThreadLog
) -> Iterator[Event]:
    next_step = None if update.is_finished else first_step
    if begins_turn:
        yield StepEnded(INPUT, change, next_step)
    elif change or update.notes:  # With no event of their own, the notes would count as the next update's.
        yield StateEdited(change)
    if update.cancels:
        yield RunCancelled()
    if log.state.next_step != next_step:
        yield Routed(next_step)


def _by_arrival(messages: list[BaseMessage], cut: Cut) -> dict[int, list[BaseMessage]]:
    """Return the messages by the position of their update. One that was put in front of others comes with them."""
    groups: dict[int, list[BaseMessage]] = {}
    position = len(cut.updates) - 1
    for message in reversed(messages):
        position = min(position, cut.arrivals[message.id])
        groups.setdefault(position, []).append(message)
    return {position: group[::-1] for position, group in groups.items()}


def _partial_turns(cut: Cut, erased_ids: Collection[str | None]) -> set[int]:
    """Return the turns whose requests cannot be copied.

    One that is unfinished would start again here, and could pay again. One that has lost a message has a digest
    against which a guess at that message could be checked.
    """
    arrivals = {cut.arrivals[message_id] for message_id in erased_ids}
    turns = {update.turn for position, update in enumerate(cut.updates) if position in arrivals}
    if not cut.updates[-1].is_finished:
        turns.add(cut.updates[-1].turn)
    return turns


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
