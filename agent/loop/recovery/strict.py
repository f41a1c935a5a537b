"""Whether a new attempt may start under `strict_approval`.

It starts unasked only if no earlier attempt at the call stands in its way. Each is looked at, and by one of two rules:

    No repeat      An attempt at the same thing must have paused, or have ended in front of the wrappers that ask again.
    No departure   An attempt at anything else must be accounted for: the wrappers know how it ended, or it did nothing.

A repeat that is harmless, a caller's choice to retry, and a person's word are the only excuses.
"""

from ...threads.attempts import Attempt
from ...threads.events import Outcome
from .terms import Action, Ask, History, Policy, Refuse, Request, Run, compared_args

_IN_DOUBT = (Outcome.UNKNOWN, None)


def judge(request: Request, history: History, policy: Policy) -> Action:
    """Return what to do about a request that no stored outcome answers."""
    attempts = history.current.in_order
    if not attempts:
        return Run()
    is_excused = is_harmless(request, history, policy)
    is_excused_repeat = is_excused and history.current.last_of(request.tool_name) is not None

    unaccounted = [each for each in attempts if not _is_accounted_for(each, request, history, policy)]
    obstacles = [each for each in unaccounted if not (is_excused and each.tool_name == request.tool_name)]
    if returned := [each for each in obstacles if each.outcome is Outcome.RETURNED]:
        return Ask(returned[0])
    if history.abandons_subagents and not is_excused_repeat:
        return Ask(attempts[-1])

    repeated = None if is_excused else _repeated_attempt(request, history, policy)
    if repeated is not None:
        obstacles.append(repeated)
    if not obstacles:
        return Run()
    may_be_running = [each for each in obstacles if _may_be_running(each, history)]
    return Refuse(may_be_running[-1]) if may_be_running else Ask(obstacles[-1])


def is_harmless(request: Request, history: History, policy: Policy) -> bool:
    """Return whether the tool is idempotent, gets the values that it got before, and would find its agents' logs."""
    return policy.idempotent and not history.loses_logs and _has_same_values(request, history)


def _has_same_values(request: Request, history: History) -> bool:
    attempts = history.current.in_order
    exact = [each for each in attempts if request.is_exactly(each)]
    # With other arguments, it may still be the same payment under a reference that a wrapper has stamped on it.
    unsettled = [each for each in attempts if not history.is_seen(each) or each.outcome is Outcome.UNKNOWN]
    previous = exact or [each for each in unsettled if each.tool_name == request.tool_name]
    if not previous or request.values is None:
        return request.is_stable
    return previous[-1].values == request.values


def _may_be_running(attempt: Attempt, history: History) -> bool:
    """It has timed out, or this worker has not seen it end. Nobody can say yet what it has done."""
    return attempt.outcome is Outcome.UNKNOWN or (attempt.outcome is None and history.is_seen(attempt))


def _is_retry_chosen(history: History, policy: Policy) -> bool:
    """A wrapper that paused after a failure would repeat the attempt before it read the answer to its question."""
    return not policy.confirm_retries and not history.inherited.questioned


def _carries_on(attempt: Attempt, request: Request, history: History, policy: Policy) -> bool:
    """Whether the tool is an agent that takes up its log of `attempt`, and so applies these rules itself."""
    is_same_agent = policy.keeps_own_log and attempt.tool_name == request.tool_name
    return is_same_agent and attempt.outcome is not Outcome.RETURNED and not _may_be_running(attempt, history)


def _own_attempts(request: Request, history: History) -> list[Attempt]:
    """Return the attempts with the request's very arguments, or else those that differ in what may vary."""
    similar = [each for each in history.current.in_order if request.may_repeat(each)]
    return [each for each in similar if request.is_exactly(each)] or similar


def _repeated_attempt(request: Request, history: History, policy: Policy) -> Attempt | None:
    """No repeat: return an attempt that the request would repeat, although nobody has chosen that."""
    own = _own_attempts(request, history)
    if not own or _carries_on(own[-1], request, history, policy):
        return None
    latest = own[-1]
    if latest.outcome in _IN_DOUBT:
        return latest
    if not policy.keeps_own_log and (surplus := history.surplus_attempt(request, policy)):
        return surplus

    # A wrapper retries an idempotent tool freely, and cannot know that this attempt would be another call.
    is_free_retry = policy.idempotent and latest.outcome is Outcome.RAISED and request.is_exactly(latest)
    if is_free_retry and not _has_same_values(request, history):
        return latest
    if latest.outcome is Outcome.PAUSED and not request.is_exactly(latest):
        # Nothing says that it is the one that paused, and not one like it.
        latest = next((each for each in reversed(history.unsettled) if each in own), latest)
    if latest.outcome is None:
        return latest
    if latest.outcome is not Outcome.RAISED or latest not in history.inherited.in_order:
        return None
    return None if _is_retry_chosen(history, policy) else latest


def _is_accounted_for(attempt: Attempt, request: Request, history: History, policy: Policy) -> bool:
    """No departure: return whether the request may go ahead, whatever `attempt` has done."""
    if attempt.outcome is Outcome.RETURNED:
        return history.is_seen(attempt)
    if attempt.outcome is Outcome.PAUSED or attempt in history.overruled:
        return True
    own = _own_attempts(request, history)
    if attempt in own or _carries_on(attempt, request, history, policy):
        return True  # The other rule is for these.

    attempts = history.current.in_order
    later = attempts[attempts.index(attempt) + 1 :]
    if attempt.outcome in _IN_DOUBT:
        # Only a harmless repeat can have followed it unasked. One that failed says nothing of what it did.
        return any(each.tool_name == attempt.tool_name and _settles(each, attempt) for each in later)
    # Whoever started a later attempt knew of this failure. If that one is not accounted for, it is the obstacle.
    has_been_passed = any(each.outcome is not Outcome.PAUSED or each in own for each in later)
    return history.is_seen(attempt) or has_been_passed or _is_retry_chosen(history, policy)


def _settles(repeat: Attempt, attempt: Attempt) -> bool:
    has_same_values = attempt.values is not None and repeat.values == attempt.values
    is_same_call = has_same_values or compared_args(repeat) == compared_args(attempt)
    return is_same_call and repeat.outcome is Outcome.RETURNED
