"""Which stored outcome answers a request, so that wrappers that start again take the way that they took before."""

from ...threads.attempts import Attempt
from ...threads.events import Outcome
from .terms import Action, Ask, History, Policy, Replay, Request


def stored_return(request: Request, history: History, policy: Policy) -> Replay | None:
    """Answer a request for an attempt that returned."""
    returns = [attempt for attempt in history.unreplayed if attempt.tool_name == request.tool_name]
    if not returns:
        return None
    for attempt in returns:
        if request.is_exactly(attempt):
            return Replay(attempt)
    if policy.is_strict:
        return None
    if any(request.is_exactly(attempt) for attempt in history.inherited.raised):
        return None  # The wrappers are repeating a failed attempt, and not the one that returned.
    for attempt in returns:
        if request.may_repeat(attempt):
            return Replay(attempt)
    return None


def for_failure_on_the_way(request: Request, history: History, policy: Policy, is_harmless: bool) -> Action | None:
    """Answer a request for an attempt that raised, after which the wrappers went on to something else."""
    if history.unreplayed and not is_harmless:
        return None  # Two attempts may have taken effect, which a person should hear of.
    attempts = history.inherited.in_order
    for position, failure in enumerate(attempts):
        if failure.outcome is not Outcome.RAISED or failure in history.replayed:
            continue
        later = attempts[position + 1 :]
        others = [attempt for attempt in later if not request.may_repeat(attempt)]
        if not others or not _may_be_for(failure, request, others):
            continue

        # The retry of something that came before the failure has not taken its place.
        successors = [attempt for attempt in later if not _is_retry(attempt, attempts[:position], request)]
        took_no_effect = all(attempt.outcome in (Outcome.RAISED, Outcome.PAUSED) for attempt in successors)
        if took_no_effect and not policy.confirm_retries:
            return None  # Someone has chosen to try the whole call again.
        if failure.error_class is not None:
            return Replay(failure)
        if not is_harmless:
            return Ask(failure)
    return None


def _is_retry(attempt: Attempt, earlier: tuple[Attempt, ...], request: Request) -> bool:
    """Whether `attempt` is for the same as an earlier one that did not return, and not for `request`."""
    as_request = Request(attempt.tool_name, attempt.args, request.may_vary, attempt.digests)
    unfinished = [each for each in earlier if each.outcome is not Outcome.RETURNED]
    return not request.is_exactly(attempt) and any(map(as_request.may_repeat, unfinished))


def _may_be_for(failure: Attempt, request: Request, others: list[Attempt]) -> bool:
    """The arguments matter only if the wrappers went on to the same tool."""
    if failure.tool_name != request.tool_name:
        return False
    return request.may_repeat(failure) or all(other.tool_name != request.tool_name for other in others)
