"""Replacing values in text and JSON that arrive in pieces.

A value may be split over several pieces, so each stream holds back whatever could still become a part of one.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from toolcall import AIMessageChunk

from .detectors import Span
from .escapes import UNICODE_ESCAPE, open_quotes
from .text import Scrubber

# A text with no boundary in it is searched again only when at least this many characters could be released.
_MIN_RELEASE = 16

_REVERSED_ESCAPE = r"[0-9a-fA-F]{0,4}[bfnrtux]\\"
_LONGEST_UNFINISHED_ESCAPE = len(r"\u123")

# Inside a JSON string: plain text, the closing quote, an escape, or a stray backslash.
_STRING_TOKEN = re.compile(r'[^"\\]+|"|' + UNICODE_ESCAPE + r'|\\["\\/bfnrt]|\\')
_UNFINISHED_ESCAPE = re.compile(r"(?:\\u[dD][89abAB][0-9a-fA-F]{2})?(?:\\(?:u[0-9a-fA-F]{0,3})?)?\Z")
# Between JSON strings: punctuation, numbers and constants, of which the last is known to be complete.
_COMPLETE_LITERALS = re.compile(r"(?:[\s\d.eE+:,{}\[\]-]|true|false|null)*+(?<=[,{}\]])")
_NUMBER = re.compile(r"-?\d[\d.eE+-]*")

_START_OF_JSON_OBJECT = '{"'


class TextStream:
    """Scrubs a text that arrives in pieces.

    Text is released up to the last boundary, which is a character that no value can hold. Where there is no boundary,
    all but the detector's `max_length` is released. Without that bound, the text is held until it ends.
    """

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._max_length = scrubber.detector.max_length
        if self._max_length is None and not scrubber.detects_new:
            self._max_length = scrubber.vault.longest_value + 1
        self._reversed_tail = re.compile(rf"(?:{_REVERSED_ESCAPE}|[{scrubber.detector.alphabet}\\])*+")

        # What still matters of the released text: the quotes that are open, and what a detector may look behind at.
        self._context = ""
        self._held: list[str] = []
        self._held_length = 0
        self._next_search_at = 0

    def feed(self, piece: str, last: bool = False) -> str:
        """Add `piece`, and return the text that can now be shown. After the `last` piece a new text may begin."""
        if last:
            return self._finish(piece)
        if not piece:
            return ""

        tail_length = self._length_after_boundary(piece)
        self._held.append(piece)
        self._held_length += len(piece)

        if tail_length < len(piece):
            return self._release_to_boundary(tail_length)
        if self._max_length is None:
            return ""
        if self._held_length < max(self._next_search_at, self._max_length + _MIN_RELEASE):
            return ""
        return self._release_all_but(self._max_length)

    def _length_after_boundary(self, piece: str) -> int:
        """Return how many characters follow the last boundary. It is `len(piece)` or more if `piece` has none."""
        # An escape may have begun in the pieces before this one.
        recent = "".join(self._held[-_LONGEST_UNFINISHED_ESCAPE:])
        text = recent[-_LONGEST_UNFINISHED_ESCAPE:] + piece
        tail = self._reversed_tail.match(text[::-1])
        assert tail is not None, "the pattern matches an empty text"
        return tail.end()

    def _finish(self, piece: str) -> str:
        text = self._text() + piece
        if not text:
            return ""
        spans = self._scrubber.find(text)
        return self._release(text, spans, cut=len(text), context="")

    def _release_to_boundary(self, tail_length: int) -> str:
        text = self._text()
        cut = len(text) - tail_length
        spans = self._scrubber.find(text[:cut])
        return self._release(text, spans, cut, context=open_quotes(text[:cut]))

    def _release_all_but(self, max_length: int) -> str:
        text = self._text()
        spans = self._scrubber.find(text)
        replacements = [match.span() for match in self._scrubber.replacement_pattern.finditer(text)]

        # Never cut through a value or an earlier replacement, nor within what has been released.
        limit = len(text) - max_length
        straddling_starts = [start for start, end in spans + replacements if start < limit < end]
        cut = min(straddling_starts, default=limit)
        cut = max(cut, len(self._context))

        context_start = max(cut - max_length, 0)
        context = open_quotes(text[:context_start]) + text[context_start:cut]
        return self._release(text, spans, cut, context)

    def _text(self) -> str:
        return self._context + "".join(self._held)

    def _release(self, text: str, spans: list[Span], cut: int, context: str) -> str:
        """Return the held part of `text` up to `cut`, scrubbed, and go on holding the rest."""
        held_start = len(self._context)
        due = [(max(start, held_start), end) for start, end in spans if held_start < end <= cut]

        self._context = context
        self._held = [text[cut:]]
        self._held_length = len(text) - cut
        # Waiting for an eighth more keeps one very long value from being searched again at every piece.
        self._next_search_at = self._held_length + self._held_length // 8
        return self._scrubber.replace(text, due, held_start, cut)


class JsonStream:
    """Scrubs JSON that arrives in pieces, searching each string in its decoded form. It need not be valid or whole."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._string = TextStream(scrubber)
        self._in_string = False
        self._unread = ""

    def feed(self, piece: str, last: bool = False) -> str:
        """Add `piece`, and return the text that can now be shown."""
        text = self._unread + piece
        position = 0
        shown = []
        while position < len(text):
            read = self._read_in_string if self._in_string else self._read_between_strings
            step = read(text, position, last)
            if step is None:
                break
            output, position = step
            shown.append(output)

        self._unread = text[position:]
        if last:
            shown.append(self._feed_string("", last=True))
        return "".join(shown)

    # Each reader returns its output and the position that it has reached, or `None` if it needs more text.

    def _read_between_strings(self, text: str, position: int, last: bool) -> tuple[str, int] | None:
        quote = text.find('"', position)
        if quote >= 0:
            self._in_string = True
            return self._scrub_literals(text[position:quote]) + '"', quote + 1
        if last or _COMPLETE_LITERALS.fullmatch(text, position):
            return self._scrub_literals(text[position:]), len(text)
        return None

    def _read_in_string(self, text: str, position: int, last: bool) -> tuple[str, int] | None:
        if not last and _UNFINISHED_ESCAPE.match(text, position):
            return None
        match = _STRING_TOKEN.match(text, position)
        assert match is not None, "every character starts a token"
        token = match[0]

        if token == '"':
            self._in_string = False
            return self._feed_string("", last=True) + '"', match.end()

        is_escape = token.startswith("\\") and len(token) > 1
        if is_escape:
            token = json.loads(f'"{token}"')
        return self._feed_string(token), match.end()

    def _feed_string(self, decoded: str, last: bool = False) -> str:
        """Add to the open string, and return what can be shown of it, escaped again."""
        shown = self._string.feed(decoded, last)
        escaped = json.dumps(shown, ensure_ascii=False)[1:-1]
        # Half of a surrogate pair cannot be encoded, so it stays an escape.
        return escaped.encode(errors="backslashreplace").decode()

    def _scrub_literals(self, text: str) -> str:
        if not self._scrubber.find(text):
            return text
        is_json = _COMPLETE_LITERALS.fullmatch(text + ",")
        if is_json:
            text = _NUMBER.sub(self._scrub_number, text)
        return self._scrubber.scrub(text)

    def _scrub_number(self, match: re.Match[str]) -> str:
        """Return a number, or its replacement as a string, which keeps the JSON valid."""
        number = match[0]
        scrubbed = self._scrubber.scrub(number)
        if scrubbed == number:
            return number
        return json.dumps(scrubbed, ensure_ascii=False)


