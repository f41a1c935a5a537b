"""Input that has a `request_id`, which a thread takes once however often it is delivered."""

import dataclasses
import json
import warnings
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from toolcall import convert_to_messages
from toolcall._internal.json import JSON
from toolcall._internal.mode import Mode
from toolcall._internal.runnable import Config
from toolcall.messages.serialize import message_to_json
from toolcall.tools.resolved import for_comparison, to_plain

from ..hooks.requests import NO_ANSWER, Command
from ..threads.access import Threads
from ..threads.events import RequestTaken
from ..threads.requests import LEFT_BEHIND, request_digest
from ..threads.state import ThreadState
from ..threads.values import to_plain_data


def warn_of_unused_request_id(config: Config) -> None:
    """Warn if the config has a `request_id`. Call this when no thread could remember it."""
    if (config or {}).get("request_id") is not None:
        warnings.warn("toolcall does nothing with 'request_id' unless the agent has a checkpointer.", stacklevel=2)


def request_id_in(config: Config) -> str | None:
    """Return the config's `request_id` as text, if it has one."""
    request_id = (config or {}).get("request_id")
    if request_id is None:
        return None
    if not isinstance(request_id, str | int | UUID) or isinstance(request_id, bool) or request_id == "":
        raise ValueError(
            f"request_id must be a string that is not empty, an integer or a UUID; not {request_id!r:.80}."
        )
    return str(request_id)


class Request:
    """One delivery of an input to a thread that is held. Raises if its id has been used for another input.

    Attributes:
        input: The input, with its messages converted, since they may have come as an iterator.
        event: What to store with the input, unless the thread knows the id.
        is_redelivered: The thread has taken this very input.
        past_turn: The number of the request's turn, if another has begun since.
    """

    def __init__(self, request_id: str, input: Any, state: ThreadState) -> None:
        self.input = _converted(input)
        self.event: RequestTaken | None = None
        self.is_redelivered = False
        self.past_turn: int | None = None

        key = request_digest(request_id)
        digest = input_digest(request_id, self.input)
        if key not in state.requests:
            self.event = RequestTaken(key, digest)
            return

        taken_digest, turn = state.requests[key]
        if taken_digest == LEFT_BEHIND:
            raise ValueError(
                f"The request_id {request_id!r:.100} was taken by the thread that this one is a fork of, and its run "
                "was not copied whole. Sending it again could repeat an effect. Give a new input an id of its own."
            )
        self.is_redelivered = digest == taken_digest
        if not self.is_redelivered:
            raise ValueError(
                f"The request_id {request_id!r:.100} has been used on this thread for another input. "
                "Give each new message, answer or invoke(None) an id of its own."
            )
        if turn < state.turn_count:
            self.past_turn = turn


def input_digest(request_id: str, input: Any) -> str:
    """Return what stands for a request's input in a thread's log. Any messages in it must be message objects."""
    return request_digest(request_id, _as_text(input))


async def result_of_turn(threads: Threads, thread_id: str, turn: int, mode: Mode) -> JSON:
    """Return the public state as it was when the turn after this one began. Its questions have lapsed."""

    def read() -> JSON:
        values: JSON = {}
        was_cancelled = False
        for _, state in threads.read_each(thread_id):
            if state.turn_count > turn:
                break
            values = state.values
            was_cancelled = state.is_cancelled
        result = state.schema.public(values)
        if was_cancelled:
            result["__cancelled__"] = True
        return result

    return read() if mode.blocking else await threads.off_the_loop(read)


def _converted(input: Any) -> Any:
    if isinstance(input, Command):
        return dataclasses.replace(input, update=_converted(input.update))
    if isinstance(input, Mapping) and "messages" in input:
        return {**input, "messages": convert_to_messages(input["messages"] or [])}
    return input


def _as_text(input: Any) -> str:
    """Return a text that is the same in any process, and for any order of keys or spelling of the messages."""
    if isinstance(input, Command):
        answers = [] if input.resume is NO_ANSWER else [input.resume]
        parts = ["command", answers, _written(input.update), input.goto]
    else:
        parts = ["input", _written(input)]
    return json.dumps(to_plain(parts, for_comparison), sort_keys=True)


def _written(update: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    if update is None or "messages" not in update:
        return update
    return {**update, "messages": [message_to_json(message, to_plain_data) for message in update["messages"]]}
