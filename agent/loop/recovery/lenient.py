"""Whether a new attempt may start without `strict_approval`. It is judged by the attempt that it seems to repeat."""

from ...threads.attempts import Attempt
from ...threads.events import Outcome
from .terms import Action, Ask, History, Policy, Refuse, Request, Run


def judge(request: Request, history: History, policy: Policy) -> Action:
    """Return what to do about a request that no stored outcome answers."""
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
    is_counted = last.outcome is Outcome.RETURNED and not policy.idempotent and not policy.keeps_own_log
    if is_counted and (surplus := history.surplus_attempt(request, policy)):
        return Ask(surplus)
    return _after_outcome(_previous(request, history) or last, request, history, policy)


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


def _previous(request: Request, history: History) -> Attempt | None:
    """Return the attempt that `request` would repeat. Later attempts at something else do not settle it."""
    unreplayed = [attempt for attempt in history.current.in_order if attempt not in history.replayed]
    exact = [attempt for attempt in unreplayed if request.is_exactly(attempt)]
    similar = [attempt for attempt in unreplayed if request.may_repeat(attempt)]
    of_same_tool = [attempt for attempt in unreplayed if attempt.tool_name == request.tool_name]
    candidates = exact or similar or of_same_tool
    if not candidates:
        return history.current.last_of(request.tool_name)

    latest = candidates[-1]
    unsettled = [attempt for attempt in history.unsettled if attempt in candidates]
    is_uncertain = not exact and not similar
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
    worker_died = last is history.inherited.last and last.outcome is None
    if not worker_died:
        return Refuse(last)  # It timed out or was cancelled, and may still be running.
    if is_same_tool and policy.keeps_own_log:
        return Run()
    return Ask(last)
