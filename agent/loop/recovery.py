"""Whether a tool may run, given what the log says of earlier attempts at its call.

Theory of operation
-------------------

The start of an attempt is stored before the function runs, and its outcome afterwards. So whatever becomes of the
worker, the log shows one of these for the last attempt:

    none, or paused   nothing has taken effect (a tool pauses before its effects)
    returned          it has taken effect, and its result is in the log
    raised            it failed, perhaps after an effect
    unknown           it timed out or lost its answer, and may still take effect
    no outcome        the worker died or the function was stopped, and nobody knows how far it got

After a pause or a crash, a call's wrappers start again from the top, so they ask again for attempts that have been
made already. They are handed the stored outcomes, failures included, so that they take the same way as before and
arrive at the attempt that was cut short. If they take another way, a person is asked. `decide` answers each request.
It reads nothing but its arguments, and changes nothing.
docs/threads.md has the same rules as a table, and tests/agent/loop/test_recovery.py checks that table.
"""

from dataclasses import dataclass
from typing import NamedTuple

from toolcall._internal.json import JSON, omit

from ..threads.attempts import Attempt, Attempts
from ..threads.events import Outcome


class Request(NamedTuple):
    """The attempt that the wrappers ask for.

    Attributes:
        args: `None` if they are the model's own.
        may_vary: The arguments that wrappers have added, which may be new each time, as a timestamp is.
        digests: One for each argument that a filter has changed for good.
        values: As in `ToolStarted`.
    """

    tool_name: str
    args: JSON | None = None
    may_vary: tuple[str, ...] = ()
    digests: JSON | None = None
    values: str | None = None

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
        is_strict: A stored attempt settles a request only if all their arguments are the same.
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
    """

    inherited: Attempts
    current: Attempts
    replayed: tuple[Attempt, ...] = ()
    abandons_subagents: bool = False
    request_count: int = 1
    approved: tuple[Attempt, ...] = ()

    @property
    def unreplayed(self) -> list[Attempt]:
        """The inherited returns that the wrappers have not asked for yet."""
        return [attempt for attempt in self.inherited.returned if attempt not in self.replayed]

    @property
    def unsettled(self) -> list[Attempt]:
        """The inherited attempts that raised or crashed, and that have not been replayed."""
        failed = [attempt for attempt in self.inherited.in_order if attempt.outcome in (Outcome.RAISED, None)]
        return [attempt for attempt in failed if attempt not in self.replayed]

    @property
    def last_is_inherited(self) -> bool:
        """Whether no attempt has started since the wrappers did."""
        return self.current.started == self.inherited.started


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


def decide(request: Request, history: History, policy: Policy) -> Action:
    """Return what to do about the wrappers' request for an attempt."""
    if stored := _stored_return(request, history, policy):
        return Replay(stored)
    if action := _for_failure_on_the_way(request, history, policy):
        return action
    for attempt in history.unreplayed:
        # Some other attempt has taken effect, such as a fallback for this one.
        if attempt.tool_name != request.tool_name or not policy.idempotent:
            return Ask(attempt)

    last = history.current.last
    if last is None:
        return Run()
    is_harmless_repeat = policy.idempotent and history.current.last_of(request.tool_name) is not None
    if history.abandons_subagents and not is_harmless_repeat:
        return Ask(last)
    if last.outcome in (Outcome.UNKNOWN, None):
        return _after_doubt(last, request, history, policy)
    if doubtful := _doubt_about_another_tool(request, history):
        has_crashed = doubtful.outcome is None and doubtful in history.inherited.in_order
        return Ask(doubtful) if has_crashed else Refuse(doubtful)
    if surplus := _surplus_attempt(request, history, policy):
        return Ask(surplus)
    return _after_outcome(_previous(request, history, policy) or last, request, history, policy)


def _stored_return(request: Request, history: History, policy: Policy) -> Attempt | None:
    returns = [attempt for attempt in history.unreplayed if attempt.tool_name == request.tool_name]
    if not returns:
        return None
    for attempt in returns:
        if is_exactly(attempt, request):
            return attempt
    if policy.is_strict:
        return None
    if any(is_exactly(attempt, request) for attempt in history.inherited.raised):
        return None  # The wrappers are repeating a failed attempt, and not the one that returned.
    for attempt in returns:
        if _is_for(attempt, request):
            return attempt
    return None


def is_exactly(attempt: Attempt, request: Request) -> bool:
    """Return whether `request` names the same tool and arguments as `attempt`."""
    return attempt.tool_name == request.tool_name and compared_args(attempt) == compared_args(request)


