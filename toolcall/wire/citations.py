"""Collects a reply's citations, and finds the passage of each in the finished text."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from ..messages.citations import Citation
from .part import Part

# How far from its offset a passage is looked for, in characters. Without a limit the cost could be quadratic.
_SEARCH_RADIUS = 20_000


class Passage(NamedTuple):
    """What a source supports, as the provider describes it.

    Attributes:
        start: Its offset in `part`.
        end: The offset after it, or `None` for the end of `part`.
        part: The text block that the offsets count in, or `None` for all of the reply's text.
        text: Its words, if the provider repeats them. They outrank the offsets.
        in_bytes: The offsets count UTF-8 bytes, not characters.
    """

    start: int = 0
    end: int | None = None
    part: Part | None = None
    text: str | None = None
    in_bytes: bool = False


class Cited(NamedTuple):
    """A source, and its passage unless it is a source of the reply as a whole."""

    source: Citation
    passage: Passage | None = None


def place_citations(cited: Iterable[Cited], parts: Iterable[Part]) -> list[Citation]:
    """Return the citations with offsets into the reply's text. One whose passage is not in that text has none."""
    text = _ReplyText(parts)
    citations = []
    for source, passage in cited:
        if not source:
            continue
        citation = source.copy()
        span = text.find(passage) if passage else None
        if span:
            citation["start"], citation["end"] = span
        citations.append(citation)
    return citations


def by_their_words(cited: Iterable[Cited], parts: Iterable[Part], shift: int) -> list[Cited]:
    """Describe each passage so that it is still found once markup, `shift` characters of it leading, is taken out."""
    parts = list(parts)
    text = _ReplyText(parts)
    whole = "".join(part.text for part in parts if part.kind == "text")
    described = []
    for source, passage in cited:
        start, end = (text.find(passage) if passage else None) or (0, 0)
        is_kept = shift <= start < end
        described.append(Cited(source, Passage(start - shift, text=whole[start:end]) if is_kept else None))
    return described


class _ReplyText:
    """The visible text of a reply, and where each of its blocks lies in it."""

    def __init__(self, parts: Iterable[Part]) -> None:
        texts = {part: part.text for part in parts if part.kind == "text"}
        self._text = "".join(texts.values())
        self._bounds: dict[Part | None, tuple[int, int]] = {None: (0, len(self._text))}
        offset = 0
        for part, text in texts.items():
            self._bounds[part] = (offset, offset + len(text))
            offset += len(text)

    def find(self, passage: Passage) -> tuple[int, int] | None:
        """Return the start and end of a passage, or `None` if it is not in the text."""
        if passage.part not in self._bounds:
            return None
        first, last = self._bounds[passage.part]
        start = first + self._characters(passage.start, passage)
        if passage.text:
            return self._nearest(passage.text, start)
        end = last if passage.end is None else first + self._characters(passage.end, passage)
        return (start, end) if first <= start <= end <= last else None

    @cached_property
    def _byte_ends(self) -> "array[int]":
        """For each character, the offset in UTF-8 of the byte after it."""
        return array("L", accumulate(len(character.encode()) for character in self._text))

    def _characters(self, offset: int, passage: Passage) -> int:
        if not passage.in_bytes or self._text.isascii():
            return offset
        is_inside = 0 <= offset <= self._byte_ends[-1]
        return bisect_right(self._byte_ends, offset) if is_inside else offset

    def _nearest(self, words: str, offset: int) -> tuple[int, int] | None:
        offset = min(max(offset, 0), len(self._text))
        end = offset + len(words)
        after = self._text.find(words, offset, end + _SEARCH_RADIUS)
        before = self._text.rfind(words, max(offset - _SEARCH_RADIUS, 0), end)
        starts = [start for start in (after, before) if start >= 0]
        if not starts:
            return None
        start = min(starts, key=lambda start: abs(start - offset))
        return start, start + len(words)
