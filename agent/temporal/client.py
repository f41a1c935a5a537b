"""Sending inputs to an agent that runs on Temporal's workers."""

import asyncio
import time
import uuid
from collections.abc import AsyncGenerator, Coroutine, Generator, Mapping, Sequence
from contextlib import aclosing
from datetime import timedelta
from functools import partial
from typing import Any, Generic, TypeVar

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from toolcall._internal.concurrency import iterate_blocking, run_blocking
from toolcall._internal.config import ConfigLike, warn_of_unknown_keys
from toolcall._internal.json import omit
from toolcall._internal.mode import ASYNC, SYNC
from toolcall.tools.runtime import ContextT

from ..agent import Agent, AgentInput, runner_of
from ..errors import ThreadBusyError
from ..following.follower import Follower
from ..following.items import FollowMode
from ..following.polling import keep_polling
from ..loop.requests import input_digest, request_id_in
from ..result import AgentResult
from ..threads.requests import has_taken
from ..threads.savers.keys import thread_key
from ..threads.schema import ResponseT
from .encoding import read_input, write_input, write_settings
from .jobs import MAX_JOB_BYTES, Job, Mailbox
from .results import Ticket, describe, result_of, wait_for_outcome
from .workflow import ThreadWorkflow

T = TypeVar("T")

# Temporal terminates a workflow at 50 MB or 51,200 events, and running an input takes more of both than sending it.
_MAX_HISTORY_BYTES = 8 << 20
_MAX_HISTORY_EVENTS = 2000


