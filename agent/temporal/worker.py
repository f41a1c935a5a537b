"""A Temporal worker for agents, and its one activity."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from ..agent import Agent
from .attempt import Attempt, MakeContext, WorkerSettings
from .expiry import QuestionTimeout
from .jobs import ACTIVITY, Failure, Job, Outcome, Report
from .workflow import ThreadWorkflow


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
        agents: By the names that clients use. They share one checkpointer, which all workers and clients can reach.
        task_queue: All the workers on one queue need the same agents.
        context: `f(name, config, sent)` returns a run's context, given the one that the client sent. It may be async.
        question_timeout: How long a question waits before it is rejected, or `f(question)` that returns that or `None`.
        max_attempts: A run is given up once it has failed, or lost its worker, this often.
        options: For `temporalio.worker.Worker`, such as `max_concurrent_activities`.
    """
    _check_agents(agents)
    if not isinstance(question_timeout, timedelta | None) and not callable(question_timeout):
        raise TypeError(f"question_timeout must be a timedelta or a function, not {question_timeout!r:.80}.")
    if max_attempts < 1:
        raise ValueError(f"max_attempts must be at least 1, not {max_attempts}.")

    activities = _Activities(dict(agents), WorkerSettings(context, question_timeout, max_attempts))
    return Worker(
        client,
        task_queue=task_queue,
        workflows=[ThreadWorkflow, *options.pop("workflows", ())],
        activities=[activities.run, *options.pop("activities", ())],
        **options,
    )


def _check_agents(agents: Mapping[str, Agent[Any, Any]]) -> None:
    if not isinstance(agents, Mapping) or not agents:
        raise TypeError('agents must be a dict by name, as in {"support": agent}.')
    for name, agent in agents.items():
        if agent.checkpointer is None:
            raise ValueError(f"The agent {name!r} must keep threads, as with checkpointer=PostgresSaver(url).")
    if len({id(agent.checkpointer) for agent in agents.values()}) > 1:
        raise ValueError(
            "On one task queue a thread's id names one thread, so its agents must share one checkpointer. "
            "Give them the same object, or give each a task queue of its own."
        )


class _Activities:
    def __init__(self, agents: Mapping[str, Agent[Any, Any]], settings: WorkerSettings) -> None:
        self._agents = agents
        self._settings = settings

    @activity.defn(name=ACTIVITY)
    async def run(self, job: Job) -> Report:
        """Run a job, and report how it ended."""
        if job.agent in self._agents:
            return await Attempt(job, self._agents[job.agent], self._settings).run()

        message = f"This worker has no agent {job.agent!r:.100}. It has: {', '.join(self._agents)}."
        if job.expired is not None:
            # Retried, since giving an expiry up would let a late answer through.
            raise ApplicationError(message, type="LookupError")
        return Report(Outcome(failure=Failure("LookupError", message)))
