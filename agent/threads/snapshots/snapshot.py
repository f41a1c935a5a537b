"""What a snapshot holds, and the state that it stands for."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from toolcall._internal.json import JSON
from toolcall.messages.serialize import from_json, message_from_json

from ..codec import Codec
from ..state import ThreadState
from ..steps import Step
from ..used_ids import IdMap, IdSet, PackedIds
from .fingerprint import digest

# The attributes of `ThreadState`, by how they are kept. `Snapshot` has a field for each of the others.
PLAIN_ATTRIBUTES = (
    "uid",
    "step_count",
    "model_step_count",
    "turn_count",
    "is_cancelled",
    "offered",
    "invalid_reply_count",
    "note_classes",
)
STEP_ATTRIBUTES = ("next_step", "last_step")
ID_SETS = ("message_ids", "reviewed_calls", "spent_calls")
ID_MAPS = ("call_owners", "started_calls", "requests")

# The packed ids of each of `ID_SETS` and `ID_MAPS`.
Archive = Mapping[str, PackedIds]
EMPTY_ARCHIVE: Archive = {name: PackedIds() for name in ID_SETS + ID_MAPS}


class Place(NamedTuple):
    """Where a message is written in full: an event's position, and an index into the messages of its update."""

    position: int
    offset: int


@dataclass
class Snapshot:
    """A thread between two steps. The default is the thread before its first event.

    Attributes:
        position: How many events it stands for.
        last_step_position: Where the last of them that ended a step is.
        log_digest: A checksum of the events at `positions()`, which ties it to one thread's log.
        attributes: The state's `PLAIN_ATTRIBUTES` and `STEP_ATTRIBUTES`.
        edit_count: As in `StepProgress`, the rest of which is empty.
        messages: The `Place` of each live message, or the JSON of one that the state made itself.
        rewritten: The ids of the live messages that the log has since written differently.
        updates: For each state key in order, the positions of the updates that make its value.
        reduced: For some keys, the written value that those updates are added to.
        notes: The position of each note's last write, by scope, owner and key.
        archive_digest: Names the `Archive`, which is stored apart since it seldom changes. `None` for the empty one.
        recent_ids: The entries that are not in the archive, as pairs.
    """

    position: int = 0
    last_step_position: int = 0
    log_digest: str = ""
    attributes: JSON = field(default_factory=dict)
    edit_count: int = 0
    messages: list[Any] = field(default_factory=list)
    rewritten: list[str | None] = field(default_factory=list)
    updates: dict[str, list[int]] = field(default_factory=dict)
    reduced: JSON = field(default_factory=dict)
    notes: dict[str, dict[str, dict[str, int]]] = field(default_factory=lambda: {"thread": {}, "run": {}})
    archive_digest: str | None = None
    recent_ids: dict[str, list[Any]] = field(default_factory=dict)

    def positions(self) -> list[int]:
        """Return the positions of the events that it needs, and of those that tell its log from any other."""
        if not self.position:
            return []
        positions = {0, self.last_step_position, self.position - 1}
        positions.update(entry[0] for entry in self.messages if not isinstance(entry, dict))
        positions.update(*self.updates.values())
        for owners in self.notes.values():
            for notes in owners.values():
                positions.update(notes.values())
        return sorted(positions)

    def to_text(self, fingerprint: str) -> str:
        """Return the stored form. One checksum covers both the content and the code that may read it."""
        body = json.dumps(vars(self), separators=(",", ":"))
        return f"{digest([fingerprint, body])}\n{body}"

    @classmethod
    def from_text(cls, text: str, fingerprint: str) -> "Snapshot":
        """Read the stored form. Raises `ValueError` if it is damaged or foreign."""
        checksum, _, body = text.partition("\n")
        if checksum != digest([fingerprint, body]):
            raise ValueError("the snapshot is damaged, or was written by other code")
        return cls(**json.loads(body))

    def restore(self, state: ThreadState, codec: Codec, texts: Mapping[int, str], archive: Archive) -> None:
        """Bring a new state and codec to this point. `texts` has the events at `positions()`."""
        events = {position: json.loads(text) for position, text in texts.items()}
        for name, value in self.attributes.items():
            is_step = name in STEP_ATTRIBUTES and value is not None
            setattr(state, name, Step.parse(value) if is_step else value)
        state.progress.edit_count = self.edit_count
        state.values = self._values(state, codec, events)
        state.values["messages"] = self._messages(codec, events)

        for scope, owners in state.notes.items():
            for owner, notes in self.notes[scope].items():
                owners[owner] = {key: from_json(events[position]["value"]) for key, position in notes.items()}

        for name, packed in archive.items():
            entries = IdMap(packed, dict(self.recent_ids.get(name, ())))
            setattr(state, name, IdSet(entries) if name in ID_SETS else entries)

    def _values(self, state: ThreadState, codec: Codec, events: Mapping[int, JSON]) -> JSON:
        values = state.schema.initial()
        for key, positions in self.updates.items():
            if key in self.reduced:
                values[key] = codec.read_value(key, self.reduced[key])
            for position in positions:
                value = codec.read_value(key, events[position]["update"][key])
                values = state.schema.apply(values, {key: value}, frozenset())
        return values

    def _messages(self, codec: Codec, events: Mapping[int, JSON]) -> list[Any]:
        messages = []
        for entry in self.messages:
            if isinstance(entry, dict):
                messages.append(message_from_json(entry))
                continue
            position, offset = entry
            written = events[position]["update"]["messages"][offset]
            if written["id"] in self.rewritten:
                messages.append(message_from_json(written))
            else:
                messages.append(codec.read_message(written))
        return messages


def archive_to_text(archive: Archive) -> str:
    """Return the stored form of an archive. Packed ids are JSON, which never has a bare form feed."""
    return "\f".join(archive[name].text for name in EMPTY_ARCHIVE)


def archive_from_text(text: str) -> Archive:
    """Return the archive that `archive_to_text` wrote."""
    return dict(zip(EMPTY_ARCHIVE, map(PackedIds, text.split("\f")), strict=True))
