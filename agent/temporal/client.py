"""Sending inputs to an agent that runs on Temporal's workers."""

import asyncio
import time
import uuid
from collections.abc import AsyncGenerator, Coroutine, Generator, Mapping, Sequence
from contextlib import aclosing
from datetime import timedelta
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from toolcall._internal.concurrency import iterate_blocking, run_blocking
from toolcall._internal.config import ConfigLike, warn_of_unknown_keys
from toolcall._internal.json import omit
from toolcall._internal.mode import ASYNC, SYNC
from toolcall.tools.runtime import ContextT

from ..agent import Agent, AgentInput, runner_of
from ..following.follower import Follower
from ..following.items import FollowMode
from ..following.polling import keep_polling
from ..loop.requests import request_id_in
from ..result import AgentResult
from ..threads.requests import is_of_earlier_turn
from ..threads.savers.keys import thread_key
from ..threads.schema import ResponseT
from .encoding import Settings, write_input, write_settings
from .jobs import MAX_JOB_BYTES, Job, Mailbox
from .results import result_of, wait_for_outcome
from .workflow import ThreadWorkflow

T = TypeVar("T")


class Ticket(NamedTuple):
    """Names an input that has been sent. Any process can wait with it, and as JSON it is a list of three strings."""

    thread_id: str
    request_id: str
    job_id: str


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
        settings = Settings(omit(dict(config or {}), "request_id"), context)
        job_id = uuid.uuid4().hex
        job = Job(
            id=job_id,
            agent=self._name,
            request_id=request_id_in(config) or job_id,
            input=write_input(self._agent, input),
            settings=write_settings(self._agent, settings),
            sent_at=time.time(),
            heartbeat_seconds=self._heartbeat_seconds,
        )
        if job.size > MAX_JOB_BYTES:
            raise ValueError(
                f"This input is {job.size:,} bytes with its config and context, and Temporal takes {MAX_JOB_BYTES:,}. "
                "Store a large file elsewhere, and send its URL."
            )
        await self._client.start_workflow(
            ThreadWorkflow.run,
            Mailbox(),
            id=self._workflow_id(thread_id),
            task_queue=self._task_queue,
            start_signal="send",
            start_signal_args=[job],
        )
        return Ticket(thread_id, job.request_id, job.id)

    async def aresult(self, ticket: Ticket) -> AgentResult[ResponseT]:
        """Wait until an input's run ends or pauses, and return what `agent.invoke` would. Giving up stops nothing.

        Raises:
            ResumeError: The answer was refused.
            RunFailedError: The input was refused for another reason, or its run was given up.
        """
        thread_id, request_id, job_id = ticket
        outcome = await wait_for_outcome(self._client, self._workflow_id(thread_id), job_id)
        result: AgentResult[ResponseT] = await result_of(self._threads, thread_id, request_id, outcome)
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
        thread_id, request_id, job_id = ticket
        config = {"configurable": {"thread_id": thread_id}, "request_id": request_id}
        follower = Follower(self._agent, self._threads, config, stream_mode, after)
        # The log cannot show that an input was refused, or that a run has been given up.
        ending = asyncio.ensure_future(wait_for_outcome(self._client, self._workflow_id(thread_id), job_id))
        try:
            async with aclosing(keep_polling(follower, ASYNC, should_stop=ending.done)) as items:
                async for item in items:
                    yield item
            await result_of(self._threads, thread_id, request_id, await ending)
        finally:
            ending.cancel()

    async def acancel(self, config: ConfigLike, *, context: ContextT | Mapping[str, Any] | None = None) -> None:
        """Cancel the thread's turn, as `agent.cancel` does, and every input that is still queued."""
        _, thread_id = self._threads.locate(config)
        state = await self._threads.off_the_loop(partial(self._threads.read, thread_id))
        if is_of_earlier_turn(state, request_id_in(config)):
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

    def _workflow_id(self, thread_id: str) -> str:
        """A digest fits any id within Temporal's limits, and keeps it out of the list of workflows."""
        return f"toolcall/{self._name}/{thread_key(thread_id)}"


def _blocking(work: Coroutine[Any, Any, T]) -> T:
    """Temporal's client is async only, so a sync caller waits for it on the background loop."""
    return run_blocking(SYNC.wait(work))
