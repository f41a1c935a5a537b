"""Whether a tool may run, given what the log says of earlier attempts at its call.

Theory of operation
-------------------

The start of an attempt is stored before the function runs, and its outcome afterwards. So whatever becomes of the
worker, the log shows one of these for the last attempt:

    none, or paused   nothing has taken effect (a tool pauses before its effects)
    returned          it has taken effect, and its result is in the log
    raised            it failed, perhaps after an effect
    unknown           it timed out or lost its answer, and may still take effect
    no outcome        the worker died, and nobody knows how far it got

After a pause or a crash, a call's wrappers start again from the top, so they ask again for attempts that have been
made already. `decide` answers each such request. It reads nothing but its arguments, and changes nothing.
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
        may_vary: The arguments that need not be the same as in a stored attempt, such as a wrapper's timestamp.
    """

    tool_name: str
    args: JSON | None = None
    may_vary: tuple[str, ...] = ()


class Policy(NamedTuple):
    """What may be repeated without asking.

    Attributes:
        idempotent: The tool says that running it twice is harmless.
        keeps_own_log: The tool is an agent, which carries on from its own log and makes these decisions itself.
        confirm_retries: Nobody has chosen to run a call again that raised, so that takes a person's word.
    """

    idempotent: bool = False
    keeps_own_log: bool = False
    confirm_retries: bool = False


class History(NamedTuple):
    """The attempts at a call.

    Attributes:
        inherited: Those that were in the log when the wrappers started this time.
        current: Those and the ones made since.
        replayed: The inherited attempts whose outcome the wrappers have been handed again.
        abandons_subagents: The call has been edited since a sub-agent acted for it, and a new one would start afresh.
    """

    inherited: Attempts
    current: Attempts
    replayed: tuple[Attempt, ...] = ()
    abandons_subagents: bool = False

    @property
    def unreplayed(self) -> list[Attempt]:
        """The inherited returns that the wrappers have not asked for yet."""
        return [attempt for attempt in self.inherited.returned if attempt not in self.replayed]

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
    if stored := _stored_return(request, history):
        return Replay(stored)
    if history.unreplayed and not policy.idempotent:
        # Some other attempt has taken effect, such as a fallback for this one.
        return Ask(history.unreplayed[0])

    last = history.current.last
    if last is None:
        return Run()
    if history.abandons_subagents and history.last_is_inherited and not policy.idempotent:
        return Ask(last)
    match last.outcome:
        case Outcome.RETURNED:
            # A wrapper that has been handed a result and asks again has chosen to run the tool again.
            return Run()
        case Outcome.PAUSED:
            return _after_pause(last, request, history, policy)
        case Outcome.RAISED:
            return _after_raise(last, history, policy)
        case Outcome.UNKNOWN | None:
            return _after_doubt(last, request, history, policy)


def _stored_return(request: Request, history: History) -> Attempt | None:
    returns = [attempt for attempt in history.unreplayed if attempt.tool_name == request.tool_name]
    if not returns:
        return None
    for attempt in returns:
        if attempt.args == request.args:
            return attempt
    if any(_is_exactly(attempt, request) for attempt in history.inherited.raised):
        return None  # The wrappers are repeating a failed attempt, and not the one that returned.
    for attempt in returns:
        if _differs_as_allowed(attempt, request):
            return attempt
    return None


def _is_exactly(attempt: Attempt, request: Request) -> bool:
    return attempt.tool_name == request.tool_name and attempt.args == request.args


def _differs_as_allowed(attempt: Attempt, request: Request) -> bool:
    if attempt.args is None or request.args is None or attempt.args.keys() != request.args.keys():
        return False
    return omit(attempt.args, *request.may_vary) == omit(request.args, *request.may_vary)


def _after_pause(last: Attempt, request: Request, history: History, policy: Policy) -> Action:
    failures = [attempt for attempt in history.inherited.raised if _is_request_for(attempt, request, last)]
    if not failures:
        return Run()

    # The wrappers are on their way back to a fallback that paused, and ask again for the attempt that failed.
    action = _after_raise(failures[-1], history, policy)
    if isinstance(action, Ask):
        for failure in failures:
            if failure.error_class is not None and failure not in history.replayed:
                return Replay(failure)
    return action


def _is_request_for(failure: Attempt, request: Request, paused: Attempt) -> bool:
    if failure.tool_name != request.tool_name or _is_exactly(paused, request):
        return False
    return failure.args == request.args or failure.tool_name != paused.tool_name


def _after_raise(failed: Attempt, history: History, policy: Policy) -> Action:
    if not history.last_is_inherited:
        return Run()  # A wrapper has seen the exception, and retries.
    if policy.idempotent or policy.keeps_own_log:
        return Run()
    # A wrapper that paused after the failure would repeat the attempt before it read the answer to its question.
    if history.inherited.questioned or policy.confirm_retries:
        return Ask(failed)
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