class AgentClient(Generic[ContextT, ResponseT]):
    """An agent as its workers run it. Inputs go through Temporal, and results are read from the thread's log.

    Args:
        client: A connection to Temporal.
        name: The agent's name on the workers.
        agent: The same agent, for its checkpointer and its schemas. Its model and its tools are never called here.
        task_queue: The workers' queue.
        heartbeat_timeout: A worker that is silent for this long is taken for dead.
    """

    def __init__(
        self,
        client: Client,
        name: str,
        agent: Agent[ContextT, ResponseT],
        *,
        task_queue: str,
        heartbeat_timeout: timedelta = timedelta(seconds=30),
    ) -> None:
        if agent.checkpointer is None:
            raise ValueError("The agent must keep threads where its workers do, as with PostgresSaver(url).")
        if not isinstance(heartbeat_timeout, timedelta) or heartbeat_timeout < timedelta(seconds=1):
            raise ValueError(f"heartbeat_timeout must be a timedelta of a second or more, not {heartbeat_timeout!r}.")
        self._client = client
        self._name = name
        self._agent: Agent[Any, Any] = agent
        self._threads = runner_of(self._agent).threads
        self._task_queue = task_queue
        self._heartbeat_seconds = heartbeat_timeout.total_seconds()

    def workflow_id(self, config: ConfigLike) -> str:
        """Return the id of a thread's workflow, as Temporal's own tools show it."""
        _, thread_id = self._threads.locate(config)
        return self._workflow_id(thread_id)

    async def asend(
        self, input: AgentInput, config: ConfigLike, *, context: ContextT | Mapping[str, Any] | None = None
    ) -> Ticket:
        """Queue a message, an answer or `None` behind the thread's earlier inputs. No worker need be running.

        If this raises, the input may have been queued all the same. Give it a `request_id`, and it can be sent again.
        """
        warn_of_unknown_keys(config)
        _, thread_id = self._threads.locate(config)
        job_id = uuid.uuid4().hex
        job = Job(
            id=job_id,
            agent=self._name,
            request_id=request_id_in(config) or job_id,
            input=write_input(self._agent, input),
            settings=write_settings(self._agent, omit(dict(config or {}), "request_id"), context),
            sent_at=time.time(),
            heartbeat_seconds=self._heartbeat_seconds,
        )
        if job.size > MAX_JOB_BYTES:
            raise ValueError(
                f"This input is {job.size:,} bytes with its config and context, and Temporal takes {MAX_JOB_BYTES:,}. "
                "Store a large file elsewhere, and send its URL."
            )
        digest = input_digest(job.request_id, read_input(self._agent, job.input))
        await self._check_backlog(thread_id)
        await self._client.start_workflow(
            ThreadWorkflow.run,
            Mailbox(),
            id=self._workflow_id(thread_id),
            task_queue=self._task_queue,
            start_signal="send",
            start_signal_args=[job],
        )
        return Ticket(thread_id, job.request_id, job.id, digest)

    async def aresult(self, ticket: Ticket) -> AgentResult[ResponseT]:
        """Wait until an input's run ends or pauses, and return what `agent.invoke` would. Giving up stops nothing.

        Raises:
            ResumeError: The answer was refused.
            RunFailedError: The input was refused for another reason, or its run was given up.
        """
        ticket = Ticket(*ticket)
        outcome = await wait_for_outcome(self._client, self._workflow_id(ticket.thread_id), ticket.job_id)
        result: AgentResult[ResponseT] = await result_of(self._threads, ticket, outcome)
        return result

    async def ainvoke(
        self, input: AgentInput, config: ConfigLike, *, context: ContextT | Mapping[str, Any] | None = None
    ) -> AgentResult[ResponseT]:
        """Send an input, and wait for the result or the next question."""
        return await self.aresult(await self.asend(input, config, context=context))

    async def afollow(
        self, ticket: Ticket, *, stream_mode: FollowMode | Sequence[FollowMode] = "updates", after: str | None = None
    ) -> AsyncGenerator[Any, None]:
        """Yield an input's steps from the log as `agent.afollow` does, and raise as `aresult` does if its run fails."""
        ticket = Ticket(*ticket)
        config = {"configurable": {"thread_id": ticket.thread_id}, "request_id": ticket.request_id}
        follower = Follower(self._agent, self._threads, config, stream_mode, after)
        # The log cannot show that an input was refused, or that a run has been given up.
        ending = asyncio.ensure_future(self.aresult(ticket))
        try:
            async with aclosing(keep_polling(follower, ASYNC, should_stop=ending.done)) as items:
                async for item in items:
                    yield item
            await ending
        finally:
            ending.cancel()

    async def acancel(self, config: ConfigLike, *, context: ContextT | Mapping[str, Any] | None = None) -> None:
        """Cancel the thread's turn, as `agent.cancel` does, and every input that is still queued.

        With the `request_id` of an input that the thread has taken, only that input's turn is cancelled.
        """
        _, thread_id = self._threads.locate(config)
        state = await self._threads.off_the_loop(partial(self._threads.read, thread_id))
        if has_taken(state, request_id_in(config)):
            await self._agent.acancel(config, context=context)
            return
        # The workflow is told first. A worker asks it once a message is stored, so none slips between the two.
        try:
            await self._client.get_workflow_handle(self._workflow_id(thread_id)).signal(ThreadWorkflow.cancel)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
        finally:
            await self._agent.acancel({"configurable": {"thread_id": thread_id}}, context=context)

    def send(
        self, input: AgentInput, config: ConfigLike, *, context: ContextT | Mapping[str, Any] | None = None
    ) -> Ticket:
        """The sync twin of `asend`."""
        return _blocking(self.asend(input, config, context=context))

    def result(self, ticket: Ticket) -> AgentResult[ResponseT]:
        """The sync twin of `aresult`."""
        return _blocking(self.aresult(ticket))

    def invoke(
        self, input: AgentInput, config: ConfigLike, *, context: ContextT | Mapping[str, Any] | None = None
    ) -> AgentResult[ResponseT]:
        """The sync twin of `ainvoke`."""
        return _blocking(self.ainvoke(input, config, context=context))

    def follow(
        self, ticket: Ticket, *, stream_mode: FollowMode | Sequence[FollowMode] = "updates", after: str | None = None
    ) -> Generator[Any, None, None]:
        """The sync twin of `afollow`."""
        return iterate_blocking(SYNC.iterate(self.afollow(ticket, stream_mode=stream_mode, after=after)))

    def cancel(self, config: ConfigLike, *, context: ContextT | Mapping[str, Any] | None = None) -> None:
        """The sync twin of `acancel`."""
        _blocking(self.acancel(config, context=context))

    async def _check_backlog(self, thread_id: str) -> None:
        """A workflow renews its history unless it has more queued than it can carry over."""
        latest = await describe(self._client, self._workflow_id(thread_id))
        if latest is None or latest.status is not WorkflowExecutionStatus.RUNNING:
            return
        if latest.raw_info.history_size_bytes > _MAX_HISTORY_BYTES or latest.history_length > _MAX_HISTORY_EVENTS:
            raise ThreadBusyError("Too many inputs are queued on this thread. Send this one again when they have run.")

    def _workflow_id(self, thread_id: str) -> str:
        """A digest fits any id within Temporal's limits, and keeps it out of the list of workflows."""
        return f"toolcall/{self._task_queue}/{thread_key(thread_id)}"


def _blocking(work: Coroutine[Any, Any, T]) -> T:
    """Temporal's client is async only, so a sync caller waits for it on the background loop."""
    return run_blocking(SYNC.wait(work))
