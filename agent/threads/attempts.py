"""What the log says about the attempts at one tool call."""

from dataclasses import dataclass, replace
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
        digests: One for each argument that a filter has changed for good.
        values: As in `ToolStarted`.
    """

    tool_name: str
    args: JSON | None = None
    outcome: Outcome | None = None
    output: CallOutput | None = None
    error_class: str | None = None
    digests: JSON | None = None
    values: str | None = None


class Attempts(NamedTuple):
    """All the attempts at one call. Each event makes a new value, so an old one shows the log as it was.

    Attributes:
        in_order: Each of them, the earliest first.
        questioned: The last one raised, and a wrapper then paused with a question of its own.
    """

    in_order: tuple[Attempt, ...] = ()
    questioned: bool = False

    @property
    def started(self) -> int:
        """How many there have been."""
        return len(self.in_order)

    @property
    def last(self) -> Attempt | None:
        """The latest."""
        return self.in_order[-1] if self.in_order else None

    @property
    def returned(self) -> tuple[Attempt, ...]:
        """Those that returned."""
        return tuple(attempt for attempt in self.in_order if attempt.outcome is Outcome.RETURNED)

    @property
    def raised(self) -> tuple[Attempt, ...]:
        """Those that raised."""
        return tuple(attempt for attempt in self.in_order if attempt.outcome is Outcome.RAISED)

    def last_of(self, tool_name: str) -> Attempt | None:
        """Return the latest attempt at one tool."""
        for attempt in reversed(self.in_order):
            if attempt.tool_name == tool_name:
                return attempt
        return None

    def returns_before(self, tool_name: str, args: JSON | None, digests: JSON | None) -> int:
        """Return how many attempts had returned when the tool's unfinished work began, or else have by now.

        Work with these very arguments stays unfinished although the tool has returned for others since.
        """
        return_count = 0
        count_for_tool = None
        count_for_args = None
        for attempt in self.in_order:
            has_returned = attempt.outcome is Outcome.RETURNED
            if attempt.tool_name == tool_name:
                count_for_tool = _first_given(count_for_tool, return_count)
                if (attempt.args, attempt.digests) == (args, digests):
                    count_for_args = None if has_returned else _first_given(count_for_args, count_for_tool)
                if has_returned:
                    count_for_tool = None
            return_count += has_returned
        return _first_given(count_for_args, _first_given(count_for_tool, return_count))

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
        attempt = Attempt(event.tool_name, event.args, digests=event.digests, values=event.values)
        return Attempts((*self.in_order, attempt))

    def after_end(self, event: ToolEnded) -> "Attempts":
        """Return these attempts with an outcome for the one that has ended."""
        position = self.started - 1 if event.position is None else event.position
        if not 0 <= position < self.started:
            raise ValueError(f"the call {event.call_id!r} ended without a start")
        attempts = list(self.in_order)
        attempts[position] = replace(
            attempts[position],
            tool_name=event.tool_name or attempts[position].tool_name,
            outcome=event.outcome,
            output=event.output,
            error_class=event.error_class,
        )
        return Attempts(tuple(attempts), self.questioned)


def _first_given(count: int | None, default: int) -> int:
    return default if count is None else count


NO_ATTEMPTS = Attempts()
