"""What a client, a thread's workflow and a worker send each other.

All of it enters Temporal's history, where later releases must read it. So a field may be added, with a default, but
never removed or renamed.
"""

from dataclasses import dataclass, field

WORKFLOW = "toolcall.thread"
ACTIVITY = "toolcall.run"
# The type of the error for a job that a workflow does not have.
UNKNOWN_JOB = "UnknownJob"
# Temporal refuses a payload of 2 MB. This leaves room for what a workflow carries over beside its jobs.
MAX_JOB_BYTES = 1 << 20


@dataclass(frozen=True)
class Question:
    """A pending question that expires. Its value stays in the thread's log.

    Attributes:
        expires_at: In seconds since the epoch, by the clock of the worker that asked.
        rejections: How many calls to reject when it expires. With none, the turn is cancelled instead.
    """

    id: str
    expires_at: float
    rejections: int


@dataclass(frozen=True)
class Job:
    """One input on its way to a thread.

    Attributes:
        id: Names this sending of it. A request that is sent twice is two jobs.
        input: As `encoding.py` writes it. Empty for an expiry.
        settings: The config and the context, likewise.
        sent_at: In seconds since the epoch, by the sender's clock.
        expired: For an expiry, the question.
    """

    id: str
    agent: str
    request_id: str
    input: str
    settings: str
    sent_at: float
    heartbeat_seconds: float
    expired: Question | None = None

    @property
    def size(self) -> int:
        """A bound on its bytes in Temporal, which writes each quote and backslash of the texts as two."""
        texts = self.input + self.settings + ascii((self.agent, self.request_id))
        return len(texts) + texts.count('"') + texts.count("\\") + 400


@dataclass(frozen=True)
class Failure:
    """An error that ended a job: the name of its class, and its text after the agent's filters."""

    error_type: str
    message: str


@dataclass(frozen=True)
class Outcome:
    """How a job ended. The result itself is in the thread's log.

    Attributes:
        thread_uid: Tells the thread from a later one with its id.
        event_count: How long the log was then.
    """

    thread_uid: str = ""
    event_count: int = 0
    failure: Failure | None = None


@dataclass(frozen=True)
class Report:
    """What the activity returns.

    Attributes:
        questions: Those that are pending and can expire, or `None` if the worker could not find out.
    """

    outcome: Outcome
    questions: list[Question] | None = None


@dataclass
class Mailbox:
    """All that a thread's workflow knows. It passes this on when it continues as new.

    Attributes:
        jobs: Those that have not ended, in order. The first may be running.
        cancelled: Digests of the ids of the requests that were in the queue at a cancellation.
        questions: Those that wait, each as it was first reported.
        asked_by: The job that led to the latest question, without its input. An expiry runs with its settings.
        outcomes: Those of the latest jobs, by id, the oldest first.
    """

    jobs: list[Job] = field(default_factory=list)
    cancelled: list[str] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    asked_by: Job | None = None
    outcomes: list[tuple[str, Outcome]] = field(default_factory=list)
