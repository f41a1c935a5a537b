"""Sample tools and types, and shorthands for calling and binding them."""

import enum
from dataclasses import dataclass, field
from datetime import date

from pydantic import BaseModel

from toolcall import AIMessage, BaseTool, get_adapter, tool
from toolcall.testing import ScriptedModel


class Unit(enum.Enum):
    C = "celsius"
    F = "fahrenheit"


class Address(BaseModel):
    title: str
    since: date | None = None


@dataclass
class Point:
    x: int
    tags: list[str] = field(default_factory=list)


def call(name, args, **fields):
    return {"name": name, "args": args, "id": "call00001", "type": "tool_call", **fields}


def shown(form):
    return get_adapter("openai-chat").build_request("m", "Hi", [form])["tools"][0]["function"]


def echo(hint):
    def echo(value: hint):
        """Give the value back."""
        return value

    return tool(echo)


def add(a: int, b: int = 2):
    """Add."""
    return a + b


class AddTool(BaseTool):
    name = "add"
    description = "Add."

    def _run(self, a: int, b: int = 2):
        return a + b


class AddModel(BaseModel):
    """Add."""

    a: int
    b: int = 2


SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}, "required": ["a"]}


def bind(*tools, **options):
    return ScriptedModel([]).bind_tools(tools, **options)


def judged(form, args, name=None):
    """Return the reply of a model that has `form` bound and calls it with `args`."""
    reply = AIMessage(tool_calls=[call(name or form.name, args)])
    return ScriptedModel([reply]).bind_tools([form]).invoke("Go.")
