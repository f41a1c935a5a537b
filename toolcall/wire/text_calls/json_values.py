"""Finds the end of a JSON value. Whether it is well formed is for the strict parse to say."""

import re

from ...messages.arguments import parse_value
from .cursor import Cursor, Unreadable, Write

# Outside a string, `<` and a backtick can only be the start of the markup that follows.
_BETWEEN_STRINGS = re.compile(r'[^"{}\[\]<`]*')
_IN_STRING = re.compile(r'[^"\\]*')
_SCALAR = re.compile(r"[\w.+-]*")
_DEPTH_CHANGES = {"{": 1, "[": 1, "}": -1, "]": -1}


async def copy_json(cursor: Cursor, write: Write) -> None:
    """Pass on one value."""
    first = await cursor.peek()
    if first == '"':
        await _copy_string(cursor, write)
    elif first in ("{", "["):
        await _copy_container(cursor, write)
    elif scalar := await cursor.read(_SCALAR):
        write(scalar)
    else:
        raise Unreadable("a value is missing")


async def read_json_string(cursor: Cursor) -> str:
    """Read a string, and return its value."""
    if not await cursor.sees('"'):
        raise Unreadable("a string in double quotes is missing")
    pieces: list[str] = []
    await _copy_string(cursor, pieces.append)
    try:
        return str(parse_value("".join(pieces)))
    except ValueError:
        raise Unreadable("a string is not valid JSON") from None


async def _copy_container(cursor: Cursor, write: Write) -> None:
    write(await cursor.take())
    depth = 1
    while depth:
        await cursor.copy(_BETWEEN_STRINGS, write)
        character = await cursor.peek()
        if character == '"':
            await _copy_string(cursor, write)
        elif character in _DEPTH_CHANGES:
            depth += _DEPTH_CHANGES[character]
            write(await cursor.take())
        else:
            raise Unreadable("a bracket is not closed")


async def _copy_string(cursor: Cursor, write: Write) -> None:
    write(await cursor.take())
    while True:
        await cursor.copy(_IN_STRING, write)
        character = await cursor.take()
        if not character:
            raise Unreadable("a string is not closed")
        write(character)
        if character == '"':
            return
        write(await cursor.take())
