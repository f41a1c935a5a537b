"""One attempt at a job, and what Temporal is told of how it went."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio.exceptions import ApplicationError

from toolcall import ProviderError
from toolcall._internal.json import JSON, well_formed
from toolcall._internal.mode import ASYNC

from ..agent import Agent, runner_of
from ..threads.savers.base import count_events
from .delivery import Delivery, HandOver
from .encoding import read_config, read_context
from .expiry import QuestionTimeout, expiring
from .heartbeats import Heartbeats
from .jobs import Failure, Job, Outcome, Report
from .retries import Retry, retry_for

MakeContext = Callable[[str, JSON, Any], Any]

_MAX_ERROR_LENGTH = 500
_AT_ONCE = timedelta(milliseconds=1)

logger = logging.getLogger("toolcall.agent.temporal")


@dataclass(frozen=True)
class WorkerSettings:
    """The arguments of `create_worker` that apply to every job."""

    context: MakeContext | None
    question_timeout: QuestionTimeout
    max_attempts: int


class Attempt:
    """Runs a job once. It raises only for Temporal to retry it."""

    def __init__(self, job: Job, agent: Agent[Any, Any], settings: WorkerSettings) -> None:
        self._job = job
        self._agent = agent
        self._runner = runner_of(agent)
        self._settings = settings
        self._heartbeats = Heartbeats(job.heartbeat_seconds)
        self._config = read_config(job.settings)
        self._context: Any = None

    async def run(self) -> Report:
        """Return how the job has ended."""
        return await self._heartbeats.during(self._run_and_report)

    async def _run_and_report(self) -> Report:
        failure = await self._failure_of(self._deliver)
        if failure is not None:
            await self._failure_of(self._delivery().cancel_if_overdue)
        try:
            return await self._runner.threads.off_the_loop(lambda: self._report(failure))
        except Exception as error:
            return Report(Outcome(failure=await self._retry_or_give_up(error)))

    async def _failure_of(self, work: Callable[[], Any]) -> Failure | None:
        """Do `work`, and return the error that it is given up for, if any."""
        try:
            await work()
        except HandOver:
            self._heartbeats.excuse_attempt()
            raise ApplicationError("The worker is stopping.", type="HandOver", next_retry_delay=_AT_ONCE) from None
        except (Exception, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if task is not None and task.cancelling():  # The event loop is closing.
                raise
            return await self._retry_or_give_up(error)
        return None

    async def _deliver(self) -> None:
        if self._heartbeats.attempts_used > self._settings.max_attempts:
            # A worker that only lost touch with Temporal may have finished the run.
            if await self._delivery().has_run():
                return
            raise RuntimeError("The run has lost its worker too often. It may be what kills them.")
        self._context = read_context(self._agent, self._job.settings)
        if self._settings.context is not None:
            self._context = await ASYNC.call(self._settings.context, self._job.agent, self._config, self._context)
        await self._delivery().run()

    def _delivery(self) -> Delivery:
        return Delivery(self._job, self._agent, self._config, self._context)

    async def _retry_or_give_up(self, error: BaseException) -> Failure:
        failure = await self._describe(error)
        retry = retry_for(error)
        has_attempts_left = self._heartbeats.attempts_used < self._settings.max_attempts
        if retry is Retry.NEVER or (retry is Retry.UP_TO_LIMIT and not has_attempts_left):
            logger.error("A run of %r failed, and is not retried.", self._job.agent, exc_info=error)
            return failure

        logger.warning("A run of %r failed, and will be retried.", self._job.agent, exc_info=error)
        if retry is Retry.UNTIL_IT_PASSES:
            self._heartbeats.excuse_attempt()
        delay = None
        if isinstance(error, ProviderError) and error.retry_after:
            delay = timedelta(seconds=error.retry_after)
        # Not chained, since Temporal would store the cause's text, which no filter has seen.
        raise ApplicationError(failure.message, type=failure.error_type, next_retry_delay=delay) from None

    async def _describe(self, error: BaseException) -> Failure:
        """Return what Temporal may store of an error. Without the filters' word, that is only its class."""
        message = "See the worker's log."
        with suppress(Exception):
            message = await self._runner.filter_error_text(str(error), self._config, self._context, ASYNC)
        return Failure(type(error).__name__, well_formed(message[:_MAX_ERROR_LENGTH]))

    def _report(self, failure: Failure | None) -> Report:
        threads = self._runner.threads
        saver, thread_id = threads.locate(self._config)
        state = threads.read(thread_id)
        outcome = Outcome(state.uid, count_events(saver, thread_id), failure)
        return Report(outcome, expiring(state.progress.pending.values(), self._settings.question_timeout))
