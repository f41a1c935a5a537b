"""The middleware's notes that a fork takes from its source. A note is copied as it was written, or not at all."""

import dataclasses
import json
from collections.abc import Iterator

from ..hooks.placeholders import has_placeholder
from ..threads.cuts import Cut
from ..threads.events import NoteWritten
from ..threads.state import ThreadState
from ..threads.timeline import Update, is_amount


def copied_notes(update: Update, source: ThreadState, copy: ThreadState) -> Iterator[NoteWritten]:
    """Yield an update's notes, apart from the placeholders and the loop's own, whose calls stay behind."""
    for note in update.notes:
        classes = source.note_classes.get(note.owner, ())
        # An earlier release did not store the classes, but its counts can be told by their type.
        is_middlewares = bool(classes) or type(note.value) is int
        if (note.scope == "thread" or is_middlewares) and not _is_placeholder(note.key):
            yield dataclasses.replace(note, classes=() if note.owner in copy.note_classes else classes)


def without_earlier_notes(updates: list[Update]) -> list[Update]:
    """Return the updates with each note's last value in the place of its first. Only amounts keep their history."""
    last = updates[-1]

    def still_applies(note: NoteWritten, update: Update) -> bool:
        return note.scope == "thread" or (update.turn == last.turn and not last.is_finished)

    latest = {_place(note): note for update in updates for note in update.notes if still_applies(note, update)}
    written: dict[tuple[str, ...], NoteWritten] = {}
    rewritten = []
    for update in updates:
        notes = []
        for note in update.notes:
            if not is_amount(note) and not still_applies(note, update):
                continue
            kept = note if is_amount(note) else latest[_place(note)]
            if written.get(_place(note)) is not kept:
                written[_place(note)] = kept
                notes.append(kept)
        rewritten.append(dataclasses.replace(update, notes=notes))
    return rewritten


def copied_placeholders(cut: Cut, kept_text: str) -> Iterator[NoteWritten]:
    """Yield every placeholder, so that none gets a new meaning, but the values of only those that the copy uses."""
    for owner, notes in cut.whole.notes["thread"].items():
        for key in filter(_is_placeholder, notes):
            as_stored = json.dumps(key).strip('"')
            value = notes[key] if as_stored in kept_text else None
            yield NoteWritten(owner, "thread", key, value)


def _place(note: NoteWritten) -> tuple[str, ...]:
    return note.scope, note.owner, note.key


def _is_placeholder(key: object) -> bool:
    return isinstance(key, str) and key.startswith("<") and has_placeholder(key)
