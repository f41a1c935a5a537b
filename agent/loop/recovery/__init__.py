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

    terms.py     what `decide` is told, and what it answers
    replay.py    which stored outcome answers a request
    strict.py    whether a new attempt may start, under `strict_approval`
    lenient.py   the same without it, as programs written for version 0.1.0 expect

docs/threads.md has the same rules as a table, and tests/agent/loop/test_recovery.py checks that table.
"""

from . import lenient, strict
from .replay import for_failure_on_the_way, stored_return
from .terms import Action, Ask, History, Policy, Refuse, Replay, Request, Run, compared_args

__all__ = ["Action", "Ask", "History", "Policy", "Refuse", "Replay", "Request", "Run", "compared_args", "decide"]


def decide(request: Request, history: History, policy: Policy) -> Action:
    """Return what to do about the wrappers' request for an attempt."""
    is_harmless = strict.is_harmless(request, history, policy) if policy.is_strict else policy.idempotent
    action = stored_return(request, history, policy) or for_failure_on_the_way(request, history, policy, is_harmless)
    if isinstance(action, Replay) and action.attempt in history.unusable:
        has_returned = action.attempt.output is not None
        return Run() if has_returned and is_harmless else Ask(action.attempt)
    if action is not None:
        return action
    if policy.is_strict:
        return strict.judge(request, history, policy)
    return lenient.judge(request, history, policy)