class ReplyStream:
    """Scrubs the chunks of one reply: its reasoning, its text, and the arguments of each call."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._reasoning = TextStream(scrubber)
        self._text = TextStream(scrubber)
        self._arguments: dict[int | None, JsonStream] = {}

        # A structured answer may come as text. The first characters that are not white space tell.
        self._start_of_text = ""
        self._json_text: JsonStream | None = None

    def feed(self, chunk: AIMessageChunk) -> list[AIMessageChunk]:
        """Return the chunks to send in place of `chunk`."""
        last = chunk.chunk_position == "last"
        reasoning = chunk.reasoning
        text = chunk.text
        call_chunks = chunk.tool_call_chunks

        # Reasoning is over when the text starts, and text when the calls do, so each keeps its place in the stream.
        reasoning_is_over = last or (not reasoning and bool(text or call_chunks))
        text_is_over = last or (not text and bool(call_chunks))

        shown_reasoning = self._reasoning.feed(reasoning, reasoning_is_over)
        shown_text = self._text.feed(self._scrub_if_json(text, last), text_is_over)
        calls = [self._feed_call(call_chunk) for call_chunk in call_chunks]
        if last:
            calls += self._finish_calls()
        shown_calls = [call for call in calls if call["args"] or call.get("id") or call.get("name")]

        if not (shown_text or shown_reasoning or shown_calls):
            return []
        return [AIMessageChunk(shown_text, reasoning=shown_reasoning, tool_call_chunks=shown_calls)]

    def _scrub_if_json(self, text: str, last: bool) -> str:
        if len(self._start_of_text) < len(_START_OF_JSON_OBJECT):
            self._start_of_text += "".join(text.split())
            if self._start_of_text.startswith(_START_OF_JSON_OBJECT):
                self._json_text = JsonStream(self._scrubber)

        if self._json_text is None:
            return text
        return self._json_text.feed(text, last)

    def _feed_call(self, call_chunk: Mapping[str, Any]) -> Mapping[str, Any]:
        index = call_chunk["index"]
        if index not in self._arguments:
            self._arguments[index] = JsonStream(self._scrubber)
        shown = self._arguments[index].feed(call_chunk["args"])
        return {**call_chunk, "args": shown}

    def _finish_calls(self) -> list[Mapping[str, Any]]:
        return [{"index": index, "args": stream.feed("", last=True)} for index, stream in self._arguments.items()]
