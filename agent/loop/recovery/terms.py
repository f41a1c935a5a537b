"""What `decide` is told about a request for an attempt, and what it answers."""

from dataclasses import dataclass
from typing import NamedTuple

from toolcall._internal.json import JSON, omit

from ...threads.attempts import Attempt, Attempts
from ...threads.events import Outcome


class Request(NamedTuple):
    """The attempt that the wrappers ask for.

    Attributes:
        args: `None` if they are the model's own.
        may_vary: The arguments that wrappers have added, which may be new each time, as a timestamp is.
        digests: One for each argument that a filter has changed for good.
        values: As in `ToolStarted`.
        is_stable: Its arguments convert to the same values each time. A new reference could make it a new payment.
    """

    tool_name: str
    args: JSON | None = None
    may_vary: tuple[str, ...] = ()
    digests: JSON | None = None
    values: str | None = None
    is_stable: bool = True

    def is_like(self, other: "Request") -> bool:
        """Return whether two requests differ in no more than may vary."""
        if self.tool_name != other.tool_name:
            return False
        own = compared_args(self)
        others = compared_args(other)
        if own is None or others is None:
            return own == others
        is_same_otherwise = omit(own, *self.may_vary) == omit(others, *self.may_vary)
        return is_same_otherwise and own.keys() == others.keys()

    def is_exactly(self, attempt: Attempt) -> bool:
        """Return whether `attempt` names the same tool and arguments."""
        return attempt.tool_name == self.tool_name and compared_args(attempt) == compared_args(self)

    def may_repeat(self, attempt: Attempt) -> bool:
        """Return whether `attempt` differs from this request in no more than may vary."""
        return self.is_like(Request(attempt.tool_name, attempt.args, digests=attempt.digests))


def compared_args(attempt: Attempt | Request) -> JSON | None:
    """Return the arguments, with a digest for each that a filter changed: two payees may be redacted alike."""
    if attempt.args is None:
        return None
    return attempt.args | (attempt.digests or {})


class Policy(NamedTuple):
    """What may be repeated without asking.

    Attributes:
        idempotent: The tool says that running it twice is harmless.
        keeps_own_log: The tool is an agent, which carries on from its own log and makes these decisions itself.
        confirm_retries: Nobody has chosen to run a call again that raised, so that takes a person's word.
        is_strict: The run has `strict_approval`.
    """

    idempotent: bool = False
    keeps_own_log: bool = False
    confirm_retries: bool = False
    is_strict: bool = False


class History(NamedTuple):
    """The attempts at a call.

    Attributes:
        inherited: Those that were in the log when the wrappers started this time.
        current: Those and the ones made since.
        replayed: The inherited attempts whose outcome the wrappers have been handed again.
        abandons_subagents: A sub-agent has acted for the call, and this request would not carry on from its log.
        request_count: How often the wrappers have made this request since they started, counting this time.
        approved: The attempts that were made on a person's word.
        overruled: The attempts in spite of which that word was given.
        loses_logs: Sub-agents have acted for this call and tool in logs that this request would not find.
        unusable: Attempts whose stored outcome cannot be handed to this request, as when the class raised is gone.
    """

    inherited: Attempts
    current: Attempts
    replayed: tuple[Attempt, ...] = ()
    abandons_subagents: bool = False
    request_count: int = 1
    approved: tuple[Attempt, ...] = ()
    overruled: tuple[Attempt, ...] = ()
    loses_logs: bool = False
    unusable: tuple[Attempt, ...] = ()

    @property
    def unreplayed(self) -> list[Attempt]:
        """The inherited returns that the wrappers have not asked for yet."""
        return [attempt for attempt in self.inherited.returned if attempt not in self.replayed]

    @property
    def unsettled(self) -> list[Attempt]:
        """The inherited attempts that raised or crashed, and that have not been replayed."""
        failed = [attempt for attempt in self.inherited.in_order if attempt.outcome in (Outcome.RAISED, None)]
        return [attempt for attempt in failed if attempt not in self.replayed]

    def is_seen(self, attempt: Attempt) -> bool:
        """Return whether the wrappers have made `attempt` since they started, or have been handed its outcome."""
        return attempt in self.replayed or attempt not in self.inherited.in_order

    def surplus_attempt(self, request: Request, policy: Policy) -> Attempt | None:
        """Return an attempt to ask about, if one more would exceed what the wrappers ask for and people have approved.

        Equal requests may be retries, or equal parts of one payment. They cannot be told apart, but can be counted.
        """
        if self.request_count == 1:
            return None
        free_outcomes = [Outcome.PAUSED] if policy.confirm_retries else [Outcome.PAUSED, Outcome.RAISED]
        equal = [attempt for attempt in self.current.in_order if request.may_repeat(attempt)]
        effective = [attempt for attempt in equal if attempt.outcome not in free_outcomes]
        approval_count = sum(attempt in self.approved for attempt in equal)
        if len(effective) < self.request_count + approval_count:
            return None
        failed = [attempt for attempt in effective if attempt.outcome is not Outcome.RETURNED]
        return (failed or effective)[0]


@dataclass(frozen=True)
class Run:
    """Make a new attempt."""


@dataclass(frozen=True)
class Replay:
    """Hand back what `attempt` returned, or raise an exception of the class that it raised."""

    attempt: Attempt


@dataclass(frozen=True)
class Ask:
    """Pause, for a person to say whether the tool runs in spite of `attempt`."""

    attempt: Attempt


@dataclass(frozen=True)
class Refuse:
    """Run nothing, and say that the outcome of `attempt` is unknown."""

    attempt: Attempt


Action = Run | Replay | Ask | Refuse
