"""In what order a step's sub-agents have started and failed."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .events import ChildFailed, ChildOpened

# A sub-agent's log: its tool's path, and its key there.
ChildId = tuple[str, str]


class Failure(NamedTuple):
    """A run that has failed, and has not been opened again.

    Attributes:
        error: The name of the class that it raised.
        opening_count: How many openings there had been by then.
        ended_tool: As in `ChildFailed`.
    """

    error: str
    opening_count: int
    ended_tool: bool


@dataclass(slots=True)
class ChildOrder:
    """What the `ChildOpened` and `ChildFailed` events of one step add up to."""

    openings: list[ChildOpened] = field(default_factory=list)
    latest: dict[ChildId, ChildOpened] = field(default_factory=dict)
    failures: dict[ChildId, Failure] = field(default_factory=dict)

    def act_count_after(self, child: ChildId, attempt: int) -> int | None:
        """Return how often a run had acted by the end of an attempt, or `None` if it has not been opened since."""
        latest = self.latest.get(child)
        if latest is None or latest.attempt <= attempt:
            return None
        since = (each for each in self.openings if (each.scope, each.key) == child and each.attempt > attempt)
        return next(since).act_count

    def first_attempt_of(self, child: ChildId) -> int:
        """Return the attempt in which a run was first opened."""
        return next(each.attempt for each in self.openings if (each.scope, each.key) == child)

    def opening_count_of(self, child: ChildId) -> int:
        """Return how often a run has been opened."""
        return sum((each.scope, each.key) == child for each in self.openings)

    def apply(self, event: ChildOpened | ChildFailed) -> None:
        """Add one event."""
        child = (event.scope, event.key)
        if isinstance(event, ChildFailed):
            earlier = self.failures.get(child)
            opening_count = earlier.opening_count if earlier else len(self.openings)
            self.failures[child] = Failure(event.error, opening_count, event.ended_tool)
            return
        self.openings.append(event)
        self.latest[child] = event
        self.failures.pop(child, None)
