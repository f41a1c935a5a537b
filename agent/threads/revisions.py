"""What an update did to the messages that a thread had already, and whether that was to summarize them."""

from itertools import pairwise
from typing import NamedTuple

from toolcall import BaseMessage, RemoveMessage, SystemMessage
from toolcall._internal.json import JSON

from .steps import INPUT, Step


class Revision(NamedTuple):
    """An update that did more than append.

    Attributes:
        removed_ids: The messages that it removed, apart from those that it summarized.
        written: The messages that it added or changed, apart from a summary.
        summary: The messages that now stand for others. There are none if a hook keeps its summary in a state key.
        summarized_ids: Those others, in order.
        is_by_hook: It came from a state hook, and not from a caller or a tool.
    """

    removed_ids: list[str | None]
    written: list[BaseMessage]
    summary: list[BaseMessage]
    summarized_ids: list[str | None]
    is_by_hook: bool


class Change:
    """An update, and the history on each side of it. An edit has no `step`."""

    def __init__(self, update: JSON, before: list[BaseMessage], after: list[BaseMessage], step: Step | None) -> None:
        self._update = update
        self._step = step
        self._is_by_hook = step is not None and step.owner is not None
        self._before = {message.id: message for message in before}
        self._after = {message.id: message for message in after}
        self._removed_ids = [message.id for message in before if message.id not in self._after]
        self._written = [message for message in after if not self._was_there(message)]

    def revision(self) -> Revision:
        """Say what became of the earlier messages."""
        summary = self._summary()
        if summary is None:
            # A message that a summary has replaced is no longer there, but can still be removed by its id.
            named = [message.id for message in self._update["messages"] if isinstance(message, RemoveMessage)]
            removed_ids = [each for each in dict.fromkeys(self._removed_ids + named) if each not in self._after]
            return Revision(removed_ids, self._written, [], [], self._is_by_hook)

        summary_ids = {message.id for message in summary}
        summarized_ids = [each for each in self._before if each in summary_ids or each not in self._after]
        written = [message for message in self._written if message.id not in summary_ids]
        return Revision([], written, summary, summarized_ids, self._is_by_hook)

    def _was_there(self, message: BaseMessage) -> bool:
        earlier = self._before.get(message.id)
        return earlier is message or earlier == message

    def _summary(self) -> list[BaseMessage] | None:
        """Return the messages that stand for the removed ones, or `None` if nothing does."""
        if marked := [message for message in self._written if self._is_new_summary(message)]:
            return marked
        if not self._removed_ids:
            return None
        in_front = self._put_in_front()
        if 0 < len(in_front) < len(self._removed_ids):
            return in_front
        writes_something = bool(self._written) or self._update.keys() != {"messages"}
        if self._is_by_hook and writes_something and self._takes_the_opening():
            return self._written
        return None

    def _is_new_summary(self, message: BaseMessage) -> bool:
        """A summary that is redacted keeps its mark. One that is extended also takes in the message after it."""
        earlier = self._before.get(message.id)
        if earlier is None or not _has_mark(earlier):
            return _has_mark(message)
        following_id = dict(pairwise(self._before)).get(message.id)
        return _has_mark(message) and following_id in self._removed_ids

    def _put_in_front(self) -> list[BaseMessage]:
        """Return the new messages that come before an older one, or that are all there is."""
        messages = list(self._after.values())
        older = [index for index, message in enumerate(messages) if message.id in self._before]
        if not older:
            return [] if self._step == INPUT else messages  # Such an input begins the conversation again.
        return [message for message in messages[: older[-1]] if message.id not in self._before]

    def _takes_the_opening(self) -> bool:
        for message in self._before.values():
            if not isinstance(message, SystemMessage):
                return self._after.get(message.id) != message
        return False


def _has_mark(message: BaseMessage) -> bool:
    return message.additional_kwargs.get("summary") is True
