"""Reads the calls in one piece of markup, whichever body its format has."""

import re

from ...tools.execution import schema_of
from ..toolset import Toolset
from .cursor import Cursor, Unreadable, discard
from .findings import Findings, Passage
from .format import Syntax
from .json_values import copy_json, read_json_string
from .literals import LiteralReader
from .parameters import ParameterReader
from .shapes import Shape
from .template import Fields, read_name

_ARGUMENT_KEYS = ("arguments", "parameters")
_IGNORED_KEYS = ("id", "type", "index")
_SEPARATORS = re.compile(r"[\s,;]*")
# After a body that no markup closes, these show that a bracket closed it too soon.
_STRAY_ENDINGS = (",", "}", "]", ")")


class CallReader:
    """Reads one match of a format's `call`. The calls stay refused: it is for the caller to accept them.

    Attributes:
        calls: The calls that it has begun. A list holds several.
    """

    def __init__(self, cursor: Cursor, syntax: Syntax, toolset: Toolset, findings: Findings) -> None:
        self.calls: list[Passage] = []
        self._cursor = cursor
        self._syntax = syntax
        self._toolset = toolset
        self._findings = findings
        self._fields: Fields = {}
        self._is_unmarked = not syntax.opening.marker

    async def begin(self) -> bool:
        """Read the opening markup, if it is next and the right kind of body follows. Return whether it was."""
        cursor = self._cursor
        start = cursor.position
        fields = await self._syntax.opening.match(cursor)
        if fields is None:
            return False
        self._fields = fields
        body_start = cursor.position
        has_body = await self._body_begins()
        cursor.rewind(body_start if has_body else start)
        return has_body

    async def finish(self) -> None:
        """Read the body and the closing markup. Raises `Unreadable`."""
        await self._cursor.skip_space()
        match self._syntax.body:
            case "json_calls":
                await self._json_calls()
            case "python_calls":
                await self._python_calls()
            case _:
                await self._arguments()
        await self._close()

    async def _body_begins(self) -> bool:
        cursor = self._cursor
        syntax = self._syntax
        await cursor.skip_space()
        if syntax.parameter:
            return await syntax.parameter.opening.is_next(cursor) or await syntax.closing.is_next(cursor)
        if syntax.body not in ("json_calls", "python_calls"):
            return await cursor.sees("{")

        is_list = await cursor.skip("[")
        await cursor.skip_space()
        if is_list and await cursor.sees("]"):
            return not self._is_unmarked
        if syntax.body == "json_calls":
            return await cursor.sees("{")
        if self._is_unmarked and not is_list:
            return False  # A sentence may start with `name(`.
        return await read_name(cursor) is not None and await cursor.sees("(")

    async def _close(self) -> None:
        cursor = self._cursor
        closing = self._syntax.closing
        if closing.literals:
            if await closing.match(cursor) is None:
                raise Unreadable(f"{''.join(closing.literals)} is missing")
            return
        end = cursor.position
        await cursor.skip_space()
        if await cursor.peek() in _STRAY_ENDINGS:
            raise Unreadable("its brackets do not match")
        cursor.rewind(end)

    # A name in the markup, and then the arguments.

    async def _arguments(self) -> None:
        syntax = self._syntax
        text_format = syntax.format
        call = self._add_call()
        call.name = self._fields["name"]
        call.id = (text_format.call_id or "").format(**self._fields)
        write = call.pieces.append
        if syntax.parameter:
            reader = ParameterReader(self._cursor, write, syntax.parameter, syntax.closing, text_format.string_type)
            await reader.members(self._shape_of(call.name))
        elif syntax.body == "literal_arguments":
            await LiteralReader(self._cursor, write, text_format.quote).value()
        else:
            await copy_json(self._cursor, write)

    def _shape_of(self, name: str) -> Shape:
        name = self._toolset.own_names.get(name, name)
        if name not in self._toolset.tools:
            return Shape([], {})
        schema = schema_of(self._toolset.tools[name]).json
        aliases = self._toolset.parameter_aliases.get(name, {})
        return Shape([schema], schema, own_keys={alias: key for key, alias in aliases.items()})

    # Whole calls in JSON.

    async def _json_calls(self) -> None:
        cursor = self._cursor
        is_list = await cursor.skip("[")
        end = cursor.position
        await cursor.skip_space()
        while await cursor.skip("{"):
            await self._json_call()
            end = cursor.position
            await cursor.read(_SEPARATORS)
        if is_list:
            await cursor.expect("]")
        else:
            cursor.rewind(end)

    async def _json_call(self) -> None:
        cursor = self._cursor
        call = self._add_call()
        while True:
            await self._json_member(call)
            await cursor.skip_space()
            if not await cursor.skip(","):
                break
        if self._is_unmarked and not (call.name and call.pieces):
            raise Unreadable("it lacks a name or arguments")
        await cursor.expect("}")
        if not call.pieces:
            call.pieces.append("{}")

    async def _json_member(self, call: Passage) -> None:
        cursor = self._cursor
        await cursor.skip_space()
        key = await read_json_string(cursor)
        await cursor.skip_space()
        await cursor.expect(":")
        await cursor.skip_space()
        if key == "name" and not call.name:
            self._name(call, await read_json_string(cursor))
        elif key in _ARGUMENT_KEYS and not call.pieces:
            await copy_json(cursor, call.pieces.append)
        elif key in _IGNORED_KEYS:
            await copy_json(cursor, discard)
        else:
            # It may be an argument in the wrong place, and the call must not run without it.
            raise Unreadable(f'it has {key!r:.80} beside one "name" and one "arguments"')

    # Whole calls in Python.

    async def _python_calls(self) -> None:
        cursor = self._cursor
        if not await cursor.skip("["):
            await self._python_call()
            return
        await cursor.skip_space()
        while not await cursor.skip("]"):
            await self._python_call()
            await cursor.read(_SEPARATORS)

    async def _python_call(self) -> None:
        name = await read_name(self._cursor)
        if name is None:
            raise Unreadable("its list is not closed")
        call = self._add_call()
        if not self._is_bound(name):
            name = name.removesuffix(".call")  # As Llama writes its built-in tools.
        self._name(call, name)
        await LiteralReader(self._cursor, call.pieces.append).keyword_arguments()

    # Both.

    def _add_call(self) -> Passage:
        call = self._findings.add_call()
        self.calls.append(call)
        return call

    def _name(self, call: Passage, name: str) -> None:
        if self._is_unmarked and call is self.calls[0] and not self._is_bound(name):
            raise Unreadable("only a bound tool's name shows that it is a call")
        call.name = name

    def _is_bound(self, name: str) -> bool:
        return name in self._toolset.tools or name in self._toolset.own_names
