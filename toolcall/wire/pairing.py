"""Matches the results in a history to the calls that they answer."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..messages import AIMessage, BaseMessage, ToolMessage
from .adjustments import Adjustments

# A valid or an invalid call, as a message holds it.
Call = Mapping[str, Any]
# A message's position in the history, and a call's number in that message.
Place = tuple[int, int]


def calls_of(message: AIMessage) -> list[Call]:
    """Return a message's valid calls and then its invalid ones."""
    return [*message.tool_calls, *message.invalid_tool_calls]


class Pairing:
    """Which result answers which call. A result answers the first unanswered call with its id in the latest turn.

    Attributes:
        results: The result of each call that has one.
        strays: The positions of the results that answer no call.
    """

    def __init__(self, messages: Sequence[BaseMessage], notes: Adjustments) -> None:
        self.results: dict[Place, ToolMessage] = {}
        self.strays: set[int] = set()
        self._unanswered: dict[str, list[Place]] = {}  # A stack for each id.

        latest_turn = -1
        for position, message in enumerate(messages):
            if isinstance(message, ToolMessage):
                waiting = self._unanswered.get(message.tool_call_id)
                if waiting:
                    place = waiting.pop()
                    self.results[place] = message
                    call_position, _ = place
                    if call_position != latest_turn:
                        notes.note("moved_result", f"The result for {message.tool_call_id!r} is moved up to its call.")
                    continue
                self.strays.add(position)
            elif isinstance(message, AIMessage) and (message.tool_calls or message.invalid_tool_calls):
                self._expect_results(position, calls_of(message))
            latest_turn = position

    def _expect_results(self, position: int, calls: list[Call]) -> None:
        for number in reversed(range(len(calls))):
            waiting = self._unanswered.setdefault(calls[number]["id"], [])
            waiting.append((position, number))
