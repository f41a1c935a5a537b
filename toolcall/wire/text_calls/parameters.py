"""Turns arguments that are written as tags, each around a bare value, into JSON."""

from ..._internal.json import MAX_DEPTH
from .cursor import Cursor, Stops, Unreadable, Write
from .format import ParameterSyntax
from .literals import escaped
from .shapes import Shape
from .template import Fields, Template

_ITEM_KEY = "item"


class ParameterReader:
    """Reads the parameters of one call. `closing` is the markup that follows the last."""

    def __init__(
        self, cursor: Cursor, write: Write, syntax: ParameterSyntax, closing: Template, string_type: str
    ) -> None:
        self._cursor = cursor
        self._write = write
        self._syntax = syntax
        self._closing = closing
        self._string_type = string_type

    async def members(self, shape: Shape, depth: int = 1) -> None:
        """Read any number of parameters as an object."""
        self._write("{")
        comma = ""
        while (fields := await self._next_opening()) is not None:
            self._write(f'{comma}"{escaped(fields["key"])}":')
            await self._value(fields, shape.member(fields["key"]), depth)
            comma = ","
        self._write("}")

    async def _items(self, shape: Shape, depth: int) -> None:
        self._write("[")
        position = 0
        while (fields := await self._next_opening()) is not None:
            if fields["key"] != _ITEM_KEY:
                raise Unreadable(f"a list holds {fields['key']!r} in place of {_ITEM_KEY!r}")
            if position:
                self._write(",")
            await self._value(fields, shape.item(position), depth)
            position += 1
        self._write("]")

    async def _next_opening(self) -> Fields | None:
        await self._cursor.skip_space()
        return await self._syntax.opening.match(self._cursor)

    async def _value(self, fields: Fields, shape: Shape, depth: int) -> None:
        end_tag = self._syntax.end_tag(fields["key"])
        if self._syntax.nests and await self._nested_value(shape, end_tag, depth + 1):
            await self._cursor.expect(end_tag)
            return

        stated_type = fields.get("type")
        is_string = shape.types == {"string"} if stated_type is None else stated_type == self._string_type
        if is_string:
            # A long value is nearly always a string, so only these are passed on as they arrive.
            self._write('"')
            await self._copy_text(end_tag, lambda text: self._write(escaped(text)))
            self._write('"')
        else:
            pieces: list[str] = []
            await self._copy_text(end_tag, pieces.append)
            self._write(shape.as_json("".join(pieces), is_said_to_be_json=stated_type is not None))

    async def _nested_value(self, shape: Shape, end_tag: str, depth: int) -> bool:
        """Read a list or an object if one is next, and return whether one was."""
        cursor = self._cursor
        start = cursor.position
        first = await self._next_opening()
        is_empty = first is None and await cursor.sees(end_tag)
        cursor.rewind(start)

        containers = shape.types & {"array", "object"}
        if first is None and not (is_empty and containers and "string" not in shape.types):
            return False
        if depth > MAX_DEPTH:
            raise Unreadable(f"it is nested more than {MAX_DEPTH} levels deep")
        if len(containers) == 1:
            is_list = "array" in containers
        else:
            is_list = first is None or first["key"] == _ITEM_KEY
        if is_list:
            await self._items(shape, depth)
        else:
            await self.members(shape, depth)
        return True

    async def _copy_text(self, end_tag: str, write: Write) -> None:
        """Pass on a value, and read its end tag.

        Nothing in a value is escaped, so it may hold these very tags. Those that come in pairs are part of it, and so
        is an end tag that nothing of the call follows. If the model forgot an end tag, the value therefore never ends,
        where otherwise it would swallow the next argument and run.
        """
        cursor = self._cursor
        opening = self._syntax.opening
        padding = self._syntax.padding
        if padding and await cursor.sees("\r\n"):
            padding = "\r\n"
        stops = Stops([padding + end_tag, end_tag, opening.marker])
        open_count = 0
        await cursor.skip(padding)
        while await cursor.copy_until(stops, write):
            start = cursor.position
            if await cursor.skip(padding + end_tag) or await cursor.skip(end_tag):
                if not open_count and await self._call_goes_on():
                    return
                open_count = max(open_count - 1, 0)
            elif await opening.match(cursor) is not None:
                open_count += 1
            else:
                await cursor.take()
            write(cursor.since(start))
        raise Unreadable(f"{end_tag} is missing")

    async def _call_goes_on(self) -> bool:
        if self._syntax.nests:
            return True  # The end tag has the key in it, so it cannot be another's.
        return await self._syntax.opening.is_next(self._cursor) or await self._closing.is_next(self._cursor)
