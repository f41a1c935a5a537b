"""Which log a sub-agent's run carries on from. A wrong guess would repeat an effect or skip one, so none is made.

A log's key is "IDENTITY/N", for the Nth run in a tool with that identity. The identity is a digest of the run's input,
or `KEYED` and a digest of its `run_key`.
"""

import itertools
from collections.abc import Mapping

from ..errors import ThreadBusyError, ThreadMismatchError
from ..hooks.scope import Scope
from ..hooks.subruns import Claim, Ending, SubRunId
from ..threads.events import AgentId
from .earlier_logs import EarlierLog

KEYED = "key-"

GIVING_UP = "To give up the call, send the thread a new message."
_WAY_OUT = f"To finish this thread, run it once with the code and the input that it stopped under. {GIVING_UP}"


def choose_key(run: SubRunId, logs: Mapping[str, EarlierLog], outer: Scope) -> str:
    """Return the key of the log that `run` carries on from, or else an unused one."""
    claims = outer.subruns.claims
    unclaimed = {key: log for key, log in logs.items() if key not in claims}
    if outer.is_agent:
        key = _key_of_only_run(run, unclaimed, outer)
    else:
        if outer.run.is_strict:
            _check_has_no_twin(run, claims)
        key = _from_earlier_attempt(run, unclaimed) or _from_this_attempt(run, claims)
        if key is None:
            _check_is_new(run, unclaimed, outer)
    if key is not None:
        return key

    keys = (f"{run.identity}/{position}" for position in itertools.count())
    return next(key for key in keys if key not in logs and key not in claims)


def _key_of_only_run(run: SubRunId, logs: Mapping[str, EarlierLog], outer: Scope) -> str | None:
    """The tool is an agent, so the log is this run's even if a wrapper has changed the task."""
    for key in logs:
        if key.startswith(run.identity):
            return key
    acted = [key for key, log in logs.items() if log.has_acted()]
    if not acted:
        return None
    if outer.run.is_strict:
        raise ThreadMismatchError(f"The agent {outer.tool_name} has acted on another task for this call. {_WAY_OUT}")
    if outer.follows_failure:
        return None  # A wrapper has seen the failure, and is trying something else.
    return acted[-1]


def _check_has_no_twin(run: SubRunId, claims: Mapping[str, Claim]) -> None:
    """Raise if only their order would tell this run from another. In a pool, that may differ the next time."""
    for claim in claims.values():
        if claim.run.identity != run.identity or claim.run.agent != run.agent:
            continue
        is_same_run = _is_keyed(run.identity) or claim.ending is Ending.FAILED
        if not is_same_run or claim.run.variant != run.variant:
            raise ThreadMismatchError(
                "This tool makes two runs that its log could not tell apart: their agents have the same name and "
                'tools, and they have the same input or run_key. Give each its own: {"run_key": "refund-7"}.'
            )


def _from_earlier_attempt(run: SubRunId, unclaimed: Mapping[str, EarlierLog]) -> str | None:
    candidates = {key: log for key, log in unclaimed.items() if key.startswith(run.identity)}
    alike = [key for key, log in candidates.items() if log.agent in (None, run.agent)]
    same = [key for key in alike if candidates[key].variant == run.variant]
    if alike:
        return (same or alike)[0]
    redeployed = [key for key, log in candidates.items() if log.agent and _has_become(log.agent, run.agent)]
    if len(redeployed) == 1:
        return redeployed[0]
    return None


def _has_become(earlier: AgentId, now: AgentId) -> bool:
    """Return whether these are one agent, whose tools a deploy has changed."""
    if earlier.name != now.name:
        return False
    return earlier.name is not None or (bool(earlier.tools) and set(earlier.tools) < set(now.tools))


def _from_this_attempt(run: SubRunId, claims: Mapping[str, Claim]) -> str | None:
    """Return the key of a run that the tool has started already, if this one is that run again."""
    for key, claim in reversed(list(claims.items())):
        if claim.run.identity != run.identity or claim.run.agent != run.agent:
            continue
        if claim.ending is Ending.FAILED:
            return key
        # With no key, or for another agent, the same input is simply given twice.
        if not _is_keyed(run.identity) or claim.run.settings != run.settings:
            continue
        if claim.ending is None:
            raise ThreadBusyError("This agent is running under this run_key already. Give each run its own.")
        if claim.ending is Ending.FINISHED and claim.run.input_digest != run.input_digest:
            raise ThreadMismatchError("This agent has finished another input under this run_key. Give each its own.")
        return key
    return None


def _check_is_new(run: SubRunId, unclaimed: Mapping[str, EarlierLog], outer: Scope) -> None:
    """Raise if a log that has acted, and that no run accounts for, may be this run's."""
    is_lenient = not outer.run.is_strict
    for key, log in unclaimed.items():
        if not is_lenient and key.startswith(run.identity) and log.has_acted():
            raise ThreadMismatchError(
                "This tool has started again, and gives an agent a run_key or an input "
                f"on which another has acted. {_WAY_OUT}"
            )
        if not _is_keyed(key) and not _is_keyed(run.identity):
            if (outer.run.log.is_stored or not is_lenient) and log.has_acted():
                raise _new_input_error()
        elif _is_keyed(key) and _is_keyed(run.identity) and not key.startswith(run.identity):
            continue  # The keys say that these are two runs.
        elif _may_be_same(log.agent, run.agent) and log.has_acted():
            raise ThreadMismatchError(
                "This tool has started again, and an agent in it has another run_key, name or tools "
                f"than it had when it acted. {_WAY_OUT}"
            )

    if is_lenient or _is_keyed(run.identity):
        return
    for claim in outer.subruns.claims.values():
        is_unnamed_failure = claim.ending is Ending.FAILED and not _is_keyed(claim.run.identity)
        if is_unnamed_failure and claim.run.agent == run.agent and claim.log.state.started_calls:
            raise _new_input_error()


def _new_input_error() -> ThreadMismatchError:
    return ThreadMismatchError(
        "This tool has given an agent a new input, while an earlier run that has acted is unaccounted for. "
        f'{_WAY_OUT} For later threads, name each run: agent.invoke(input, {{"run_key": "refund-7"}}).'
    )


def _may_be_same(earlier: AgentId | None, now: AgentId) -> bool:
    if earlier is None or earlier.name == now.name is not None:
        return True
    if earlier.name is not None and now.name is not None:
        return earlier.tools == now.tools
    return earlier == now or not set(earlier.tools).isdisjoint(now.tools)


def _is_keyed(key_or_identity: str) -> bool:
    return key_or_identity.startswith(KEYED)
