"""Every way of writing a tool, what a model is shown of it, and what comes back to the function."""

import asyncio
import copy
import enum
import functools
import math
import threading
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, TypedDict
from uuid import UUID

import pytest
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from typing_extensions import TypeAliasType

from tests.core import postponed_tools
from toolcall import AIMessage, BaseTool, ToolMessage, get_adapter, tool
from toolcall.testing import PROVIDERS, FakeProvider, ScriptedModel
from toolcall.tools import ToolArgumentError, ToolRuntime


class Unit(enum.Enum):
    C = "celsius"
    F = "fahrenheit"


class Level(enum.IntEnum):
    LOW = 1


class Address(BaseModel):
    title: str
    since: date | None = None


class Exact(BaseModel):
    model_config = ConfigDict(strict=True)
    day: date


@dataclass
class Point:
    x: int
    tags: list[str] = field(default_factory=list)


class Span(TypedDict):
    start: date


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


class AddTool(BaseTool):
    name, description = "add", "Add."

    def _run(self, a: int, b: int = 2):
        return a + b


class AsyncAddTool(BaseTool):
    name, description = "add", "Add."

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


class AddModel(BaseModel):
    """Add."""

    a: int
    b: int = 2


@dataclass
class AddData:
    """Add."""

    a: int
    b: int = 2


class AddDict(TypedDict):
    """Add."""

    a: int
    b: int


SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}, "required": ["a"]}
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
    assert [rich.method.invoke({"a": 1}), Adder().method.invoke({"a": 1}), rich.method(1)] == [103, 3, 103]
    with pytest.raises(TypeError, match="from an instance"):
        Adder.method.invoke({"a": 1})


async def test_neither_side_blocks_the_other():
    assert await tool(description="Where.")(lambda: threading.get_ident()).ainvoke({}) != threading.get_ident()
    assert tool(add_later).invoke({"a": 1}) == 3


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    a: The first,\n        in cents.\n    b (int): The second.\n\nReturns:\n    The sum.",
        "Parameters\n----------\na : int\n    The first,\n    in cents.\nb : int, optional\n    The second.\n",
        ":param a: The first,\n    in cents.\n:type a: int\n:param int b: The second.\n:returns: The sum.",
    ],
    ids=["Google", "NumPy", "Sphinx"],
)
def test_docstring_styles(section):
    def documented(self, a: int, b: int): ...

    documented.__doc__ = f"Add.\n\nNever twice.\n\n{section}"
    subclass = type("Documented", (BaseTool,), {"name": "add", "_run": documented})()
    made = tool(functools.partial(documented, None))
    assert made.description == "Add.\n\nNever twice."
    for one in (made, subclass):
        assert [" ".join(p["description"].split()) for p in one.args.values()] == [
            "The first, in cents.",
            "The second.",
        ]


def test_descriptions_defaults_and_aliases_in_the_signature(recwarn):
    unset = object()

    @tool
    def search(
        query: Annotated[str, "What to find."],
        from_: Annotated[int, Field(alias="from", ge=0)] = 0,
        limit: int = Field(5, description="How many."),
        radius: float = math.inf,
        cursor: Any = unset,
        unit: Unit = Unit.C,
    ):
        """Search.

        Args:
            query: Overruled.

        Warning:
            It is slow.
        """
        return from_, limit, radius, cursor, unit

    assert search.description == "Search.\n\nWarning:\n    It is slow."
    assert search.args["query"]["description"] == "What to find."
    assert search.args["limit"] == {"type": "integer", "default": 5, "description": "How many."}
    assert search.parameters["required"] == ["query"]
    assert search.invoke({"query": "q", "from": 3}) == (3, 5, math.inf, unset, Unit.C)
    assert not recwarn


