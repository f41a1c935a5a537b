"""Turns Python's literals, and the like, into JSON. Nothing is evaluated."""

import codecs
import json
import re

from ..._internal.json import MAX_DEPTH
from .cursor import Cursor, Stops, Unreadable, Write

_WORD = re.compile(r"[\w.+-]*")
_BARE_KEY = re.compile(r"""[^=:,(){}\[\]<"'\n]*""")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_CONSTANTS = {"True": "true", "False": "false", "None": "null", "true": "true", "false": "false", "null": "null"}

# Each kind of quote, longest first, with what interrupts a string that is in it.
_QUOTES = {quote: Stops([quote, "\\"]) for quote in ('"""', "'''", '"', "'")}
_ESCAPES = {"\n": "", "\\": "\\", "'": "'", '"': '"', "a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_HEX_DIGIT_COUNTS = {"x": 2, "u": 4, "U": 8}
_OCTAL_DIGITS = tuple("01234567")


def escaped(text: str) -> str:
    """Return `text` as it stands inside a JSON string."""
    return json.dumps(text, ensure_ascii=False)[1:-1]


def literal_as_json(text: str) -> str | None:
    """Return the JSON for `text`, or `None` unless it is exactly one literal."""
    cursor = Cursor()
    pieces: list[str] = []
    cursor.feed(text)
    cursor.end()
    try:
        cursor.start(LiteralReader(cursor, pieces.append).value())
    except Unreadable:
        return None
    return "".join(pieces) if cursor.position == len(text) else None


class LiteralReader:
    """Reads literals and writes them as JSON. `raw_quote` is a further kind of quote, in which nothing is escaped."""

    def __init__(self, cursor: Cursor, write: Write, raw_quote: str | None = None) -> None:
        self._cursor = cursor
        self._write = write
        self._raw_quote = raw_quote
        self._depth = 0

    async def value(self) -> None:
        """Read any literal."""
        first = await self._cursor.peek()
        if first == "{":
            await self._container("{}", "{}", key_separator=":")
        elif first == "[":
            await self._container("[]", "[]")
        elif not await self._string():
            await self._word()

    async def keyword_arguments(self) -> None:
        """Read `(key=value, ...)` as an object."""
        await self._container("()", "{}", key_separator="=")

    async def _container(self, brackets: str, json_brackets: str, key_separator: str | None = None) -> None:
        cursor = self._cursor
        opening, closing = brackets[0], brackets[1]
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Unreadable(f"it is nested more than {MAX_DEPTH} levels deep")
        await cursor.expect(opening)
        self._write(json_brackets[0])

        comma = ""
        await cursor.skip_space()
        while not await cursor.sees(closing):
            self._write(comma)
            if key_separator:
                await self._key(key_separator)
            await self.value()
            await cursor.skip_space()
            if not await cursor.skip(","):
                break
            comma = ","
            await cursor.skip_space()

        await cursor.expect(closing)
        self._write(json_brackets[1])
        self._depth -= 1

    async def _key(self, separator: str) -> None:
        if not await self._string():
            key = (await self._cursor.read(_BARE_KEY)).strip()
            if not key:
                raise Unreadable("a value has no name")
            self._write(f'"{escaped(key)}"')
        await self._cursor.skip_space()
        if not await self._cursor.skip(separator):
            raise Unreadable(f"each value needs a name and {separator} before it")
        await self._cursor.skip_space()
        self._write(":")

    async def _word(self) -> None:
        word = await self._cursor.read(_WORD)
        if word not in _CONSTANTS and not _NUMBER.fullmatch(word):
            raise Unreadable("a value is not a plain literal")
        self._write(_CONSTANTS.get(word, word))

    async def _string(self) -> bool:
        """Read a string if one is next, and return whether one was."""
        if self._raw_quote and await self._cursor.skip(self._raw_quote):
            await self._rest_of_string(self._raw_quote, Stops([self._raw_quote]))
            return True
        for quote, stops in _QUOTES.items():
            if await self._cursor.skip(quote):
                await self._rest_of_string(quote, stops)
                return True
        return False

    async def _rest_of_string(self, quote: str, stops: Stops) -> None:
        self._write('"')
        while stop := await self._cursor.copy_until(stops, self._write_text):
            await self._cursor.skip(stop)
            if stop == quote:
                self._write('"')
                return
            # In ASCII, so that the strict parse joins the halves of a surrogate pair.
            self._write(json.dumps(await self._escape())[1:-1])
        raise Unreadable("a string is not closed")

    async def _escape(self) -> str:
        """Read what follows a backslash, and return what Python means by it."""
        cursor = self._cursor
        start = cursor.position
        letter = await cursor.take()
        if letter in _ESCAPES:
            return _ESCAPES[letter]
        if letter in _HEX_DIGIT_COUNTS:
            await cursor.take(_HEX_DIGIT_COUNTS[letter])
        elif letter in _OCTAL_DIGITS:
            while cursor.position - start < 3 and await cursor.peek() in _OCTAL_DIGITS:
                await cursor.take()
            return chr(int(cursor.since(start), 8))
        elif letter not in ("v", "N"):
            return "\\" + letter
        try:
            return codecs.decode(("\\" + cursor.since(start)).encode("ascii"), "unicode_escape")
        except ValueError:
            raise Unreadable(f"the escape \\{letter} in a string cannot be read") from None

    def _write_text(self, text: str) -> None:
        self._write(escaped(text))
