"""The middleware's notes that a fork takes from its source."""

import dataclasses
import json
import re
from collections.abc import Collection, Iterator
from functools import partial

from ..hooks.placeholders import has_placeholder
from ..hooks.texts import rewrite
from ..threads.cuts import Cut
from ..threads.events import NoteWritten
from .quotations import OMISSION, LeftOutWords

# A shorter text would be found in a note by chance.
_SHORTEST_ERASED_TEXT = 4
_DECIMAL = re.compile(r"\d+\.\d+")


def copied_notes(cut: Cut, left_out: LeftOutWords, erased: Collection[str]) -> Iterator[NoteWritten]:
    """Yield the latest value of each note but the placeholders, without the `erased` texts."""
    # The log does not say which call of a step a note is about, and what the kept calls spent must stay counted.
    step_notes = [note for note in cut.step_notes if not _quotes(note, left_out)]
    latest = {(note.scope, note.owner, note.key): note for note in cut.notes + step_notes}
    distinctive = [text for text in erased if len(text) >= _SHORTEST_ERASED_TEXT]
    without_erased = partial(_without, sorted(distinctive, key=len, reverse=True))
    for note in latest.values():
        if _is_placeholder(note.key) or not _still_applies(note, cut):
            continue
        yield dataclasses.replace(
            note,
            key=rewrite(note.key, without_erased),
            value=note.value if _is_amount(note.value) else rewrite(note.value, without_erased),
            classes=cut.whole.note_classes.get(note.owner, ()),
        )


def copied_placeholders(cut: Cut, kept_text: str) -> Iterator[NoteWritten]:
    """Yield every placeholder, so that none gets a new meaning, but the values of only those that the copy uses."""
    for owner, notes in cut.whole.notes["thread"].items():
        for key in filter(_is_placeholder, notes):
            as_stored = json.dumps(key).strip('"')
            value = notes[key] if as_stored in kept_text else None
            yield NoteWritten(owner, "thread", key, value)


def _still_applies(note: NoteWritten, cut: Cut) -> bool:
    """A run goes on in the fork with its middleware's notes. The loop's own are about calls that stay behind."""
    if note.scope == "thread":
        return True
    # An earlier release did not store the classes, but its counts can be told by their type.
    is_middlewares = note.owner in cut.whole.note_classes or type(note.value) is int
    return is_middlewares and not cut.is_finished


def _quotes(note: NoteWritten, left_out: LeftOutWords) -> bool:
    is_plain_name = isinstance(note.key, str) and note.key.isidentifier()
    if not is_plain_name and left_out.are_in(note.key):
        return True
    return not _is_amount(note.value) and left_out.are_in(note.value)


def _is_amount(value: object) -> bool:
    """Return whether a note is a count or a cost, which is like a message's text only by chance."""
    if isinstance(value, str):
        return _DECIMAL.fullmatch(value) is not None
    return isinstance(value, int | float)


def _without(longest_first: list[str], text: str) -> str:
    for erased in longest_first:
        text = text.replace(erased, OMISSION)
    return text


def _is_placeholder(key: object) -> bool:
    return isinstance(key, str) and key.startswith("<") and has_placeholder(key)
