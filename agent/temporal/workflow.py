"""One workflow for each thread. It runs the thread's jobs one at a time, and keeps the timers of its questions.

Temporal replays this code against stored histories. A change to the activities or timers that it starts must go behind
`workflow.patched`, and tests/agent/temporal/test_replay.py fails if one does not.
"""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, CancelledError

from ..threads.requests import request_digest
from .jobs import (
    ACTIVITY,
    MAX_JOB_BYTES,
    UNKNOWN_JOB,
    WORKFLOW,
    Failure,
    Job,
    Mailbox,
    Outcome,
    Question,
    Report,
)

MAX_HISTORY_EVENTS = 500
KEPT_OUTCOMES = 100
# An idle workflow stays open this long, for the next message and for clients that ask late.
IDLE_SECONDS = 60

# The activity gives up by itself. It is retried without limit only while something that it needs is down.
RETRIES = RetryPolicy(initial_interval=timedelta(seconds=1), maximum_interval=timedelta(minutes=1))
# Temporal requires a limit. It is heartbeats that show whether a run is alive.
_LONGEST_RUN = timedelta(days=365)


# The sandbox would import all of toolcall again for each workflow, and this module uses nothing that it guards.
@workflow.defn(name=WORKFLOW, sandboxed=False)
class ThreadWorkflow:
    """A thread's queue. It ends when it has had nothing to do for a while, and the next job starts another."""

    @workflow.init
    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox
        self._is_handing_over = False

    @workflow.run
    async def run(self, mailbox: Mailbox) -> dict[str, Outcome]:
        """Run jobs until there are none, and return the latest outcomes."""
        while True:
            if self._must_hand_over():
                self._is_handing_over = True
                await workflow.wait_condition(workflow.all_handlers_finished)
                workflow.continue_as_new(mailbox)

            self._queue_expiry_if_due()
            if mailbox.jobs:
                await self._run_job(mailbox.jobs[0])
            elif question := self._next_to_expire():
                await self._wait_for_job(question.expires_at - workflow.time())
            else:
                await self._wait_for_job(IDLE_SECONDS)
                await workflow.wait_condition(lambda: bool(mailbox.jobs) or workflow.all_handlers_finished())
                if not mailbox.jobs:
                    return dict(mailbox.outcomes)

    @workflow.signal
    def send(self, job: Job) -> None:
        """Queue a job."""
        self._mailbox.jobs.append(job)

    @workflow.signal
    def cancel(self) -> None:
        """Mark the jobs so far. Each is still delivered, so that the log knows its request as a cancelled one."""
        mailbox = self._mailbox
        # Earlier marks are kept, for a request that failed before the log knew of it and is sent again.
        earlier = mailbox.cancelled[-KEPT_OUTCOMES:]
        queued = [request_digest(job.request_id) for job in mailbox.jobs]
        mailbox.cancelled = [*earlier, *queued]

    @workflow.query
    def is_cancelled(self, request_id: str) -> bool:
        """Return whether a request was in the queue at a cancellation."""
        return request_digest(request_id) in self._mailbox.cancelled

    @workflow.update
    async def wait_for(self, job_id: str) -> Outcome | None:
        """Return a job's outcome once there is one, or `None` if the client must ask the next workflow."""
        await workflow.wait_condition(lambda: self._is_handing_over or not self._is_queued(job_id))
        return dict(self._mailbox.outcomes).get(job_id)

    @wait_for.validator
    def _check_is_known(self, job_id: str) -> None:
        if not self._is_queued(job_id) and job_id not in dict(self._mailbox.outcomes):
            raise ApplicationError("This workflow has no such job.", type=UNKNOWN_JOB)

    def _is_queued(self, job_id: str) -> bool:
        return any(job.id == job_id for job in self._mailbox.jobs)

    def _must_hand_over(self) -> bool:
        """A queue that would not fit in one payload is first worked down."""
        info = workflow.info()
        is_long = info.get_current_history_length() > MAX_HISTORY_EVENTS or info.is_continue_as_new_suggested()
        return is_long and sum(job.size for job in self._mailbox.jobs) <= MAX_JOB_BYTES

    async def _wait_for_job(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await workflow.wait_condition(lambda: bool(self._mailbox.jobs), timeout=max(seconds, 0.001))

    async def _run_job(self, job: Job) -> None:
        mailbox = self._mailbox
        try:
            report: Report = await workflow.execute_activity(
                ACTIVITY,
                job,
                result_type=Report,
                start_to_close_timeout=_LONGEST_RUN,
                heartbeat_timeout=timedelta(seconds=job.heartbeat_seconds),
                retry_policy=RETRIES,
            )
        except ActivityError as error:
            if isinstance(error.cause, CancelledError):
                raise
            # Temporal itself has refused it. The jobs behind it must not be lost with the workflow.
            outcome = Outcome(failure=Failure(type(error).__name__, str(error.cause)))
        else:
            outcome = report.outcome
            if report.questions is not None:
                self._keep_questions(job, report.questions)

        mailbox.jobs.pop(0)
        mailbox.outcomes = [*mailbox.outcomes, (job.id, outcome)][-KEPT_OUTCOMES:]

    # Expiry

    def _keep_questions(self, job: Job, pending: list[Question]) -> None:
        """A question that is reported again keeps its first deadline."""
        mailbox = self._mailbox
        known = {question.id: question for question in mailbox.questions}
        if job.expired is not None:
            # If it is still pending, a request to cancel its turn has been stored.
            pending = [question for question in pending if question.id != job.expired.id]
        if any(question.id not in known for question in pending):
            mailbox.asked_by = replace(job, input="")
        mailbox.questions = [known.get(question.id, question) for question in pending]

    def _next_to_expire(self) -> Question | None:
        return min(self._mailbox.questions, key=lambda question: question.expires_at, default=None)

    def _queue_expiry_if_due(self) -> None:
        """An answer counts from when it was sent, however long it has waited for a worker."""
        mailbox = self._mailbox
        question = self._next_to_expire()
        now = mailbox.jobs[0].sent_at if mailbox.jobs else workflow.time()
        if question is None or question.expires_at > now or mailbox.asked_by is None:
            return
        mailbox.questions.remove(question)
        name = f"expiry/{question.id}"
        mailbox.jobs.insert(0, replace(mailbox.asked_by, id=name, request_id=name, expired=question))
