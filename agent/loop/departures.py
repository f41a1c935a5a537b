"""Under `strict_approval`, a tool that starts again must come back to each of its agents that has acted.

Until it has, no agent starts that was absent when the other acted: it may be doing the same job in another way. What
the tool's code means by it is not guessed. The attempt ends, and a person is asked. Runs that were all there before may
come in any order.
"""

from collections.abc import Mapping

from ..errors import ThreadMismatchError
from ..hooks.scope import Scope
from ..threads.child_order import ChildId
from .earlier_logs import SEPARATE, EarlierLog, earlier_logs, separate_threads


class Departure(ThreadMismatchError):
    """A tool has gone on to another agent without coming back to `logs`. It is turned into a question."""

    def __init__(self, logs: Mapping[ChildId, EarlierLog]) -> None:
        super().__init__("This tool has started again, and runs an agent without coming back to one that has acted.")
        self.act_counts = {child: log.act_count() for child, log in logs.items()}
        self.agent_names = [log.agent.name if log.agent else None for log in logs.values()]


def may_skip(outer: Scope, child: ChildId, log: EarlierLog) -> bool:
    """Return whether a person has allowed the tool to leave this log behind, knowing all that it has done."""
    return log.act_count() <= outer.subruns.skippable_logs.get(child, 0)


def check_retraces(outer: Scope, key: str) -> None:
    """Raise `Departure` if the run whose log has this key would start while another log is left behind."""
    path = str(outer.path)
    parent = outer.run.log
    logs = earlier_logs(parent, path)
    if not key.startswith(SEPARATE):  # `Delivery` refuses a change from one separate thread to another.
        logs |= separate_threads(parent, path)
    attempt = parent.state.progress.attempts_at(outer.path.task).started
    order = parent.state.progress.child_order
    own_opening = order.latest.get((path, key))
    if own_opening is None and key in logs:
        return  # It was begun without `strict_approval`, so there is no order to go by.

    left_behind = {}
    for other_key, log in logs.items():
        other = (path, other_key)
        has_come_back = other_key in outer.subruns.claims or other_key in outer.subruns.reached_threads
        if other_key == key or has_come_back or may_skip(outer, other, log):
            continue
        if other_key.startswith(SEPARATE) and order.first_attempt_of(other) == attempt:
            continue  # It has never started, as when its database is down.
        known_acts = 0 if own_opening is None else order.act_count_after(other, own_opening.attempt)
        if known_acts is not None and log.act_count() > known_acts:
            left_behind[other] = log
    if left_behind:
        raise Departure(left_behind)
