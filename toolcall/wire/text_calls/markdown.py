"""Follows Markdown's code spans and fences, in which markup is only being shown."""

import re

from .cursor import Cursor, Stops, Write, discard

# The characters at which code may start or end.
CHARACTERS = ("`", "~", "\\", "\n")

_RUNS = {"`": re.compile("`*"), "~": re.compile("~*")}
_BLANKS = re.compile(r"[ \t\r]*")
_INDENT = re.compile(r"[ \t>]*")
_REST_OF_LINE = re.compile(r"[^\n]*")
_BACKTICK_OR_BREAK = Stops(["`", "\n"])
# What may stand before a fence on its line: indentation, and the marks of a quotation or a list.
_CONTAINER_MARKS = " \t>-*+.)0123456789"
_LONGEST_CONTAINER = 40
_SHORTEST_FENCE = 3
# Finding that a span never closes takes a pass over its paragraph. After this many, an open span counts as code.
_MOST_STRAY_SPANS = 16


class CodeTracker:
    """Passes on the characters that matter to Markdown, and the whole of any fenced block."""

    def __init__(self, cursor: Cursor, write: Write) -> None:
        self._cursor = cursor
        self._write = write
        # The lengths of this paragraph's runs of backticks that have not been matched, in order.
        self._open_spans: dict[int, None] = {}
        self._stray_count = 0

    async def read(self, character: str) -> None:
        """Read one of `CHARACTERS`, which is next, and what it starts."""
        cursor = self._cursor
        if character == "\n":
            if await self._ends_paragraph(self._write):
                self._open_spans.clear()
        elif character == "\\":
            self._write(await cursor.take())
            if self._open_spans:
                return
            if await cursor.peek() in ("`", "\\"):
                self._write(await cursor.take())
        else:
            await self._read_run(character)

    async def read_if_in_span(self) -> bool:
        """If the cursor is in a code span, pass on the rest of it. Return whether it was."""
        if not self._open_spans:
            return False
        cursor = self._cursor
        start = cursor.position
        is_surely_code = cursor.behind(1) == "`" or self._stray_count >= _MOST_STRAY_SPANS
        is_closed = await self._find_end_of_span()
        may_have_closed_later = not is_closed and not await cursor.peek() and cursor.was_cut
        if not is_closed:
            self._open_spans.clear()
        if is_closed or is_surely_code or may_have_closed_later:
            self._write(cursor.since(start))
            return True
        self._stray_count += 1
        cursor.rewind(start)
        return False

    async def _find_end_of_span(self) -> bool:
        while stop := await self._cursor.copy_until(_BACKTICK_OR_BREAK, discard):
            if stop == "`":
                if self._close_span(await self._copy_run("`", discard)):
                    return True
            elif await self._ends_paragraph(discard):
                break
        return False

    async def _ends_paragraph(self, write: Write) -> bool:
        """Read a line break, and return whether a blank line follows."""
        write(await self._cursor.take())
        await self._cursor.copy(_BLANKS, write)
        return await self._cursor.sees("\n")

    def _close_span(self, length: int) -> bool:
        if length not in self._open_spans:
            return False
        while length in self._open_spans:
            self._open_spans.popitem()
        return True

    async def _copy_run(self, character: str, write: Write) -> int:
        start = self._cursor.position
        await self._cursor.copy(_RUNS[character], write)
        return self._cursor.position - start

    async def _read_run(self, character: str) -> None:
        line = self._cursor.behind(_LONGEST_CONTAINER).rpartition("\n")[2]
        length = await self._copy_run(character, self._write)
        is_backtick = character == "`"
        starts_line = not line.strip(_CONTAINER_MARKS)
        is_long = length >= _SHORTEST_FENCE
        if is_backtick and not (is_long and starts_line) and self._close_span(length):
            return

        # Models also open a fence at the end of a sentence.
        follows_words = is_backtick and await self._cursor.peek() not in (" ", ".", ",", ")")
        if is_long and (starts_line or follows_words):
            self._open_spans.clear()
            await self._read_fence(character, length, indent=len(line.expandtabs(4)))
        elif is_backtick:
            self._open_spans[length] = None

    async def _read_fence(self, character: str, length: int, indent: int) -> None:
        cursor = self._cursor
        # If the backticks come again on their own line, they were a span.
        while character == "`" and await cursor.copy_until(_BACKTICK_OR_BREAK, self._write) == "`":
            if await self._copy_run("`", self._write) == length:
                return

        while True:
            await cursor.copy(_REST_OF_LINE, self._write)
            if not await cursor.skip("\n"):
                return
            self._write("\n")
            line_start = cursor.position
            await cursor.copy(_INDENT, self._write)
            is_content = len(cursor.since(line_start).expandtabs(4)) > indent + 3
            if await self._copy_run(character, self._write) >= length and not is_content:
                await cursor.copy(_BLANKS, self._write)
                names_a_language = (await cursor.peek()).isalnum()
                if not names_a_language:
                    return
