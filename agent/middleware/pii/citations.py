"""Keeps citations on their passages when values in a reply's text are replaced."""

from bisect import bisect_right
from typing import NamedTuple

from toolcall import AIMessage
from toolcall._internal.json import JSON, omit

from .text import Scrubber


class _Replacement(NamedTuple):
    """Where a value was in the old text, and where its replacement is in the new."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def moved_citations(original: AIMessage, scrubbed: AIMessage, scrubber: Scrubber) -> list[JSON]:
    """Return the citations of `scrubbed` with offsets into its own text, or with none if they cannot be told."""
    replacements = _replacements(original.text, scrubbed.text, scrubber)
    citations = []
    for old, new in zip(original.citations, scrubbed.citations, strict=True):
        citation = omit(dict(new), "start", "end")
        match old:
            case {"start": int(start), "end": int(end)} if replacements is not None:
                citation["start"] = _moved(start, replacements, is_end=False)
                citation["end"] = _moved(end, replacements, is_end=True)
        citations.append(citation)
    return citations


def _replacements(old_text: str, new_text: str, scrubber: Scrubber) -> list[_Replacement] | None:
    """Return what turned one text into the other, or `None` if it was more than replacing values in place."""
    if old_text == new_text:
        return []
    replacements = []
    growth = 0
    for start, end in scrubber.find(old_text):
        text = scrubber.replace(old_text, [(start, end)], start, end)
        new_start = start + growth
        if not new_text.startswith(text, new_start):
            return None
        replacements.append(_Replacement(start, end, new_start, new_start + len(text)))
        growth += len(text) - (end - start)
    return replacements if len(old_text) + growth == len(new_text) else None


def _moved(offset: int, replacements: list[_Replacement], *, is_end: bool) -> int:
    """Return an offset in the new text. A passage that had a part of a value gets all of its replacement."""
    count_before = bisect_right(replacements, offset - 1, key=lambda replacement: replacement.old_start)
    if not count_before:
        return offset
    last = replacements[count_before - 1]
    if offset < last.old_end:
        return last.new_end if is_end else last.new_start
    return last.new_end + offset - last.old_end
