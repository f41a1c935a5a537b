"""Under `strict_approval`, a tool that starts again must come back to each of its agents that has acted.

Until it has, no agent starts that was absent when the other acted: it may be doing the same job in another way. What
the tool's code means by it is not guessed. The attempt ends, and a person is asked. Only the runs of one batch are
known to be separate jobs, and so may come in any order.
"""

from collections.abc import Mapping

from ..errors import ThreadMismatchError
from ..hooks.scope import Scope
from ..hooks.subruns import SubRunId
from ..threads.child_order import ChildId
from .earlier_logs import EarlierLog


class Departure(ThreadMismatchError):
    """A tool has gone on to another agent without coming back to `logs`. It is turned into a question."""

    def __init__(self, logs: Mapping[ChildId, EarlierLog]) -> None:
        super().__init__("This tool has started again, and runs an agent without coming back to one that has acted.")
        self.logs = list(logs)
        self.agent_names = [log.agent.name if log.agent else None for log in logs.values()]


def check_retraces(outer: Scope, run: SubRunId, key: str, logs: Mapping[str, EarlierLog]) -> None:
    """Raise `Departure` if `run`, whose log has this key, would start while one of `logs` is left behind."""
    path = str(outer.path)
    order = outer.run.log.state.progress.child_order
    own_opening = order.latest.get((path, key))
    if own_opening is None and key in logs:
        return  # It was begun without `strict_approval`, so there is no order to go by.

    left_behind = {}
    for other_key, log in logs.items():
        other = (path, other_key)
        if other_key == key or other_key in outer.subruns.claims or other in outer.subruns.skippable_logs:
            continue
        opening = order.latest.get(other)
        if opening is not None and run.batch is not None and opening.batch == run.batch:
            continue
        known_acts = 0 if own_opening is None else order.act_count_after(other, own_opening.attempt)
        if known_acts is not None and log.act_count() > known_acts:
            left_behind[other] = log
    if left_behind:
        raise Departure(left_behind)
