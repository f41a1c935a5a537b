"""A tool that falls back from one agent to another must do so again when it starts again.

Otherwise the first agent, which may be well by now, would repeat what the second has done. So under `strict_approval`
its failure is raised again, as a wrapper's failed attempt is.
"""

from collections.abc import Mapping

from ..errors import ThreadMismatchError
from ..hooks.scope import Scope
from ..hooks.subruns import SubRunId
from ..threads.events import ChildFollowed
from .exceptions import stand_in_for
from .log_matching import WAY_OUT, EarlierLog


def note_followed_failures(outer: Scope, run: SubRunId, key: str) -> None:
    """Log which failed runs this one may stand in for: those with its input, and those that it is the first after."""
    log = outer.run.log
    path = str(outer.path)
    for failed_key, claim in outer.subruns.claims.items():
        if claim.error_class is None or failed_key == key:
            continue
        followers = log.state.progress.followers.get((path, failed_key), {})
        has_same_input = claim.run.input_digest == run.input_digest
        if key not in followers and (has_same_input or not followers):
            log.record(ChildFollowed(path, failed_key, claim.error_class, key, has_same_input))


def failure_to_repeat(outer: Scope, run: SubRunId, key: str, logs: Mapping[str, EarlierLog]) -> Exception | None:
    """Return what the run raised before, if a run that came after it has acted."""
    progress = outer.run.log.state.progress
    path = str(outer.path)
    # A retry of the tool is for what failed in it, unless another agent has taken up that very input.
    is_retry = bool(progress.attempts_at(outer.path.task).raised)

    chain = [key]
    for failed_key in chain:
        for follower in progress.followers.get((path, failed_key), {}).values():
            if follower.by in chain or (is_retry and not follower.has_same_input):
                continue
            if follower.by in logs and logs[follower.by].has_acted():
                return _stand_in(next(iter(progress.followers[path, key].values())), run)
            chain.append(follower.by)
    return None


def _stand_in(failure: ChildFollowed, run: SubRunId) -> Exception:
    name = run.agent.name or "An agent"
    mismatch = ThreadMismatchError(f"{name} raised {failure.error}, and another has acted in its place. {WAY_OUT}")
    return stand_in_for(failure.error, name) or mismatch
