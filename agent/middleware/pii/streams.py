"""Takes values out of text and JSON that arrive in pieces."""

import json
import re
from typing import Any

from toolcall import AIMessageChunk

from .escapes import UNICODE_ESCAPE, open_quotes
from .text import Scrubber

_STEP = 16
_ESCAPE_BACKWARDS = r"[0-9a-fA-F]{0,4}[bfnrtux]\\"
_IN_STRING = re.compile(r'[^"\\]+|"|' + UNICODE_ESCAPE + r'|\\["\\/bfnrt]|\\')
_UNFINISHED_ESCAPE = re.compile(r"(?:\\u[dD][89abAB][0-9a-fA-F]{2})?(?:\\(?:u[0-9a-fA-F]{0,3})?)?\Z")
_WHOLE_LITERALS = re.compile(r"(?:[\s\d.eE+:,{}\[\]-]|true|false|null)*+(?<=[,{}\]])")


class TextStream:
    """Holds back the end of a text for as long as it could be part of a value."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber, self._reach = scrubber, scrubber.detector.reach
        if self._reach is None and not scrubber.detects:
            self._reach = scrubber.vault.longest + 1
        self._open_end = re.compile(rf"(?:{_ESCAPE_BACKWARDS}|[{scrubber.detector.alphabet}\\])*+")
        self._context = ""  # Already passed on, and kept for a detector that looks behind, and to know escapes.
        self._held: list[str] = []
        self._size = self._wait_for = 0

    def feed(self, piece: str, last: bool = False) -> str:
        """What can be shown now that `piece` has come."""
        if not piece and not (last and (self._size or self._context)):
            return ""
        before = "".join(self._held[-5:])[-5:]  # An escape may have begun there.
        self._held.append(piece)
        self._size += len(piece)
        backwards = (before + piece)[::-1]
        undecided = 0 if last else self._open_end.match(backwards).end()  # type: ignore[union-attr]
        is_parted = last or undecided < len(piece)
        if not is_parted and (self._reach is None or self._size < max(self._wait_for, self._reach + _STEP)):
            return ""
        text, start = self._context + "".join(self._held), len(self._context)
        cut = len(text) - (undecided if is_parted else self._reach or 0)
        spans = self._scrubber.find(text[:cut] if is_parted else text)
        marks = [] if is_parted else [mark.span() for mark in self._scrubber.marks.finditer(text)]
        cut = max(min([cut, *(first for first, end in (*spans, *marks) if first < cut < end)]), start)
        due = [(max(first, start), end) for first, end in spans if start < end <= cut]
        kept = cut if is_parted else max(cut - (self._reach or 0), 0)
        self._context = "" if last else open_quotes(text[:kept]) + text[kept:cut]
        self._held, self._size = [text[cut:]], len(text) - cut
        self._wait_for = self._size + self._size // 8  # So that one very long value is not searched at every piece.
        return self._scrubber.replace(text, due, start, cut)


class JsonStream:
    """The same for JSON, whose strings are searched with their escapes read. It need not be valid or whole."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber, self._string = scrubber, TextStream(scrubber)
        self._in_string, self._rest = False, ""

    def feed(self, piece: str, last: bool = False) -> str:
        """What can be shown now that `piece` has come."""
        text, at, shown = self._rest + piece, 0, []
        while at < len(text):
            if not self._in_string:
                quote = text.find('"', at)
                if quote < 0 and not (last or _WHOLE_LITERALS.fullmatch(text, at)):
                    break
                self._in_string, end = quote >= 0, quote if quote >= 0 else len(text)
                shown += [self._literals(text[at:end]), text[end : end + 1]]
                at = end + 1
            elif not last and _UNFINISHED_ESCAPE.match(text, at):
                break
            else:
                token = _IN_STRING.match(text, at)[0]  # type: ignore[index]
                at, self._in_string = at + len(token), token != '"'
                read = json.loads(f'"{token}"') if token[0] == "\\" and len(token) > 1 else token
                shown.append(self._in_quotes(read) if self._in_string else self._in_quotes("", True) + '"')
        self._rest = text[at:]
        return "".join(shown) + (self._in_quotes("", True) if last else "")

    def _in_quotes(self, piece: str, last: bool = False) -> str:
        shown = json.dumps(self._string.feed(piece, last), ensure_ascii=False)[1:-1]
        return shown.encode(errors="backslashreplace").decode()

    def _literals(self, text: str) -> str:
        """A number that is replaced becomes a string."""
        if not self._scrubber.find(text):
            return text
        if not _WHOLE_LITERALS.fullmatch(text + ","):
            return self._scrubber.plain_text(text)

        def quoted(number: re.Match[str]) -> str:
            shown = self._scrubber.plain_text(number[0])
            return shown if shown == number[0] else json.dumps(shown, ensure_ascii=False)

        return self._scrubber.plain_text(re.sub(r"-?\d[\d.eE+-]*", quoted, text))


class ReplyScrubber:
    """Scrubs the chunks of one reply: its reasoning, its text, and each call's arguments."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._reasoning, self._text = TextStream(scrubber), TextStream(scrubber)
        self._json: JsonStream | None = None
        self._opening = ""
        self._calls: dict[Any, JsonStream] = {}

    def feed(self, chunk: AIMessageChunk) -> list[AIMessageChunk]:
        """The chunks to send in place of `chunk`."""
        last, text, pieces = bool(chunk.chunk_position), chunk.text, chunk.tool_call_chunks
        if len(self._opening) < 2:  # A structured answer may come as text.
            self._opening += "".join(text.split())
            self._json = JsonStream(self._scrubber) if self._opening.startswith('{"') else None
        # Reasoning is over when the text starts, and text when the calls do, so each keeps its place in the stream.
        reasoning = self._reasoning.feed(chunk.reasoning, last or (not chunk.reasoning and bool(text or pieces)))
        text_is_over = last or (not text and bool(pieces))
        text = self._text.feed(self._json.feed(text, last) if self._json else text, text_is_over)
        calls: list[Any] = []
        for piece in pieces:
            if piece["index"] not in self._calls:
                self._calls[piece["index"]] = JsonStream(self._scrubber)
            calls.append({**piece, "args": self._calls[piece["index"]].feed(piece["args"])})
        if last:
            calls += [{"index": index, "args": stream.feed("", True)} for index, stream in self._calls.items()]
        calls = [call for call in calls if call["args"] or call.get("id") or call.get("name")]
        return [AIMessageChunk(text, reasoning=reasoning, tool_call_chunks=calls)] if text or reasoning or calls else []
