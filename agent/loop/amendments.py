"""What a fork takes from after its cut: the removals and replacements of the messages that it keeps.

A fork never shows more of those messages than its source does now, word for word or through a summary. So a message
that was removed stays removed and one that was replaced stays replaced, but one that a summary stands for comes back.
A replacement is taken as it was written.
"""

from toolcall import BaseMessage, RemoveMessage
from toolcall._internal.json import JSON, omit

from ..threads.cuts import Cut
from ..threads.revisions import Revision
from ..threads.timeline import Update


class Amendments:
    """The conversation of a cut, after all that happened to it later.

    Attributes:
        erased_ids: The messages from before the cut that a caller or a tool has removed or replaced, at any time.
        key_edits: What a caller wrote to other keys after the cut, in the same edit that erased one of those.
    """

    def __init__(self, cut: Cut) -> None:
        self.erased_ids: set[str | None] = set()
        self.key_edits: list[JSON] = []
        # By the id of each message at the cut, what is in its place now.
        self._places: dict[str | None, BaseMessage | None] = {message.id: message for message in cut.messages}
        # By the id of each later summary, the ids of the messages that it stands for.
        self._summarized: dict[str | None, list[str | None]] = {}

        self._earlier_ids: set[str | None] = set()
        for update in cut.updates:
            if update.revision is not None:
                self.erased_ids |= self._erased_by(update.revision, update.revision.summarized_ids)
            self._earlier_ids.update(_written_ids(update))
        for update in cut.later_updates:
            if update.revision is not None:
                self._read_later(update, update.revision)
            # These came in the same update as the first message that is left out.
            self._earlier_ids.update(each for each in _written_ids(update) if each in self._places)

    @property
    def messages(self) -> list[BaseMessage]:
        """The messages for the fork."""
        return [message for message in self._places.values() if message is not None]

    def _read_later(self, update: Update, revision: Revision) -> None:
        erased_ids = self._erased_by(revision, summarized_ids=[])  # What a later summary stands for comes back.
        self.erased_ids |= erased_ids
        if erased_ids and update.is_edit:
            self.key_edits.append(omit(update.values, "messages"))
        self._amend(revision)

    def _erased_by(self, revision: Revision, summarized_ids: list[str | None]) -> set[str | None]:
        if revision.is_by_hook:
            return set()
        changed_ids = [*revision.removed_ids, *summarized_ids, *(message.id for message in revision.written)]
        return self._earlier_ids.intersection(self._originals(changed_ids))

    def _originals(self, message_ids: list[str | None]) -> list[str | None]:
        """Return the ids, with those that a later summary stands for in the place of its own."""
        return [original for each in message_ids for original in self._summarized.get(each, [each])]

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
            if not came_with_the_cut:
                self._summarized[message.id] = originals

    def _put(self, message_id: str | None, replacement: BaseMessage | None) -> None:
        """Remove or replace a message. If it is a summary, the same goes for all that it stands for."""
        originals = self._originals([message_id])
        kept_ids = [each for each in originals if each in self._places]
        for each in kept_ids:
            self._places[each] = None
        tells_only_of_kept = bool(kept_ids) and kept_ids == originals
        if replacement is not None and tells_only_of_kept:
            self._places[kept_ids[0]] = replacement


def _written_ids(update: Update) -> list[str | None]:
    return [message.id for message in update.values.get("messages", ()) if not isinstance(message, RemoveMessage)]
