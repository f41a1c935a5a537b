"""Making the next snapshot, by replaying the events since the last and noting where each part of the state is from."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from toolcall import BaseMessage
from toolcall._internal.json import JSON
from toolcall.messages.serialize import message_to_json

from ..codec import Classes, Codec
from ..events import Event, NoteWritten, Routed, RunCancelled, StateEdited, StepEnded, ThreadCreated
from ..log import replay, stored_kind
from ..schema import StateSchema
from ..state import ThreadState
from ..used_ids import IdMap
from .fingerprint import digest, reducer_identity
from .snapshot import (
    EMPTY_ARCHIVE,
    ID_SETS,
    PLAIN_ATTRIBUTES,
    STEP_ATTRIBUTES,
    Archive,
    Place,
    Snapshot,
    archive_to_text,
)

# How many ids a snapshot holds itself, before they move to the archive.
MAX_RECENT_IDS = 512
# The events that leave no step half done, if none was before.
_BETWEEN_STEPS = (ThreadCreated, Routed, StateEdited, NoteWritten)


class Source(NamedTuple):
    """All that a thread's state is made from.

    Attributes:
        texts: The events that the snapshot needs, by position.
        tail: The events after it.
    """

    snapshot: Snapshot
    archive: Archive
    texts: Mapping[int, str]
    tail: list[str]


class Taken(NamedTuple):
    """A new snapshot, and the text of its archive if that is new too."""

    snapshot: Snapshot
    archive_text: str | None


def settled_count(tail: list[str]) -> int:
    """Return how many of these events a snapshot can stand for: all but those of an unfinished step."""
    count = len(tail)
    for position in reversed(range(len(tail))):
        kind = stored_kind(tail[position])
        if kind in (StepEnded, RunCancelled):
            break
        if kind not in _BETWEEN_STEPS:
            count = position
    return count


class _TracingCodec(Codec):
    """Notes where each update and message is read. The tables hold the objects, so that no `id()` is reused."""

    def __init__(self, classes: Mapping[str, Classes], next_position: int) -> None:
        super().__init__(classes)
        self.position = next_position - 1
        self.last_places: dict[str | None, Place] = {}
        self.places: dict[int, tuple[Place, BaseMessage]] = {}
        self.update_positions: dict[int, tuple[int, JSON]] = {}

    def read(self, text: str) -> JSON:
        self.position += 1
        event = super().read(text)
        update = event.get("update", {})
        self.update_positions[id(update)] = (self.position, update)
        if "messages" in update:
            written = json.loads(text)["update"]["messages"]
            for offset, message in enumerate(update["messages"]):
                if not isinstance(written[offset], str):
                    self.last_places[message.id] = Place(self.position, offset)
                self.places[id(message)] = (self.last_places[message.id], message)
        return event


class Taker:
    """Takes one snapshot. It uses up `source`, whose snapshot becomes the new one."""

    def __init__(self, schema: StateSchema, classes: Mapping[str, Classes], source: Source) -> None:
        self._classes = classes
        self._source = source
        self._snapshot = source.snapshot
        self._texts = {**source.texts, **dict(enumerate(source.tail, source.snapshot.position))}
        self._codec = _TracingCodec(classes, source.snapshot.position)
        self._state = ThreadState(schema)

    def take(self) -> Taken | None:
        """Return the latest snapshot that there can be, unless that is the one that there is."""
        snapshot = self._snapshot
        count = settled_count(self._source.tail)
        if not count:
            return None

        snapshot.restore(self._state, self._codec, self._source.texts, self._source.archive)
        self._trace_restored_messages()
        self._state.on_update = self._trace_update
        for event in replay(self._source.tail[:count], self._codec, self._state):
            self._trace_event(event)

        snapshot.position += count
        self._keep_attributes()
        self._keep_messages()
        self._keep_values()
        archive_text = self._keep_ids()
        snapshot.log_digest = digest(self._texts[position] for position in snapshot.positions())
        return Taken(snapshot, archive_text)

    def _trace_restored_messages(self) -> None:
        for entry, message in zip(self._snapshot.messages, self._state.values["messages"], strict=True):
            if isinstance(entry, dict):
                continue
            self._codec.places[id(message)] = (Place(*entry), message)
            if message.id not in self._snapshot.rewritten:
                self._codec.last_places[message.id] = Place(*entry)

    def _trace_update(self, update: JSON) -> None:
        # The state extends an edit that would leave orphans, so that update is a copy of the current event's.
        position, _ = self._codec.update_positions.get(id(update), (self._codec.position, update))
        updates = self._snapshot.updates
        for key in update.keys() - {"messages"}:
            if key in self._state.schema.reducers:
                updates.setdefault(key, []).append(position)
            else:
                updates[key] = [position]

    def _trace_event(self, event: Event) -> None:
        notes = self._snapshot.notes
        if isinstance(event, NoteWritten):
            notes[event.scope].setdefault(event.owner, {})[event.key] = self._codec.position
        elif isinstance(event, StepEnded | RunCancelled):
            self._snapshot.last_step_position = self._codec.position
            if not self._state.notes["run"]:
                notes["run"] = {}

    def _keep_attributes(self) -> None:
        attributes = {name: getattr(self._state, name) for name in PLAIN_ATTRIBUTES}
        for name in STEP_ATTRIBUTES:
            step = getattr(self._state, name)
            attributes[name] = None if step is None else str(step)
        self._snapshot.attributes = attributes
        self._snapshot.edit_count = self._state.progress.edit_count

    def _keep_messages(self) -> None:
        snapshot = self._snapshot
        snapshot.messages = []
        snapshot.rewritten = []
        for message in self._state.values["messages"]:
            if id(message) not in self._codec.places:
                snapshot.messages.append(message_to_json(message))
                continue
            place, _ = self._codec.places[id(message)]
            snapshot.messages.append(place)
            if place != self._codec.last_places.get(message.id):
                snapshot.rewritten.append(message.id)

    def _keep_values(self) -> None:
        snapshot = self._snapshot
        values = self._state.values
        snapshot.updates = {key: snapshot.updates.get(key, []) for key in values if key != "messages"}
        for key, reducer in self._state.schema.reducers.items():
            # A declared class brings code of its own, which may change unseen, as may a reducer with no identity.
            if snapshot.updates.get(key) and not self._classes.get(key) and reducer_identity(reducer):
                self._keep_reduced(key, values[key])

    def _keep_reduced(self, key: str, value: Any) -> None:
        """Replace a key's updates with their sum, if that is much smaller, as a counter's is."""
        snapshot = self._snapshot
        try:
            written = self._codec.write_value(key, value)
        except TypeError:  # Only the updates have to be storable.
            return
        size_now = len(json.dumps(snapshot.reduced.get(key)))
        size_now += sum(len(self._texts[position]) for position in snapshot.updates[key])
        if 2 * len(json.dumps(written)) < size_now and self._codec.read_value(key, written) == value:
            snapshot.reduced[key] = written
            snapshot.updates[key] = []

    def _keep_ids(self) -> str | None:
        """Return the text of the archive, if it has changed."""
        tables: dict[str, IdMap] = {}
        for name in EMPTY_ARCHIVE:
            ids = getattr(self._state, name)
            tables[name] = ids.entries if name in ID_SETS else ids

        is_intact = all(table.packed is self._source.archive[name] for name, table in tables.items())
        if is_intact and sum(len(table.recent) for table in tables.values()) <= MAX_RECENT_IDS:
            self._snapshot.recent_ids = {name: list(table.recent.items()) for name, table in tables.items()}
            return None

        text = archive_to_text({name: table.packed.merged(table.recent) for name, table in tables.items()})
        self._snapshot.recent_ids = {}
        self._snapshot.archive_digest = digest([text])
        return text
