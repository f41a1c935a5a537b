"""A stretch of markup with fields in it, such as `<function={name}>`."""

import re
import string
from typing import NamedTuple

from .cursor import Cursor

# What a tool's name may hold. A name with anything else is sent to the model under an alias.
NAME = re.compile(r"[\w.-]*")
_NAME_START = re.compile(r"\w")
_LONGEST_FIELD = 256

Fields = dict[str, str]


class Field(NamedTuple):
    """A placeholder in a template."""

    name: str


# A field, literal text, or `SPACE` for any amount of white space.
Step = Field | str
SPACE = " "


class Template:
    """Markup to match. In its text, `{field}` is a placeholder and a space stands for any white space, or none."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self.literals = [step for step in steps if isinstance(step, str) and step != SPACE]
        self.fields = [step.name for step in steps if isinstance(step, Field)]

    @classmethod
    def parse(cls, text: str) -> "Template":
        """Return the template that `text` spells."""
        steps: list[Step] = []
        literal = ""
        for piece, field, _, _ in string.Formatter().parse(text):
            literal += piece
            if field is not None:
                steps += [*_literal_steps(literal), Field(field)]
                literal = ""
        return cls(steps + _literal_steps(literal))

    @property
    def marker(self) -> str:
        """The literal text that it starts with, if any."""
        if self.literals and self.steps[0] == self.literals[0]:
            return self.literals[0]
        return ""

    def around(self, field: str) -> tuple["Template", "Template"]:
        """Return the parts before and after a field."""
        position = self.steps.index(Field(field))
        return Template(self.steps[:position]), Template(self.steps[position + 1 :])

    async def match(self, cursor: Cursor) -> Fields | None:
        """Read this markup and return its fields. If it is not next, read nothing and return `None`."""
        start = cursor.position
        fields: Fields = {}
        for number, step in enumerate(self.steps):
            if isinstance(step, Field):
                value = await self._read_field(cursor, step.name, number)
                fields[step.name] = value or ""
                is_there = value is not None
            elif step == SPACE:
                await cursor.skip_space()
                is_there = True
            else:
                is_there = await cursor.skip(step)
            if not is_there:
                cursor.rewind(start)
                return None
        return fields

    async def is_next(self, cursor: Cursor) -> bool:
        """Return whether this markup is next, after any white space. Nothing is read."""
        start = cursor.position
        await cursor.skip_space()
        fields = await self.match(cursor)
        cursor.rewind(start)
        return fields is not None

    async def _read_field(self, cursor: Cursor, name: str, number: int) -> str | None:
        if name == "name":
            return await read_name(cursor)
        ending = Template(self.steps[number:]).literals[0]
        start = cursor.position
        while not await cursor.sees(ending):
            character = await cursor.take()
            is_new_markup = character == "<" and name != "ignored"
            if character in ("", "\n") or is_new_markup or cursor.position - start > _LONGEST_FIELD:
                return None
        value = cursor.since(start).strip()
        # A key that starts with a slash would be the end tag of an element.
        if name != "ignored" and value[:1] in ("", "/"):
            return None
        return value


async def read_name(cursor: Cursor) -> str | None:
    """Read a tool's name, if one is next."""
    if not _NAME_START.match(await cursor.peek()):
        return None
    return await cursor.read(NAME)


def _literal_steps(text: str) -> list[Step]:
    return [step for step in re.split(f"({SPACE})", text) if step]
