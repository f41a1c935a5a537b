"""Waiting for a job's outcome in Temporal, and reading its result from the thread's log."""

import asyncio
from itertools import islice
from typing import Any, NamedTuple

from temporalio.client import (
    Client,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from toolcall._internal.json import JSON
from toolcall._internal.mode import ASYNC

from ..errors import ResumeError
from ..following.stops import has_ended_or_paused
from ..loop.requests import result_of_turn
from ..loop.results import public_result
from ..threads.access import Threads
from ..threads.requests import has_taken_input, turn_of_request
from ..threads.savers.base import count_events
from ..threads.state import ThreadState
from .jobs import UNKNOWN_JOB, Outcome
from .workflow import ThreadWorkflow

_SECONDS_BETWEEN_TRIES = 0.5
# The server is restarting or busy, or the thread already has as many waiting clients as Temporal allows.
_PASSING = (
    RPCStatusCode.ABORTED,
    RPCStatusCode.CANCELLED,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.FAILED_PRECONDITION,  # The workflow's task has been lost twice running, as with workers that died.
    RPCStatusCode.INTERNAL,
    RPCStatusCode.RESOURCE_EXHAUSTED,
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.UNKNOWN,
)


class RunFailedError(RuntimeError):
    """A worker has given a run up, or refused its input. The thread keeps what had been done.

    Attributes:
        error_type: The name of the class of the worker's exception, if it is known.
    """

    def __init__(self, message: str, error_type: str | None = None) -> None:
        super().__init__(message)
        self.error_type = error_type


class Ticket(NamedTuple):
    """Names an input that has been sent. Any process can wait with it, and as JSON it is a list of strings."""

    thread_id: str
    request_id: str
    job_id: str
    input_digest: str


class _AskAgain(Exception):
    """The workflow that was asked has made way for another."""


async def wait_for_outcome(client: Client, workflow_id: str, job_id: str) -> Outcome | None:
    """Wait until a job has ended, through restarts of the server. Returns `None` if Temporal no longer knows it."""
    while True:
        try:
            return await _ask(client, workflow_id, job_id)
        except _AskAgain:
            continue
        except WorkflowUpdateRPCTimeoutOrCancelledError:
            # The SDK raises this in place of the caller's own cancellation too.
            task = asyncio.current_task()
            if task is not None and task.cancelling():
                raise asyncio.CancelledError from None
        except RPCError as error:
            if error.status not in _PASSING:
                raise
        await asyncio.sleep(_SECONDS_BETWEEN_TRIES)


async def _ask(client: Client, workflow_id: str, job_id: str) -> Outcome | None:
    handle = client.get_workflow_handle(workflow_id)
    try:
        # Under one id, all who wait for a job share one update.
        outcome = await handle.execute_update(ThreadWorkflow.wait_for, job_id, id=job_id)
    except WorkflowUpdateFailedError as error:
        if isinstance(error.cause, ApplicationError) and error.cause.type == UNKNOWN_JOB:
            return None
        return await _ask_closed_workflow(client, workflow_id, job_id)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return await _ask_closed_workflow(client, workflow_id, job_id)
    if outcome is None:
        raise _AskAgain
    return outcome


async def describe(client: Client, workflow_id: str) -> WorkflowExecutionDescription | None:
    """Return a thread's latest workflow, if Temporal has one. This needs no worker."""
    try:
        return await client.get_workflow_handle(workflow_id).describe()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return None


async def _ask_closed_workflow(client: Client, workflow_id: str, job_id: str) -> Outcome | None:
    latest = await describe(client, workflow_id)
    if latest is None:
        return None
    if latest.status is WorkflowExecutionStatus.RUNNING:
        await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
        raise _AskAgain
    if latest.status is not WorkflowExecutionStatus.COMPLETED:
        return None
    outcomes = await client.get_workflow_handle_for(ThreadWorkflow.run, workflow_id, run_id=latest.run_id).result()
    return outcomes.get(job_id)


async def result_of(threads: Threads, ticket: Ticket, outcome: Outcome | None) -> Any:
    """Return what the job's run returned on its worker, or raise what stands for its failure."""
    _raise_if_failed(outcome)
    thread_id = ticket.thread_id
    state = await threads.off_the_loop(lambda: _state_at(threads, thread_id, outcome))
    turn = turn_of_request(state, ticket.request_id)
    if outcome is None:
        is_this_input = has_taken_input(state, ticket.request_id, ticket.input_digest)
    else:
        is_this_input = outcome.thread_uid == state.uid
    if turn is None or not is_this_input:
        raise RunFailedError("The thread does not have this input. It was refused or lost, or the thread was deleted.")
    if turn < state.turn_count:
        return await result_of_turn(threads, thread_id, turn, ASYNC)
    if outcome is None and not has_ended_or_paused(state):
        raise RunFailedError("The run is unfinished, and Temporal no longer knows why. Send None to carry on.")
    result: JSON = public_result(state)
    return result


def _state_at(threads: Threads, thread_id: str, outcome: Outcome | None) -> ThreadState:
    """The thread may have moved on, and then its log is read from the start."""
    state = threads.read(thread_id)
    if outcome is None or count_events(threads.saver, thread_id) == outcome.event_count:
        return state
    for _, earlier in islice(threads.read_each(thread_id), outcome.event_count):
        state = earlier
    return state


def _raise_if_failed(outcome: Outcome | None) -> None:
    if outcome is None or outcome.failure is None:
        return
    failure = outcome.failure
    if failure.error_type == ResumeError.__name__:
        raise ResumeError(failure.message)
    raise RunFailedError(f"{failure.error_type}: {failure.message}", failure.error_type)
