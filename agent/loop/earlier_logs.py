"""The logs that a tool's sub-agents have written, whether they are stored or only kept in memory."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..threads.events import AgentId, Paused, ToolStarted
from ..threads.log import ThreadLog, stored_kind

# Starts the key of a run that has a thread of its own, and so no log in its parent's. A digest, a slash
# and the agent's name follow.
SEPARATE = "thread-"


class EarlierLog(NamedTuple):
    """A log that a tool's sub-agent has written.

    Attributes:
        agent: Whose it is. An earlier release did not store that.
        variant: The `SubRunId.variant` of the run that began it.
        input_digest: That run's too.
        act_count: Says how often it has started a tool or asked a question.
    """

    agent: AgentId | None
    variant: str | None
    input_digest: str | None
    act_count: Callable[[], int]

    def has_acted(self) -> bool:
        """Return whether it has started a tool or asked a question."""
        return self.act_count() > 0


def earlier_logs(parent: ThreadLog, path: str) -> dict[str, EarlierLog]:
    """Return the logs inside the tool at `path`, by their keys."""
    keys = [*parent.unstored_children.get(path, ()), *parent.state.progress.children.get(path, ())]
    return {key: log for key in keys if (log := earlier_log(parent, path, key))}


def separate_threads(parent: ThreadLog, path: str) -> dict[str, EarlierLog]:
    """Return a stand-in for the log of each agent with a checkpointer that the code at `path` has run."""
    opened = parent.state.progress.child_order.latest
    keys = [key for scope, key in opened if scope == path and key.startswith(SEPARATE)]
    return {key: log for key in keys if (log := earlier_log(parent, path, key))}


def earlier_log(parent: ThreadLog, path: str, key: str) -> EarlierLog | None:
    """Return one log, if anything has been written to it."""
    if child := parent.unstored_children.get(path, {}).get(key):
        return EarlierLog(child.agent, child.variant, child.input, partial(len, child.log.state.started_calls))
    progress = parent.state.progress
    if key.startswith(SEPARATE):
        # What it does cannot be seen from here, so each of its runs counts as an act.
        agent = AgentId(key.partition("/")[2] or None, [])
        return EarlierLog(agent, None, None, partial(progress.child_order.opening_count_of, (path, key)))
    if start := progress.child_starts.get((path, key)):
        return EarlierLog(start.agent, start.variant, start.input, partial(_act_count, progress.children[path][key]))
    return None


def _act_count(texts: list[str]) -> int:
    return sum(stored_kind(text) in (ToolStarted, Paused) for text in texts)
