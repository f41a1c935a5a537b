"""Filters a message that is streamed but not stored by the runs whose reader gets it."""

from collections.abc import Iterable
from copy import deepcopy

from toolcall import BaseMessage
from toolcall._internal.mode import Mode

from ..threads.tasks import TaskPath
from .pauses import entered
from .scope import RunHandle, Scope


async def filter_for_stream(message: BaseMessage, runs: Iterable[RunHandle], mode: Mode) -> BaseMessage:
    """Return `message` after the filters of each run in turn. `mode` is the caller's."""
    for run in runs:
        with entered(Scope(run, TaskPath("stream"))):
            # A filter may edit in place, and the sender may still be using this message.
            message = await mode.drive(run.filter_message(deepcopy(message)), run.mode)
    return message