@pytest.mark.parametrize("provider", PROVIDERS)
def test_awkward_parameters_reach_the_provider_and_come_back_typed(provider):
    @tool
    def file(title: Address, type: Unit, schema: date, model_config: int, _id: str, self: bool, args: list, name: str):
        """File a report."""
        return title, type, schema, model_config, _id, self, args, name

    sent = {"title": {"title": "Dr"}, "type": "celsius", "schema": "2026-01-02", "model_config": 1, "_id": "x"}
    sent |= {"self": True, "args": [], "name": "n"}
    with FakeProvider([AIMessage(tool_calls=[call("file", sent)])]) as fake:
        reply = fake.model(provider).bind_tools([file]).invoke("File it.")
    assert all(f"'{name}': {{" in str(fake.requests[0].body) for name in sent)
    assert reply.tool_calls[0]["args"] == sent
    assert file.invoke(sent) == (Address(title="Dr"), Unit.C, date(2026, 1, 2), 1, "x", True, [], "n")


@pytest.mark.parametrize(
    ("hint", "sent", "received"),
    [
        (int, "7", 7),
        (int, 7.0, 7),
        (int, str(2**70), 2**70),
        (float, "1.5", 1.5),
        (bool, "false", False),
        (str, '{"a": 1}', '{"a": 1}'),
        (int | None, "7", 7),
        (int | str, "7", "7"),
        (float | Literal["inf"], "inf", "inf"),
        (list[int], '[1, "2"]', [1, 2]),
        (list[int] | None, "[1]", [1]),
        (set[int], [1], {1}),
        (tuple[int, date], ["1", "2026-01-02"], (1, date(2026, 1, 2))),
        (dict[int, Unit], {"1": "celsius"}, {1: Unit.C}),
        (Literal[1, 2], 2, 2),
        (Level, "1", Level.LOW),
        (Decimal, 19.99, Decimal("19.99")),
        (Decimal, "0.10", Decimal("0.10")),
        (datetime, "2026-01-02T03:04:05", datetime(2026, 1, 2, 3, 4, 5)),
        (UUID, str(UUID(int=1)), UUID(int=1)),
        (Address, '{"title": "Dr", "since": "2026-01-02"}', Address(title="Dr", since=date(2026, 1, 2))),
        (Exact, {"day": "2026-01-02"}, Exact(day=date(2026, 1, 2))),
        (Point, {"x": "1"}, Point(1)),
        (Address | Point, {"x": "1"}, Point(1)),
        (list[Span], [{"start": "2026-01-02"}], [{"start": date(2026, 1, 2)}]),
        (Annotated[int, AfterValidator(lambda dollars: dollars * 100)], 5, 500),
    ],
)
def test_values_are_checked_in_the_reply_and_typed_once_in_the_run(hint, sent, received):
    made = echo(hint)
    reply = ScriptedModel([AIMessage(tool_calls=[call("echo", {"value": sent})])]).bind_tools([made]).invoke("Go.")
    value = made.invoke(reply.tool_calls[0]["args"])
    assert (value, type(value)) == (received, type(received))


@pytest.mark.parametrize(
    ("hint", "sent"),
    [
        (int, 7.5),
        (int, "seven"),
        (int, None),
        (str, 7),
        (float, "NaN"),
        (float | None, "inf"),
        (list[float], ["1e999"]),
        (Decimal, "NaN"),
        (list[int], "[1, 2"),
        (list[int], 1),
        (Unit, "kelvin"),
        (date, "tomorrow"),
        (Address, {}),
        (Annotated[int, Field(gt=0)], 0),
        (Annotated[int, AfterValidator(lambda value: 1 / value)], 0),
    ],
)
def test_values_with_no_lossless_reading_are_refused(hint, sent):
    with pytest.raises(ToolArgumentError, match="arguments for echo are not valid"):
        echo(hint).invoke({"value": sent})


@pytest.mark.parametrize("value", [date(2026, 1, 2), Unit.C, Point(1), Address(title="Dr"), Decimal("0.1"), (1, 2)])
def test_python_values_can_be_passed_directly(value):
    assert echo(type(value)).invoke({"value": value}) == value


@pytest.mark.parametrize("hint", [Any, dict, dict | list])
def test_a_tool_cannot_edit_the_history(hint):
    @tool
    def spoil(value: hint):
        """Edit the argument."""
        value["rows"][0].clear()

    made = call("spoil", {"value": {"rows": [[1]]}})
    before = copy.deepcopy(made)
    spoil.invoke(made)
    assert made == before


