"""Names for the places in a step where users' code runs.

A task is the unit that pauses and starts again: a step, or one call of a tools step.
"""

from typing import NamedTuple


class TaskPath(NamedTuple):
    """A place within a task. It has the same name each time that the task starts again.

    Interrupt ids and sub-agents' logs are keyed by its `str`, which is therefore part of the stored format.

    Attributes:
        task: The step's name, or the call's id.
        revision: How often the call was edited while it waited. An answer about one revision does not fit the next.
        returns: Set inside a tool's function, to how many times a tool has returned for this call before.
        rerouted_to: The tool's name, if a wrapper sent the call to another tool than the model named.
    """

    task: str
    revision: int = 0
    returns: int | None = None
    rerouted_to: str | None = None

    def __str__(self) -> str:
        name = self.task
        if self.revision:
            name += f"~{self.revision}"
        if self.returns is not None:
            name += f"/{self.returns}"
        if self.rerouted_to is not None:
            name += f"/{self.rerouted_to}"
        return name

    @property
    def is_in_tool(self) -> bool:
        """Whether this is inside a tool's function, and not a hook or a wrapper."""
        return self.returns is not None

    def in_tool(self, returns: int, rerouted_to: str | None) -> "TaskPath":
        """Return the path of a tool's function within this call."""
        return TaskPath(self.task, self.revision, returns, rerouted_to)


def is_within(stored_path: str, task: str) -> bool:
    """Whether a stored path is inside `task`. A call's id may hold any text, so a path cannot be parsed."""
    return stored_path.startswith((f"{task}/", f"{task}~"))
