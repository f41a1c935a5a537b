"""Copying a conversation to a new thread.

The new log is written afresh from the state at the cut. It has a seed of its own for idempotency keys and interrupt
ids, and none of the source's attempts, approvals, questions or sub-agents' logs.
"""

import dataclasses
import json
import uuid
from collections import deque
from collections.abc import Iterator

from toolcall import AIMessage, BaseMessage, ToolMessage
from toolcall._internal.json import JSON, omit
from toolcall._internal.runnable import Config
from toolcall.messages.types import InvalidToolCall, ToolCall, all_calls
from toolcall.tools.base import UNKNOWN

from ..hooks.placeholders import has_placeholder
from ..threads.access import Threads, configured
from ..threads.cuts import Cut, cut_before
from ..threads.events import Event, NoteWritten, RequestTaken, Routed, StateEdited, StepEnded, ThreadForked
from ..threads.requests import LEFT_BEHIND
from ..threads.steps import INPUT, Step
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
    for event in _events(cut, first_step):
        log.record(event)
    log.write()
    for note in _placeholders(cut, "".join(texts)):
        log.record(note)
    log.write()

    threads.create(str(thread_id), texts)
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


def _events(cut: Cut, first_step: Step | None) -> Iterator[Event]:
    yield ThreadForked(list(cut.whole.call_owners), dict(cut.whole.started_calls))
    closings = _results_for_open_calls(cut.messages)
    finished_requests = _finished_requests(cut)
    yield from _turns(cut, finished_requests)
    copied_keys = {request.key for _, request in finished_requests}
    yield from (RequestTaken(key, LEFT_BEHIND) for key in cut.whole.requests if key not in copied_keys)
    if closings:
        yield StateEdited({"messages": closings})
    yield from map(StateEdited, _other_keys(cut))
    yield from (note for note in _latest_notes(cut) if not _is_placeholder(note.key))

    messages = cut.messages + closings
    if messages and not isinstance(messages[-1], AIMessage) and not cut.is_finished:
        yield Routed(first_step)


def _finished_requests(cut: Cut) -> list[tuple[int, RequestTaken]]:
    """Return the requests whose runs are copied whole. Any other would start again here, and could pay again."""
    if cut.is_finished:
        return cut.requests
    last_turn = max((cut.turns[message.id] for message in cut.messages), default=0)
    return [(turn, request) for turn, request in cut.requests if turn < last_turn]


def _turns(cut: Cut, finished_requests: list[tuple[int, RequestTaken]]) -> Iterator[Event]:
    """Yield the messages, with each request after those of its turn, so that a redelivery finds its own result."""
    requests: dict[int, list[RequestTaken]] = {}
    for turn, request in finished_requests:
        requests.setdefault(turn, []).append(request)

    remaining = deque(cut.messages)
    for turn, taken in requests.items():
        messages = []
        while remaining and cut.turns[remaining[0].id] <= turn:
            messages.append(remaining.popleft())
        yield StepEnded(INPUT, {"messages": messages}, None)
        yield from taken
    if remaining or not requests:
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


def _other_keys(cut: Cut) -> Iterator[JSON]:
    """Yield updates that make the other state keys. A reducer's sum is not an update, so it gets its parts again."""
    reduced_keys = cut.whole.schema.reducers.keys() - {"structured_response"}
    for update in cut.updates:
        if reduced := {key: value for key, value in update.items() if key in reduced_keys}:
            yield reduced
    plain = omit(cut.values, "messages", *reduced_keys)
    if not cut.is_finished:
        plain.pop("structured_response", None)
    if plain:
        yield plain


def _latest_notes(cut: Cut) -> Iterator[NoteWritten]:
    latest = {(note.owner, note.key): note for note in cut.notes}
    for note in latest.values():
        yield dataclasses.replace(note, classes=cut.whole.note_classes.get(note.owner, ()))


def _placeholders(cut: Cut, kept_text: str) -> Iterator[NoteWritten]:
    """Yield every placeholder, so that none gets a new meaning, but the values of only those that the copy uses."""
    for owner, notes in cut.whole.notes["thread"].items():
        for key in filter(_is_placeholder, notes):
            as_stored = json.dumps(key).strip('"')
            value = notes[key] if as_stored in kept_text else None
            yield NoteWritten(owner, "thread", key, value)


def _is_placeholder(key: object) -> bool:
    return isinstance(key, str) and key.startswith("<") and has_placeholder(key)