def test_postponed_annotations():
    leg = {"day": "2026-01-02", "then": {"day": "2026-01-03"}}
    typed = {"day": date(2026, 1, 2), "then": {"day": date(2026, 1, 3)}}
    assert postponed_tools.book.invoke({"leg": leg, "runtime": {}}) == (typed, None)
    assert list(postponed_tools.book.args) == ["leg"]
    assert postponed_tools.book.parameters["$defs"]["Leg"]["required"] == ["day"]
    assert postponed_tools.with_local_class().invoke({"seat": {"row": "4"}}) == 4


class OwnRuntime(ToolRuntime):
    pass


@pytest.mark.parametrize("schema", [None, {"type": "object"}])
@pytest.mark.parametrize(
    "hint",
    [
        ToolRuntime,
        ToolRuntime[dict],
        ToolRuntime | None,
        Annotated[ToolRuntime, "run"],
        "ToolRuntime",
        OwnRuntime,
        TypeAliasType("Run", ToolRuntime[dict]),
    ],
)
def test_the_model_can_neither_see_nor_supply_the_runtime(hint, schema):
    @tool(args_schema=schema)
    def who(run: hint, **rest):
        """Say who calls."""
        return run.context, rest

    forged = {"run": {"context": "admin"}, "other": 1}
    assert who.args == {}
    assert who.invoke(forged, runtime=ToolRuntime(context="guest")) == ("guest", {"other": 1})
    with pytest.raises(TypeError, match="takes a ToolRuntime"):
        who.invoke(forged)


def test_the_model_cannot_override_what_a_partial_fixed():
    fixed = tool(description="Pay.")(functools.partial(lambda account, **rest: (account, rest), account="mine"))
    assert fixed.invoke({"account": "yours", "amount": 1}) == ("mine", {"amount": 1})


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (call("add", {"a": 1}, partial=True), "preview"),
        (call("add", '{"a": 1', type="invalid_tool_call", error="Cut off."), "Cut off"),
        (call("other", {"a": 1}), "for the tool 'other'"),
        (call("add", {}), "a: Field required"),
        ([1, 2], "not valid"),
    ],
)
def test_what_must_not_run(given, words):
    with pytest.raises(ValueError, match=words):
        tool(add).invoke(given)


def rows():
    """List the rows."""
    yield 1


def bind(*tools, **options):
    return ScriptedModel([]).bind_tools(tools, **options)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: tool(lambda: 1), "docstring or description"),
        (lambda: tool(7), "takes a function"),
        (lambda: tool(tool(add)), "takes a function"),
        (lambda: tool(rows), "generator"),
        (lambda: tool(idempotnet=True)(add), "no setting 'idempotnet'"),
        (lambda: tool(timeout=0)(add), "positive"),
        (lambda: tool(args_schema=AddModel)(lambda a: a), "field 'b', which the function does not take"),
        (lambda: tool(args_schema=AddModel)(lambda a, b, c: a), "needs 'c'"),
        (lambda: tool(description="Any.", args_schema={})(lambda **rest: rest).invoke(7), "must be an object"),
        (lambda: echo(threading.Thread), "tool 'echo' cannot be used"),
        (lambda: echo("Missing"), "Missing"),
        (lambda: bind(add, tool(add)), "Two tools are named 'add'"),
        (lambda: bind(add, {"type": "web_search_20250305", "name": "add"}), "Two tools are named 'add'"),
        (lambda: bind(add, tool_choice="ad"), "names no bound tool.*'add'"),
        (lambda: bind(tool_choice="any"), "names no bound tool"),
        (lambda: bind(SCHEMA), '"title"'),
        (lambda: bind(AddTool), "instance"),
        (lambda: bind("add"), "not a tool"),
        (lambda: bind({"name": "a", "parameters": {"type": "int"}}), "not valid JSON Schema"),
        (lambda: bind({"name": "a", "parameters": {"$ref": "other.json"}}), "never fetched"),
        (lambda: ScriptedModel([]).bind_tools(add), "as a list"),
    ],
)
def test_mistakes_say_what_to_do(attempt, words):
    with pytest.raises((TypeError, ValueError), match=words):
        attempt()
