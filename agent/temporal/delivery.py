"""Delivering a job's input under its request id, so that the run carries on from wherever the log is."""

from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio import activity

from toolcall._internal.json import JSON
from toolcall._internal.mode import ASYNC

from ..agent import Agent, AgentInput, runner_of
from ..errors import ResumeError
from ..following.stops import has_ended_or_paused
from ..hooks.channel import Channel
from ..hooks.requests import Command
from ..loop.requests import input_digest
from ..threads.events import Outcome
from ..threads.requests import has_taken, has_taken_input
from ..threads.savers.base import busy_error, is_held
from ..threads.state import ThreadState
from .encoding import read_input
from .expiry import rejection_of
from .jobs import Job, Question
from .retries import Retry, retry_for
from .workflow import ThreadWorkflow

_QUERY_TIMEOUT = timedelta(seconds=30)


class HandOver(BaseException):
    """Stops a run where no tool is half done, for another worker to carry on. No wrapper takes it for a failure."""


class Delivery:
    """A job, and the agent that it is for."""

    def __init__(self, job: Job, agent: Agent, config: JSON, context: Any) -> None:
        self._job = job
        self._agent = agent
        self._runner = runner_of(agent)
        # An input may have waited in the queue since before a call raised, so none is a choice to try that again.
        self._config: JSON = {**config, "request_id": job.request_id, "confirm_retries": True}
        self._context = context
        _, self._thread_id = self._runner.threads.locate(self._config)

    async def run(self) -> None:
        """Run until the end or a pause."""
        if self._job.expired is None:
            input = self._input()
            await self._refuse_cancelled_update(input)
            await self._deliver(input)
        else:
            await self._expire(self._job.expired)

    async def has_run(self) -> bool:
        """Return whether the request's run has ended or paused. Raises `ThreadBusyError` while one may be going."""
        threads = self._runner.threads
        if await threads.off_the_loop(partial(is_held, threads.saver, self._thread_id)):
            raise busy_error(self._thread_id)
        state = await self._read()
        request_id = self._job.request_id
        is_taken = has_taken_input(state, request_id, input_digest(request_id, self._input()))
        return is_taken and has_ended_or_paused(state)

    def _input(self) -> AgentInput:
        if self._job.expired is not None:
            return rejection_of(self._job.expired)
        return read_input(self._agent, self._job.input)

    async def cancel_if_overdue(self) -> None:
        """End the turn if this job is an expiry whose question is still pending, so that no late answer is taken."""
        question = self._job.expired
        if question is not None and question.id in (await self._read()).progress.pending:
            await self._cancel()

    async def _expire(self, question: Question) -> None:
        if not question.rejections:
            await self.cancel_if_overdue()
            return
        state = await self._read()
        # Otherwise it has been answered or dropped in some other way, as by a cancellation.
        if question.id in state.progress.pending or has_taken(state, self._job.request_id):
            await self._deliver(self._input())

    async def _deliver(self, input: AgentInput) -> None:
        try:
            await self._run_agent(input)
        except Exception as error:
            if retry_for(error) is Retry.UNTIL_IT_PASSES or not self._has_call_in_doubt(await self._read()):
                raise
            # Delivered again, the request runs no tool that has raised, but asks a person about it.
            await self._run_agent(input)

    async def _run_agent(self, input: AgentInput) -> None:
        on_input_stored = self._cancel_if_asked if isinstance(input, Mapping) else None
        await self._runner.run(input, self._config, self._context, _Checks(on_input_stored), ASYNC)

    async def _cancel_if_asked(self) -> None:
        """A client tells the workflow first and the thread second, so one of the two sees a message in time."""
        if await self._was_cancelled_in_queue():
            await self._cancel()

    async def _refuse_cancelled_update(self, input: AgentInput) -> None:
        """An answer lapses with its question, and a message is cancelled once it is stored. An update would stay."""
        if not isinstance(input, Command) or not input.update or not await self._was_cancelled_in_queue():
            return
        if not has_taken(await self._read(), self._job.request_id):
            raise ResumeError("The turn was cancelled while this input waited in the queue.")

    async def _was_cancelled_in_queue(self) -> bool:
        workflow_id = activity.info().workflow_id
        assert workflow_id is not None
        handle = activity.client().get_workflow_handle(workflow_id)
        return await handle.query(ThreadWorkflow.is_cancelled, self._job.request_id, rpc_timeout=_QUERY_TIMEOUT)

    async def _cancel(self) -> None:
        await self._agent.acancel({"configurable": {"thread_id": self._thread_id}}, context=self._context)

    async def _read(self) -> ThreadState:
        threads = self._runner.threads
        return await threads.off_the_loop(partial(threads.read, self._thread_id))

    def _has_call_in_doubt(self, state: ThreadState) -> bool:
        """Return whether this job's run was ended by a tool that raised, and that may not simply run again."""
        if not has_taken(state, self._job.request_id):
            return False
        for call_id, attempts in state.progress.attempts.items():
            if attempts.last is None or attempts.outcome is not Outcome.RAISED or call_id in state.progress.results:
                continue
            tool = self._agent.tools_by_name.get(attempts.last.tool_name)
            if tool is None or not tool.idempotent:
                return True
        return False


class _Checks(Channel):
    """A run waits on its channel before each step and each tool. This one has no reader, and uses that to stop it."""

    def __init__(self, on_input_stored: Callable[[], Awaitable[Any]] | None) -> None:
        self._on_input_stored = on_input_stored

    async def drain(self) -> None:
        if activity.is_worker_shutdown() or activity.is_cancelled():
            raise HandOver
        if check := self._on_input_stored:
            self._on_input_stored = None
            await check()
