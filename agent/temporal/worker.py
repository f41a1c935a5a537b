"""A Temporal worker for agents, and its one activity."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from toolcall import ProviderError
from toolcall._internal.json import JSON, well_formed
from toolcall._internal.mode import ASYNC

from ..agent import Agent, runner_of
from ..threads.savers.base import count_events
from .delivery import Delivery, HandOver
from .encoding import Settings, read_settings
from .expiry import QuestionTimeout, expiring
from .jobs import ACTIVITY, Failure, Job, Outcome, Report
from .retries import Retry, retry_for
from .workflow import ThreadWorkflow

T = TypeVar("T")
MakeContext = Callable[[str, JSON, Any], Any]

_MAX_ERROR_LENGTH = 500
_SEE_LOG = "See the worker's log."
_AT_ONCE = timedelta(milliseconds=1)

logger = logging.getLogger("toolcall.agent.temporal")


def create_worker(
    client: Client,
    agents: Mapping[str, Agent[Any, Any]],
    *,
    task_queue: str,
    context: MakeContext | None = None,
    question_timeout: QuestionTimeout = None,
    max_attempts: int = 20,
    **options: Any,
) -> Worker:
    """Return a Temporal worker that runs these agents. Its `shutdown()` waits for the tools that have started.

    Args:
        client: A connection to Temporal.
        agents: By the names that clients use. Each needs a checkpointer that all the workers and clients can reach.
        task_queue: All the workers on one queue need the same agents.
        context: `f(name, config, sent)` returns a run's context, given the one that the client sent. It may be async.
        question_timeout: How long a question waits before it is rejected, or `f(question)` that returns that or `None`.
        max_attempts: A run that fails on this attempt or a later one is given up.
        options: For `temporalio.worker.Worker`, such as `max_concurrent_activities`.
    """
    if not isinstance(agents, Mapping) or not agents:
        raise TypeError('agents must be a dict by name, as in {"support": agent}.')
    for name, agent in agents.items():
        if agent.checkpointer is None:
            raise ValueError(f"The agent {name!r} must keep threads, as with checkpointer=PostgresSaver(url).")
    if not isinstance(question_timeout, timedelta | None) and not callable(question_timeout):
        raise TypeError(f"question_timeout must be a timedelta or a function, not {question_timeout!r:.80}.")
    if max_attempts < 1:
        raise ValueError(f"max_attempts must be at least 1, not {max_attempts}.")

    activities = _Activities(dict(agents), context, question_timeout, max_attempts)
    return Worker(
        client,
        task_queue=task_queue,
        workflows=[ThreadWorkflow, *options.pop("workflows", ())],
        activities=[activities.run, *options.pop("activities", ())],
        **options,
    )


@dataclass(frozen=True)
class _Activities:
    agents: Mapping[str, Agent[Any, Any]]
    context: MakeContext | None
    question_timeout: QuestionTimeout
    max_attempts: int

    @activity.defn(name=ACTIVITY)
    async def run(self, job: Job) -> Report:
        """Run a job, and report how it ended. This raises only to be retried."""
        agent = self.agents.get(job.agent)
        if agent is None:
            message = f"This worker has no agent {job.agent!r:.100}. It has: {', '.join(self.agents)}."
            return Report(Outcome(failure=Failure("LookupError", message)))
        try:
            sent = read_settings(agent, job.settings)
        except Exception as error:  # As when a deploy has changed the class of the context.
            return _unusable(error)
        return await _to_its_end(self._attempt(job, agent, sent), job.heartbeat_seconds)

    async def _attempt(self, job: Job, agent: Agent[Any, Any], settings: Settings) -> Report:
        failure = None
        try:
            if self.context is not None:
                context = await ASYNC.call(self.context, job.agent, settings.config, settings.context)
                settings = Settings(settings.config, context)
            await Delivery(job, agent, settings).run()
        except HandOver:
            raise ApplicationError("The worker is stopping.", type="HandOver", next_retry_delay=_AT_ONCE) from None
        except Exception as error:
            failure = await _describe(error, agent, settings)
            self._raise_if_worth_retrying(error, failure)
            logger.error("A run of %r failed, and is not retried.", job.agent, exc_info=error)
            with suppress(Exception):  # The request to cancel is stored before anything that could fail again.
                await Delivery(job, agent, settings).cancel_if_overdue()

        try:
            return await runner_of(agent).threads.off_the_loop(partial(self._report, agent, settings, failure))
        except Exception as error:
            self._raise_if_worth_retrying(error, await _describe(error, agent, settings))
            return _unusable(error)

    def _raise_if_worth_retrying(self, error: Exception, failure: Failure) -> None:
        retry = retry_for(error)
        has_attempts_left = activity.info().attempt < self.max_attempts
        if retry is Retry.NEVER or (retry is Retry.UP_TO_LIMIT and not has_attempts_left):
            return
        logger.warning("A run failed, and will be retried.", exc_info=error)
        delay = None
        if isinstance(error, ProviderError) and error.retry_after:
            delay = timedelta(seconds=error.retry_after)
        # Not chained, since Temporal would store the cause's text, which no filter has seen.
        raise ApplicationError(failure.message, type=failure.error_type, next_retry_delay=delay) from None

    def _report(self, agent: Agent[Any, Any], settings: Settings, failure: Failure | None) -> Report:
        threads = runner_of(agent).threads
        saver, thread_id = threads.locate(settings.config)
        state = threads.read(thread_id)
        outcome = Outcome(state.uid, count_events(saver, thread_id), failure)
        return Report(outcome, expiring(state.progress.pending.values(), self.question_timeout))


def _unusable(error: Exception) -> Report:
    """Return the report on a job whose settings or thread cannot be read. No filter can see the error's text."""
    logger.error("A job cannot be run, or reported on.", exc_info=error)
    return Report(Outcome(failure=Failure(type(error).__name__, _SEE_LOG)))


async def _to_its_end(work: Awaitable[T], heartbeat_seconds: float) -> T:
    """Send heartbeats until `work` ends. It is never cancelled, as that would leave a tool in doubt.

    When Temporal cancels the activity, or the worker stops, the run sees that before its next step and hands over.
    """
    task = asyncio.ensure_future(work)
    while not task.done():
        activity.heartbeat()
        with suppress(asyncio.CancelledError):
            await asyncio.wait([task], timeout=heartbeat_seconds / 4)
    return task.result()


async def _describe(error: Exception, agent: Agent[Any, Any], settings: Settings) -> Failure:
    """Return what Temporal may store of an error. Without the filters' word, that is only its class."""
    message = _SEE_LOG
    with suppress(Exception):
        message = await runner_of(agent).filter_error_text(str(error), settings.config, settings.context, ASYNC)
    return Failure(type(error).__name__, well_formed(message[:_MAX_ERROR_LENGTH]))
