"""What a fork takes from after its cut: the removals and replacements of the messages that it keeps.

A fork never shows more of those messages than its source does now, word for word or through a summary. So a message
that was removed stays removed and one that was replaced stays replaced, but one that a summary stands for comes back.
"""

from collections.abc import Iterator

from toolcall import BaseMessage, RemoveMessage
from toolcall._internal.json import omit

from ..threads.cuts import Cut, Update
from ..threads.revisions import Revision
from .quotations import LeftOutWords


class Amendments:
    """The conversation of a cut, after all that happened to it later.

    Attributes:
        left_out: The words that only the rest of the thread has.
    """

    def __init__(self, cut: Cut) -> None:
        self.left_out = LeftOutWords()
        # By the id of each message at the cut, what is in its place now.
        self._places: dict[str | None, BaseMessage | None] = {message.id: message for message in cut.messages}
        # By the id of each later summary, the ids of the messages that it stands for.
        self._summarized: dict[str | None, list[str | None]] = {}
        self._seen_ids: set[str | None] = set()

        for update in cut.updates:
            for message in _messages_in(update):
                self._seen_ids.add(message.id)
                self.left_out.allow(message)
        for update in cut.later_updates:
            self._read_arrivals(update)
            if update.revision is not None:
                self._amend(update.revision)

    @property
    def messages(self) -> list[BaseMessage]:
        """The messages for the fork."""
        return [message for message in self._places.values() if message is not None]

    def _read_arrivals(self, update: Update) -> None:
        self.left_out.add_value(list(omit(update.values, "messages").values()))
        for message in _messages_in(update):
            if message.id in self._seen_ids:
                continue
            self._seen_ids.add(message.id)
            if message.id in self._places:  # It came in the same update as the first message that is left out.
                self.left_out.allow(message)
            else:
                self.left_out.add_message(message)

    def _amend(self, revision: Revision) -> None:
        for message_id in revision.removed_ids:
            self._put(message_id, None)
        for message in revision.written:
            self._put(message.id, message)

        originals = []
        for message_id in revision.summarized_ids:
            originals += self._summarized.pop(message_id, [message_id])
        for message in revision.summary:
            came_with_the_cut = self._places.get(message.id) is message
            if came_with_the_cut:
                self._places[message.id] = self.left_out.omit_from(message)
            else:
                self._summarized[message.id] = originals

    def _put(self, message_id: str | None, replacement: BaseMessage | None) -> None:
        """Remove or replace a message. If it is a summary, the same goes for all that it stands for."""
        originals = self._summarized.get(message_id, [message_id])
        kept_ids = [each for each in originals if each in self._places]
        for each in kept_ids:
            self._places[each] = None
        tells_only_of_kept = bool(kept_ids) and kept_ids == originals
        if replacement is not None and tells_only_of_kept:
            self._places[kept_ids[0]] = self.left_out.omit_from(replacement)


def erased_texts(cut: Cut, kept: list[BaseMessage]) -> dict[str, str | None]:
    """Return the texts that a caller or a tool has removed or replaced, each with the id of its message."""
    updates = cut.updates + cut.later_updates
    changed_ids: set[str | None] = set()
    for _, revision in updates:
        if revision is not None and not revision.is_by_hook:
            changed_ids.update(revision.removed_ids, (message.id for message in revision.written))

    kept_text = "\n".join(message.text for message in kept)
    versions = [message for update in updates for message in _messages_in(update) if message.id in changed_ids]
    return {message.text: message.id for message in versions if message.text not in kept_text}


def _messages_in(update: Update) -> Iterator[BaseMessage]:
    for message in update.values.get("messages", ()):
        if not isinstance(message, RemoveMessage):
            yield message
