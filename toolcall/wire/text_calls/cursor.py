"""A position in a text that is still arriving.

A reader is a coroutine that awaits the methods of a `Cursor`. They suspend it only when the text so far cannot decide
the answer, so a reader sees the same thing however the text was split. No event loop is involved.
"""

import re
import types
from collections.abc import Callable, Coroutine, Generator, Iterable
from contextlib import suppress
from typing import Any

Write = Callable[[str], object]

SPACE = re.compile(r"\s*")
_ANYTHING = re.compile(r"(?s).*")


class Unreadable(Exception):
    """The text at the cursor is not what the format has there."""


def discard(text: str) -> None:
    """Take text that is not needed."""


class Stops:
    """Strings to search for. Of two that start at the same place, the shorter is found."""

    def __init__(self, strings: Iterable[str]) -> None:
        self._strings = tuple(sorted(set(strings), key=len))
        first_characters = {re.escape(string[0]) for string in self._strings}
        self._candidates = re.compile("|".join(sorted(first_characters)) or "(?!)")

    def find(self, text: str, start: int, is_whole: bool) -> tuple[int, str | None]:
        """Return where the first stop is, and which. If there is none, return how much of `text` cannot be in one."""
        for candidate in self._candidates.finditer(text, start):
            position = candidate.start()
            if text.startswith(self._strings, position):
                return position, next(string for string in self._strings if text.startswith(string, position))
            if not is_whole and self._may_begin_at(text, position):
                return position, None
        return len(text), None

    def _may_begin_at(self, text: str, position: int) -> bool:
        if len(text) - position >= len(self._strings[-1]):
            return False
        tail = text[position:]
        return any(string.startswith(tail) for string in self._strings)


class Cursor:
    """Runs one reader over a text that comes in pieces.

    Attributes:
        was_cut: The text has ended because the model was stopped, not because it had finished.
    """

    def __init__(self) -> None:
        self.was_cut = False
        self._has_ended = False
        self._reader: Coroutine[Any, None, None] | None = None
        # Text that has been read moves from `_text` to `_passed`, so that adding a piece does not copy it.
        self._passed: list[str] = []
        self._passed_length = 0
        self._text = ""
        self._index = 0

    # For the owner.

    def start(self, reader: Coroutine[Any, None, None]) -> None:
        """Run `reader` until it needs text."""
        self._reader = reader
        self._resume()

    def feed(self, piece: str) -> None:
        """Add text, and let the reader go as far as it can."""
        if self._index:
            self._passed.append(self._text[: self._index])
            self._passed_length += self._index
        self._text = self._text[self._index :] + piece
        self._index = 0
        self._resume()

    def end(self, was_cut: bool = False) -> None:
        """Say that there is no more text, and let the reader finish."""
        self._has_ended = True
        self.was_cut = was_cut
        self._resume()

    def _resume(self) -> None:
        reader = self._reader
        self._reader = None
        if reader is not None:
            with suppress(StopIteration):
                reader.send(None)
                self._reader = reader

    # Looking back.

    @property
    def position(self) -> int:
        """How many characters have been read."""
        return self._passed_length + self._index

    def rewind(self, position: int) -> None:
        """Go back to an earlier position."""
        missing = self._passed_length - position
        if missing <= 0:
            self._index = -missing
            return
        pieces = [self._text]
        while missing > 0:
            piece = self._passed.pop()
            if len(piece) > missing:
                self._passed.append(piece[:-missing])
                piece = piece[-missing:]
            pieces.append(piece)
            missing -= len(piece)
        self._text = "".join(reversed(pieces))
        self._passed_length = position
        self._index = 0

    def since(self, position: int) -> str:
        """Return what has been read since `position`."""
        length = self.position - position
        self.rewind(position)
        return self._advance(length)

    def behind(self, length: int) -> str:
        """Return the last `length` characters that were read, or as many as there are."""
        return self.since(max(self.position - length, 0))

    # Reading.

    async def peek(self, length: int = 1) -> str:
        """Return the next characters without reading them. Only the end of the text makes them fewer."""
        while len(self._text) - self._index < length and not self._has_ended:
            await _more_text()
        return self._text[self._index : self._index + length]

    async def take(self, length: int = 1) -> str:
        """Read the next characters."""
        return self._advance(len(await self.peek(length)))

    async def sees(self, string: str) -> bool:
        """Return whether `string` is next."""
        while not self._text.startswith(string, self._index):
            available = self._text[self._index : self._index + len(string)]
            if self._has_ended or not string.startswith(available):
                return False
            await _more_text()
        return True

    async def skip(self, string: str) -> bool:
        """Read `string` if it is next, and return whether it was."""
        is_next = await self.sees(string)
        if is_next:
            self._index += len(string)
        return is_next

    async def expect(self, string: str) -> None:
        """Read `string`, or raise `Unreadable`."""
        if not await self.skip(string):
            raise Unreadable(f"{string} is missing")

    async def copy(self, run: re.Pattern[str], write: Write) -> None:
        """Pass on a run of characters as it arrives. `run` is a class of characters with `*` after it."""
        while True:
            match = run.match(self._text, self._index)
            if match and match.end() > self._index:
                write(self._advance(match.end() - self._index))
            if self._index < len(self._text) or self._has_ended:
                return
            await _more_text()

    async def copy_rest(self, write: Write) -> None:
        """Pass on everything that is left."""
        await self.copy(_ANYTHING, write)

    async def read(self, run: re.Pattern[str]) -> str:
        """Read a run of characters, as `copy` does, and return it."""
        pieces: list[str] = []
        await self.copy(run, pieces.append)
        return "".join(pieces)

    async def skip_space(self) -> None:
        """Read any white space."""
        await self.copy(SPACE, discard)

    async def copy_until(self, stops: Stops, write: Write) -> str | None:
        """Pass on the text before the first of `stops`, and return that one unread, or `None` at the end."""
        while True:
            position, stop = stops.find(self._text, self._index, self._has_ended)
            if position > self._index:
                write(self._advance(position - self._index))
            if stop is not None or self._has_ended:
                return stop
            await _more_text()

    def _advance(self, length: int) -> str:
        start = self._index
        self._index += length
        return self._text[start : self._index]


@types.coroutine
def _more_text() -> Generator[None, None, None]:
    yield
