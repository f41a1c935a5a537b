"""Collects a reply's citations, and finds the passage of each in the finished text."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from .._internal.cached import cached_property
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


def without_markup(
    cited: Iterable[Cited], parts: Iterable[Part], markup: Sequence[tuple[int, int]], visible: str
) -> list[Cited]:
    """Move each passage to its place in `visible`. One that was all markup becomes a source of the reply as a whole.

    `visible` is the text of `parts` less the stretches in `markup`, and perhaps less white space at its ends.
    """
    text = _ReplyText(parts)
    shortened = _ShortenedText(text.whole, markup, visible)
    moved = []
    for source, passage in cited:
        span = text.find(passage) if passage else None
        start, end = map(shortened.offset_of, span or (0, 0))
        moved.append(Cited(source, Passage(start, end) if start < end else None))
    return moved


class _ShortenedText:
    """Says where an offset in a text has gone, once the markup is out."""

    def __init__(self, whole: str, markup: Sequence[tuple[int, int]], visible: str) -> None:
        self._starts = [0, *(end for _, end in markup)]
        ends = [*(start for start, _ in markup), len(whole)]
        self._kept = [whole[start:end] for start, end in zip(self._starts, ends, strict=True)]
        trimmed_length = "".join(self._kept).find(visible)
        self._new_starts = list(accumulate(map(len, self._kept), initial=-trimmed_length))
        self._length = len(visible)

    def offset_of(self, old_offset: int) -> int:
        """Return the new offset. One inside markup goes to where that markup stood."""
        stretch = bisect_right(self._starts, old_offset) - 1
        into_stretch = min(old_offset - self._starts[stretch], len(self._kept[stretch]))
        return min(max(self._new_starts[stretch] + into_stretch, 0), self._length)


class _ReplyText:
    """The visible text of a reply, and where each of its blocks lies in it."""

    def __init__(self, parts: Iterable[Part]) -> None:
        texts = {part: part.text for part in parts if part.kind == "text"}
        self.whole = "".join(texts.values())
        self._bounds: dict[Part | None, tuple[int, int]] = {None: (0, len(self.whole))}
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
        return array("L", accumulate(len(character.encode()) for character in self.whole))

    def _characters(self, offset: int, passage: Passage) -> int:
        if not passage.in_bytes or self.whole.isascii():
            return offset
        is_inside = 0 <= offset <= self._byte_ends[-1]
        return bisect_right(self._byte_ends, offset) if is_inside else offset

    def _nearest(self, words: str, offset: int) -> tuple[int, int] | None:
        offset = min(max(offset, 0), len(self.whole))
        end = offset + len(words)
        after = self.whole.find(words, offset, end + _SEARCH_RADIUS)
        before = self.whole.rfind(words, max(offset - _SEARCH_RADIUS, 0), end)
        starts = [start for start in (after, before) if start >= 0]
        if not starts:
            return None
        start = min(starts, key=lambda start: abs(start - offset))
        return start, start + len(words)
