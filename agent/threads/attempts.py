"""What the log says about the attempts at one tool call."""

from dataclasses import dataclass
from typing import NamedTuple

from toolcall._internal.json import JSON

from .events import CallOutput, Outcome, ToolEnded, ToolStarted


@dataclass(eq=False, slots=True)
class Attempt:
    """One run of a tool's function.

    Attributes:
        args: The arguments, if they were not the model's.
        outcome: `None` while it runs, and for good if its worker died.
        output: What it returned.
        error_class: The name of the class that it raised.
    """

    tool_name: str
    args: JSON | None = None
    outcome: Outcome | None = None
    output: CallOutput | None = None
    error_class: str | None = None


class Attempts(NamedTuple):
    """All the attempts at one call. Each event makes a new value, so an old one shows the log as it was.

    Attributes:
        started: How many there have been.
        last: The latest.
        returned: Those that returned, in order.
        raised: Those that raised, in order.
        questioned: The last one raised, and a wrapper then paused with a question of its own.
    """

    started: int = 0
    last: Attempt | None = None
    returned: tuple[Attempt, ...] = ()
    raised: tuple[Attempt, ...] = ()
    questioned: bool = False

    @property
    def outcome(self) -> Outcome | None:
        """How the last attempt ended, if there is one and it has."""
        return None if self.last is None else self.last.outcome

    @property
    def is_unfinished(self) -> bool:
        """Whether the last attempt has a start and no outcome."""
        return self.last is not None and self.last.outcome is None

    @property
    def may_have_taken_effect(self) -> bool:
        """Whether an attempt returned, or the last one is in doubt."""
        return bool(self.returned) or self.is_unfinished or self.outcome is Outcome.UNKNOWN

    def after_start(self, event: ToolStarted) -> "Attempts":
        """Return these attempts with a new one."""
        attempt = Attempt(event.tool_name, event.args)
        return Attempts(self.started + 1, attempt, self.returned, self.raised)

    def after_end(self, event: ToolEnded) -> "Attempts":
        """Return these attempts with an outcome for the last."""
        if self.last is None:
            raise ValueError(f"the call {event.call_id!r} ended without a start")
        tool_name = event.tool_name or self.last.tool_name
        attempt = Attempt(tool_name, self.last.args, event.outcome, event.output, event.error_class)
        returned = self.returned
        raised = self.raised
        if event.outcome is Outcome.RETURNED:
            returned += (attempt,)
        elif event.outcome is Outcome.RAISED:
            raised += (attempt,)
        return Attempts(self.started, attempt, returned, raised, self.questioned)


NO_ATTEMPTS = Attempts()
