"""Every way of writing a tool, and what a model is shown of it."""

import asyncio
import functools
import threading
from dataclasses import dataclass
from typing import TypedDict

import pytest

from toolcall import BaseTool, ToolMessage, tool
from toolcall.testing import FakeProvider
from toolcall.tools.forms import as_tools

from .support import SCHEMA, AddModel, AddTool, add, call, shown


async def add_later(a: int, b: int = 2):
    """Add."""
    await asyncio.sleep(0)
    return a + b


class Adder:
    """Not about the tool."""

    base = 0

    def __call__(self, a: int, b: int = 2):
        """Add."""
        return a + b

    def plain(self, a: int, b: int = 2):
        """Add."""
        return self.base + a + b

    method = tool(plain)

    @tool
    @classmethod
    def on_class(cls, a: int, b: int = 2):
        """Add."""
        return cls.base + a + b

    @tool
    @staticmethod
    def static(a: int, b: int = 2):
        """Add."""
        return a + b


class AsyncAdder:
    """Add."""

    async def __call__(self, a: int, b: int = 2):
        return await add_later(a, b)


class AsyncAddTool(BaseTool):
    name = "add"
    description = "Add."

    def __init__(self):
        self.extra = 0

    async def _arun(self, a: int, b: int = 2):
        return await add_later(a, b) + self.extra


def scaled(a: int, b: int = 2, *, scale: int):
    """Add."""
    return (a + b) * scale


def positional(a: int, /, *, b: int = 2):
    """Add."""
    return a + b


@dataclass
class AddData:
    """Add."""

    a: int
    b: int = 2


class AddDict(TypedDict):
    """Add."""

    a: int
    b: int


RUNNABLE = {
    "function": tool(add),
    "async": tool(add_later),
    "named": tool("sum")(add),
    "bound method": tool(Adder().plain),
    "decorated method": Adder().method,
    "classmethod": Adder.on_class,
    "staticmethod": Adder().static,
    "object": tool(Adder()),
    "async object": tool(AsyncAdder()),
    "partial": tool(functools.partial(scaled, scale=1)),
    "wrapped": tool(functools.wraps(add_later)(lambda *args, **kwargs: add_later(*args, **kwargs))),
    "cached": tool(functools.cache(add)),
    "positional only": tool(positional),
    "subclass": AddTool(),
    "async subclass": AsyncAddTool(),
    "model schema": tool(args_schema=AddModel)(lambda a, b: a + b),
    "dataclass schema": tool(args_schema=AddData)(lambda a, b: a + b),
    "JSON schema": tool(args_schema=SCHEMA)(add),
}
DEFINITIONS = {
    "plain function": add,
    "model": AddModel,
    "dataclass": AddData,
    "TypedDict": AddDict,
    "titled schema": {"title": "add", "description": "Add.", **SCHEMA},
    "chat": {"type": "function", "function": {"name": "add", "description": "Add.", "parameters": SCHEMA}},
    "responses": {"type": "function", "name": "add", "description": "Add.", "parameters": SCHEMA},
    "anthropic": {"name": "add", "description": "Add.", "input_schema": SCHEMA},
    "mcp": {"name": "add", "title": "Adder", "description": "Add.", "inputSchema": SCHEMA},
}


@pytest.mark.parametrize("form", [*RUNNABLE, *DEFINITIONS])
def test_every_form_is_shown_alike(form):
    function = shown((RUNNABLE | DEFINITIONS)[form])
    assert function["description"] == "Add."
    assert {name: p["type"] for name, p in function["parameters"]["properties"].items()} == {
        "a": "integer",
        "b": "integer",
    }
    assert "a" in function["parameters"]["required"]


@pytest.mark.parametrize("form", RUNNABLE)
def test_arguments_give_the_value_and_a_call_gives_a_message(form):
    made = RUNNABLE[form]
    message = ToolMessage("3", tool_call_id="call00001", name=made.name)
    assert made.invoke({"a": "1", "scale": 100}) == asyncio.run(made.ainvoke({"a": 1})) == 3
    assert made.invoke(call(made.name, {"a": 1})) == asyncio.run(made.ainvoke(call(made.name, {"a": 1}))) == message


def test_a_method_belongs_to_its_instance():
    rich = Adder()
    rich.base = 100
    assert rich.method.invoke({"a": 1}) == 103
    assert Adder().method.invoke({"a": 1}) == 3
    assert rich.method(1) == 103
    with pytest.raises(TypeError, match="from an instance"):
        Adder.method.invoke({"a": 1})


async def test_neither_side_blocks_the_other():
    assert await tool(description="Where.")(lambda: threading.get_ident()).ainvoke({}) != threading.get_ident()
    assert tool(add_later).invoke({"a": 1}) == 3


@pytest.mark.parametrize(
    "holder", [{"parametersJsonSchema": SCHEMA}, {"parameters_json_schema": SCHEMA}, {"inputSchema": {"json": SCHEMA}}]
)
def test_gemini_and_bedrock_definitions(holder):
    assert shown({"name": "add", **holder})["parameters"] == SCHEMA
    with FakeProvider(['{"a": "1"}']) as fake:
        assert fake.model("openai").with_structured_output({"name": "add", **holder}).invoke("Add.") == {"a": 1}


@pytest.mark.parametrize(
    "rest",
    [{}, {"cache_control": {"type": "ephemeral"}}, {"defer_loading": True}, {"parameters": {}, "custom": {"a": 1}}],
)
def test_a_tool_may_have_no_parameters(rest):
    assert shown({"name": "ping", **rest})["parameters"]["properties"] == {}


@pytest.mark.parametrize(
    "wrapped",
    [
        {"functionDeclarations": [{"name": "add", "parameters": {**SCHEMA, "type": "OBJECT"}}]},
        {"function_declarations": [{"name": "add", "parameters": SCHEMA, "behavior": None}], "google_search": None},
        {"toolSpec": {"name": "add", "inputSchema": {"json": SCHEMA}}},
        {"function": {"name": "add", "parameters": SCHEMA}},
    ],
)
def test_a_providers_own_wrapper_is_opened(wrapped):
    assert shown(wrapped) == {"name": "add", "parameters": SCHEMA}


def test_a_wrapper_may_hold_several_tools_of_both_kinds():
    first, second, search = as_tools([{"functionDeclarations": [{"name": "a"}, {"name": "b"}], "googleSearch": {}}])
    assert [first.name, second.name] == ["a", "b"]
    assert search == {"googleSearch": {}}