def _for_failure_on_the_way(request: Request, history: History, policy: Policy) -> Action | None:
    """Answer a request for an attempt that raised, after which the wrappers went on to something else."""
    if history.unreplayed and not policy.idempotent:
        return None  # Two attempts may have taken effect, which a person should hear of.
    attempts = history.inherited.in_order
    for position, failure in enumerate(attempts):
        if failure.outcome is not Outcome.RAISED or failure in history.replayed:
            continue
        later = attempts[position + 1 :]
        others = [attempt for attempt in later if not _is_for(attempt, request)]
        if not others or not _may_be_for(failure, request, others):
            continue

        took_no_effect = all(attempt.outcome in (Outcome.RAISED, Outcome.PAUSED) for attempt in later)
        if took_no_effect and not policy.confirm_retries:
            return None  # Someone has chosen to try the whole call again.
        if failure.error_class is not None:
            return Replay(failure)
        if not policy.idempotent:
            return Ask(failure)
    return None


def _is_for(attempt: Attempt, request: Request) -> bool:
    return request.is_like(Request(attempt.tool_name, attempt.args, digests=attempt.digests))


def _may_be_for(failure: Attempt, request: Request, others: list[Attempt]) -> bool:
    """The arguments matter only if the wrappers went on to the same tool."""
    if failure.tool_name != request.tool_name:
        return False
    return _is_for(failure, request) or all(other.tool_name != request.tool_name for other in others)


def _doubt_about_another_tool(request: Request, history: History) -> Attempt | None:
    """Return an attempt in doubt at the tool that `request` would stand in for. A failed retry does not settle it."""
    for attempt in reversed(history.current.in_order):
        if attempt.tool_name == request.tool_name or attempt.outcome is Outcome.RETURNED:
            return None
        if attempt.outcome in (Outcome.UNKNOWN, None):
            return attempt
        if attempt in history.approved:
            return None  # A person has heard of what came before it.
    return None


def _surplus_attempt(request: Request, history: History, policy: Policy) -> Attempt | None:
    """Return an attempt to ask about, if one more would exceed what the wrappers ask for and people have approved.

    Equal requests may be retries, or equal parts of one payment. They cannot be told apart, but they can be counted.
    """
    if history.request_count == 1 or policy.idempotent or policy.keeps_own_log:
        return None
    if not policy.is_strict and history.current.outcome is not Outcome.RETURNED:
        return None

    free_outcomes = [Outcome.PAUSED] if policy.confirm_retries else [Outcome.PAUSED, Outcome.RAISED]
    equal = [attempt for attempt in history.current.in_order if _is_for(attempt, request)]
    effective = [attempt for attempt in equal if attempt.outcome not in free_outcomes]
    approval_count = sum(attempt in history.approved for attempt in equal)
    if len(effective) < history.request_count + approval_count:
        return None
    failed = [attempt for attempt in effective if attempt.outcome is not Outcome.RETURNED]
    return (failed or effective)[0]


def _previous(request: Request, history: History, policy: Policy) -> Attempt | None:
    """Return the attempt that `request` would repeat. Later attempts at something else do not settle it."""
    unreplayed = [attempt for attempt in history.current.in_order if attempt not in history.replayed]
    exact = [attempt for attempt in unreplayed if is_exactly(attempt, request)]
    similar = [attempt for attempt in unreplayed if _is_for(attempt, request)]
    of_same_tool = [attempt for attempt in unreplayed if attempt.tool_name == request.tool_name]
    candidates = exact or similar or of_same_tool
    if not candidates:
        return history.current.last_of(request.tool_name)

    latest = candidates[-1]
    unsettled = [attempt for attempt in history.unsettled if attempt in candidates]
    is_uncertain = not exact and (policy.is_strict or not similar)
    if latest.outcome is Outcome.PAUSED and unsettled and is_uncertain:
        return unsettled[-1]
    return latest


def _after_outcome(previous: Attempt, request: Request, history: History, policy: Policy) -> Action:
    """Judge a request by how the attempt before it ended."""
    is_inherited = previous in history.inherited.in_order
    if previous.outcome is Outcome.UNKNOWN:
        return Run() if policy.idempotent else Refuse(previous)
    if previous.outcome is None:
        return Run() if policy.idempotent or policy.keeps_own_log else Ask(previous)
    if previous.outcome is not Outcome.RAISED:
        # It paused before any effect, or a wrapper that has been handed its result has chosen to run it again.
        return Run()
    if not is_inherited:
        return Run()  # A wrapper has seen the exception, and retries.
    if previous.tool_name == request.tool_name and (policy.idempotent or policy.keeps_own_log):
        return Run()
    if previous in history.replayed and previous.tool_name != request.tool_name:
        return Run()  # A wrapper has seen the exception, and falls back.
    # A wrapper that paused after the failure would repeat the attempt before it read the answer to its question.
    if history.inherited.questioned or policy.confirm_retries:
        return Ask(previous)
    return Run()


def _after_doubt(last: Attempt, request: Request, history: History, policy: Policy) -> Action:
    is_same_tool = last.tool_name == request.tool_name
    if is_same_tool and policy.idempotent:
        return Run()
    worker_died = history.last_is_inherited and history.inherited.is_unfinished
    if not worker_died:
        return Refuse(last)  # It timed out or was cancelled, and may still be running.
    if is_same_tool and policy.keeps_own_log:
        return Run()
    return Ask(last)
