"""A tool that falls back from one agent to another must do so again when it starts again.

Otherwise the first agent, which may be well by now, would repeat what the second has done. So under `strict_approval`
its failure is raised again, as a wrapper's failed attempt is.
"""

from collections.abc import Mapping

from ..errors import ThreadMismatchError
from ..hooks.scope import Scope
from ..hooks.subruns import SubRunId
from ..threads.events import ChildPassedOver, ChildRetried
from .exceptions import stand_in_for
from .log_matching import GIVING_UP, EarlierLog


def retry_or_fail_again(outer: Scope, run: SubRunId, key: str, logs: Mapping[str, EarlierLog]) -> None:
    """Raise what the run raised before, if it was passed over and another has acted since."""
    log = outer.run.log
    failure = log.state.progress.passed_over.get((str(outer.path), key))
    if failure is None:
        return
    successors = [other for other in list(logs)[failure.successor :] if other != key]
    if not any(logs[other].has_acted() for other in successors):
        log.record(ChildRetried(failure.scope, key))
        return

    name = run.agent.name or "An agent"
    error = stand_in_for(failure.error, name) or ThreadMismatchError(f"{name} raised {failure.error}.")
    error.add_note(f"Another agent has acted since, perhaps in its place, so it is not tried again. {GIVING_UP}")
    raise error


def note_passed_over(outer: Scope, run: SubRunId, key: str, logs: Mapping[str, EarlierLog]) -> None:
    """Log the failed runs that this one may stand in for."""
    log = outer.run.log
    path = str(outer.path)
    position = list(logs).index(key) if key in logs else len(logs)
    for failed_key, claim in outer.subruns.claims.items():
        if claim.error_class is None or failed_key == key or (path, failed_key) in log.state.progress.passed_over:
            continue
        is_next_of_batch = claim.run.definition is run.definition and claim.run.input_digest != run.input_digest
        if not is_next_of_batch:
            log.record(ChildPassedOver(path, failed_key, claim.error_class, position))
